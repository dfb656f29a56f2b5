#ifndef TENSORD_KERNELS_CORE_FORMULAS_FLOATS_H_
#define TENSORD_KERNELS_CORE_FORMULAS_FLOATS_H_

// What the math functions know of float and double.
//
// Those functions use only operations that IEEE 754 defines exactly, so they give the same bits on
// every processor. They choose with `?:` between values that are already computed, so that a
// compiler can vectorize a loop over them. Their polynomials are least-squares fits of the relative
// error at Chebyshev points, with each coefficient rounded before the rest were fitted again.

#include "kernels/core/formulas/arithmetic.h"

namespace tensord::formulas::math {

template <typename T>
struct Format;

template <>
struct Format<float> {
  using Bits = unsigned;
  static constexpr int kFraction = 23;
  static constexpr int kBias = 127;
};

template <>
struct Format<double> {
  using Bits = unsigned long long;
  static constexpr int kFraction = 52;
  static constexpr int kBias = 1023;
};

template <typename T>
using Bits = Format<T>::Bits;

template <typename T>
inline constexpr bool kSingle = kSame<T, float>;

// A constant that depends on the precision.
template <typename T>
TENSORD_HOST_DEVICE constexpr T Either(double for_float, double for_double) {
  return static_cast<T>(kSingle<T> ? for_float : for_double);
}

template <typename T>
TENSORD_HOST_DEVICE inline T Infinity() {
  return BitCast<T>(Bits<T>{2 * Format<T>::kBias + 1} << Format<T>::kFraction);
}

template <typename T>
TENSORD_HOST_DEVICE inline T NotANumber() {
  return BitCast<T>(Bits<T>{4 * Format<T>::kBias + 3} << (Format<T>::kFraction - 1));
}

template <typename T>
TENSORD_HOST_DEVICE inline bool Finite(T x) {
  return fabs(x) < Infinity<T>();
}

template <typename T>
TENSORD_HOST_DEVICE inline bool Infinite(T x) {
  return fabs(x) == Infinity<T>();
}

// Also for -0.0.
template <typename T>
TENSORD_HOST_DEVICE inline bool HasMinus(T x) {
  return copysign(T{1}, x) < 0;
}

// These two keep a NaN.
template <typename T>
TENSORD_HOST_DEVICE inline T AtMost(T limit, T x) {
  return limit < x ? limit : x;
}

template <typename T>
TENSORD_HOST_DEVICE inline T AtLeast(T limit, T x) {
  return limit > x ? limit : x;
}

// Adding it rounds a small number to an integer, which the low bits of the sum then hold.
template <typename T>
inline constexpr T kRounder = static_cast<T>(kSingle<T> ? 0x1.8p23 : 0x1.8p52);

// Of a whole `k` within the range of normal exponents.
template <typename T>
TENSORD_HOST_DEVICE inline T PowerOfTwo(T k) {
  return BitCast<T>(BitCast<Bits<T>>(k + (kRounder<T> + Format<T>::kBias)) << Format<T>::kFraction);
}

// x * 2^k, for a whole `k` of up to twice that range.
template <typename T>
TENSORD_HOST_DEVICE inline T Scale(T x, T k) {
  const T half = fma(k, T{0.5}, kRounder<T>) - kRounder<T>;
  return x * PowerOfTwo(half) * PowerOfTwo(k - half);
}

// first + x * (second + x * (...))
template <typename T, typename... Rest>
TENSORD_HOST_DEVICE inline T Polynomial([[maybe_unused]] T x, double first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return static_cast<T>(first);
  } else {
    return fma(Polynomial(x, rest...), x, static_cast<T>(first));
  }
}

// A number as the sum of two, for more than the precision of T.
template <typename T>
struct Wide {
  T high;
  T low;
};

template <typename T>
TENSORD_HOST_DEVICE constexpr Wide<T> Split(double high, double low) {
  return {static_cast<T>(high), static_cast<T>(high - static_cast<T>(high) + low)};
}

// Exact if `large` is 0, or no smaller in magnitude than `small`.
template <typename T>
TENSORD_HOST_DEVICE inline Wide<T> WideSum(T large, T small) {
  const T sum = large + small;
  return {sum, (large - sum) + small};
}

template <typename T>
TENSORD_HOST_DEVICE inline Wide<T> WideProduct(T a, Wide<T> b) {
  const T product = a * b.high;
  return {product, fma(a, b.low, fma(a, b.high, -product))};
}

// clang-format off
template <typename T> TENSORD_HOST_DEVICE constexpr Wide<T> HalfPi() { return Split<T>(0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54); }
template <typename T> TENSORD_HOST_DEVICE constexpr Wide<T> LnTwo() { return Split<T>(0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56); }
template <typename T> TENSORD_HOST_DEVICE constexpr Wide<T> Log2OfE() { return Split<T>(0x1.71547652b82fep+0, 0x1.777d0ffda0d24p-56); }
template <typename T> TENSORD_HOST_DEVICE constexpr Wide<T> Log10OfE() { return Split<T>(0x1.bcb7b1526e50ep-2, 0x1.95355baaafad3p-57); }
template <typename T> TENSORD_HOST_DEVICE constexpr Wide<T> Log10OfTwo() { return Split<T>(0x1.34413509f79ffp-2, -0x1.9dc1da994fd21p-59); }
// clang-format on

}  // namespace tensord::formulas::math

#endif  // TENSORD_KERNELS_CORE_FORMULAS_FLOATS_H_
