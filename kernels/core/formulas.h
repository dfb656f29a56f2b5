#ifndef TENSORD_KERNELS_CORE_FORMULAS_H_
#define TENSORD_KERNELS_CORE_FORMULAS_H_

// The arithmetic of each Formula on one element, for every back end to compile.

#include <cmath>
#include <complex>
#include <type_traits>

namespace tensord::formulas {

// Integers wrap, so they compute in an unsigned type that C++ does not promote to int.
template <typename T>
constexpr auto Wrapping(T value) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<std::make_unsigned_t<decltype(+value)>>(value);
  } else {
    return value;
  }
}

struct Add {
  template <typename T>
  T operator()(T a, T b) const {
    return static_cast<T>(Wrapping(a) + Wrapping(b));
  }
};

struct Subtract {
  template <typename T>
  T operator()(T a, T b) const {
    return static_cast<T>(Wrapping(a) - Wrapping(b));
  }
};

struct Multiply {
  template <typename T>
  T operator()(T a, T b) const {
    return static_cast<T>(Wrapping(a) * Wrapping(b));
  }
  // As in NumPy, without the C standard's slow recovery of infinities.
  template <typename T>
  std::complex<T> operator()(std::complex<T> a, std::complex<T> b) const {
    return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
  }
};

struct Divide {
  template <typename T>
  T operator()(T a, T b) const {
    return a / b;
  }
  // Smith's method: scaling by the larger part of `b` keeps its square from overflowing.
  template <typename T>
  std::complex<T> operator()(std::complex<T> a, std::complex<T> b) const {
    const bool real_leads = std::abs(b.real()) >= std::abs(b.imag());
    const T large = real_leads ? b.real() : b.imag();
    const T small = real_leads ? b.imag() : b.real();
    const T ratio = small == 0 ? T{0} : small / large;
    const T scale = large == 0 && small == 0 ? T{0} : large + small * ratio;
    const T real_term = small == 0 ? T{0} : a.real() * ratio;
    const T imag_term = small == 0 ? T{0} : a.imag() * ratio;
    return {(real_leads ? a.real() + imag_term : real_term + a.imag()) / scale,
            (real_leads ? a.imag() - real_term : imag_term - a.real()) / scale};
  }
};

// A NaN on either side is the result of these two.
struct Minimum {
  template <typename T>
  T operator()(T a, T b) const {
    const T smaller = a < b ? a : b;
    if constexpr (std::is_floating_point_v<T>) return std::isnan(a) ? a : smaller;
    return smaller;
  }
};

struct Maximum {
  template <typename T>
  T operator()(T a, T b) const {
    const T larger = a > b ? a : b;
    if constexpr (std::is_floating_point_v<T>) return std::isnan(a) ? a : larger;
    return larger;
  }
};

struct BitwiseOr {
  template <typename T>
  T operator()(T a, T b) const {
    return a | b;
  }
};

struct Equal {
  template <typename T>
  bool operator()(T a, T b) const {
    return a == b;
  }
};

struct NotEqual {
  template <typename T>
  bool operator()(T a, T b) const {
    return a != b;
  }
};

struct Less {
  template <typename T>
  bool operator()(T a, T b) const {
    return a < b;
  }
};

struct Magnitude {
  template <typename T>
  auto operator()(T a) const {
    return std::abs(a);
  }
};

struct Conjugate {
  template <typename T>
  T operator()(T a) const {
    return std::conj(a);
  }
};

}  // namespace tensord::formulas

#endif  // TENSORD_KERNELS_CORE_FORMULAS_H_
