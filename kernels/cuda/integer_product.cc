// Dense products of integers, which cuBLAS lacks. Each thread sums a tile of the result in its
// registers. Where there are too few tiles to fill a device, several threads share the depth of
// each; wrapping sums come out the same in any order.

#include <algorithm>

#include "kernels/cuda/block_product.h"
#include "kernels/cuda/system.h"

namespace tensord::cuda {
namespace integer_product {
namespace {

constexpr int kSide = 4;

int64_t CountParts(const ProductShape& most) {
  constexpr int64_t kEnoughThreads = 1 << 16;
  constexpr int64_t kMostParts = 4096;
  constexpr int64_t kLeastDepth = 32;
  const int64_t tiles = most.batch * CeilDiv(most.m, kSide) * CeilDiv(most.n, kSide);
  return std::clamp<int64_t>(std::min(kEnoughThreads / tiles, most.k / kLeastDepth), 1, kMostParts);
}

template <typename T>
struct Matrices {
  static Matrices Of(const Dense& x) { return {x.data<T>(), x.stride(0), x.stride(1)}; }

  TENSORD_DEVICE T* row(int64_t matrix, int64_t i) const {
    return data + matrix * matrix_stride + i * row_stride;
  }

  T* data;
  int64_t matrix_stride;
  int64_t row_stride;
};

// T is unsigned, which gives signed elements their bits too.
template <typename T>
struct Operands {
  // Narrower types would be promoted to int, whose products may overflow.
  using Sum = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

  TENSORD_DEVICE void Finish(int64_t matrix, int64_t i, int64_t j, Sum sum) const {
    T& to = out.row(matrix, i)[j];
    to = static_cast<T>(alpha * sum + (accumulate ? to : T{0}));
  }

  ProductShape shape;
  Matrices<T> a;
  Matrices<T> b;
  Matrices<T> out;
  Sum alpha;
  bool accumulate;
  int64_t parts;
  // [parts, batch, m, n], if there are several parts.
  T* partial_sums;
};

// The columns of a tile are `column_tiles` apart, and the depths of a part `parts` apart, so that
// neighbouring threads read neighbouring elements.
template <typename T>
struct SumTile {
  using Sum = typename Operands<T>::Sum;

  TENSORD_DEVICE void operator()(int64_t index) const {
    const int64_t column = index % column_tiles;
    const int64_t part = (index /= column_tiles) % p.parts;
    const int64_t row = (index /= p.parts) % row_tiles * kSide;
    const int64_t matrix = index / row_tiles;
    Sum sums[kSide][kSide] = {};
    for (int64_t depth = part; depth < p.shape.k; depth += p.parts) {
      Sum a[kSide];
      Sum b[kSide];
      // Past an edge it reads the last row or column again, for sums that are dropped.
      TENSORD_UNROLL
      for (int i = 0; i < kSide; ++i) {
        a[i] = p.a.row(matrix, Min(row + i, p.shape.m - 1))[depth];
        b[i] = p.b.row(matrix, depth)[Min(column + i * column_tiles, p.shape.n - 1)];
      }
      TENSORD_UNROLL
      for (int at = 0; at < kSide * kSide; ++at) {
        sums[at / kSide][at % kSide] += a[at / kSide] * b[at % kSide];
      }
    }
    TENSORD_UNROLL
    for (int at = 0; at < kSide * kSide; ++at) {
      Store(part, matrix, row + at / kSide, column + at % kSide * column_tiles,
            sums[at / kSide][at % kSide]);
    }
  }

  TENSORD_DEVICE void Store(int64_t part, int64_t matrix, int64_t i, int64_t j, Sum sum) const {
    if (i >= p.shape.m || j >= p.shape.n) return;
    if (p.parts == 1) return p.Finish(matrix, i, j, sum);
    p.partial_sums[((part * p.shape.batch + matrix) * p.shape.m + i) * p.shape.n + j] =
        static_cast<T>(sum);
  }

  Operands<T> p;
  int64_t row_tiles;
  int64_t column_tiles;
};

template <typename T>
struct SumParts {
  TENSORD_DEVICE void operator()(int64_t index) const {
    const int64_t size = p.shape.batch * p.shape.m * p.shape.n;
    typename Operands<T>::Sum sum = 0;
    for (int64_t part = 0; part < p.parts; ++part) sum += p.partial_sums[part * size + index];
    const int64_t row = index / p.shape.n;
    p.Finish(row / p.shape.m, row % p.shape.m, index % p.shape.n, sum);
  }

  Operands<T> p;
};

template <typename T>
absl::Status Multiply(const Context& context, const BlockProduct& product, int64_t parts,
                      const Buffer& scratch) {
  T alpha = 0;
  std::memcpy(&alpha, product.alpha.data(), sizeof(T));
  const ProductShape shape = ProductShape::Of(product.a, product.b);
  const Operands<T> operands = {shape,
                                Matrices<T>::Of(product.a),
                                Matrices<T>::Of(product.b),
                                Matrices<T>::Of(product.out),
                                alpha,
                                product.accumulate,
                                parts,
                                reinterpret_cast<T*>(scratch.data())};
  const SumTile<T> tiles = {operands, CeilDiv(shape.m, kSide), CeilDiv(shape.n, kSide)};
  ABSL_RETURN_IF_ERROR(
      ForEach(context, shape.batch * tiles.row_tiles * parts * tiles.column_tiles, tiles));
  return ForEach(context, parts == 1 ? 0 : product.out.size(), SumParts<T>{operands});
}

}  // namespace
}  // namespace integer_product

absl::Status MultiplyIntegers(const Context& context, const BlockProduct& product,
                              const ProductShape& most, const Buffer& scratch) {
  const int64_t parts = integer_product::CountParts(most);
  switch (SizeOf(product.out.dtype())) {
    case 1:
      return integer_product::Multiply<uint8_t>(context, product, parts, scratch);
    case 2:
      return integer_product::Multiply<uint16_t>(context, product, parts, scratch);
    case 4:
      return integer_product::Multiply<uint32_t>(context, product, parts, scratch);
    default:
      return integer_product::Multiply<uint64_t>(context, product, parts, scratch);
  }
}

int64_t IntegerProductScratchBytes(const ProductShape& most, DType dtype) {
  const int64_t parts = integer_product::CountParts(most);
  return parts == 1 ? 0 : parts * most.batch * most.m * most.n * SizeOf(dtype);
}

}  // namespace tensord::cuda
