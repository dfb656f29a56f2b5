#ifndef TENSORD_KERNELS_CORE_FORMULAS_ANGLES_H_
#define TENSORD_KERNELS_CORE_FORMULAS_ANGLES_H_

// Trigonometry of real numbers.

#include "kernels/core/formulas/floats.h"

namespace tensord::formulas::math {

// An angle as a number of right angles, of which only the last two bits count, and a rest of up to
// about pi / 4.
template <typename T>
struct Angle {
  Bits<T> quarters;
  T rest;
};

// Whether it is too large for ReduceModest.
template <typename T>
TENSORD_HOST_DEVICE inline bool IsVast(T x) {
  return (fabs(x) > Either<T>(0x1p16, 0x1p30)) & Finite(x);
}

// Subtracts multiples of pi / 2, which it holds in three parts.
template <typename T>
TENSORD_HOST_DEVICE inline Angle<T> ReduceModest(T x) {
  const T rounded = fma(x, static_cast<T>(0.6366197723675814), kRounder<T>);
  const T k = kRounder<T> - rounded;
  const T rest = fma(k, HalfPi<T>().low, fma(k, HalfPi<T>().high, x));
  return {BitCast<Bits<T>>(rounded),
          fma(k, Either<T>(-0x1.ee59dap-50, -0x1.f1976b7ed8fbcp-110), rest)};
}

TENSORD_HOST_DEVICE inline Bits<double> HighProduct(Bits<double> a, Bits<double> b) {
#ifdef __CUDA_ARCH__
  return __umul64hi(a, b);
#else
  return static_cast<Bits<double>>(static_cast<__uint128_t>(a) * b >> 64U);
#endif
}

// Payne and Hanek's method: of the bits of 2 / pi, those before a window of 192 only add whole
// turns, and those after it are too small to matter.
TENSORD_HOST_DEVICE inline Angle<double> ReduceVast(double x) {
  using Word = Bits<double>;
  static constexpr Word kTwoOverPi[] = {
      0x0000000000000000, 0xA2F9836E4E441529, 0xFC2757D1F534DDC0, 0xDB6295993C439041,
      0xFE5163ABDEBBC561, 0xB7246E3A424DD2E0, 0x06492EEA09D1921C, 0xFE1DEB1CB129A73E,
      0xE88235F52EBB4484, 0xE99C7026B45F7E41, 0x3991D639835339F4, 0x9C845F8BBDF9283B,
      0x1FF897FFDE05980F, 0xEF2F118B5A0A6D1F, 0x6D367ECF27CB09B7, 0x4F463F669E5FEA2D,
      0x7527BAC7EBE5F17B, 0x3D0739F78A5292EA, 0x6BFB5FB11F8D5D08, 0x56033046FC7B6BAB};
  const auto bits = BitCast<Word>(fabs(x));
  const Word digits = (bits & ((Word{1} << 52U) - 1)) | (Word{1} << 52U);
  const Word start = (bits >> 52U) - 1075 + 62;
  const auto window = [start](Word i) {
    const Word* at = kTwoOverPi + start / 64 + i;
    return (at[0] << start % 64) | (at[1] >> 1U >> (63 - start % 64));
  };
  const Word carried = HighProduct(digits, window(2));
  const Word low = digits * window(1) + carried;
  const Word high = digits * window(0) + HighProduct(digits, window(1)) + (low < carried ? 1 : 0);

  const Word quarters = (high + (Word{1} << 61U)) >> 62U;
  const auto steps = static_cast<long long>(high - (quarters << 62U));
  const auto coarse = static_cast<double>(steps);
  const double fine = static_cast<double>(steps - static_cast<long long>(coarse)) +
                      static_cast<double>(low) * 0x1p-64;
  constexpr Wide<double> kRight = HalfPi<double>();
  const double rest =
      fma(coarse, kRight.high, fma(coarse, kRight.low, fine * kRight.high)) * 0x1p-62;
  return x < 0 ? Angle<double>{0 - quarters, -rest} : Angle<double>{quarters, rest};
}

template <typename T>
TENSORD_HOST_DEVICE inline Angle<T> Reduce(T x) {
  if (!IsVast(x)) return ReduceModest(x);
  const Angle<double> angle = ReduceVast(x);
  return {static_cast<Bits<T>>(angle.quarters), static_cast<T>(angle.rest)};
}

template <typename T>
TENSORD_HOST_DEVICE inline T SinOfRest(T r) {
  const T z = r * r;
  T series;
  if constexpr (kSingle<T>) {
    series = Polynomial(z, -0.16666664, 0.0083327, -0.00019579426);
  } else {
    series = Polynomial(z, -0.16666666666666663, 0.00833333333333023, -0.00019841269835949268,
                        2.755731574673541e-06, -2.5051065389430006e-08, 1.5913709709338321e-10);
  }
  return fma(r * z, series, r);
}

template <typename T>
TENSORD_HOST_DEVICE inline T CosOfRest(T r) {
  const T z = r * r;
  if constexpr (kSingle<T>) {
    return Polynomial(z, 1, -0.5, 0.041666664, -0.0013888255, 2.4539553e-05);
  } else {
    return Polynomial(z, 1, -0.5, 0.041666666666666664, -0.001388888888888695,
                      2.480158729826407e-05, -2.755731705133418e-07, 2.0876105106594093e-09,
                      -1.1379894288269765e-11);
  }
}

// These lose the sign of a zero.
template <typename T>
TENSORD_HOST_DEVICE inline T Sin(Angle<T> angle) {
  const T sine = SinOfRest(angle.rest);
  const T cosine = CosOfRest(angle.rest);
  const Bits<T> minus = (angle.quarters & 2U) << (8 * sizeof(T) - 2);
  return BitCast<T>(BitCast<Bits<T>>((angle.quarters & 1U) != 0 ? cosine : sine) ^ minus);
}

template <typename T>
TENSORD_HOST_DEVICE inline T Cos(Angle<T> angle) {
  return Sin(Angle<T>{angle.quarters + 1, angle.rest});
}

template <typename T>
TENSORD_HOST_DEVICE inline T Tan(Angle<T> angle) {
  const T sine = SinOfRest(angle.rest);
  const T cosine = CosOfRest(angle.rest);
  const bool odd = (angle.quarters & 1U) != 0;
  return (odd ? -cosine : sine) / (odd ? sine : cosine);
}

// count * pi / 2 - x, for a `count` of 1 or 2.
template <typename T>
TENSORD_HOST_DEVICE inline T RightAnglesLess(T count, T x) {
  return count * HalfPi<T>().high - (x - count * HalfPi<T>().low);
}

// The angle of the point (x, y), neither of which is negative.
template <typename T>
TENSORD_HOST_DEVICE inline T AngleInQuadrant(T y, T x) {
  const bool steep = y > x;
  T t = (steep ? x : y) / (steep ? y : x);
  // Two zeros, or two infinities.
  t = x == y ? (y == 0 ? T{0} : T{1}) : t;
  const T z = t * t;
  T series;
  if constexpr (kSingle<T>) {
    series = Polynomial(z, -0.3333333, 0.19999716, -0.14278184, 0.110310845, -0.08647263,
                        0.062309366, -0.03565512, 0.013379649, -0.0023559602);
  } else {
    series = Polynomial(z, -0.3333333333333333, 0.19999999999999174, -0.14285714285616463,
                        0.11111111105966877, -0.09090908940646228, 0.07692304931947126,
                        -0.06666632188939059, 0.05882044254217589, -0.052611007920725227,
                        0.04751413246227193, -0.04305996691996342, 0.03867424039208224,
                        -0.033649743444856446, 0.027416604274671495, -0.020060926593907562,
                        0.012595307450114057, -0.006465820688911727, 0.002568240153276637,
                        -0.0007330818034966, 0.00013291670950933712, -1.1446108573247591e-05);
  }
  const T angle = fma(t * z, series, t);
  const T complement = RightAnglesLess(T{1}, angle);
  return steep ? complement : angle;
}

template <typename T>
TENSORD_HOST_DEVICE inline T Atan(T x) {
  return copysign(AngleInQuadrant(fabs(x), T{1}), x);
}

template <typename T>
TENSORD_HOST_DEVICE inline T Atan2(T y, T x) {
  const T angle = AngleInQuadrant(fabs(y), fabs(x));
  const T supplement = RightAnglesLess(T{2}, angle);
  return copysign(HasMinus(x) ? supplement : angle, y);
}

// asin(a) for `a` up to 1/2, and above that acos(a) / 2.
template <typename T>
TENSORD_HOST_DEVICE inline T FoldedAsin(T a) {
  const bool folded = a > T{0.5};
  const T z = folded ? fma(a, T{-0.5}, T{0.5}) : a * a;
  const T root = sqrt(z);
  const T s = folded ? root : a;
  T series;
  if constexpr (kSingle<T>) {
    series =
        Polynomial(z, 0.16666666, 0.075001486, 0.044587165, 0.031213464, 0.016695144, 0.034354728);
  } else {
    series = Polynomial(z, 0.16666666666666669, 0.07499999999998141, 0.04464285714671929,
                        0.030381944117489557, 0.022372173622740094, 0.01735237912697353,
                        0.01397139018798759, 0.01147762594564859, 0.010332006708307147,
                        0.005421143314575587, 0.017492862444179264, -0.014986428078641263,
                        0.02884440180603758);
  }
  return fma(s * z, series, s);
}

template <typename T>
TENSORD_HOST_DEVICE inline T Asin(T x) {
  const T angle = FoldedAsin(fabs(x));
  const T unfolded = RightAnglesLess(T{1}, 2 * angle);
  return copysign(fabs(x) > T{0.5} ? unfolded : angle, x);
}

template <typename T>
TENSORD_HOST_DEVICE inline T Acos(T x) {
  const T angle = FoldedAsin(fabs(x));
  const T middle = RightAnglesLess(T{1}, copysign(angle, x));
  const T left = RightAnglesLess(T{2}, 2 * angle);
  const T outer = x < 0 ? left : 2 * angle;
  return fabs(x) > T{0.5} ? outer : middle;
}

}  // namespace tensord::formulas::math

#endif  // TENSORD_KERNELS_CORE_FORMULAS_ANGLES_H_
