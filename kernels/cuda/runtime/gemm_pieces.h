#ifndef TENSORD_KERNELS_CUDA_RUNTIME_GEMM_PIECES_H_
#define TENSORD_KERNELS_CUDA_RUNTIME_GEMM_PIECES_H_

// How a dense product is cut. That depends on shapes and dtypes alone, so its bits do too.

#include <cstdint>

#include "kernels/core/primitives.h"
#include "kernels/cuda/block_product.h"

namespace tensord::cuda {

// Of one piece. Tests lower them.
struct GemmLimits {
  // In float32; about 10 ms on a large card.
  int64_t multiply_adds = int64_t{1} << 38;
  // Of each block that passes through scratch.
  int64_t scratch_bytes = int64_t{64} << 20;
  // Some kernels of cuBLAS put these on grid axes that end at 65535 blocks.
  int64_t batch = 65535;
  int64_t side = int64_t{1} << 20;
  // cuBLAS takes the depth and the strides of rows as ints; this leaves it room to round up.
  int64_t stride = int64_t{1} << 30;
};

// The dtype that the factors are multiplied in.
DType FactorType(const primitive::Gemm& gemm);

struct GemmPieces {
  // The largest piece. In a sum over the batch, one of several matrices spans their whole depth.
  ProductShape most;
  // What a piece needs for each factor that is converted or packed, and 0 for the others.
  int64_t a_bytes = 0;
  int64_t b_bytes = 0;
  // For the product before an alpha of 0 scales it, or for the float32 sums of a 16-bit result
  // whose depth is cut.
  int64_t unfinished_bytes = 0;
};

// Of a product without an empty axis.
GemmPieces CutGemm(const primitive::Gemm& gemm, const GemmLimits& limits);

}  // namespace tensord::cuda

#endif  // TENSORD_KERNELS_CUDA_RUNTIME_GEMM_PIECES_H_
