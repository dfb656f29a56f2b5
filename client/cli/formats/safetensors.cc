#include "client/cli/formats/safetensors.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>
#include <vector>

#include "absl/strings/str_join.h"
#include "client/cli/errors.h"
#include "client/cli/formats/json_text.h"
#include "client/cli/formats/numbers.h"
#include "nlohmann/json.hpp"

namespace tensord::cli {
namespace {

constexpr size_t kLengthBytes = 8;
// The format's own limit.
constexpr uint64_t kMaxHeaderBytes = 100'000'000;

// In the order of DType. The format has no complex128.
constexpr std::array<std::string_view, kDTypeCount> kTypeNames = {
    "BOOL", "I8",  "I16",  "I32", "I64", "U8",  "U16", "U32",
    "U64",  "F16", "BF16", "F32", "F64", "C64", ""};

struct Range {
  int64_t begin;
  int64_t end;
};

std::string ListNames(const Json& header) {
  constexpr size_t kMostNamed = 8;
  std::vector<std::string> names;
  for (const auto& item : header.items()) {
    names.push_back(names.size() < kMostNamed ? Quoted(item.key()) : "...");
    if (names.size() > kMostNamed) break;
  }
  return absl::StrJoin(names, ", ");
}

absl::StatusOr<std::string> ChooseName(const Json& header, const std::optional<std::string>& name) {
  if (header.empty()) return Invalid("the file holds no tensors");
  if (name ? header.contains(*name) : header.size() == 1)
    return name.value_or(header.begin().key());
  if (name) return Invalid("no tensor is named ", Quoted(*name), "; it has ", ListNames(header));
  return Invalid("it holds ", header.size(), " tensors; choose one as FILE:NAME, from ",
                 ListNames(header));
}

absl::StatusOr<Range> RangeOf(const Json& entry, int64_t data_size) {
  if (!entry.contains("dtype") || !entry.contains("shape") || !entry.contains("data_offsets")) {
    return Invalid("its entry must have dtype, shape and data_offsets");
  }
  ABSL_ASSIGN_OR_RETURN(const Shape offsets,
                        InContext("data_offsets", SizesFromJson(entry["data_offsets"])));
  if (offsets.size() != 2 || offsets[0] > offsets[1]) {
    return Invalid("data_offsets must be a start and an end");
  }
  if (offsets[1] > data_size) {
    return Invalid("it ends at byte ", offsets[1], " of ", data_size, "; the file is truncated");
  }
  return Range{offsets[0], offsets[1]};
}

// The format demands that the tensors tile the data, so damage anywhere shows.
absl::Status CheckRanges(const Json& header, int64_t data_size) {
  std::vector<std::pair<int64_t, int64_t>> ranges = {{data_size, data_size}};
  for (const auto& item : header.items()) {
    ABSL_ASSIGN_OR_RETURN(const Range range,
                          InContext(Quoted(item.key()), RangeOf(item.value(), data_size)));
    ranges.emplace_back(range.begin, range.end);
  }
  std::ranges::sort(ranges);
  int64_t covered = 0;
  for (const auto& [begin, end] : ranges) {
    if (begin != covered) return Invalid("the tensors overlap or leave a gap at byte ", covered);
    covered = end;
  }
  return absl::OkStatus();
}

absl::StatusOr<Dense> ReadEntry(const Json& entry, std::string_view data, const FileBytes& file) {
  ABSL_ASSIGN_OR_RETURN(const Range range, RangeOf(entry, std::ssize(data)));
  const std::string type = entry["dtype"].is_string() ? entry["dtype"].get<std::string>() : "";
  const auto* found = std::ranges::find(kTypeNames, type);
  if (type.empty() || found == kTypeNames.end()) {
    return Invalid("the dtype ", Quoted(type), " is not supported");
  }
  ABSL_ASSIGN_OR_RETURN(const Shape shape, InContext("shape", SizesFromJson(entry["shape"])));
  return BorrowBytes(data.data() + range.begin, range.end - range.begin,
                     static_cast<DType>(found - kTypeNames.begin()), shape, file.owner);
}

}  // namespace

bool LooksLikeSafetensors(std::string_view bytes) {
  return bytes.size() > kLengthBytes && bytes.substr(4, 5) == std::string_view("\0\0\0\0{", 5);
}

absl::StatusOr<Dense> ReadSafetensors(const FileBytes& file,
                                      const std::optional<std::string>& name) {
  if (file.bytes.size() < kLengthBytes) return Invalid("the file is too short for safetensors");
  uint64_t length = 0;
  std::memcpy(&length, file.bytes.data(), kLengthBytes);
  const std::string_view rest = file.bytes.substr(kLengthBytes);
  if (length > std::min<uint64_t>(rest.size(), kMaxHeaderBytes)) {
    return Invalid("its header claims ", length,
                   " bytes; the file is truncated or not safetensors");
  }
  ABSL_ASSIGN_OR_RETURN(Json header, InContext("header", ParseJson(rest.substr(0, length))));
  if (!header.is_object()) return Invalid("the header is not a JSON object");
  header.erase("__metadata__");
  const std::string_view data = rest.substr(length);
  ABSL_RETURN_IF_ERROR(CheckRanges(header, std::ssize(data)));
  ABSL_ASSIGN_OR_RETURN(const std::string chosen, ChooseName(header, name));
  return InContext(Quoted(chosen), ReadEntry(header[chosen], data, file));
}

void WriteSafetensors(std::span<const Value> tensors, Sink& sink) {
  // With the widest elements first, every tensor is aligned.
  std::vector<size_t> order(tensors.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {},
                           [&](size_t i) { return -SizeOf(tensors[i].dense()->dtype()); });
  std::vector<std::string> entries;
  int64_t offset = 0;
  for (size_t i : order) {
    const Dense& dense = *tensors[i].dense();
    entries.push_back(absl::StrCat("\"", i, R"(":{"dtype":")",
                                   kTypeNames[static_cast<size_t>(dense.dtype())], R"(","shape":)",
                                   FormatShape(dense.shape()), R"(,"data_offsets":[)", offset, ",",
                                   offset + dense.size_bytes(), "]}"));
    offset += dense.size_bytes();
  }
  std::string header = absl::StrCat("{", absl::StrJoin(entries, ","), "}");
  const uint64_t length = RoundUp(std::ssize(header), kLengthBytes);
  header.resize(length, ' ');
  sink << std::string_view(reinterpret_cast<const char*>(&length), kLengthBytes) << header;
  for (size_t i : order) sink << BytesOf(*tensors[i].dense());
}

}  // namespace tensord::cli
