#ifndef TENSORD_KERNELS_CUDA_STRIDED_H_
#define TENSORD_KERNELS_CUDA_STRIDED_H_

// Finds the elements of strided views from their row-major positions. These are passed to kernels
// by value.

#include <array>
#include <bit>
#include <cstdint>
#include <span>

#include "kernels/core/dense.h"
#include "kernels/cuda/system.h"

namespace tensord::cuda {

// Divides by multiplying (Granlund and Montgomery): a GPU has no instruction that divides.
class Divisor {
 public:
  Divisor() = default;
  // `value` is positive.
  explicit Divisor(int64_t value)
      : value_(value), shift_(std::bit_width(static_cast<uint64_t>(value - 1))) {
    const Wide excess = (Wide{1} << shift_) - static_cast<Wide>(value);
    multiplier_ = static_cast<uint64_t>((excess << 64U) / static_cast<Wide>(value)) + 1;
  }

  TENSORD_HOST_DEVICE int64_t value() const { return value_; }

  // `n` is not negative.
  TENSORD_HOST_DEVICE int64_t Divide(int64_t n) const {
    const auto bits = static_cast<uint64_t>(n);
    const auto high = static_cast<uint64_t>((static_cast<Wide>(bits) * multiplier_) >> 64U);
    return static_cast<int64_t>((high + bits) >> shift_);
  }

 private:
  using Wide = __uint128_t;

  int64_t value_ = 1;
  uint64_t multiplier_ = 1;
  int shift_ = 0;
};

// For `kViews` views of one shape. Axes that all of them walk as one are merged, so a view that is
// contiguous costs no division. Takes 768 + 256 * kViews bytes of a kernel's arguments.
template <int kViews>
class Indexer {
 public:
  Indexer() = default;
  Indexer(std::span<const int64_t> shape,
          const std::array<std::span<const int64_t>, kViews>& strides) {
    if (ElementCount(shape) == 0) return;
    int rank = 0;
    for (size_t axis = shape.size(); axis-- > 0;) {
      if (shape[axis] == 1) continue;
      bool merges = rank > 0;
      for (int v = 0; merges && v < kViews; ++v) {
        merges = strides[v][axis] == strides_[rank - 1][v] * sizes_[rank - 1].value();
      }
      if (merges) {
        sizes_[rank - 1] = Divisor(sizes_[rank - 1].value() * shape[axis]);
        continue;
      }
      for (int v = 0; v < kViews; ++v) strides_[rank][v] = strides[v][axis];
      sizes_[rank++] = Divisor(shape[axis]);
    }
    rank_ = Max(rank, 1);
  }

  // After merging, with the innermost axis first.
  TENSORD_HOST_DEVICE int rank() const { return rank_; }
  TENSORD_HOST_DEVICE int64_t dim(int axis) const { return sizes_[axis].value(); }
  TENSORD_HOST_DEVICE int64_t stride(int view, int axis) const { return strides_[axis][view]; }

  // offsets[v][i] is where view v has positions[i], in the unit of the strides.
  template <int kItems>
  TENSORD_DEVICE void Find(const int64_t (&positions)[kItems],
                           int64_t (&offsets)[kViews][kItems]) const {
    int64_t rest[kItems];
    TENSORD_UNROLL
    for (int i = 0; i < kItems; ++i) {
      rest[i] = positions[i];
      TENSORD_UNROLL
      for (int v = 0; v < kViews; ++v) offsets[v][i] = 0;
    }
    TENSORD_NO_UNROLL
    for (int axis = 0; axis < rank_ - 1; ++axis) {
      TENSORD_UNROLL
      for (int i = 0; i < kItems; ++i) {
        const int64_t outer = sizes_[axis].Divide(rest[i]);
        Advance(offsets, i, axis, rest[i] - outer * dim(axis));
        rest[i] = outer;
      }
    }
    TENSORD_UNROLL
    for (int i = 0; i < kItems; ++i) Advance(offsets, i, rank_ - 1, rest[i]);
  }

  TENSORD_DEVICE int64_t Offset(int64_t position, int view = 0) const {
    int64_t offsets[kViews][1];
    Find({position}, offsets);
    return offsets[view][0];
  }

 private:
  template <int kItems>
  TENSORD_DEVICE void Advance(int64_t (&offsets)[kViews][kItems], int i, int axis,
                              int64_t steps) const {
    TENSORD_UNROLL
    for (int v = 0; v < kViews; ++v) offsets[v][i] += steps * strides_[axis][v];
  }

  int rank_ = 1;
  Divisor sizes_[kMaxRank];
  int64_t strides_[kMaxRank][kViews] = {};
};

inline Indexer<1> IndexerOf(const Dense& x) { return {x.shape(), {x.strides()}}; }

}  // namespace tensord::cuda

#endif  // TENSORD_KERNELS_CUDA_STRIDED_H_
