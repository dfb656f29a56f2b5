#ifndef TENSORD_KERNELS_CUDA_NVRTC_COMPILE_H_
#define TENSORD_KERNELS_CUDA_NVRTC_COMPILE_H_

#include <string>

#include "absl/status/statusor.h"

namespace tensord::cuda {

struct CompiledCode {
  std::string cubin;
  std::string ptx;
};

// Compiles generated source for a GPU such as sm_90, with no driver and no file of the toolkit but
// NVRTC itself. Thread-safe. An error holds the compiler's log.
absl::StatusOr<CompiledCode> Compile(const std::string& source, int sm);

}  // namespace tensord::cuda

#endif  // TENSORD_KERNELS_CUDA_NVRTC_COMPILE_H_
