#ifndef TENSORD_KERNELS_CORE_FORMULAS_EXACT_H_
#define TENSORD_KERNELS_CORE_FORMULAS_EXACT_H_

// The formulas whose results need no approximation: bits, signs, rounding and remainders.

#include "kernels/core/formulas/floats.h"

namespace tensord::formulas {

template <typename T>
concept Integer = Integral<T> && !kSame<T, bool>;
template <typename T>
concept Signed = Integer<T> && (static_cast<T>(-1) < 0);

struct LessEqual {
  template <Ordered T>
  TENSORD_HOST_DEVICE bool operator()(T a, T b) const {
    return a <= b;
  }
};

struct BitwiseAnd : SignBlind {
  template <Integral T>
  TENSORD_HOST_DEVICE T operator()(T a, T b) const {
    return a & b;
  }
};

struct BitwiseXor : SignBlind {
  template <Integral T>
  TENSORD_HOST_DEVICE T operator()(T a, T b) const {
    return a ^ b;
  }
};

// In these two, a count that is negative or past the width shifts every bit out.
struct ShiftLeft : SignBlind {
  template <Integer T>
  TENSORD_HOST_DEVICE T operator()(T a, T count) const {
    return Wrapping(count) < 8 * sizeof(T) ? static_cast<T>(Wrapping(a) << Wrapping(count)) : T{0};
  }
};

struct ShiftRight {
  template <Integer T>
  TENSORD_HOST_DEVICE T operator()(T a, T count) const {
    constexpr decltype(Wrapping(a)) kLast = 8 * sizeof(T) - 1;
    const bool past = Wrapping(count) > kLast;
    const auto shifted = static_cast<T>(a >> (past ? kLast : Wrapping(count)));
    return past && !Signed<T> ? T{0} : shifted;
  }
};

// `value` where `condition`, which is 0 or 1, is as wanted; elsewhere all bits 0.
template <bool kWanted>
struct Gate : SignBlind {
  template <Arithmetic T>
  TENSORD_HOST_DEVICE T operator()(T condition, T value) const {
    if constexpr (ComplexNumber<T>) {
      return {(*this)(condition.real(), value.real()), (*this)(condition.real(), value.imag())};
    } else {
      return (condition != 0) == kWanted ? value : T{0};
    }
  }
};
using OnlyIf = Gate<true>;
using Unless = Gate<false>;

struct Negate : SignBlind {
  template <Arithmetic T>
    requires(!kSame<T, bool>)
  TENSORD_HOST_DEVICE T operator()(T a) const {
    if constexpr (ComplexNumber<T>) {
      return {-a.real(), -a.imag()};
    } else {
      return static_cast<T>(-Wrapping(a));
    }
  }
};

struct Sign {
  template <Ordered T>
    requires(!kSame<T, bool>)
  TENSORD_HOST_DEVICE T operator()(T a) const {
    const T otherwise = a == 0 ? T{0} : a;
    return a > 0 ? T{1} : (BelowZero(a) ? static_cast<T>(-1) : otherwise);
  }
  // As in NumPy, one infinite part outweighs any other.
  template <ComplexNumber C>
  TENSORD_HOST_DEVICE C operator()(C a) const {
    using T = C::value_type;
    const T x = a.real();
    const T y = a.imag();
    if (math::Infinite(x) != math::Infinite(y)) {
      return math::Infinite(x) ? C{copysign(T{1}, x), 0} : C{0, copysign(T{1}, y)};
    }
    const T larger = Maximum()(fabs(x), fabs(y));
    if (larger == 0) return {0, 0};
    const T scale = larger < T{0x1p-60} ? T{0x1p60} : (larger > T{0x1p60} ? T{0.5} : T{1});
    const T size = Hypotenuse(x * scale, y * scale);
    return {x * scale / size, y * scale / size};
  }
};

struct CopySign {
  template <Floating T>
  TENSORD_HOST_DEVICE T operator()(T a, T b) const {
    return copysign(a, b);
  }
};

// On the bits of floats: those of a's neighbour towards b. The caller deals with NaN.
struct StepTowards {
  template <Signed T>
    requires(sizeof(T) > 1)
  TENSORD_HOST_DEVICE T operator()(T a, T b) const {
    constexpr auto kSize = static_cast<T>(~0ULL >> (65 - 8 * sizeof(T)));
    const T from = a & kSize;
    const T to = b & kSize;
    const bool outward = ((a ^ b) >= 0) & (to > from);
    const T moved =
        from == 0 ? static_cast<T>((b & ~kSize) | 1) : Add()(a, static_cast<T>(outward ? 1 : -1));
    return (a == b) | ((from | to) == 0) ? b : moved;
  }
};

struct RealPart {
  template <ComplexNumber C>
  TENSORD_HOST_DEVICE auto operator()(C a) const {
    return a.real();
  }
};

struct ImaginaryPart {
  template <ComplexNumber C>
  TENSORD_HOST_DEVICE auto operator()(C a) const {
    return a.imag();
  }
};

struct IsFinite {
  template <Inexact T>
  TENSORD_HOST_DEVICE bool operator()(T a) const {
    if constexpr (ComplexNumber<T>) {
      return math::Finite(a.real()) & math::Finite(a.imag());
    } else {
      return math::Finite(a);
    }
  }
};

struct IsInfinite {
  template <Inexact T>
  TENSORD_HOST_DEVICE bool operator()(T a) const {
    if constexpr (ComplexNumber<T>) {
      return math::Infinite(a.real()) | math::Infinite(a.imag());
    } else {
      return math::Infinite(a);
    }
  }
};

struct Floor {
  template <Floating T>
  TENSORD_HOST_DEVICE T operator()(T a) const {
    return floor(a);
  }
};

struct Ceil {
  template <Floating T>
  TENSORD_HOST_DEVICE T operator()(T a) const {
    return ceil(a);
  }
};

struct Trunc {
  template <Floating T>
  TENSORD_HOST_DEVICE T operator()(T a) const {
    return trunc(a);
  }
};

// Ties go to the even neighbour.
struct Round {
  template <Inexact T>
  TENSORD_HOST_DEVICE T operator()(T a) const {
    if constexpr (ComplexNumber<T>) {
      return {rint(a.real()), rint(a.imag())};
    } else {
      return rint(a);
    }
  }
};

// A formula whose general case would keep a loop from being vectorized has IsRare, and Usual for
// all other operands.
template <typename F, typename T>
concept HasRareCase = requires(T a) { F::IsRare(a, a); };

// Python's // if kQuotient, and otherwise its %. An integer divisor of 0 gives 0.
template <bool kQuotient>
struct FlooredDivision {
  template <Integer T>
  TENSORD_HOST_DEVICE T operator()(T a, T b) const {
    // The least integer over -1 overflows.
    const bool negates = Signed<T> && b == static_cast<T>(-1);
    const T divisor = (b == 0) | negates ? T{1} : b;
    T quotient;
    if constexpr (sizeof(T) < 4) {
      // Exact, and unlike integer division it has vector instructions.
      quotient = static_cast<T>(floor(static_cast<float>(a) / static_cast<float>(divisor)));
    } else if constexpr (sizeof(T) == 4) {
      quotient = static_cast<T>(floor(static_cast<double>(a) / static_cast<double>(divisor)));
    } else {
      const T rest = a % divisor;
      quotient = a / divisor - ((rest != 0) & (BelowZero(rest) != BelowZero(divisor)));
    }
    if constexpr (kQuotient) {
      return b == 0 ? T{0} : (negates ? Negate()(a) : quotient);
    } else {
      return Subtract()(a, Multiply()(quotient, divisor));
    }
  }

  template <Floating T>
  TENSORD_HOST_DEVICE T operator()(T a, T b) const {
    return IsRare(a, b) ? FromTruncated(a, b, fmod(a, b)) : Usual(a, b);
  }

  template <Floating T>
  TENSORD_HOST_DEVICE static bool IsRare(T a, T b) {
    return (fabs(a) * math::Either<T>(0x1p-22, 0x1p-51) >= fabs(b)) | math::Infinite(b);
  }

  // The quotient may have been rounded up to the next whole number, and then the rest has the wrong
  // sign.
  template <Floating T>
  TENSORD_HOST_DEVICE static T Usual(T a, T b) {
    if constexpr (kQuotient) {
      const T whole = floor(a / b);
      return whole - (fma(-whole, b, a) * copysign(T{1}, b) < 0 ? T{1} : T{0});
    } else {
      const T rest = fma(-trunc(fabs(a / b)), fabs(b), fabs(a));
      return FromTruncated(a, b, copysign(rest + (rest < 0 ? fabs(b) : T{0}), a));
    }
  }

 private:
  template <typename T>
  TENSORD_HOST_DEVICE static T FromTruncated(T a, T b, T rest) {
    const bool opposed = (rest != 0) & ((rest < 0) != (b < 0));
    if constexpr (kQuotient) {
      const T near = (a - rest) / b - (opposed ? T{1} : T{0});
      const T whole = floor(near) + (near - floor(near) > T{0.5} ? T{1} : T{0});
      const T plain = a / b;
      return b == 0 ? plain : (near == 0 ? copysign(T{0}, plain) : whole);
    } else {
      return rest == 0 ? copysign(T{0}, b) : rest + (opposed ? b : T{0});
    }
  }
};
using FloorDivide = FlooredDivision<true>;
using Remainder = FlooredDivision<false>;

// Drops the fraction. What `To` cannot hold becomes its nearest end, and NaN becomes 0.
template <typename To>
struct Saturate {
  template <Floating T>
  TENSORD_HOST_DEVICE To operator()(T a) const {
    constexpr auto kGreatest =
        static_cast<To>(~0ULL >> (64 - 8 * sizeof(To) + (Signed<To> ? 1 : 0)));
    constexpr T kEnd = 2 * static_cast<T>((kGreatest >> 1U) + 1);
    const T inside = a < kEnd ? math::AtLeast(Signed<To> ? -kEnd : T{0}, a) : T{0};
    return static_cast<To>(inside) | (a >= kEnd ? kGreatest : To{0});
  }
};
using ToInt32 = Saturate<int>;
using ToInt64 = Saturate<long>;
using ToUint64 = Saturate<unsigned long>;

}  // namespace tensord::formulas

#endif  // TENSORD_KERNELS_CORE_FORMULAS_EXACT_H_
