#ifndef TENSORD_KERNELS_CUDA_NVRTC_COMPILED_MAPS_H_
#define TENSORD_KERNELS_CUDA_NVRTC_COMPILED_MAPS_H_

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "absl/status/statusor.h"
#include "kernels/core/primitives.h"
#include "kernels/cuda/nvrtc/kernel_cache.h"

struct CUstream_st;

namespace tensord::cuda {

// Runs large Maps on kernels that it compiles for them. One serves one device. Thread-safe.
class CompiledMaps {
 public:
  struct Options {
    // From TENSORD_CUDA_COMPILE, which is `auto` by default. `always` compiles for any size and
    // hides no failure, to check the compiled kernels; `never` leaves all to the portable ones.
    static absl::StatusOr<Options> FromEnvironment();

    // Below this, interpreting takes about as long as a launch.
    int64_t least_elements = int64_t{1} << 18;
    // Whether a kernel that fails to compile, load or start leaves its Map to the caller.
    bool falls_back = true;
    size_t cached_kernels = 256;
  };

  // `sm` is the compute capability, such as 90.
  CompiledMaps(int sm, const Options& options)
      : sm_(sm), options_(options), cache_(options.cached_kernels) {}

  // Enqueues the Map and returns its kernel, which the caller must hold until the stream has run
  // it. Null if it is left to the caller. The first call for a program waits for NVRTC.
  absl::StatusOr<LoadedKernel> TryRun(const primitive::Map& map, CUstream_st* stream);

 private:
  absl::StatusOr<LoadedKernel> BuildAndStart(const primitive::Map& map, CUstream_st* stream);

  const int sm_;
  const Options options_;
  KernelCache cache_;
  std::atomic_flag warned_;
};

}  // namespace tensord::cuda

#endif  // TENSORD_KERNELS_CUDA_NVRTC_COMPILED_MAPS_H_
