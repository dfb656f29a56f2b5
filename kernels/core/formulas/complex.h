#ifndef TENSORD_KERNELS_CORE_FORMULAS_COMPLEX_H_
#define TENSORD_KERNELS_CORE_FORMULAS_COMPLEX_H_

// Functions of a complex number C with parts of double, with the branch cuts and the special values
// of the C standard's annex G. The inverse functions follow Kahan's "Branch cuts for complex
// elementary functions".

#include "kernels/core/formulas/angles.h"
#include "kernels/core/formulas/exponentials.h"

namespace tensord::formulas::math {

// The sine and the cosine, times a factor that alone might overflow.
template <typename C>
TENSORD_HOST_DEVICE inline C Polar(double factor, double other_factor, double angle) {
  const Angle<double> reduced = Reduce(angle);
  return {factor * Cos(reduced) * other_factor, factor * Sin(reduced) * other_factor};
}

template <typename C>
TENSORD_HOST_DEVICE inline C Swapped(C z) {
  return {z.imag(), z.real()};
}

template <typename C>
TENSORD_HOST_DEVICE inline double LargerPart(C z) {
  return fmax(fabs(z.real()), fabs(z.imag()));
}

// Whether squaring its parts loses nothing. The Plain functions take such a number, without a
// branch.
template <typename C>
TENSORD_HOST_DEVICE inline bool IsPlain(C z) {
  const double size = fabs(z.real()) + fabs(z.imag());
  return (size > 0x1p-400) & (size < 0x1p400);
}

// The square root whose larger part has the size `major`.
template <typename C>
TENSORD_HOST_DEVICE inline C RootFrom(C z, double major) {
  const double minor = fabs(z.imag()) / (2 * major);
  const bool left = z.real() < 0;
  return {left ? minor : major, copysign(left ? major : minor, z.imag())};
}

template <typename C>
TENSORD_HOST_DEVICE inline C PlainSqrt(C z) {
  const double x = z.real();
  return RootFrom(z, sqrt(0.5 * (fabs(x) + sqrt(fma(x, x, z.imag() * z.imag())))));
}

template <typename C>
TENSORD_HOST_DEVICE inline C ComplexSqrt(C z) {
  if (IsPlain(z)) return PlainSqrt(z);
  const double x = z.real();
  const double y = z.imag();
  if (Infinite(y)) return {fabs(y), y};
  if (Infinite(x)) return x > 0 ? C{x, y * 0} : C{fabs(y * 0), copysign(x, y)};
  if (x == 0 && y == 0) return {0, y};
  const double larger = LargerPart(z);
  const double scale = larger > 0x1p1000 ? 0x1p-2 : (larger < 0x1p-1000 ? 0x1p54 : 1);
  const double a = fabs(x) * scale * scale;
  return RootFrom(z, sqrt(0.5 * (a + Hypotenuse(a, y * scale * scale))) / scale);
}

template <typename C>
TENSORD_HOST_DEVICE inline bool IsModestExponent(C z) {
  return (fabs(z.real()) < 700) & (fabs(z.imag()) < 0x1p30);
}

template <typename C>
TENSORD_HOST_DEVICE inline C ModestExp(C z) {
  const double e = Exp(z.real());
  const Angle<double> angle = ReduceModest(z.imag());
  return {e * Cos(angle), e * UnlessTiny(z.imag(), Sin(angle))};
}

template <typename C>
TENSORD_HOST_DEVICE inline C ComplexExp(C z) {
  if (IsModestExponent(z)) return ModestExp(z);
  const double x = z.real();
  const double y = z.imag();
  if (Infinite(x) && !Finite(y)) return x < 0 ? C{0, 0} : C{x, NotANumber<double>()};
  const bool halved = x > 700 && y != 0;
  const double e = Exp(halved ? x / 2 : x);
  return y == 0 ? C{e, y} : Polar<C>(e, halved ? e : 1, y);
}

template <typename C>
TENSORD_HOST_DEVICE inline C ComplexExpm1(C z) {
  const double x = z.real();
  const double y = z.imag();
  if (y == 0) return {x == 0 ? 0 : Expm1(x), y};
  const C e = ComplexExp(z);
  if (!(fabs(x) < 1)) return {e.real() - 1, e.imag()};
  const double half_sine = Sin(Reduce(y / 2));
  const double versine = 2 * half_sine * half_sine;
  return {fma(Expm1(x), 1 - versine, -versine), e.imag()};
}

// Near the unit circle, it keeps what adding 1 to the difference loses.
template <typename C>
TENSORD_HOST_DEVICE inline double PlainLogMagnitude(C z) {
  const double larger = AtLeast(fabs(z.real()), fabs(z.imag()));
  const double smaller = AtMost(fabs(z.real()), fabs(z.imag()));
  const double excess = fma(larger - 1, larger + 1, smaller * smaller);
  const bool near = fabs(larger - 1.25) < 0.75;
  const double square = near ? 1 + excess : fma(larger, larger, smaller * smaller);
  const double lost = (excess - (square - 1)) / square;
  return 0.5 * Log(square, 0.0, near ? lost : 0.0);
}

template <typename C>
TENSORD_HOST_DEVICE inline C PlainLog(C z) {
  return {PlainLogMagnitude(z), Atan2(z.imag(), z.real())};
}

template <typename C>
TENSORD_HOST_DEVICE inline double LogMagnitude(C z) {
  if (IsPlain(z)) return PlainLogMagnitude(z);
  const double larger = LargerPart(z);
  const double shift = larger > 0x1p1000 ? 1 : (larger < 0x1p-1000 ? -54 : 0);
  const double scale = PowerOfTwo(-shift);
  return Log(Hypotenuse(z.real() * scale, z.imag() * scale), shift);
}

template <typename C>
TENSORD_HOST_DEVICE inline C ComplexLog(C z, double factor = 1) {
  return {factor * LogMagnitude(z), factor * Atan2(z.imag(), z.real())};
}

template <typename C>
TENSORD_HOST_DEVICE inline C ComplexLog1p(C z) {
  const double x = z.real();
  const double y = z.imag();
  const double real =
      LargerPart(z) < 0.5 ? Log1p(fma(x, 2 + x, y * y)) / 2 : LogMagnitude(C{1 + x, y});
  return {real, Atan2(y, 1 + x)};
}

// sinh(z) if `odd`, and otherwise cosh(z).
template <typename C>
TENSORD_HOST_DEVICE inline C ComplexHyperbolic(C z, bool odd) {
  const double x = z.real();
  const double y = z.imag();
  if (!Finite(y) && (x == 0 || Infinite(x))) {
    return odd ? C{x, NotANumber<double>()}
               : (x == 0 ? C{NotANumber<double>(), 0} : C{fabs(x), NotANumber<double>()});
  }
  const bool halved = fabs(x) > 700 && y != 0;
  const double near = halved ? x / 2 : x;
  const double sinh = Sinh(near);
  const double cosh = fabs(sinh) > kHuge<double> ? fabs(sinh) : sqrt(fma(sinh, sinh, 1.0));
  if (y == 0) return odd ? C{sinh, y} : C{cosh, isnan(x) ? y : copysign(0.0, x) * y};
  const C unit = Polar<C>(1, 1, y);
  const double rest = halved ? 2 * cosh : 1;
  return {(odd ? sinh : cosh) * unit.real() * rest, (odd ? cosh : sinh) * unit.imag() * rest};
}

template <typename C>
TENSORD_HOST_DEVICE inline C ComplexTanh(C z) {
  const double x = z.real();
  const double y = z.imag();
  if (!Finite(y))
    return Infinite(x) ? C{copysign(1.0, x), 0}
                       : C{x == 0 ? x : NotANumber<double>(), NotANumber<double>()};
  if (y == 0) return {Tanh(x), y};
  const C unit = Polar<C>(1, 1, y);
  const double product = unit.real() * unit.imag();
  if (fabs(x) > 22) return {copysign(1.0, x), 4 * product * Exp(-2 * fabs(x))};
  const double sinh = Sinh(x);
  const double divisor = fma(sinh, sinh, unit.real() * unit.real());
  return {sinh * sqrt(fma(sinh, sinh, 1.0)) / divisor, product / divisor};
}

// acos(z) if `cosine`, and otherwise asin(z).
template <typename C>
TENSORD_HOST_DEVICE inline C ComplexArc(C z, bool cosine) {
  const double x = z.real();
  const double y = z.imag();
  const double right = HalfPi<double>().high;
  if ((x == 0 && isnan(y)) || (fabs(x) < 0x1p-60 && fabs(y) < 0x1p-60)) {
    return cosine ? C{right, -y} : z;
  }
  double rise = cosine ? fabs(y) : x;
  double run = cosine ? x : fabs(y);
  double turns = 1;
  double size = 0;
  if (LargerPart(z) > kHuge<double>) {
    size = Log(Hypotenuse(x / 2, y / 2), 2.0);
  } else {
    const C a = ComplexSqrt(C{1 - x, -y});
    const C b = ComplexSqrt(C{1 + x, y});
    size = Asinh(a.real() * b.imag() - a.imag() * b.real());
    rise = cosine ? a.real() : x;
    run = cosine ? b.real() : a.real() * b.real() - a.imag() * b.imag();
    turns = cosine ? 2 : 1;
  }
  return {turns * Atan2(rise, run), copysign(size, cosine ? -y : y)};
}

template <typename C>
TENSORD_HOST_DEVICE inline C ComplexAcosh(C z) {
  const C arc = ComplexArc(z, /*cosine=*/true);
  return {fabs(arc.imag()), copysign(arc.real(), z.imag())};
}

template <typename C>
TENSORD_HOST_DEVICE inline C ComplexAtanh(C z) {
  const double x = z.real();
  const double y = z.imag();
  const double a = fabs(x);
  if ((x == 0 && isnan(y)) || (a < 0x1p-60 && fabs(y) < 0x1p-60)) return z;
  if (LargerPart(z) > 0x1p500) {
    const double half = Hypotenuse(x / 2, y / 2);
    return {Infinite(half) ? copysign(0.0, x) : x / 4 / half / half,
            isnan(y) || (isnan(x) && Finite(y)) ? x + y : copysign(HalfPi<double>().high, y)};
  }
  const bool at_pole = a == 1 && fabs(y) < 0x1p-60;
  const double real =
      at_pole ? -Log(fabs(y), -1.0) / 2 : Log1p(4 * a / fma(1 - a, 1 - a, y * y)) / 4;
  return {copysign(real, x), Atan2(2 * y, fma(1 - a, 1 + a, -y * y)) / 2};
}

// As in NumPy, small whole exponents multiply, which keeps exact results exact.
template <typename C>
TENSORD_HOST_DEVICE inline C ComplexPower(C a, C b) {
  if (b.real() == 0 && b.imag() == 0) return {1, 0};
  if (a.real() == 0 && a.imag() == 0) {
    return b.real() > 0 ? C{0, 0} : C{NotANumber<double>(), NotANumber<double>()};
  }
  if (b.imag() != 0 || trunc(b.real()) != b.real() || fabs(b.real()) >= 100) {
    return ComplexExp(Multiply()(b, ComplexLog(a)));
  }
  auto left = static_cast<unsigned>(fabs(b.real()));
  for (; left % 2 == 0; left /= 2) a = Multiply()(a, a);
  C result = a;
  while ((left /= 2) != 0) {
    a = Multiply()(a, a);
    if (left % 2 != 0) result = Multiply()(result, a);
  }
  return b.real() < 0 ? Divide()(C{1, 0}, result) : result;
}

}  // namespace tensord::formulas::math

#endif  // TENSORD_KERNELS_CORE_FORMULAS_COMPLEX_H_
