#ifndef TENSORD_KERNELS_CORE_FORMULAS_ARITHMETIC_H_
#define TENSORD_KERNELS_CORE_FORMULAS_ARITHMETIC_H_

// The formulas that most kernels need. Like all in this folder, it is for the host compiler, nvcc
// and NVRTC alike. NVRTC has no standard headers, but declares the math functions by itself.
// Compile it without contraction, so that it rounds the same everywhere.

#ifndef __CUDACC_RTC__
#include <math.h>
#endif

#ifdef __CUDACC__
#define TENSORD_HOST_DEVICE __host__ __device__
#else
#define TENSORD_HOST_DEVICE
#endif

namespace tensord::formulas {

template <typename A, typename B>
inline constexpr bool kSame = false;
template <typename A>
inline constexpr bool kSame<A, A> = true;

// With bool.
template <typename T>
concept Integral = requires(T a) { a % a; };
template <typename T>
concept Floating = kSame<T, float> || kSame<T, double>;
template <typename T>
concept ComplexNumber = requires(T a) { a.imag(); };
template <typename T>
concept Ordered = Integral<T> || Floating<T>;
template <typename T>
concept Inexact = Floating<T> || ComplexNumber<T>;
// All but the 16-bit floats, which are storage alone.
template <typename T>
concept Arithmetic = Ordered<T> || ComplexNumber<T>;

template <typename F, typename T>
concept Unary = requires(T a) { F()(a); };
template <typename F, typename T>
concept Accepts = Unary<F, T> || requires(T a) { F()(a, a); };

// A unary formula ignores `b`.
template <typename F, typename T>
TENSORD_HOST_DEVICE inline auto Apply(T a, [[maybe_unused]] T b) {
  if constexpr (Unary<F, T>) {
    return F()(a);
  } else {
    return F()(a, b);
  }
}

template <typename To, typename From>
TENSORD_HOST_DEVICE inline To BitCast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  return __builtin_bit_cast(To, from);
}

// Integers wrap, so they compute in an unsigned type that C++ does not promote to int.
template <typename T>
TENSORD_HOST_DEVICE constexpr auto Wrapping(T value) {
  if constexpr (!Integral<T>) {
    return value;
  } else if constexpr (sizeof(T) <= sizeof(unsigned)) {
    return static_cast<unsigned>(value);
  } else {
    return static_cast<unsigned long long>(value);
  }
}

// The base of formulas that give a signed integer and its unsigned twin the same bits.
struct SignBlind {};

template <typename T>
TENSORD_HOST_DEVICE inline bool BelowZero([[maybe_unused]] T a) {
  if constexpr (static_cast<T>(-1) > T{0}) {
    return false;
  } else {
    return a < T{0};
  }
}

struct Add : SignBlind {
  template <Arithmetic T>
  TENSORD_HOST_DEVICE T operator()(T a, T b) const {
    if constexpr (ComplexNumber<T>) {
      return {a.real() + b.real(), a.imag() + b.imag()};
    } else {
      return static_cast<T>(Wrapping(a) + Wrapping(b));
    }
  }
};

struct Subtract : SignBlind {
  template <Arithmetic T>
    requires(!kSame<T, bool>)
  TENSORD_HOST_DEVICE T operator()(T a, T b) const {
    if constexpr (ComplexNumber<T>) {
      return {a.real() - b.real(), a.imag() - b.imag()};
    } else {
      return static_cast<T>(Wrapping(a) - Wrapping(b));
    }
  }
};

struct Multiply : SignBlind {
  template <Arithmetic T>
  TENSORD_HOST_DEVICE T operator()(T a, T b) const {
    if constexpr (ComplexNumber<T>) {
      // As in NumPy, without the C standard's slow recovery of infinities.
      return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
    } else if constexpr (kSame<T, bool>) {
      return a && b;
    } else {
      return static_cast<T>(Wrapping(a) * Wrapping(b));
    }
  }
};

struct Divide {
  template <Floating T>
  TENSORD_HOST_DEVICE T operator()(T a, T b) const {
    return a / b;
  }
  // Smith's method: scaling by the larger part of `b` keeps its square from overflowing.
  template <ComplexNumber C>
  TENSORD_HOST_DEVICE C operator()(C a, C b) const {
    using T = C::value_type;
    // Halving both keeps a sum of two parts from overflowing, and is exact unless it underflows.
    constexpr auto kHuge = static_cast<T>(sizeof(T) == 4 ? 0x1p126 : 0x1p1022);
    const T size_a = fabs(a.real()) + fabs(a.imag());
    const T size_b = fabs(b.real()) + fabs(b.imag());
    const T half = (size_b > kHuge) | ((size_a > kHuge) & (size_b > T{0.25})) ? T{0.5} : T{1};
    a = {a.real() * half, a.imag() * half};
    b = {b.real() * half, b.imag() * half};
    const bool real_leads = fabs(b.real()) >= fabs(b.imag());
    const T large = real_leads ? b.real() : b.imag();
    const T small = real_leads ? b.imag() : b.real();
    const T ratio = small == 0 ? T{0} : small / large;
    // Adding 0 makes a zero positive, without a branch that would slow the vectorized loop.
    const T scale = large + small * ratio + 0;
    const T real_term = small == 0 ? T{0} : a.real() * ratio;
    const T imag_term = small == 0 ? T{0} : a.imag() * ratio;
    return {(real_leads ? a.real() + imag_term : real_term + a.imag()) / scale,
            (real_leads ? a.imag() - real_term : imag_term - a.real()) / scale};
  }
};

// A NaN on either side is the result of these two.
struct Minimum {
  template <Ordered T>
  TENSORD_HOST_DEVICE T operator()(T a, T b) const {
    const T smaller = a < b ? a : b;
    if constexpr (Floating<T>) {
      return isnan(a) ? a : smaller;
    } else {
      return smaller;
    }
  }
};

struct Maximum {
  template <Ordered T>
  TENSORD_HOST_DEVICE T operator()(T a, T b) const {
    const T larger = a > b ? a : b;
    if constexpr (Floating<T>) {
      return isnan(a) ? a : larger;
    } else {
      return larger;
    }
  }
};

// Of the bits of any type.
struct BitwiseOr : SignBlind {
  template <typename T>
  TENSORD_HOST_DEVICE T operator()(T a, T b) const {
    if constexpr (Integral<T>) {
      return a | b;
    } else if constexpr (ComplexNumber<T>) {
      return {(*this)(a.real(), b.real()), (*this)(a.imag(), b.imag())};
    } else if constexpr (sizeof(T) == 2) {
      return {(*this)(a.bits, b.bits)};
    } else if constexpr (sizeof(T) == 4) {
      return BitCast<T>(BitCast<int>(a) | BitCast<int>(b));
    } else {
      return BitCast<T>(BitCast<long long>(a) | BitCast<long long>(b));
    }
  }
};

struct Equal : SignBlind {
  template <Arithmetic T>
  TENSORD_HOST_DEVICE bool operator()(T a, T b) const {
    if constexpr (ComplexNumber<T>) {
      return a.real() == b.real() && a.imag() == b.imag();
    } else {
      return a == b;
    }
  }
};

struct NotEqual : SignBlind {
  template <Arithmetic T>
  TENSORD_HOST_DEVICE bool operator()(T a, T b) const {
    return !Equal()(a, b);
  }
};

struct Less {
  template <Ordered T>
  TENSORD_HOST_DEVICE bool operator()(T a, T b) const {
    return a < b;
  }
};

// The hypot of one math library rounds unlike that of the next. This takes only operations that
// round alike everywhere: a square root, then a Newton step on its exact residual.
TENSORD_HOST_DEVICE inline double Hypotenuse(double a, double b) {
  const double large = Maximum()(fabs(a), fabs(b));
  const double small = Minimum()(fabs(a), fabs(b));
  const double scale = large > 0x1p400 ? 0x1p-600 : (large < 0x1p-400 ? 0x1p600 : 1);
  const double x = large * scale;
  const double y = small * scale;
  const double root = sqrt(fma(x, x, y * y));
  const double square = root * root;
  const double excess = fma(-y, y, square - x * x) + fma(root, root, -square) - fma(x, x, -(x * x));
  const double exact = (root - excess / (2 * root)) / scale;
  const double finite = small > large * 0x1p-54 ? exact : large;
  constexpr double kGreatest = 0x1.fffffffffffffp1023;
  return fabs(a) > kGreatest ? fabs(a) : (fabs(b) > kGreatest ? fabs(b) : finite);
}

TENSORD_HOST_DEVICE inline float Hypotenuse(float a, float b) {
  if (isinf(a) || isinf(b)) return fabs(isinf(a) ? a : b);
  const double x = a;
  const double y = b;
  return static_cast<float>(sqrt(x * x + y * y));
}

struct Magnitude {
  template <Arithmetic T>
  TENSORD_HOST_DEVICE auto operator()(T a) const {
    if constexpr (ComplexNumber<T>) {
      return Hypotenuse(a.real(), a.imag());
    } else if constexpr (Floating<T>) {
      return fabs(a);
    } else {
      return BelowZero(a) ? static_cast<T>(0U - Wrapping(a)) : a;
    }
  }
};

struct Conjugate {
  template <ComplexNumber T>
  TENSORD_HOST_DEVICE T operator()(T a) const {
    return {a.real(), -a.imag()};
  }
};

}  // namespace tensord::formulas

#endif  // TENSORD_KERNELS_CORE_FORMULAS_ARITHMETIC_H_
