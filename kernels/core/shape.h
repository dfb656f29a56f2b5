#ifndef TENSORD_KERNELS_CORE_SHAPE_H_
#define TENSORD_KERNELS_CORE_SHAPE_H_

#include <cstdint>
#include <limits>
#include <span>
#include <string>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "kernels/core/dtype.h"

namespace tensord {

inline constexpr int kMaxRank = 32;
inline constexpr int64_t kMaxInt64 = std::numeric_limits<int64_t>::max();

// Sizes, strides or axes: one number for each axis.
using Shape = absl::InlinedVector<int64_t, 4>;

// These take numbers that are not negative, and stop at kMaxInt64 instead of overflowing.
inline int64_t SaturatingAdd(int64_t a, int64_t b) {
  int64_t sum = 0;
  return __builtin_add_overflow(a, b, &sum) ? kMaxInt64 : sum;
}
inline int64_t SaturatingMul(int64_t a, int64_t b) {
  int64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? kMaxInt64 : product;
}
inline int64_t ElementCount(std::span<const int64_t> shape) {
  int64_t count = 1;
  for (int64_t size : shape) count = SaturatingMul(count, size);
  return count;
}

constexpr int64_t CeilDiv(int64_t a, int64_t b) { return a / b + (a % b == 0 ? 0 : 1); }
constexpr int64_t RoundUp(int64_t a, int64_t multiple) { return CeilDiv(a, multiple) * multiple; }

// Whether every stride and offset of such a dense tensor fits 64 bits, with room to spare. An empty
// tensor has strides too, so its other axes count.
bool IsAddressable(DType dtype, std::span<const int64_t> shape);

// Checks the rank and that no size is negative, which is all that a sparse shape needs.
absl::Status CheckShape(std::span<const int64_t> shape);

// CheckShape, and IsAddressable.
absl::Status CheckDenseShape(DType dtype, std::span<const int64_t> shape);

// Such as "[8,64]".
std::string FormatShape(std::span<const int64_t> shape);

}  // namespace tensord

#endif  // TENSORD_KERNELS_CORE_SHAPE_H_
