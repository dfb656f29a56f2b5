#ifndef TENSORD_KERNELS_CORE_RANKING_H_
#define TENSORD_KERNELS_CORE_RANKING_H_

// How the back ends rank the rows of a primitive::Nearest. A distance counts as its negation, so
// that a greater score is always better.

#include <cstdint>

#include "kernels/core/formulas/floats.h"

namespace tensord::ranking {

// A row and its score, such that a greater key ranks higher. No row has the key 0.
using Key = uint64_t;

TENSORD_HOST_DEVICE inline Key KeyOf(float score, int64_t row) {
  // Adding 0 turns -0.0 into 0.0.
  const auto bits = formulas::BitCast<uint32_t>(score + 0.0F);
  const uint32_t ordered = isnan(score) ? 0 : (bits >> 31U != 0 ? ~bits : bits | 0x80000000U);
  return Key{ordered} << 32U | (0xFFFFFFFFU - static_cast<uint32_t>(row));
}

TENSORD_HOST_DEVICE inline float ScoreOf(Key key) {
  if (key == 0) return -formulas::math::Infinity<float>();
  const auto ordered = static_cast<uint32_t>(key >> 32U);
  return formulas::BitCast<float>(ordered >> 31U != 0 ? ordered & 0x7FFFFFFFU : ~ordered);
}

// The score as the caller sees it.
TENSORD_HOST_DEVICE inline float ResultOf(Key key, bool is_distance) {
  return is_distance ? 0 - ScoreOf(key) : ScoreOf(key);
}

TENSORD_HOST_DEVICE inline int64_t RowOf(Key key) {
  return key == 0 ? -1 : int64_t{0xFFFFFFFFU - static_cast<uint32_t>(key)};
}

// What makes a vector's length 1, or leaves it 0.
template <typename T>
TENSORD_HOST_DEVICE inline T InverseLength(T sum_of_squares) {
  return sum_of_squares == 0 ? T{0} : 1 / sqrt(sum_of_squares);
}

// `element` gives a float for a position.
template <typename Element>
TENSORD_HOST_DEVICE inline double InverseLength(int64_t size, const Element& element) {
  double sum = 0;
  for (int64_t i = 0; i < size; ++i) {
    const double value = element(i);
    sum += value * value;
  }
  return InverseLength(sum);
}

TENSORD_HOST_DEVICE inline double InverseLength(const float* vector, int64_t size) {
  return InverseLength(size, [vector](int64_t i) { return vector[i]; });
}

// Starts over if the squares have left the range of float.
template <typename Element>
TENSORD_HOST_DEVICE inline float InverseLength(float sum_of_squares, int64_t size,
                                               const Element& element) {
  if (sum_of_squares > 0x1p-100F && sum_of_squares < 0x1p127F) return InverseLength(sum_of_squares);
  return static_cast<float>(fmin(InverseLength(size, element), 0x1p127));
}

}  // namespace tensord::ranking

#endif  // TENSORD_KERNELS_CORE_RANKING_H_
