#ifndef TENSORD_KERNELS_CPU_PRODUCTS_BLOCK_H_
#define TENSORD_KERNELS_CPU_PRODUCTS_BLOCK_H_

// The single-threaded kernels that dense products are cut into.

#include <cstddef>
#include <cstdint>

#include "kernels/core/dtype.h"

namespace tensord::cpu {

// c = alpha * a * b, or with `accumulate` c += alpha * a * b, all row-major and of one dtype.
// No size is 0. Strides are in elements, from one row to the next.
struct Block {
  DType dtype;
  // Several products follow one another in memory, without gaps.
  int64_t count = 1;
  int64_t m;
  int64_t n;
  int64_t k;
  const std::byte* a;
  int64_t a_stride;
  const std::byte* b;
  int64_t b_stride;
  std::byte* c;
  int64_t c_stride;
  // One element, or null for 1.
  const std::byte* alpha = nullptr;
  bool accumulate;
};

// Vectors run along the rows of b and c. It packs nothing, so b should fit the cache.
void MultiplyByPanels(const Block& block);

// Vectors run along k, and `b` is given transposed, as [n, k].
void MultiplyByDots(const Block& block);

// For floats and complex numbers. Sizes and strides must fit an int, and alpha must not be 0,
// for which BLAS would skip the product and its NaNs.
void MultiplyByBlas(const Block& block);

}  // namespace tensord::cpu

#endif  // TENSORD_KERNELS_CPU_PRODUCTS_BLOCK_H_
