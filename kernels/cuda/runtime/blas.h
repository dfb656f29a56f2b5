#ifndef TENSORD_KERNELS_CUDA_RUNTIME_BLAS_H_
#define TENSORD_KERNELS_CUDA_RUNTIME_BLAS_H_

#include <cublas_v2.h>

#include <string_view>

#include "absl/status/status.h"
#include "kernels/cuda/block_product.h"
#include "kernels/cuda/runtime/gpu.h"

namespace tensord::cuda {

// cuBLAS on one stream. With a handle and a workspace to itself, it gives the same bits whatever
// other streams do. They are made at the first product. Its device must be current.
class Blas {
 public:
  Blas(Gpu& gpu, cudaStream_t stream) : gpu_(gpu), stream_(stream) {}

  // The factors have the dtype of `out`, or are both float16 or both bfloat16 where that is
  // float32. Sizes and row strides fit an int. With an alpha of 0 the factors are not read.
  absl::Status Multiply(const BlockProduct& product, bool allow_tf32);

 private:
  absl::Status Start();
  absl::Status Check(cublasStatus_t result, std::string_view action);

  Gpu& gpu_;
  cudaStream_t stream_;
  Owned<void*, cudaFree> workspace_;
  Owned<cublasHandle_t, cublasDestroy> handle_;
};

}  // namespace tensord::cuda

#endif  // TENSORD_KERNELS_CUDA_RUNTIME_BLAS_H_
