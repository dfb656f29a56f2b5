#ifndef TENSORD_KERNELS_CORE_FORMULAS_EXPONENTIALS_H_
#define TENSORD_KERNELS_CORE_FORMULAS_EXPONENTIALS_H_

// Exponentials and logarithms of real numbers, and the functions that follow from them.

#include "kernels/core/formulas/floats.h"

namespace tensord::formulas::math {

// Past this, e^x is 0 or infinite, with room to spare for a modest factor.
template <typename T>
inline constexpr T kExpRange = static_cast<T>(kSingle<T> ? 125 : 780);

// x = power * ln 2 + rest
template <typename T>
struct Doublings {
  T power;
  Wide<T> rest;
};

template <typename T>
TENSORD_HOST_DEVICE inline Doublings<T> CountDoublings(T x) {
  const T power = fma(x, Log2OfE<T>().high, kRounder<T>) - kRounder<T>;
  return {power, {fma(power, -LnTwo<T>().high, x), power * -LnTwo<T>().low}};
}

// (e^r - 1 - r) / r^2, for |r| up to ln 2 / 2.
template <typename T>
TENSORD_HOST_DEVICE inline T ExpCurve(T r) {
  if constexpr (kSingle<T>) {
    return Polynomial(r, 0.5, 0.16666666, 0.04166651, 0.008333598, 0.0013930508, 0.00019713497);
  } else {
    return Polynomial(r, 0.5, 0.1666666666666667, 0.04166666666666664, 0.008333333333325896,
                      0.0013888888888910237, 0.00019841269875416233, 2.480158725941842e-05,
                      2.7557254809218067e-06, 2.75573388593323e-07, 2.510542026526286e-08,
                      2.089248845631928e-09);
  }
}

template <typename T>
TENSORD_HOST_DEVICE inline T Expm1OfRest(Wide<T> rest) {
  const T r = rest.high + rest.low;
  return fma(r * r, ExpCurve(r), r);
}

// e^x * 2^shift
template <typename T>
TENSORD_HOST_DEVICE inline T Exp(T x, int shift = 0) {
  const auto [power, rest] = CountDoublings(AtMost(kExpRange<T>, AtLeast(-kExpRange<T>, x)));
  return Scale(1 + Expm1OfRest(rest), shift == 0 ? power : power + static_cast<T>(shift));
}

// So close that a result which T can hold comes out exactly. `x.high` is within kExpRange.
template <typename T>
TENSORD_HOST_DEVICE inline T WideExp(Wide<T> x) {
  const auto [power, rest] = CountDoublings(x.high);
  const Wide<T> r = WideSum(rest.high, rest.low + x.low);
  const Wide<T> linear = WideSum(T{1}, r.high);
  const T curve = fma(r.high * r.high, ExpCurve(r.high), fma(r.low, r.high, r.low));
  return Scale(linear.high + (linear.low + curve), power);
}

// (e^x - 1) / 4, which stays finite for as long as sinh does. Not for subnormal `x`.
template <typename T>
TENSORD_HOST_DEVICE inline T QuarterExpm1(T x) {
  const auto [power, rest] = CountDoublings(AtMost(Either<T>(89.5, 710.5), AtLeast(T{-40}, x)));
  const T quarter = PowerOfTwo(power - 2);
  return fma(quarter, Expm1OfRest(rest), quarter - T{0.25});
}

// For a function that starts as the identity: `value`, or a tiny `x` with its sign and all its
// bits.
template <typename T>
TENSORD_HOST_DEVICE inline T UnlessTiny(T x, T value) {
  return fabs(x) < T{0x1p-60} ? x : value;
}

template <typename T>
TENSORD_HOST_DEVICE inline T Expm1(T x) {
  return UnlessTiny(x, 4 * QuarterExpm1(x));
}

// A positive, finite x = 2^power * (1 + fraction), where 1 + fraction is within sqrt(2) of 1.
template <typename T>
struct Binade {
  T power;
  T fraction;
};

template <typename T>
TENSORD_HOST_DEVICE inline Binade<T> FindBinade(T x) {
  constexpr int kFraction = Format<T>::kFraction;
  const bool subnormal = x < Either<T>(0x1p-126, 0x1p-1022);
  const auto least = BitCast<Bits<T>>(static_cast<T>(0.7071067811865476));
  const T normal = x * (subnormal ? T{0x1p54} : T{1});
  const Bits<T> bits = BitCast<Bits<T>>(normal) + (BitCast<Bits<T>>(T{1}) - least);
  const T biased = BitCast<T>((bits >> kFraction) | BitCast<Bits<T>>(T{kRounder<T>}));
  constexpr T kZero = kRounder<T> + Format<T>::kBias;
  return {biased - (subnormal ? kZero + 54 : kZero),
          BitCast<T>((bits & ((Bits<T>{1} << kFraction) - 1)) + least) - 1};
}

// ln(1 + f) - f, by the series of 2 atanh(s).
template <typename T>
TENSORD_HOST_DEVICE inline T LogCurve(T f) {
  const T s = f / (2 + f);
  const T z = s * s;
  const T half_square = T{0.5} * f * f;
  T series;
  if constexpr (kSingle<T>) {
    series = Polynomial(z, 0.66666687, 0.39988577, 0.2958556);
  } else {
    series = Polynomial(z, 0.666666666666667, 0.39999999999899993, 0.2857142862586941,
                        0.22222211143465656, 0.1818288886528227, 0.1533172194888418,
                        0.14616519707082154);
  }
  return fma(s, fma(z, series, half_square), -half_square);
}

// `value`, where the logarithm of `x` is finite.
template <typename T>
TENSORD_HOST_DEVICE inline T WithLogLimits(T x, T value) {
  const T outside = x == 0 ? -Infinity<T>() : NotANumber<T>();
  const T inside = x == Infinity<T>() ? x : value;
  return x > 0 ? inside : outside;
}

// ln(x * 2^shift) + a tiny `extra`
template <typename T>
TENSORD_HOST_DEVICE inline T Log(T x, T shift = -T{0}, T extra = -T{0}) {
  const auto [own_power, f] = FindBinade(x);
  const T power = own_power + shift;
  const T small = fma(power, LnTwo<T>().low, LogCurve(f) + extra);
  return WithLogLimits(x, fma(power, LnTwo<T>().high, f + small));
}

// To the base in which e and 2 have these logarithms. Exact for a power of the base.
template <typename T>
TENSORD_HOST_DEVICE inline T LogInBase(T x, Wide<T> of_e, Wide<T> of_two) {
  const auto [power, f] = FindBinade(x);
  const Wide<T> whole = WideProduct(power, of_two);
  const Wide<T> part = WideProduct(f, of_e);
  const Wide<T> sum = WideSum(whole.high, part.high);
  const T small = fma(LogCurve(f), of_e.high, sum.low + (whole.low + part.low));
  return WithLogLimits(x, sum.high + small);
}

template <typename T>
TENSORD_HOST_DEVICE inline T Log1p(T x, T shift = -T{0}) {
  const T sum = 1 + x;
  return copysign(Log(sum, shift, (x - (sum - 1)) / sum), x);
}

// Of a positive, finite `x`, with a dozen bits to spare.
template <typename T>
TENSORD_HOST_DEVICE inline Wide<T> WideLog(T x) {
  const auto [power, f] = FindBinade(x);
  const Wide<T> divisor = WideSum(T{2}, f);
  const T inverse = 1 / divisor.high;
  const T s = f * inverse;
  const T s_low = fma(-s, divisor.low, fma(-s, divisor.high, f)) * inverse;
  const T z = s * s;
  const Wide<T> cube = WideProduct(s, Wide<T>{z, fma(s, s, -z)});
  const Wide<T> cubic = WideProduct(cube.high, Split<T>(2.0 / 3, 0x1.5555555555555p-55));
  T series;
  if constexpr (kSingle<T>) {
    series = Polynomial(z, 0.40000015, 0.28562182, 0.2304968);
  } else {
    series =
        Polynomial(z, 0.4, 0.2857142857142631, 0.22222222222778737, 0.18181818153567744,
                   0.153846100711666, 0.1333413253407865, 0.11721461861689599, 0.11585246592248724);
  }
  const Wide<T> part = WideSum(2 * s, cubic.high);
  const Wide<T> whole = WideProduct(power, LnTwo<T>());
  const Wide<T> sum = WideSum(whole.high, part.high);
  const T lost = fma(s_low, fma(z, T{2}, T{2}), fma(cube.low, static_cast<T>(2.0 / 3), cubic.low));
  return WideSum(sum.high, fma(cube.high * z, series, sum.low + whole.low + (part.low + lost)));
}

// With the special cases of C's pow.
template <typename T>
TENSORD_HOST_DEVICE inline T Power(T x, T y) {
  const T base = fabs(x);
  Wide<T> log = WideLog(base);
  log.high = WithLogLimits(base, log.high);
  const Wide<T> product = WideProduct(y, log);
  const T high = AtMost(kExpRange<T>, AtLeast(-kExpRange<T>, product.high));
  T result = WideExp(Wide<T>{high, high == product.high ? product.low : T{0}});
  result = base == 1 && !isnan(y) ? T{1} : result;
  const bool whole = trunc(y) == y;
  const T half = T{0.5} * y;
  result = whole & (trunc(half) != half) ? copysign(result, x) : result;
  result = !whole & (x < 0) & (base < Infinity<T>()) ? NotANumber<T>() : result;
  return (y == 0) | (x == 1) ? T{1} : result;
}

template <typename T>
TENSORD_HOST_DEVICE inline T LogAddExp(T a, T b) {
  // Equal infinities have no difference.
  const T gap = a == b ? T{0} : fabs(a - b);
  return Maximum()(a, b) + Log1p(Exp(-gap));
}

template <typename T>
TENSORD_HOST_DEVICE inline T Sinh(T x) {
  const T q = QuarterExpm1(fabs(x));
  return UnlessTiny(x, copysign(fma(T{0.5}, q / (q + T{0.25}), 2 * q), x));
}

template <typename T>
TENSORD_HOST_DEVICE inline T Cosh(T x) {
  const T half = Exp(fabs(x), -1);
  return half + T{0.25} / half;
}

template <typename T>
TENSORD_HOST_DEVICE inline T Tanh(T x) {
  const T q = QuarterExpm1(2 * AtMost(T{20}, fabs(x)));
  return UnlessTiny(x, copysign(q / (q + T{0.5}), x));
}

// From here on, adding 1 changes nothing, and ln(2x) stands in for asinh and acosh.
template <typename T>
inline constexpr T kHuge = static_cast<T>(0x1p56);

template <typename T>
TENSORD_HOST_DEVICE inline T Asinh(T x) {
  const T a = fabs(x);
  const bool huge = a > kHuge<T>;
  const T excess = a + a * a / (1 + sqrt(fma(a, a, T{1})));
  return copysign(Log1p(huge ? a : excess, huge ? T{1} : T{0}), x);
}

template <typename T>
TENSORD_HOST_DEVICE inline T Acosh(T x) {
  const T t = x - 1;
  const bool huge = x > kHuge<T>;
  const T excess = t + sqrt(fma(t, t, 2 * t));
  const T result = Log1p(huge ? x : excess, huge ? T{1} : T{0});
  return x < 1 ? NotANumber<T>() : result;
}

template <typename T>
TENSORD_HOST_DEVICE inline T Atanh(T x) {
  const T a = fabs(x);
  return copysign(T{0.5} * Log1p(2 * a / (1 - a)), x);
}

template <typename T>
TENSORD_HOST_DEVICE inline T Sigmoid(T x) {
  const T e = Exp(-fabs(x));
  return (x < 0 ? e : T{1}) / (1 + e);
}

template <typename T>
TENSORD_HOST_DEVICE inline T Silu(T x) {
  // Scaled up, since e^x turns subnormal long before x e^x does.
  const T e = Exp(-fabs(x), 16);
  const T negative = AtLeast(-kExpRange<T>, x) * e;
  return (x < 0 ? negative : x) / fma(e, T{0x1p-16}, T{1}) * (x < 0 ? T{0x1p-16} : T{1});
}

// The normal distribution's mass above `a`, times e^(a^2 / 2). `a` is from 0 to 15, or for
// double 40.
template <typename T>
TENSORD_HOST_DEVICE inline T ScaledNormalTail(T a) {
  const T inverse = 1 / (a + 4);
  const T t = fma(2 * a, inverse, T{-1});
  if constexpr (kSingle<T>) {
    return inverse * Polynomial(t, 0.75528514, -0.60789657, 0.3871367, -0.18652387, 0.060404923,
                                -0.0075227497, -0.0035135117, 0.0015654357, 0.00017691916,
                                -0.00013209433);
  } else {
    return inverse *
           Polynomial(t, 0.7552851304157515, -0.6078966419718921, 0.38713740074221603,
                      -0.1865218579596615, 0.060396574890759155, -0.007540188966552395,
                      -0.0034796923627501354, 0.0016308184548436949, 0.00013334425630736,
                      -0.00023109491520491838, -1.9078765661787116e-06, 3.514462114368893e-05,
                      7.150655777162545e-07, -5.920158755565926e-06, -6.254015085622941e-07,
                      1.0221300240789252e-06, 2.643934570452698e-07, -1.569081931095788e-07,
                      -7.744360190274884e-08, 1.6278145811923943e-08, 1.476353156452876e-08,
                      -3.991494086635596e-10, -1.2384253623836444e-09);
  }
}

// As 1 - e^-u, where one polynomial gives u over the whole range.
TENSORD_HOST_DEVICE inline float Erf(float x) {
  const float a = AtMost(4.0F, fabs(x));
  const float excess =
      Polynomial(a, 0.12837917, 0.63661957, 0.1027763, -0.019147769, -0.00016964528, 0.0016758514,
                 -0.0006374745, 0.00011889602, -9.39217e-06);
  const auto [power, rest] = CountDoublings(fma(-a, excess, -a));
  const float scale = PowerOfTwo(power);
  return copysign(fma(-scale, Expm1OfRest(rest), 1 - scale), x);
}

TENSORD_HOST_DEVICE inline double Erf(double x) {
  const double a = AtMost(6.0, fabs(x));
  const double z = a * a;
  const double slope = Polynomial(
      z, 1.1283791670955126, -0.37612638903183593, 0.11283791670950175, -0.026866170644414197,
      0.0052239776195820995, -0.0008548326724678052, 0.00012055322914597986,
      -1.4925418783178908e-05, 1.6458424866986537e-06, -1.6325181825513775e-07,
      1.450279082141984e-08, -1.0805223664143399e-09, 5.053669676823136e-11);
  const auto [power, rest] = CountDoublings(-z);
  const double twice_exp = (1 + Expm1OfRest(rest)) * PowerOfTwo(power + 1);
  const double outer = fma(-twice_exp, ScaledNormalTail(a * 1.4142135623730951), 1.0);
  const double inner = a * slope;
  return copysign(a < 1 ? inner : outer, x);
}

template <typename T>
TENSORD_HOST_DEVICE inline T Gelu(T x) {
  const T a = AtMost(Either<T>(15, 39), fabs(x));
  const T exponent = T{-0.5} * a * a;
  auto [power, rest] = CountDoublings(exponent);
  rest.low += fma(T{-0.5} * a, a, -exponent);
  const T scaled = a * ScaledNormalTail(a);
  const T tail = Scale(fma(scaled, Expm1OfRest(rest), scaled), power);
  const T positive = x - tail;
  return x < 0 ? -tail : positive;
}

}  // namespace tensord::formulas::math

#endif  // TENSORD_KERNELS_CORE_FORMULAS_EXPONENTIALS_H_
