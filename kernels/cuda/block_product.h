#ifndef TENSORD_KERNELS_CUDA_BLOCK_PRODUCT_H_
#define TENSORD_KERNELS_CUDA_BLOCK_PRODUCT_H_

// One piece of a dense product, with its factors ready to multiply.

#include <cstdint>

#include "absl/status/status.h"
#include "kernels/cuda/kernels.h"

namespace tensord::cuda {

struct ProductShape {
  static ProductShape Of(const Dense& a, const Dense& b) {
    return {a.dim(0), a.dim(1), b.dim(2), a.dim(2)};
  }

  int64_t batch;
  int64_t m;
  int64_t n;
  int64_t k;
};

// out = alpha * a * b, or with `accumulate` out += alpha * a * b. All have rank 3, contiguous rows
// and no empty axis. `alpha` has the compute type of `out`.
struct BlockProduct {
  Dense a;
  Dense b;
  ElementBits alpha;
  bool accumulate;
  Dense out;
};

// Of a scalar that `dtype` holds.
inline ElementBits BitsOf(const Scalar& scalar, DType dtype) {
  ElementBits bits = {};
  return StoreScalar(scalar, dtype, bits.data()) ? bits : ElementBits{};
}

// Exact, and wrapping. All have one integer dtype. The product is no larger than `most` on any
// axis, and `scratch` was sized for that.
absl::Status MultiplyIntegers(const Context& context, const BlockProduct& product,
                              const ProductShape& most, const Buffer& scratch);
int64_t IntegerProductScratchBytes(const ProductShape& most, DType dtype);

}  // namespace tensord::cuda

#endif  // TENSORD_KERNELS_CUDA_BLOCK_PRODUCT_H_
