#ifndef TENSORD_SERVER_RPC_RELOCATE_H_
#define TENSORD_SERVER_RPC_RELOCATE_H_

#include <chrono>
#include <span>

#include "absl/status/statusor.h"
#include "kernels/core/tensor.h"
#include "server/rpc/call.h"

namespace tensord {

// Replaces each tensor that is not on `device` with a copy there, and gives the time of the copies.
// The tensors are all on one device.
Task<absl::StatusOr<std::chrono::nanoseconds>> Relocate(Call& call, std::span<Tensor> tensors,
                                                        Device& device);

// The same, but it also copies tensors that are on `device` already.
Task<absl::StatusOr<std::chrono::nanoseconds>> Duplicate(Call& call, std::span<Tensor> tensors,
                                                         Device& device);

}  // namespace tensord

#endif  // TENSORD_SERVER_RPC_RELOCATE_H_
