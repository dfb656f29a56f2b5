#include "client/cli/formats/npy.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "client/cli/errors.h"
#include "client/cli/formats/numbers.h"
#include "client/cpp/tensors.h"

namespace tensord::cli {
namespace {

// In the order of DType. NumPy has no bfloat16.
constexpr std::array<std::string_view, kDTypeCount> kTypeCodes = {
    "b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "", "f4", "f8", "c8", "c16"};

struct Header {
  DType dtype = DType::kFloat64;
  bool big_endian = false;
  bool fortran_order = false;
  Shape shape;
};

// The header is a Python dict with three known keys. Returns what follows the colon of one.
absl::StatusOr<std::string_view> AfterKey(std::string_view header, std::string_view key) {
  for (std::string_view quote : {"'", "\""}) {
    const size_t start = header.find(absl::StrCat(quote, key, quote));
    if (start == std::string_view::npos) continue;
    std::string_view rest = absl::StripAsciiWhitespace(header.substr(start + key.size() + 2));
    if (absl::ConsumePrefix(&rest, ":")) return absl::StripAsciiWhitespace(rest);
  }
  return Invalid("the .npy header has no '", key, "'");
}

std::optional<std::string_view> Enclosed(std::string_view text, char open, char close) {
  const size_t end = text.find(close, 1);
  if (!text.starts_with(open) || end == std::string_view::npos) return std::nullopt;
  return text.substr(1, end - 1);
}

absl::Status ParseDescr(std::string_view text, Header& header) {
  std::optional<std::string_view> descr = Enclosed(text, '\'', '\'');
  if (!descr) descr = Enclosed(text, '"', '"');
  if (!descr) return Invalid("structured arrays are not supported; save each field by itself");
  std::string_view code = *descr;
  header.big_endian = code.starts_with('>');
  if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
  const auto* found = std::ranges::find(kTypeCodes, code);
  if (code.empty() || found == kTypeCodes.end()) {
    return Invalid("the dtype ", Quoted(*descr), " is not supported; ",
                   code == "V2" ? "save bfloat16 as .safetensors"
                                : "convert the array to bool, integers, floats or complex numbers");
  }
  header.dtype = static_cast<DType>(found - kTypeCodes.begin());
  return absl::OkStatus();
}

absl::StatusOr<Shape> ParseShape(std::string_view text) {
  const std::optional<std::string_view> sizes = Enclosed(text, '(', ')');
  if (!sizes) return Invalid("the shape in the .npy header is not a tuple");
  Shape shape;
  for (std::string_view item : absl::StrSplit(*sizes, ',', absl::SkipWhitespace())) {
    // Python 2 wrote long integers as 3L.
    const auto size = ParseInt(absl::StripSuffix(absl::StripAsciiWhitespace(item), "L"));
    if (!size) return Invalid("the shape in the .npy header has the size ", Quoted(item));
    shape.push_back(*size);
    ABSL_RETURN_IF_ERROR(CheckShape(shape));
  }
  return shape;
}

absl::StatusOr<Header> ParseHeader(std::string_view text) {
  Header header;
  ABSL_ASSIGN_OR_RETURN(const std::string_view descr, AfterKey(text, "descr"));
  ABSL_RETURN_IF_ERROR(ParseDescr(descr, header));
  ABSL_ASSIGN_OR_RETURN(const std::string_view order, AfterKey(text, "fortran_order"));
  header.fortran_order = order.starts_with("True");
  if (!header.fortran_order && !order.starts_with("False")) {
    return Invalid("fortran_order in the .npy header is neither True nor False");
  }
  ABSL_ASSIGN_OR_RETURN(const std::string_view shape, AfterKey(text, "shape"));
  ABSL_ASSIGN_OR_RETURN(header.shape, ParseShape(shape));
  ABSL_RETURN_IF_ERROR(CheckDenseShape(header.dtype, header.shape));
  return header;
}

// Takes the magic, version, length and header off the front of `bytes`.
absl::StatusOr<std::string_view> ConsumeHeader(std::string_view& bytes) {
  constexpr size_t kLengthAt = kNpyMagic.size() + 2;
  const auto cut_short = [] { return Invalid("the file ends inside its .npy header"); };
  if (bytes.size() < kLengthAt + 4) return cut_short();
  const int version = static_cast<uint8_t>(bytes[kNpyMagic.size()]);
  if (version < 1 || version > 3) return Invalid(".npy version ", version, " is not 1, 2 or 3");
  const size_t length_size = version == 1 ? 2 : 4;
  uint32_t length = 0;
  std::memcpy(&length, bytes.data() + kLengthAt, length_size);
  bytes.remove_prefix(kLengthAt + length_size);
  if (length > bytes.size()) return cut_short();
  const std::string_view header = bytes.substr(0, length);
  bytes.remove_prefix(length);
  return header;
}

// `to` may be `from`.
template <size_t kSize>
void SwapBytes(const Dense& from, const Dense& to) {
  const std::byte* in = from.bytes();
  std::byte* out = to.bytes();
  for (int64_t left = from.size_bytes(); left > 0; left -= kSize, in += kSize, out += kSize) {
    std::array<std::byte, kSize> word;
    std::memcpy(word.data(), in, kSize);
    std::ranges::reverse_copy(word, out);
  }
}

absl::StatusOr<Dense> ToLittleEndian(const Dense& dense, bool in_place) {
  ABSL_ASSIGN_OR_RETURN(Dense swapped, in_place ? dense : NewDense(dense.dtype(), dense.shape()));
  VisitDType(RealType(dense.dtype()), [&]<typename T>() { SwapBytes<sizeof(T)>(dense, swapped); });
  return swapped;
}

}  // namespace

absl::StatusOr<Dense> ReadNpy(const FileBytes& file) {
  std::string_view data = file.bytes;
  ABSL_ASSIGN_OR_RETURN(const std::string_view text, ConsumeHeader(data));
  ABSL_ASSIGN_OR_RETURN(const Header header, ParseHeader(text));
  const int64_t needed = ElementCount(header.shape) * SizeOf(header.dtype);
  if (std::ssize(data) != needed) {
    return Invalid(header.dtype, " ", FormatShape(header.shape), " takes ", needed,
                   " bytes, but the file has ", data.size(), " after its header; ",
                   std::ssize(data) < needed ? "it is truncated" : "save one array in each file");
  }
  ABSL_ASSIGN_OR_RETURN(Dense dense,
                        BorrowBytes(data.data(), needed, header.dtype, header.shape, file.owner));
  if (header.fortran_order) {
    Shape strides = RowMajorStrides(Shape(header.shape.rbegin(), header.shape.rend()));
    std::ranges::reverse(strides);
    dense = dense.Restrided(header.shape, strides);
  }
  ABSL_ASSIGN_OR_RETURN(Dense row_major, Contiguous(dense));
  if (!header.big_endian) return row_major;
  return ToLittleEndian(row_major, /*in_place=*/!dense.contiguous());
}

void WriteNpy(const Dense& dense, Sink& sink) {
  constexpr int64_t kPreamble = kNpyMagic.size() + 4;
  constexpr int64_t kAlignment = 64;
  std::string header = absl::StrCat(
      "{'descr': '", SizeOf(dense.dtype()) == 1 ? "|" : "<",
      kTypeCodes[static_cast<size_t>(dense.dtype())], "', 'fortran_order': False, 'shape': (",
      absl::StrJoin(dense.shape(), ", "), dense.rank() == 1 ? "," : "", "), }");
  header.resize(RoundUp(kPreamble + std::ssize(header) + 1, kAlignment) - kPreamble, ' ');
  header.back() = '\n';
  const std::string version_and_length = {1, 0, static_cast<char>(header.size() % 256),
                                          static_cast<char>(header.size() / 256)};
  sink << kNpyMagic << version_and_length << header << BytesOf(dense);
}

}  // namespace tensord::cli
