#include "server/rpc/relocate.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "kernels/core/transfer.h"
#include "server/devices/placement.h"

namespace tensord {

using Clock = std::chrono::steady_clock;

Task<absl::StatusOr<Relocation>> Relocate(Call& call, std::span<Tensor> tensors, Device& device,
                                          Growth growth) {
  if (tensors.empty() || DeviceOf(tensors.front()) == device.pool().device()) {
    co_return Relocation();
  }
  co_return co_await Duplicate(call, tensors, device, growth);
}

Task<absl::StatusOr<Relocation>> Duplicate(Call& call, std::span<Tensor> tensors, Device& device,
                                           Growth growth) {
  Transfer transfer;
  std::vector<Tensor> copies;
  for (const Tensor& tensor : tensors) copies.push_back(transfer.Add(tensor));
  int64_t bytes = 0;
  for (const auto& buffer : transfer.buffers()) bytes += device.pool().Footprint(buffer->size());
  CO_RETURN_IF_ERROR(call.CheckRoom(device, bytes));
  // A GPU's own workers have its streams and its staging memory.
  Device& worker = device.is_cpu() ? call.runtime().devices.Holding(tensors.front()) : device;
  CO_RETURN_IF_ERROR(co_await call.MakeTimeOn(worker, EstimateCopies(std::ssize(tensors), bytes)));
  const auto bind = [&] { return device.pool().Bind(transfer.buffers()); };
  CO_ASSIGN_OR_RETURN(Hold hold, co_await call.Reserve(device, bytes, growth, bind));
  const Clock::time_point start = Clock::now();
  CO_RETURN_IF_ERROR(transfer.Run(call.cancellation()));
  std::ranges::move(copies, tensors.begin());
  co_return Relocation{Clock::now() - start, std::move(hold)};
}

}  // namespace tensord
