#ifndef TENSORD_TESTS_KERNELS_SUPPORT_SAMPLER_H_
#define TENSORD_TESTS_KERNELS_SUPPORT_SAMPLER_H_

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>

#include "tests/kernels/support/array.h"

namespace tensord::test {

enum class Values : uint8_t {
  // Floats are small halves, so that sums and products are exact in any order and results can be
  // compared exactly. Integers span their whole range, unless dtypes are mixed.
  kExact,
  // The same, with some NaN, infinities and -0.0.
  kSpecial,
  // Floats use every bit, so that the order of a sum shows in its result.
  kRounding,
};

enum class Order : uint8_t { kCanonical, kUnsorted, kRepeated };

// What a generic test fixes about a sample. The seed decides everything else.
struct Variation {
  std::string ToString() const;

  DType dtype = DType::kFloat32;
  // The size of one axis, or the number of sparse entries.
  int64_t size = 33;
  uint64_t seed = 0;
  Values values = Values::kExact;
  // Of the operands that need not have `dtype`.
  std::optional<DType> other_dtype;
  std::optional<DType> index_dtype;
  std::optional<Layout> layout;
  std::optional<Order> order;
};

// Draws the arguments of one call.
class Sampler {
 public:
  explicit Sampler(const Variation& variation);

  DType dtype() const { return variation_.dtype; }
  DType other_dtype() const { return variation_.other_dtype.value_or(dtype()); }
  DType index_dtype() const { return index_dtype_; }
  int64_t size() const { return variation_.size; }

  // From 0 up to `bound`; 0 if that is empty.
  int64_t Below(int64_t bound);
  bool OneIn(int64_t n) { return Below(n) == 0; }
  int64_t OneOf(std::initializer_list<int64_t> choices);
  // 0 up to `count`, shuffled.
  Shape Permutation(int64_t count);

  // From `least` to 4. It is 0 only for size 1.
  int Rank(int least = 0);
  // One axis has size(), and the others keep the element count moderate.
  Shape Dims(int rank);
  // The same axis, half of the time counted from the end.
  int64_t Spell(int64_t axis, int rank) { return OneIn(2) ? axis - rank : axis; }
  // Some of the axes, in any order and spelling.
  Shape Axes(int rank);

  Number Element(DType dtype);
  // A finite number that other_dtype() holds.
  Scalar Factor();
  Array Dense(const Shape& shape) { return Dense(shape, dtype()); }
  Array Dense(const Shape& shape, DType dtype);
  // Below `bound`, and at times crowded into a few values.
  Array Indices(const Shape& shape, int64_t bound);

  // 2 if the layout is fixed as CSR, and otherwise half of the time.
  int SparseRank();
  // Like Dims, but at times with more elements than int64 can count.
  Shape SparseDims(int rank);
  Array Sparse(const Shape& shape) { return Sparse(shape, dtype()); }
  Array Sparse(const Shape& shape, DType dtype, bool may_repeat = true);

 private:
  uint64_t Next();
  double Real();
  int64_t SkewedBelow(int64_t bound, bool skewed);

  Variation variation_;
  uint64_t state_;
  DType index_dtype_;
};

// The greatest value of an integer dtype, up to that of int64.
int64_t Greatest(DType dtype);

}  // namespace tensord::test

#endif  // TENSORD_TESTS_KERNELS_SUPPORT_SAMPLER_H_
