#ifndef TENSORD_SERVER_RPC_RELOCATE_H_
#define TENSORD_SERVER_RPC_RELOCATE_H_

#include <chrono>
#include <span>

#include "absl/status/statusor.h"
#include "kernels/core/tensor.h"
#include "server/rpc/call.h"

namespace tensord {

struct Relocation {
  std::chrono::nanoseconds time{};
  // Of the copies.
  Hold hold;
};

// Replaces each tensor that is not on `device` with a copy there.
// The tensors are all on one device.
Task<absl::StatusOr<Relocation>> Relocate(Call& call, std::span<Tensor> tensors, Device& device,
                                          Growth growth = Growth::kLast);

// The same, but it also copies tensors that are on `device` already.
Task<absl::StatusOr<Relocation>> Duplicate(Call& call, std::span<Tensor> tensors, Device& device,
                                           Growth growth = Growth::kLast);

}  // namespace tensord

#endif  // TENSORD_SERVER_RPC_RELOCATE_H_
