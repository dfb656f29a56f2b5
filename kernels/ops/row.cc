#include "kernels/ops/row.h"

#include "absl/status/status_macros.h"
#include "kernels/core/error.h"
#include "kernels/ops/rules.h"

namespace tensord {
namespace {

std::span<const Operand> OperandsIn(const Argument& argument) {
  if (const auto* one = std::get_if<Operand>(&argument)) return {one, 1};
  if (const auto* list = std::get_if<std::vector<Operand>>(&argument)) return *list;
  return {};
}

DType OwnDType(const Operand& operand) {
  if (const auto* scalar = std::get_if<Scalar>(&operand)) return DefaultDType(*scalar);
  if (const auto* dense = std::get_if<Dense>(&operand)) return dense->dtype();
  return std::get<Sparse>(operand).dtype();
}

}  // namespace

Dense DenseIn(const Argument& argument) {
  const auto* dense = std::get_if<Dense>(std::get_if<Operand>(&argument));
  return dense == nullptr ? Dense() : *dense;
}

ArgumentReader::ArgumentReader(const Op& op, Builder& builder, std::span<const Argument> arguments)
    : op_(op), builder_(builder), arguments_(arguments), status_(CheckDTypes()) {}

absl::Status ArgumentReader::CheckDTypes() {
  // Promotion only raises the kind, so an operand of the highest kind is the one to blame.
  std::string_view highest_name;
  DType highest = DType::kBool;
  for (size_t i = 0; i < arguments_.size(); ++i) {
    const Parameter& parameter = op_.parameters[i];
    if (parameter.role == Parameter::Role::kApart) continue;
    for (const Operand& operand : OperandsIn(arguments_[i])) {
      const DType dtype = OwnDType(operand);
      if (parameter.role == Parameter::Role::kIndex) {
        if (IsInteger(dtype)) continue;
        return Error(Reason::kUnsupportedDtype, parameter.name, " is ", dtype,
                     "; it must have an integer dtype");
      }
      if (highest_name.empty() || KindOf(dtype) > KindOf(highest)) {
        highest_name = parameter.name;
        highest = dtype;
      }
      if (!std::holds_alternative<Scalar>(operand)) {
        promoted_ = Promote(promoted_.value_or(dtype), dtype);
      }
    }
  }
  if (highest_name.empty() || op_.dtypes.contains(highest)) return absl::OkStatus();
  return Error(Reason::kUnsupportedDtype, highest_name, " is ", highest, "; this op takes ",
               op_.dtypes.ToString(), " dtypes");
}

std::string ArgumentReader::Name() const {
  const std::string_view name = op_.parameters[position_].name;
  return item_ ? ItemName(name, *item_) : std::string(name);
}

absl::Status ArgumentReader::Missing() const {
  const bool is_list = std::holds_alternative<std::vector<Operand>>(arguments_[position_]);
  return Error(Reason::kInvalidArgument, Name(),
               is_list ? " is empty; it needs at least one tensor" : " is required");
}

absl::Status ArgumentReader::Read(const Argument& argument, DType& value) {
  const auto* name = std::get_if<std::string>(&argument);
  if (name == nullptr || name->empty()) return Missing();
  const std::optional<DType> dtype = ParseDType(*name);
  if (!dtype) return Error(Reason::kInvalidArgument, Name(), " is not the name of a dtype");
  value = *dtype;
  return absl::OkStatus();
}

absl::Status ArgumentReader::Convert(const Operand& operand, Operand& value) {
  if (std::holds_alternative<Scalar>(operand)) {
    value = operand;
    return absl::OkStatus();
  }
  return Convert(operand, value.emplace<Dense>());
}

absl::Status ArgumentReader::Convert(const Operand& operand, Tensor& value) {
  if (std::holds_alternative<Sparse>(operand)) return Convert(operand, value.emplace<Sparse>());
  return Convert(operand, value.emplace<Dense>());
}

absl::Status ArgumentReader::Convert(const Operand& operand, Dense& value) {
  if (const auto* dense = std::get_if<Dense>(&operand)) {
    value = *dense;
    return absl::OkStatus();
  }
  const auto* scalar = std::get_if<Scalar>(&operand);
  if (scalar == nullptr) {
    return Error(Reason::kInvalidArgument, Name(),
                 " is sparse, but must be dense; convert it with ToDense");
  }
  const Parameter::Role role = op_.parameters[position_].role;
  const bool alone =
      !promoted_ || role == Parameter::Role::kIndex || role == Parameter::Role::kApart;
  const DType dtype = alone ? DefaultDType(*scalar) : Promote(*promoted_, *scalar);
  ABSL_ASSIGN_OR_RETURN(const Expr constant, ScalarAs(Name(), *scalar, dtype));
  value = builder_.Map({}, constant);
  return absl::OkStatus();
}

absl::Status ArgumentReader::Convert(const Operand& operand, Sparse& value) {
  const auto* sparse = std::get_if<Sparse>(&operand);
  if (sparse == nullptr) {
    return Error(Reason::kInvalidArgument, Name(), " must be sparse; convert it with ToSparse");
  }
  value = *sparse;
  return absl::OkStatus();
}

}  // namespace tensord
