#ifndef TENSORD_KERNELS_CPU_PRODUCTS_TILING_H_
#define TENSORD_KERNELS_CPU_PRODUCTS_TILING_H_

// How a dense product is cut up. The cuts decide the rounding, so they never depend on the thread
// count, the grain or the load.

#include <cstdint>

#include "kernels/core/dtype.h"

namespace tensord::cpu {

// `batch` products of [m, k] by [k, n].
struct ProductShape {
  int64_t batch;
  int64_t m;
  int64_t n;
  int64_t k;
};

struct Tiling {
  // See block.h.
  enum class Kernel : uint8_t { kPanels, kDots, kBlas };

  Kernel kernel;
  // The most that one call of the kernel takes. Its batch is 1 unless it takes whole matrices.
  ProductShape block;
  // The length of k that one thread sums, a block at a time.
  int64_t part_depth;
  // Blocks of b are read often enough to be worth a contiguous copy.
  bool pack_b = false;
};

// No size is 0.
Tiling ChooseTiling(const ProductShape& shape, DType dtype, bool alpha_is_zero);

}  // namespace tensord::cpu

#endif  // TENSORD_KERNELS_CPU_PRODUCTS_TILING_H_
