#ifndef TENSORD_KERNELS_CUDA_RUNTIME_STAGING_H_
#define TENSORD_KERNELS_CUDA_RUNTIME_STAGING_H_

#include <array>
#include <cstddef>
#include <span>

#include "absl/status/status.h"
#include "kernels/cuda/runtime/event.h"
#include "kernels/cuda/runtime/gpu.h"

namespace tensord::cuda {

// Copies between pageable memory and the device through two pinned buffers: the host fills or
// empties one while the other is on the bus. Other streams compute meanwhile.
class Staging {
 public:
  static constexpr size_t kChunkBytes = size_t{2} << 20;

  Staging(Gpu& gpu, cudaStream_t stream)
      : gpu_(gpu), stream_(stream), copied_{Event(gpu), Event(gpu)} {}

  // These return when the copy is done. After an error, chunks may still be in the stream.
  absl::Status Read(const std::byte* from, std::span<std::byte> host);
  absl::Status Write(std::span<const std::byte> host, std::byte* to);

 private:
  absl::Status Pin();
  // Chunks use the two buffers in turn.
  std::byte* BufferOf(size_t chunk) const { return pinned_.get() + chunk % 2 * kChunkBytes; }
  absl::Status Start(size_t chunk, void* to, const void* from, size_t bytes, cudaMemcpyKind kind);
  // Waits for the last copy that used the buffer of `chunk`.
  absl::Status Await(size_t chunk) { return copied_[chunk % 2].Wait(); }

  Gpu& gpu_;
  cudaStream_t stream_;
  Owned<std::byte*, cudaFreeHost> pinned_;
  std::array<Event, 2> copied_;
};

}  // namespace tensord::cuda

#endif  // TENSORD_KERNELS_CUDA_RUNTIME_STAGING_H_
