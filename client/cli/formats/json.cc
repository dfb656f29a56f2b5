#include "client/cli/formats/json.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "client/cli/errors.h"
#include "client/cli/formats/entries.h"
#include "client/cli/formats/json_text.h"
#include "client/cli/formats/numbers.h"
#include "nlohmann/json.hpp"

namespace tensord::cli {
namespace {

constexpr std::array<std::string_view, 6> kTensorKeys = {"dtype",   "shape",       "values",
                                                         "indices", "row_offsets", "columns"};

absl::StatusOr<Scalar> ScalarFromJson(const Json& item) {
  if (item.is_boolean()) return Scalar(item.get<bool>());
  if (item.is_number_integer()) return Scalar(item.get<int64_t>());
  if (item.is_number_float()) return Scalar(item.get<double>());
  if (item.is_string()) return ParseScalar(item.get_ref<const std::string&>());
  return Invalid("expected a number, but got ", item.type_name());
}

// Calls `visit` with each number of nested lists, which must have this shape.
template <typename Visitor>
absl::Status ForEachNumber(const Json& item, std::span<const int64_t> shape, const Visitor& visit) {
  if (shape.empty() && !item.is_array()) {
    ABSL_ASSIGN_OR_RETURN(const Scalar number, ScalarFromJson(item));
    return visit(number);
  }
  if (shape.empty() || !item.is_array() || std::ssize(item) != shape.front()) {
    return Invalid("the lists are ragged: expected ",
                   shape.empty() ? "a number" : absl::StrCat("a list of ", shape.front()),
                   ", but got ",
                   item.is_array() ? absl::StrCat("a list of ", item.size()) : item.type_name());
  }
  for (const Json& child : item)
    ABSL_RETURN_IF_ERROR(ForEachNumber(child, shape.subspan(1), visit));
  return absl::OkStatus();
}

// As NumPy infers it, except that no numbers at all give int64, which can serve as indices.
absl::StatusOr<DType> InferDType(const Json& lists, const Shape& shape) {
  std::optional<DType> widest;
  ABSL_RETURN_IF_ERROR(ForEachNumber(lists, shape, [&](const Scalar& number) {
    widest = std::max(widest.value_or(DType::kBool), DefaultDType(number));
    return absl::OkStatus();
  }));
  return widest.value_or(DType::kInt64);
}

absl::StatusOr<Dense> DenseFromLists(const Json& lists, std::optional<DType> dtype) {
  Shape shape;
  for (const Json* item = &lists; item->is_array(); item = &item->front()) {
    shape.push_back(std::ssize(*item));
    if (item->empty()) break;
  }
  ABSL_RETURN_IF_ERROR(CheckShape(shape));
  // This also proves the shape, before anything is allocated.
  ABSL_ASSIGN_OR_RETURN(const DType inferred, InferDType(lists, shape));
  ABSL_ASSIGN_OR_RETURN(Dense dense, NewDense(dtype.value_or(inferred), shape));
  int64_t index = 0;
  ABSL_RETURN_IF_ERROR(ForEachNumber(lists, shape, [&](const Scalar& number) {
    const auto* real = std::get_if<double>(&number);
    if (real != nullptr && IsInteger(dense.dtype()) && std::abs(*real) >= 0x1p53 &&
        std::isfinite(*real)) {
      return Invalid(FormatScalar(number), " may have been rounded; write it as an integer");
    }
    return SetElement(dense, index++, number);
  }));
  return dense;
}

absl::StatusOr<Dense> Part(const Json& object, const char* key, std::optional<DType> dtype) {
  if (!object.contains(key)) return Invalid("the tensor has no \"", key, "\"");
  return InContext(key, DenseFromLists(object[key], dtype));
}

absl::StatusOr<Sparse> SparseFromJson(const Json& object, const Shape& shape, const Dense& values) {
  if (!object.contains("indices")) {
    ABSL_ASSIGN_OR_RETURN(const Dense offsets, Part(object, "row_offsets", DType::kInt64));
    ABSL_ASSIGN_OR_RETURN(const Dense columns, Part(object, "columns", DType::kInt64));
    return MakeCsr(shape, offsets, columns, values);
  }
  if (object.contains("row_offsets") || object.contains("columns")) {
    return Invalid("give either indices (COO), or row_offsets and columns (CSR)");
  }
  ABSL_ASSIGN_OR_RETURN(const Dense indices, Part(object, "indices", DType::kInt64));
  return MakeCoo(shape, indices, values);
}

absl::StatusOr<Dense> WithShape(const Dense& values, const Shape& shape) {
  ABSL_RETURN_IF_ERROR(CheckDenseShape(values.dtype(), shape));
  if (values.size() != ElementCount(shape) || (values.rank() > 1 && values.shape() != shape)) {
    return Invalid("shape is ", FormatShape(shape), ", but values is ",
                   FormatShape(values.shape()));
  }
  return values.Reshaped(shape);
}

absl::StatusOr<DType> DTypeFromJson(const Json& name) {
  const std::string text = name.is_string() ? name.get<std::string>() : name.type_name();
  if (const std::optional<DType> dtype = ParseDType(text)) return *dtype;
  return Invalid("unknown dtype ", Quoted(text), "; use one of ", absl::StrJoin(kAllDTypes, ", "));
}

absl::StatusOr<Value> ValueFromObject(const Json& object, std::optional<DType> dtype) {
  if (object.contains("handle") && object["handle"].is_string()) {
    return Value(Resident::Unowned(object["handle"]));
  }
  for (const auto& item : object.items()) {
    if (std::ranges::count(kTensorKeys, item.key()) > 0) continue;
    return Invalid("unknown key ", Quoted(item.key()), "; a tensor has ",
                   absl::StrJoin(kTensorKeys, ", "));
  }
  if (object.contains("dtype")) {
    ABSL_ASSIGN_OR_RETURN(dtype, DTypeFromJson(object["dtype"]));
  }
  ABSL_ASSIGN_OR_RETURN(const Dense values, Part(object, "values", dtype));
  const bool is_sparse =
      object.contains("indices") || object.contains("row_offsets") || object.contains("columns");
  if (!object.contains("shape")) {
    if (is_sparse) return Invalid("a sparse tensor needs a \"shape\"");
    return Value(values);
  }
  ABSL_ASSIGN_OR_RETURN(const Shape shape, InContext("shape", SizesFromJson(object["shape"])));
  if (is_sparse) return SparseFromJson(object, shape, values);
  return WithShape(values, shape);
}

absl::StatusOr<const Json*> SelectOutput(const Json& root,
                                         const std::optional<std::string>& selector) {
  if (!root.contains("outputs") || !root["outputs"].is_array()) {
    if (selector) return Invalid("it holds one tensor, so leave out :", *selector);
    return &root;
  }
  const Json& outputs = root["outputs"];
  const std::optional<int64_t> index = selector ? ParseInt(*selector) : 0;
  if (index && *index >= 0 && *index < std::ssize(outputs) && (selector || outputs.size() == 1)) {
    return &outputs[*index];
  }
  return Invalid("it holds ", outputs.size(),
                 " outputs; choose one as FILE:INDEX, counting from 0");
}

std::string JsonNumber(const Scalar& number) {
  if (const auto* real = std::get_if<double>(&number)) {
    return std::isfinite(*real) ? FormatReal(*real) : JsonQuoted(FormatReal(*real));
  }
  const std::string text = FormatScalar(number);
  return KindOf(number) == Kind::kComplex ? absl::StrCat("\"", text, "\"") : text;
}

void WriteList(std::string_view key, const Dense& dense, Sink& sink) {
  sink << ",\"" << key << "\":[";
  for (int64_t i = 0, size = dense.size(); i < size; ++i) {
    sink << (i == 0 ? "" : ",") << JsonNumber(ElementAt(dense, i));
  }
  sink << "]";
}

void WriteIndices(const Sparse& sparse, Sink& sink) {
  if (sparse.is_csr()) {
    WriteList("row_offsets", sparse.row_offsets(), sink);
    WriteList("columns", sparse.columns(), sink);
    return;
  }
  sink << ",\"indices\":[";
  ForEachEntry(sparse, [&](int64_t entry, std::span<const int64_t> coordinates) {
    sink << (entry == 0 ? "" : ",") << FormatShape(coordinates);
  });
  sink << "]";
}

void WriteValue(const Value& value, Sink& sink) {
  if (value.resident() != nullptr) return WriteJson(value.resident()->info(), sink);
  const Sparse* sparse = value.sparse();
  const Dense& values = sparse != nullptr ? sparse->values() : *value.dense();
  sink << R"({"dtype":")" << DTypeName(values.dtype()) << R"(","shape":)"
       << FormatShape(sparse != nullptr ? sparse->shape() : values.shape());
  if (sparse != nullptr) WriteIndices(*sparse, sink);
  WriteList("values", values, sink);
  sink << "}";
}

// The flat values of a Dense message as nested lists.
Json Nest(const Json& values, const Json& shape) {
  Json nested = values;
  for (size_t axis = shape.size(); axis-- > 1;) {
    Json rows = Json::array();
    for (size_t i = 0; i < nested.size(); ++i) rows[i / shape[axis].get<size_t>()] += nested[i];
    nested = std::move(rows);
  }
  return nested;
}

// "float32" for "DTYPE_FLOAT32".
std::string DTypeIn(const Json& name) {
  return absl::AsciiStrToLower(absl::StripPrefix(name.get<std::string>(), "DTYPE_"));
}

// The literal of a Dense message that names its dtype.
std::string WithPrefix(const Json& dense, std::string literal) {
  const std::string dtype = DTypeIn(dense["dtype"]);
  // The examples have one complex number at most.
  if (dtype.starts_with("complex"))
    literal = absl::StrCat("[", dense["values"][0].dump(), "+", dense["values"][1].dump(), "j]");
  return absl::StrCat(dtype, ":", literal);
}

// A field of a request in protobuf's JSON, as a flag's value.
Json ToLiteral(const Json& field) {
  if (!field.is_object()) return field;
  if (field.contains("values") && field["values"].is_array()) {
    return Nest(field["values"], field.value("shape", Json::array()));
  }
  if (!field.contains("sparse")) return ToLiteral(field.front());
  Json sparse = field["sparse"];
  for (Json& part : sparse) part = ToLiteral(part);
  if (sparse.contains("indices") && !sparse["indices"].front().is_array()) {
    sparse["indices"] = Nest(sparse["indices"], {0, sparse["shape"].size()});
  }
  return sparse;
}

}  // namespace

absl::StatusOr<Value> ReadJson(std::string_view text, std::optional<DType> dtype,
                               const std::optional<std::string>& selector) {
  ABSL_ASSIGN_OR_RETURN(const Json root, ParseJson(text));
  ABSL_ASSIGN_OR_RETURN(const Json* tensor, SelectOutput(root, selector));
  if (tensor->is_object()) return ValueFromObject(*tensor, dtype);
  return DenseFromLists(*tensor, dtype);
}

void WriteJson(const CallResult& result, Sink& sink) {
  sink << R"({"outputs":[)";
  for (const Value& output : result.outputs) {
    if (&output != result.outputs.data()) sink << ",";
    WriteValue(output, sink);
  }
  sink << "]";
  if (!result.device.empty()) {
    sink << absl::StrCat(R"(,"device":)", JsonQuoted(result.device), R"(,"queue_nanos":)",
                         absl::ToInt64Nanoseconds(result.queue_time), R"(,"compute_nanos":)",
                         absl::ToInt64Nanoseconds(result.compute_time), R"(,"copy_nanos":)",
                         absl::ToInt64Nanoseconds(result.copy_time));
  }
  sink << "}\n";
}

void WriteJson(const ResidentInfo& info, Sink& sink) {
  sink << absl::StrCat(R"({"handle":)", JsonQuoted(info.handle), R"(,"dtype":")", info.dtype,
                       R"(","shape":)", FormatShape(info.shape), R"(,"layout":")",
                       StorageName(info.storage), R"(","nnz":)", info.nnz, R"(,"size_bytes":)",
                       info.size_bytes, R"(,"version":)", info.version, R"(,"device":)",
                       JsonQuoted(info.device), R"(,"lease_seconds":)",
                       JsonNumber(absl::ToDoubleSeconds(info.lease)), "}");
}

std::vector<std::string> ExampleFlags(const OpSchema& op) {
  const Json request = ParseJson(op.example).value_or(Json::object());
  std::vector<std::string> flags;
  for (const ParameterSchema& parameter : op.parameters) {
    const std::string name(parameter.name);
    if (!request.contains(name)) continue;
    const bool is_list = parameter.type == ParameterType::kTensorList;
    for (const Json& field : is_list ? request[name] : Json::array({request[name]})) {
      const Json literal = ToLiteral(field);
      flags.push_back("--" + name);
      std::string text = literal.is_string() ? literal.get<std::string>() : literal.dump();
      if (text.starts_with("DTYPE_")) text = DTypeIn(field);
      if (field.contains("dense") && field["dense"].contains("dtype"))
        text = WithPrefix(field["dense"], text);
      flags.push_back(text);
    }
  }
  return flags;
}

}  // namespace tensord::cli
