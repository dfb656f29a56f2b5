#include "server/benchmark/messages.h"

#include <cmath>
#include <optional>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_join.h"
#include "codec/status.h"
#include "kernels/core/error.h"

namespace tensord::benchmark {
namespace {

using google::protobuf::DownCastMessage;
using google::protobuf::FieldDescriptor;
using google::protobuf::Value;

template <typename... Visitors>
struct Overloaded : Visitors... {
  using Visitors::operator()...;
};

std::optional<int64_t> IntegerIn(const Value& value) {
  const double number = value.number_value();
  if (!value.has_number_value() || number != std::trunc(number) || std::abs(number) > 0x1p53) {
    return std::nullopt;
  }
  return static_cast<int64_t>(number);
}

std::optional<Scalar> ScalarIn(const Value& value) {
  if (value.has_bool_value()) return value.bool_value();
  if (const std::optional<int64_t> integer = IntegerIn(value)) return *integer;
  return value.has_number_value() ? std::optional<Scalar>(value.number_value()) : std::nullopt;
}

std::optional<std::vector<int64_t>> IntegersIn(const Value& value) {
  if (const std::optional<int64_t> one = IntegerIn(value)) return std::vector{*one};
  if (!value.has_list_value()) return std::nullopt;
  std::vector<int64_t> integers;
  for (const Value& item : value.list_value().values()) {
    const std::optional<int64_t> integer = IntegerIn(item);
    if (!integer) return std::nullopt;
    integers.push_back(*integer);
  }
  return integers;
}

template <typename T>
absl::StatusOr<Argument> Expect(std::optional<T> value, std::string_view expected) {
  if (value) return Argument(std::in_place_type<T>, *std::move(value));
  return Error(Reason::kInvalidArgument, "it must be ", expected);
}

template <typename T>
std::optional<T> When(bool present, const T& value) {
  return present ? std::optional(value) : std::nullopt;
}

absl::StatusOr<Argument> DecodeParameter(const FieldDescriptor& field, const Value& value) {
  if (field.is_repeated()) return Expect<bool>({}, "left out; use shapes and list_length");
  if (field.message_type() == v1::Tensor::descriptor()) {
    return Expect<Operand>(ScalarIn(value), "a number, or left out; use shapes for a tensor");
  }
  if (field.message_type() == v1::Scalar::descriptor()) return Expect(ScalarIn(value), "a number");
  if (field.message_type() != nullptr) return Expect(IntegersIn(value), "a list of integers");
  switch (field.type()) {
    case FieldDescriptor::TYPE_INT64:
      return Expect(IntegerIn(value), "an integer of at most 2^53");
    case FieldDescriptor::TYPE_DOUBLE:
      return Expect(When(value.has_number_value(), value.number_value()), "a number");
    case FieldDescriptor::TYPE_BOOL:
      return Expect(When(value.has_bool_value(), value.bool_value()), "true or false");
    case FieldDescriptor::TYPE_ENUM:
      return Expect(When(ParseDType(value.string_value()).has_value(), value.string_value()),
                    "a dtype, such as \"float32\"");
    default:
      return Expect(When(value.has_string_value(), value.string_value()), "a string");
  }
}

absl::Status DecodeParameters(const google::protobuf::Struct& message, const Op& op,
                              const google::protobuf::Descriptor& request,
                              std::span<const Argument> blank, Recipe& recipe) {
  for (const auto& [name, value] : message.fields()) {
    const FieldDescriptor* field = request.FindFieldByName(name);
    if (field == nullptr || field->index() >= std::ssize(blank)) {
      const auto append_name = [](std::string* out, const Parameter& p) { out->append(p.name); };
      return Error(Reason::kInvalidArgument, "parameters names ", Quoted(name), ", but ", op.name,
                   " takes ", absl::StrJoin(op.parameters, ", ", append_name));
    }
    const bool unset = value.has_null_value() && !field->is_repeated();
    absl::StatusOr<Argument> argument =
        unset ? blank[field->index()] : DecodeParameter(*field, value);
    ABSL_RETURN_IF_ERROR(WithContext(absl::StrCat("parameters.", name), argument.status()));
    recipe.parameters[name] = *std::move(argument);
  }
  return absl::OkStatus();
}

absl::StatusOr<Recipe> DecodeSettings(const v1::Recipe& message) {
  if (!v1::Layout_IsValid(message.layout())) {
    return Error(Reason::kInvalidArgument, "unknown layout ", static_cast<int>(message.layout()));
  }
  Recipe recipe = {.size = When(message.has_size(), message.size()),
                   .density = When(message.has_density(), message.density()),
                   .layout = static_cast<Recipe::Layout>(message.layout()),
                   .unsorted = When(message.has_unsorted(), message.unsorted()),
                   .skew = message.skew(),
                   .whole_slices = message.whole_slices(),
                   .list_length = When(message.has_list_length(), message.list_length()),
                   .seed = message.seed()};
  if (message.dtype() != v1::DTYPE_UNSPECIFIED) {
    ABSL_ASSIGN_OR_RETURN(recipe.dtype, DecodeDType(message.dtype()));
  }
  if (message.index_dtype() != v1::DTYPE_UNSPECIFIED) {
    ABSL_ASSIGN_OR_RETURN(recipe.index_dtype, DecodeDType(message.index_dtype()));
  }
  for (const auto& [name, shape] : message.shapes()) {
    recipe.shapes[name].assign(shape.values().begin(), shape.values().end());
  }
  return recipe;
}

void EncodeNumber(const Scalar& scalar, Value& value) {
  const double real = ToComplex(scalar).real();
  if (const auto* truth = std::get_if<bool>(&scalar)) {
    value.set_bool_value(*truth);
  } else if (KindOf(scalar) != Kind::kComplex && std::isfinite(real)) {
    value.set_number_value(real);
  } else {
    // JSON has no such number.
    value.set_string_value(FormatScalar(scalar));
  }
}

}  // namespace

absl::StatusOr<Blueprint> DecodeRecipe(const v1::Recipe& message, const OpBinding& binding) {
  ABSL_ASSIGN_OR_RETURN(Recipe recipe, DecodeSettings(message));
  const std::unique_ptr<OpBinding::Message> request = binding.NewRequest();
  OpArguments blank;
  ABSL_RETURN_IF_ERROR(binding.Decode(*request, MemoryPool::Unlimited(), blank));
  ABSL_RETURN_IF_ERROR(DecodeParameters(message.parameters(), binding.op(),
                                        *request->GetDescriptor(), blank.values, recipe));
  return DrawUp(binding.op(), recipe, std::move(blank.values));
}

void EncodeParameters(const Op& op, std::span<const Argument> arguments,
                      google::protobuf::Struct& message) {
  for (size_t i = 0; i < arguments.size(); ++i) {
    const auto field = [&]() -> Value& {
      return (*message.mutable_fields())[op.parameters[i].name];
    };
    std::visit(Overloaded{[](std::monostate) {}, [](const std::vector<Operand>&) {},
                          [&](const Operand& operand) {
                            const auto* scalar = std::get_if<Scalar>(&operand);
                            if (scalar != nullptr) EncodeNumber(*scalar, field());
                          },
                          [&](const std::string& text) { field().set_string_value(text); },
                          [&](const std::vector<int64_t>& integers) {
                            auto& list = *field().mutable_list_value();
                            for (int64_t item : integers) EncodeNumber(item, *list.add_values());
                          },
                          [&](const auto& number) { EncodeNumber(number, field()); }},
               arguments[i]);
  }
}

void EncodeRequest(std::span<const Argument> arguments, std::span<const v1::Resident> residents,
                   google::protobuf::Message& request) {
  const google::protobuf::Reflection& fields = *request.GetReflection();
  auto resident = residents.begin();
  const auto encode = [&](const Operand& operand, google::protobuf::Message* message) {
    auto& tensor = DownCastMessage<v1::Tensor>(*message);
    if (const auto* scalar = std::get_if<Scalar>(&operand)) {
      EncodeScalar(*scalar, *tensor.mutable_scalar());
    } else {
      *tensor.mutable_resident() = *resident++;
    }
  };
  for (int i = 0; i < std::ssize(arguments); ++i) {
    const FieldDescriptor* field = request.GetDescriptor()->field(i);
    const auto part = [&] { return fields.MutableMessage(&request, field); };
    std::visit(
        Overloaded{
            [](std::monostate) {}, [&](const Operand& operand) { encode(operand, part()); },
            [&](const std::vector<Operand>& list) {
              for (const Operand& item : list) encode(item, fields.AddMessage(&request, field));
            },
            [&](const Scalar& value) { EncodeScalar(value, DownCastMessage<v1::Scalar>(*part())); },
            [&](const std::vector<int64_t>& list) {
              DownCastMessage<v1::IntList>(*part()).mutable_values()->Add(list.begin(), list.end());
            },
            [&](int64_t value) { fields.SetInt64(&request, field, value); },
            [&](double value) { fields.SetDouble(&request, field, value); },
            [&](bool value) { fields.SetBool(&request, field, value); },
            [&](const std::string& value) {
              if (field->enum_type() == nullptr) return fields.SetString(&request, field, value);
              fields.SetEnumValue(&request, field, EncodeDType(*ParseDType(value)));
            }},
        arguments[i]);
  }
}

void Summarize(std::string_view name, const Tensor& tensor, v1::TensorSummary& message) {
  message.set_name(name);
  message.set_dtype(EncodeDType(DTypeOf(tensor)));
  message.mutable_shape()->Add(ShapeOf(tensor).begin(), ShapeOf(tensor).end());
  message.set_layout(LayoutOf(tensor));
  message.set_size_bytes(SizeBytes(tensor));
  if (const auto* sparse = std::get_if<Sparse>(&tensor)) {
    message.set_nnz(sparse->nnz());
    message.set_unsorted(!sparse->canonical());
  }
}

}  // namespace tensord::benchmark
