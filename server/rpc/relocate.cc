#include "server/rpc/relocate.h"

#include <algorithm>
#include <vector>

#include "kernels/core/transfer.h"
#include "server/devices/placement.h"

namespace tensord {

using Clock = std::chrono::steady_clock;

Task<absl::StatusOr<std::chrono::nanoseconds>> Relocate(Call& call, std::span<Tensor> tensors,
                                                        Device& device) {
  if (tensors.empty() || DeviceOf(tensors.front()) == device.pool().device()) {
    co_return std::chrono::nanoseconds(0);
  }
  co_return co_await Duplicate(call, tensors, device);
}

Task<absl::StatusOr<std::chrono::nanoseconds>> Duplicate(Call& call, std::span<Tensor> tensors,
                                                         Device& device) {
  Transfer transfer;
  std::vector<Tensor> copies;
  int64_t bytes = 0;
  for (const Tensor& tensor : tensors) {
    copies.push_back(transfer.Add(tensor));
    bytes += SizeBytes(tensor);
  }
  call.set_memory_needed(bytes, &device);
  CO_RETURN_IF_ERROR(device.pool().CheckCouldFit(bytes));
  // A GPU's own workers have its streams and its staging memory.
  Device& worker = device.is_cpu() ? call.runtime().devices.Holding(tensors.front()) : device;
  CO_RETURN_IF_ERROR(co_await call.MakeTimeOn(worker, EstimateCopies(std::ssize(tensors), bytes)));
  const Clock::time_point start = Clock::now();
  CO_RETURN_IF_ERROR(device.pool().Bind(transfer.buffers()));
  CO_RETURN_IF_ERROR(transfer.Run(call.cancellation()));
  std::ranges::move(copies, tensors.begin());
  co_return Clock::now() - start;
}

}  // namespace tensord
