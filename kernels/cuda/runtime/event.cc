#include "kernels/cuda/runtime/event.h"

#include <thread>
#include <utility>

#include "absl/status/status_macros.h"

namespace tensord::cuda {

absl::Status Event::Record(cudaStream_t stream) {
  if (event_ == nullptr) {
    cudaEvent_t event = nullptr;
    ABSL_RETURN_IF_ERROR(
        gpu_.Check(cudaEventCreateWithFlags(&event, cudaEventBlockingSync | cudaEventDisableTiming),
                   "creating an event"));
    event_.reset(event);
  }
  ABSL_RETURN_IF_ERROR(gpu_.Check(cudaEventRecord(event_.get(), stream), "recording an event"));
  pending_ = true;
  return absl::OkStatus();
}

absl::Status Event::Wait(std::chrono::microseconds poll_time) {
  if (!std::exchange(pending_, false)) return absl::OkStatus();
  const auto sleep_at = std::chrono::steady_clock::now() + poll_time;
  cudaError_t result = cudaEventQuery(event_.get());
  while (result == cudaErrorNotReady) {
    // "Not ready" may stay behind as the thread's last error.
    cudaGetLastError();
    std::this_thread::yield();
    result = std::chrono::steady_clock::now() < sleep_at ? cudaEventQuery(event_.get())
                                                         : cudaEventSynchronize(event_.get());
  }
  return gpu_.Check(result, "waiting for work");
}

}  // namespace tensord::cuda
