#ifndef TENSORD_KERNELS_CUDA_RUNTIME_WORKER_H_
#define TENSORD_KERNELS_CUDA_RUNTIME_WORKER_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "kernels/core/cancellation.h"
#include "kernels/core/primitives.h"
#include "kernels/cuda/runtime/blas.h"
#include "kernels/cuda/runtime/event.h"
#include "kernels/cuda/runtime/gpu.h"
#include "kernels/cuda/runtime/staging.h"

namespace tensord::cuda {

// One thread's stream on one device, and what goes with it. Its device must be current.
class Worker {
 public:
  Worker(Gpu& gpu, OwnedStream stream);
  ~Worker();

  cudaStream_t stream() const { return stream_.get(); }
  Blas& blas() { return blas_; }

  // Comes before a step's launches. Holds its buffers until Synchronize, and starts a new piece
  // where the steps before it have filled one.
  absl::Status BeginStep(const Primitive& step, int64_t nanoseconds,
                         const Cancellation& cancellation);
  // Ends a piece, and waits for the one before. So the device never runs dry, and a cancel finds
  // at most two pieces in the stream.
  absl::Status NextPiece(const Cancellation& cancellation);

  // Holds the kernel, if there is one, until Synchronize.
  absl::StatusOr<bool> TryCompiled(const primitive::Map& map);

  // When these return, even with an error, the stream is empty. The last needs no current device.
  absl::Status Read(const std::byte* from, std::span<std::byte> host);
  absl::Status Write(std::span<const std::byte> host, std::byte* to);
  absl::Status Synchronize();

 private:
  absl::Status AwaitSteps();
  absl::Status DrainIfFailed(absl::Status status);

  Gpu& gpu_;
  const OwnedStream stream_;
  Staging staging_;
  Blas blas_;
  std::array<Event, 2> piece_ends_;
  size_t pieces_ = 0;
  int64_t piece_nanoseconds_ = 0;
  std::vector<Primitive> steps_;
  std::vector<LoadedKernel> kernels_;
};

// Gives each thread that uses a device its Worker, until the thread or this ends. Thread-safe.
class Workers {
 public:
  explicit Workers(Gpu& gpu);
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  ~Workers();

  // Null if this thread has none yet.
  Worker* Find() const;
  // Makes the device current, and gives this thread's worker.
  absl::StatusOr<Worker*> Enter();

 private:
  struct Roster;
  struct Seat;

  static std::vector<std::unique_ptr<Seat>>& SeatsOfThisThread();

  Gpu& gpu_;
  // Threads that end later still look at it.
  const std::shared_ptr<Roster> roster_;
};

}  // namespace tensord::cuda

#endif  // TENSORD_KERNELS_CUDA_RUNTIME_WORKER_H_
