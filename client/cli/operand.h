#ifndef TENSORD_CLIENT_CLI_OPERAND_H_
#define TENSORD_CLIENT_CLI_OPERAND_H_

#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "client/cpp/schema.h"
#include "client/cpp/value.h"

namespace tensord::cli {

// [DTYPE:] and then a JSON literal, a number, a handle, or FILE[:NAME].
absl::StatusOr<Value> ReadOperand(std::string_view text);

// From the values of the parameter's flag: one, unless it is a list of tensors.
absl::StatusOr<Argument::Variant> ReadArgument(ParameterType type,
                                               std::span<const std::string> texts);

}  // namespace tensord::cli

#endif  // TENSORD_CLIENT_CLI_OPERAND_H_
