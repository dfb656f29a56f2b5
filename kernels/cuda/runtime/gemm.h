#ifndef TENSORD_KERNELS_CUDA_RUNTIME_GEMM_H_
#define TENSORD_KERNELS_CUDA_RUNTIME_GEMM_H_

#include <cstdint>

#include "absl/status/status.h"
#include "kernels/cuda/kernels.h"
#include "kernels/cuda/runtime/gemm_pieces.h"

namespace tensord::cuda {

// Enqueues a dense product in pieces: on cuBLAS, or for integers on our own kernel.
absl::Status RunGemm(const Context& context, const primitive::Gemm& gemm, const GemmLimits& limits);
int64_t GemmScratchBytes(const primitive::Gemm& gemm, const GemmLimits& limits);

}  // namespace tensord::cuda

#endif  // TENSORD_KERNELS_CUDA_RUNTIME_GEMM_H_
