#include "kernels/cuda/runtime/event.h"

#include <chrono>
#include <utility>

#include "absl/status/status_macros.h"

namespace tensord::cuda {
namespace {

// Waking from sleep takes tens of microseconds, which would double the time of a short step.
constexpr std::chrono::microseconds kPollTime(200);

}  // namespace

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

absl::Status Event::Wait() {
  if (!std::exchange(pending_, false)) return absl::OkStatus();
  const auto sleep_at = std::chrono::steady_clock::now() + kPollTime;
  cudaError_t result = cudaEventQuery(event_.get());
  while (result == cudaErrorNotReady) {
    // "Not ready" may stay behind as the thread's last error.
    cudaGetLastError();
    result = std::chrono::steady_clock::now() < sleep_at ? cudaEventQuery(event_.get())
                                                         : cudaEventSynchronize(event_.get());
  }
  return gpu_.Check(result, "waiting for work");
}

}  // namespace tensord::cuda
