#ifndef TENSORD_KERNELS_CUDA_KERNELS_H_
#define TENSORD_KERNELS_CUDA_KERNELS_H_

// The primitives, written on Thrust and per-element functors. nvcc compiles them for the GPU, and
// the tests compile the same text for Thrust's host system. This header needs neither.

#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "kernels/core/backend.h"

struct CUstream_st;

namespace tensord::cuda {

class Worker;

struct Context : StepContext {
  // The worker's stream. Its device is the thread's current one.
  CUstream_st* stream;
  int multiprocessors;
  Worker* worker = nullptr;
};

// Goes between the pieces of a long step. Waits until only the last piece is left in the stream,
// and fails if the call is cancelled.
absl::Status NextPiece(const Context& context);

// Enqueues a Map that is not empty on a kernel compiled for it, or says false to leave it to the
// caller.
absl::StatusOr<bool> TryCompiled(const Context& context, const primitive::Map& map);

// Enqueues the step. A launch that fails may instead leave its error for cudaGetLastError.
absl::Status RunPortable(const Context& context, const Primitive& step);
int64_t PortableScratchBytes(const Primitive& step, int multiprocessors);

}  // namespace tensord::cuda

#endif  // TENSORD_KERNELS_CUDA_KERNELS_H_
