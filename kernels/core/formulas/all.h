#ifndef TENSORD_KERNELS_CORE_FORMULAS_ALL_H_
#define TENSORD_KERNELS_CORE_FORMULAS_ALL_H_

// Every Formula: this file has those that approximate. docs/accuracy.md gives their errors.

#include "kernels/core/formulas/complex.h"
#include "kernels/core/formulas/exact.h"
#include "kernels/core/formulas/list.h"

namespace tensord::formulas {

// complex64 is widened first, so that each of these long functions is compiled once.
template <typename C>
concept WideComplex = ComplexNumber<C> && sizeof(C) == 16;

// Formulas of one real number, and also of one complex number `z`.
#define TENSORD_REAL_CASE(value)                \
  template <Floating T>                         \
  TENSORD_HOST_DEVICE T operator()(T x) const { \
    return value;                               \
  }
#define TENSORD_COMPLEX_CASE(value)             \
  template <WideComplex C>                      \
  TENSORD_HOST_DEVICE C operator()(C z) const { \
    return value;                               \
  }
#define TENSORD_REAL(Name)           \
  struct Name {                      \
    TENSORD_REAL_CASE(math::Name(x)) \
  }
#define TENSORD_INEXACT(Name, real, complex) \
  struct Name {                              \
    TENSORD_REAL_CASE(real)                  \
    TENSORD_COMPLEX_CASE(complex)            \
  }

// The same, where `usual` gives the bits of `complex` for any `z` that `is_usual`.
#define TENSORD_MOSTLY(Name, real, complex, is_usual, usual)     \
  struct Name {                                                  \
    TENSORD_REAL_CASE(real)                                      \
    TENSORD_COMPLEX_CASE(math::complex(z))                       \
    template <WideComplex C>                                     \
    TENSORD_HOST_DEVICE static bool IsRare(C z, C /*ignored*/) { \
      return !math::is_usual(z);                                 \
    }                                                            \
    template <WideComplex C>                                     \
    TENSORD_HOST_DEVICE static C Usual(C z, C /*ignored*/) {     \
      return math::usual(z);                                     \
    }                                                            \
  }

TENSORD_REAL(Erf);
TENSORD_REAL(Sigmoid);
TENSORD_REAL(Gelu);
TENSORD_REAL(Silu);
TENSORD_MOSTLY(Sqrt, sqrt(x), ComplexSqrt, IsPlain, PlainSqrt);
TENSORD_MOSTLY(Exp, math::Exp(x), ComplexExp, IsModestExponent, ModestExp);
TENSORD_INEXACT(Expm1, math::Expm1(x), math::ComplexExpm1(z));
TENSORD_MOSTLY(Log, math::Log(x), ComplexLog, IsPlain, PlainLog);
TENSORD_INEXACT(Log1p, math::Log1p(x), math::ComplexLog1p(z));
TENSORD_INEXACT(Log2, math::LogInBase(x, math::Log2OfE<T>(), {1, 0}),
                math::ComplexLog(z, math::Log2OfE<double>().high));
TENSORD_INEXACT(Log10, math::LogInBase(x, math::Log10OfE<T>(), math::Log10OfTwo<T>()),
                math::ComplexLog(z, math::Log10OfE<double>().high));
TENSORD_INEXACT(Sinh, math::Sinh(x), math::ComplexHyperbolic(z, /*odd=*/true));
TENSORD_INEXACT(Cosh, math::Cosh(x), math::ComplexHyperbolic(z, /*odd=*/false));
TENSORD_INEXACT(Tanh, math::Tanh(x), math::ComplexTanh(z));
TENSORD_INEXACT(Asin, math::Asin(x), math::ComplexArc(z, /*cosine=*/false));
TENSORD_INEXACT(Acos, math::Acos(x), math::ComplexArc(z, /*cosine=*/true));
TENSORD_INEXACT(Atan, math::Atan(x), math::Swapped(math::ComplexAtanh(math::Swapped(z))));
TENSORD_INEXACT(Asinh, math::Asinh(x), math::Swapped(Asin()(math::Swapped(z))));
TENSORD_INEXACT(Acosh, math::Acosh(x), math::ComplexAcosh(z));
TENSORD_INEXACT(Atanh, math::Atanh(x), math::ComplexAtanh(z));

// F::Of gives its value from the operand and its reduction.
template <typename F>
struct Periodic {  // NOLINT(bugprone-crtp-constructor-accessibility): it holds nothing
  template <Floating T>
  TENSORD_HOST_DEVICE static bool IsRare(T x, T /*ignored*/) {
    return math::IsVast(x);
  }
  template <Floating T>
  TENSORD_HOST_DEVICE static T Usual(T x, T /*ignored*/) {
    return F::Of(x, math::ReduceModest(x));
  }
};

struct Sin : Periodic<Sin> {
  template <typename T>
  TENSORD_HOST_DEVICE static T Of(T x, math::Angle<T> angle) {
    return math::UnlessTiny(x, math::Sin(angle));
  }
  TENSORD_REAL_CASE(Of(x, math::Reduce(x)))
  TENSORD_COMPLEX_CASE(math::Swapped(Sinh()(math::Swapped(z))))
};

struct Cos : Periodic<Cos> {
  template <typename T>
  TENSORD_HOST_DEVICE static T Of(T /*x*/, math::Angle<T> angle) {
    return math::Cos(angle);
  }
  TENSORD_REAL_CASE(Of(x, math::Reduce(x)))
  TENSORD_COMPLEX_CASE(Cosh()(math::Swapped(Conjugate()(z))))
};

struct Tan : Periodic<Tan> {
  template <typename T>
  TENSORD_HOST_DEVICE static T Of(T x, math::Angle<T> angle) {
    return math::UnlessTiny(x, math::Tan(angle));
  }
  TENSORD_REAL_CASE(Of(x, math::Reduce(x)))
  TENSORD_COMPLEX_CASE(math::Swapped(Tanh()(math::Swapped(z))))
};

#undef TENSORD_MOSTLY
#undef TENSORD_INEXACT
#undef TENSORD_REAL
#undef TENSORD_COMPLEX_CASE
#undef TENSORD_REAL_CASE

struct Hypot {
  template <Floating T>
  TENSORD_HOST_DEVICE T operator()(T a, T b) const {
    return Hypotenuse(a, b);
  }
};

struct Atan2 {
  template <Floating T>
  TENSORD_HOST_DEVICE T operator()(T y, T x) const {
    return math::Atan2(y, x);
  }
};

struct LogAddExp {
  template <Floating T>
  TENSORD_HOST_DEVICE T operator()(T a, T b) const {
    return math::LogAddExp(a, b);
  }
};

struct Power {
  // A negative exponent leaves the whole part of the result.
  template <Integer T>
  TENSORD_HOST_DEVICE T operator()(T base, T exponent) const {
    if (BelowZero(exponent) && Magnitude()(base) != 1) return 0;
    return IsRare(base, exponent) ? ByBits<8 * sizeof(T)>(base, exponent) : Usual(base, exponent);
  }
  template <Integer T>
  TENSORD_HOST_DEVICE static bool IsRare(T /*base*/, T exponent) {
    return Wrapping(exponent) >= 128;
  }
  template <Integer T>
  TENSORD_HOST_DEVICE static T Usual(T base, T exponent) {
    return ByBits<7>(base, exponent);
  }
  template <Floating T>
  TENSORD_HOST_DEVICE T operator()(T base, T exponent) const {
    return math::Power(base, exponent);
  }
  template <WideComplex C>
  TENSORD_HOST_DEVICE C operator()(C base, C exponent) const {
    return math::ComplexPower(base, exponent);
  }

 private:
  template <int kBits, typename T>
  TENSORD_HOST_DEVICE static T ByBits(T base, T exponent) {
    auto result = Wrapping(T{1});
    auto square = Wrapping(base);
    auto left = Wrapping(exponent);
    for (int bit = 0; bit < kBits; ++bit, left /= 2, square *= square) {
      result *= 1 + ((square - 1) & (0 - left % 2));
    }
    return static_cast<T>(result);
  }
};

// Returns `visit(F())` for the functor F of a Formula.
template <typename Visitor>
TENSORD_HOST_DEVICE inline auto Visit(Formula formula, const Visitor& visit) {
  switch (formula) {
#define TENSORD_VISIT(Name) \
  case Formula::k##Name:    \
    return visit(Name());
    TENSORD_FOR_EACH_FORMULA(TENSORD_VISIT)
#undef TENSORD_VISIT
  }
  __builtin_unreachable();
}

}  // namespace tensord::formulas

#endif  // TENSORD_KERNELS_CORE_FORMULAS_ALL_H_
