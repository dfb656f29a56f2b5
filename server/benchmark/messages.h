#ifndef TENSORD_SERVER_BENCHMARK_MESSAGES_H_
#define TENSORD_SERVER_BENCHMARK_MESSAGES_H_

// Recipes and arguments to and from their messages.

#include <span>
#include <string_view>

#include "absl/status/statusor.h"
#include "kernels/ops/operands/recipe.h"
#include "server/rpc/op_binding.h"
#include "tensord/v1/benchmark_service.pb.h"

namespace tensord::benchmark {

absl::StatusOr<Blueprint> DecodeRecipe(const v1::Recipe& message, const OpBinding& binding);

// The arguments that are set and are not tensors.
void EncodeParameters(const Op& op, std::span<const Argument> arguments,
                      google::protobuf::Struct& message);

// Fills an empty request of the op. `residents` stand for the tensors among the arguments, in
// order.
void EncodeRequest(std::span<const Argument> arguments, std::span<const v1::Resident> residents,
                   google::protobuf::Message& request);

void Summarize(std::string_view name, const Tensor& tensor, v1::TensorSummary& message);

}  // namespace tensord::benchmark

#endif  // TENSORD_SERVER_BENCHMARK_MESSAGES_H_
