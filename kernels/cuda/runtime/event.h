#ifndef TENSORD_KERNELS_CUDA_RUNTIME_EVENT_H_
#define TENSORD_KERNELS_CUDA_RUNTIME_EVENT_H_

#include <chrono>

#include "absl/status/status.h"
#include "kernels/cuda/runtime/gpu.h"

namespace tensord::cuda {

// A point in a stream that the host can wait for. Its device must be current.
class Event {
 public:
  explicit Event(Gpu& gpu) : gpu_(gpu) {}

  // Moves it to the end of what the stream holds now.
  absl::Status Record(cudaStream_t stream);
  // Polls and then sleeps, since waking takes tens of microseconds, which would double the time of
  // a short step. Returns at once if nothing was recorded since the last wait.
  absl::Status Wait(std::chrono::microseconds poll_time = std::chrono::microseconds(200));

 private:
  Gpu& gpu_;
  Owned<cudaEvent_t, cudaEventDestroy> event_;
  bool pending_ = false;
};

}  // namespace tensord::cuda

#endif  // TENSORD_KERNELS_CUDA_RUNTIME_EVENT_H_
