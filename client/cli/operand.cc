#include "client/cli/operand.h"

#include <unistd.h>

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "client/cli/errors.h"
#include "client/cli/files.h"
#include "client/cli/formats/json.h"
#include "client/cli/formats/matrix_market.h"
#include "client/cli/formats/npy.h"
#include "client/cli/formats/numbers.h"
#include "client/cli/formats/safetensors.h"
#include "codec/encoding.h"

namespace tensord::cli {
namespace {

struct FileName {
  std::string path;
  std::optional<std::string> selector;
};

bool IsHandle(std::string_view text) {
  return text.size() == 32 && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

bool StartsLikeJson(std::string_view text) {
  return absl::StripLeadingAsciiWhitespace(text).find_first_of("[{") == 0;
}

bool Exists(const std::string& path) { return path == "-" || access(path.c_str(), F_OK) == 0; }

// Both paths and tensor names may hold colons, so the longest path that exists wins.
std::optional<FileName> FindFile(const std::string& text) {
  if (Exists(text)) return FileName{text};
  for (size_t colon = text.rfind(':'); colon != std::string::npos && colon > 0;
       colon = text.rfind(':', colon - 1)) {
    if (Exists(text.substr(0, colon)))
      return FileName{text.substr(0, colon), text.substr(colon + 1)};
  }
  return std::nullopt;
}

absl::Status UnknownFormat(std::string_view bytes) {
  if (bytes.empty()) return Invalid("the file is empty");
  if (bytes.starts_with("\x1f\x8b")) return Invalid("the file is compressed; gunzip it first");
  if (bytes.starts_with("PK"))
    return Invalid("this is a zip archive; unzip an .npz to get .npy files");
  ABSL_RETURN_IF_ERROR(RefuseUtf16(bytes));
  return Invalid(
      "the file is not .npy, .safetensors, JSON, or Matrix Market with its "
      "%%MatrixMarket line first");
}

// Goes by the content, since pipes have no extension.
absl::StatusOr<Value> ReadTensorFile(const FileName& name, std::optional<DType> dtype) {
  ABSL_ASSIGN_OR_RETURN(const FileBytes file, ReadFile(name.path));
  if (LooksLikeSafetensors(file.bytes) || name.path.ends_with(".safetensors")) {
    return ReadSafetensors(file, name.selector);
  }
  const std::string_view text = absl::StripPrefix(file.bytes, "\xef\xbb\xbf");
  if (StartsLikeJson(text)) return ReadJson(text, dtype, name.selector);
  if (name.selector) return Invalid("only .safetensors and JSON files take a :NAME");
  if (file.bytes.starts_with(kNpyMagic)) return ReadNpy(file);
  if (absl::StripLeadingAsciiWhitespace(text).starts_with('%')) return ReadMatrixMarket(text);
  return UnknownFormat(file.bytes);
}

absl::StatusOr<Value> ReadUnconverted(std::string_view text, std::optional<DType> dtype) {
  if (IsHandle(text)) return Value(Resident::Unowned(std::string(text)));
  const absl::StatusOr<Scalar> number = ParseScalar(text);
  if (number.ok() && !dtype) return Value(*number);
  if (number.ok() || ParseReal(text)) return ReadJson(text, dtype);
  const std::optional<FileName> file = FindFile(std::string(text));
  if (file) return InContext(file->path, ReadTensorFile(*file, dtype));
  if (StartsLikeJson(text)) return ReadJson(text, dtype);
  return absl::NotFoundError(absl::StrCat(
      "there is no file \"", text.substr(0, 500),
      "\"; an operand is a file, a handle, a number, or JSON such as [1,2] or float32:[1,2]"));
}

absl::StatusOr<Value> WithDType(const Value& value, DType dtype) {
  if (value.dense() != nullptr) return Convert(*value.dense(), dtype);
  const Sparse* sparse = value.sparse();
  if (sparse == nullptr) return Invalid("a handle cannot take a dtype");
  ABSL_ASSIGN_OR_RETURN(Dense values, Convert(sparse->values(), dtype));
  return Value(Sparse::Unchecked(sparse->shape(), sparse->row_offsets(), sparse->keys(),
                                 std::move(values), sparse->canonical()));
}

absl::StatusOr<int64_t> ReadInt(std::string_view text) {
  if (const auto value = ParseInt(absl::StripAsciiWhitespace(text))) return *value;
  return Invalid(Quoted(text), " is not a 64-bit integer");
}

// "[0,2]" or "0,2".
absl::StatusOr<IntList> ReadIntList(std::string_view text) {
  text = absl::StripAsciiWhitespace(text);
  if (text.empty()) return Invalid("the value is empty; write [] for an empty list");
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  std::vector<int64_t> values;
  if (absl::StripAsciiWhitespace(text).empty()) return IntList(values);
  for (std::string_view item : absl::StrSplit(text, ',')) {
    ABSL_ASSIGN_OR_RETURN(values.emplace_back(), ReadInt(item));
  }
  return IntList(std::move(values));
}

absl::StatusOr<std::vector<Value>> ReadOperands(std::span<const std::string> texts) {
  std::vector<Value> values;
  for (const std::string& text : texts) {
    ABSL_ASSIGN_OR_RETURN(values.emplace_back(), ReadOperand(text));
  }
  return values;
}

template <typename Held, typename T>
absl::StatusOr<Argument::Variant> As(absl::StatusOr<T> value) {
  if (!value.ok()) return value.status();
  return Argument::Variant(std::in_place_type<Held>, *std::move(value));
}

}  // namespace

absl::StatusOr<Value> ReadOperand(std::string_view text) {
  const size_t colon = text.find(':');
  const std::optional<DType> dtype =
      colon == std::string_view::npos ? std::nullopt : ParseDType(text.substr(0, colon));
  if (!dtype) return ReadUnconverted(text, std::nullopt);
  ABSL_ASSIGN_OR_RETURN(const Value value, ReadUnconverted(text.substr(colon + 1), dtype));
  return WithDType(value, *dtype);
}

absl::StatusOr<Argument::Variant> ReadArgument(ParameterType type,
                                               std::span<const std::string> texts) {
  const std::string& text = texts.front();
  switch (type) {
    case ParameterType::kTensor:
      return As<Value>(ReadOperand(text));
    case ParameterType::kTensorList:
      return As<std::vector<Value>>(ReadOperands(texts));
    case ParameterType::kScalar:
      return As<std::optional<Scalar>>(ParseScalar(text));
    case ParameterType::kInt:
      return As<int64_t>(ReadInt(text));
    case ParameterType::kIntList:
      return As<IntList>(ReadIntList(text));
    case ParameterType::kDouble:
      if (const std::optional<double> value = ParseReal(text)) return Argument::Variant(*value);
      return Invalid(Quoted(text), " is not a real number");
    case ParameterType::kBool:
      if (bool value = false; absl::SimpleAtob(text, &value)) return Argument::Variant(value);
      return Invalid(Quoted(text), " is neither true nor false");
    case ParameterType::kString:
      break;
  }
  return Argument::Variant(text);
}

}  // namespace tensord::cli
