#include "kernels/cpu/products/tiling.h"

#include <algorithm>
#include <limits>

#include "kernels/core/shape.h"
#include "kernels/cpu/products/partial_sums.h"

namespace tensord::cpu {
namespace {

using Kernel = Tiling::Kernel;

// Operands of this size stay in the second-level cache while a block is converted and multiplied.
constexpr int64_t kBlockBytes = 128 << 10;
// A block of b that the panels read again for every few rows, and the least k that it spans.
constexpr int64_t kPanelBytes = 32 << 10;
constexpr int64_t kPanelDepth = 128;
// Up to this many rows, a product is bound by reading b.
constexpr int64_t kFewRows = 16;

// The length that cuts `total` into the fewest pieces of about `most`, all much alike.
int64_t EvenCut(int64_t total, int64_t most, int64_t multiple) {
  if (total <= most) return total;
  const int64_t pieces = CeilDiv(total, std::max(most, multiple));
  return std::min(total, RoundUp(CeilDiv(total, pieces), multiple));
}

int64_t TileCount(const ProductShape& s, const ProductShape& block) {
  return CeilDiv(s.batch, block.batch) * CeilDiv(s.m, block.m) * CeilDiv(s.n, block.n);
}

Kernel ChooseKernel(const ProductShape& s, DType dtype, bool alpha_is_zero) {
  // Dots end in a sum across lanes, and more than one column has to be transposed first.
  if (s.n == 1 || (s.n <= 4 && s.k >= 64 && s.m >= 16)) return Kernel::kDots;
  const bool blas_can =
      !IsInteger(dtype) && !alpha_is_zero && std::max(s.n, s.k) <= std::numeric_limits<int>::max();
  if (!blas_can) return Kernel::kPanels;
  // BLAS packs both operands, which pays only when they are large and used many times.
  const bool blas_pays = s.m > kFewRows && s.k > kPanelDepth && s.n * SizeOf(dtype) > 512 &&
                         SaturatingMul(s.k * s.n, SizeOf(dtype)) > 2 * kBlockBytes;
  return blas_pays ? Kernel::kBlas : Kernel::kPanels;
}

ProductShape DotsBlock(const ProductShape& s, int64_t size) {
  const int64_t k = EvenCut(s.k, 16384 / size, 64);
  const int64_t rows = std::max(kBlockBytes / (k * size), 16 * s.n);
  return {1, EvenCut(s.m, rows, 8), s.n, k};
}

ProductShape PanelsBlock(const ProductShape& s, int64_t size) {
  const int64_t line = 128 / size;
  if (s.m <= kFewRows) {
    // The prefetcher follows a few long rows, or many short ones that lie side by side.
    const int64_t n = EvenCut(s.n, 16384 / size, line);
    return {1, s.m, n, EvenCut(s.k, 16384 / (n * size), 8)};
  }
  const int64_t k = EvenCut(s.k, std::max(kPanelDepth, kPanelBytes / size / s.n), 8);
  const int64_t n = EvenCut(s.n, kPanelBytes / (k * size), line);
  const int64_t rows = std::max<int64_t>(kBlockBytes / ((k + n) * size), 96);
  return {1, EvenCut(s.m, rows, 12), n, k};
}

// Each tile packs its operands anew, so tiles are as square and as large as leaves one for each
// processor.
ProductShape BlasBlock(const ProductShape& s, DType dtype) {
  constexpr int64_t kLongestSide = 1024;
  constexpr int64_t kShortestSide = 64;
  // In float32 products: about 5 ms, after which a call can be cancelled.
  constexpr int64_t kStepWork = int64_t{1} << 28;

  ProductShape block = {1, s.m, s.n, s.k};
  while (true) {
    int64_t& longer = block.m >= block.n ? block.m : block.n;
    const int64_t tiles = TileCount(s, block);
    const bool uneven = tiles < 4 * Processors() && tiles % Processors() != 0;
    if (longer <= kLongestSide && (!uneven || longer < 2 * kShortestSide)) break;
    longer = RoundUp(CeilDiv(longer, 2), 8);
  }
  const int64_t weight = SizeOf(dtype) / 4 * (IsComplex(dtype) ? 2 : 1);
  block.k =
      EvenCut(s.k, std::clamp<int64_t>(kStepWork / (block.m * block.n * weight), 256, 512), 8);
  return block;
}

// Cuts k when there are few tiles, into parts that read far more than the partial sums they write.
int64_t PartDepth(const ProductShape& s, const ProductShape& block) {
  if (block.k == s.k) return s.k;
  const int64_t most_parts = std::max<int64_t>(kMostParts / TileCount(s, block), 1);
  if (most_parts == 1) return s.k;
  const int64_t least_read = std::max<int64_t>(128 * block.m * block.n, 1 << 16);
  const int64_t parts =
      std::clamp<int64_t>(s.k / CeilDiv(least_read, block.m + block.n), 1, most_parts);
  return RoundUp(CeilDiv(s.k, parts), block.k);
}

}  // namespace

Tiling ChooseTiling(const ProductShape& shape, DType dtype, bool alpha_is_zero) {
  const int64_t size = SizeOf(dtype);
  const Kernel kernel = ChooseKernel(shape, dtype, alpha_is_zero);
  ProductShape block = kernel == Kernel::kBlas   ? BlasBlock(shape, dtype)
                       : kernel == Kernel::kDots ? DotsBlock(shape, size)
                                                 : PanelsBlock(shape, size);
  if (shape.batch > 1 && block.m == shape.m && block.n == shape.n && block.k == shape.k) {
    const int64_t bytes = (block.m * block.k + block.k * block.n + block.m * block.n) * size;
    block.batch = std::clamp<int64_t>(kBlockBytes / 2 / bytes, 1, shape.batch);
  }
  return {.kernel = kernel,
          .block = block,
          .part_depth = PartDepth(shape, block),
          .pack_b = kernel == Kernel::kPanels && block.m > kFewRows && block.n < shape.n};
}

}  // namespace tensord::cpu
