#ifndef TENSORD_KERNELS_CUDA_CONVERT_H_
#define TENSORD_KERNELS_CUDA_CONVERT_H_

// The device's element types, and casts that round as the CPU's do; only the payload of a NaN may
// differ. NVRTC compiles this header too.

#include "kernels/core/formulas/arithmetic.h"

#ifndef __CUDACC_RTC__
#include "kernels/core/element.h"
#endif

namespace tensord::cuda {

struct Half {
  unsigned short bits;
};

struct Bfloat {
  unsigned short bits;
};

// Aligned as tensors align it, so that it moves in one access.
template <typename T>
struct alignas(2 * sizeof(T)) Complex {
  using value_type = T;

  TENSORD_HOST_DEVICE T real() const { return re; }
  TENSORD_HOST_DEVICE T imag() const { return im; }

  T re;
  T im;
};

template <typename T>
concept HalfFloat = formulas::kSame<T, Half> || formulas::kSame<T, Bfloat>;

// A cast goes to bool, or to the same or a higher kind.
template <typename From, typename To>
concept ConvertsTo =
    formulas::kSame<To, bool> || formulas::Integral<From> || formulas::ComplexNumber<To> ||
    (!formulas::ComplexNumber<From> && !formulas::Integral<To>);

TENSORD_HOST_DEVICE inline float Widen(Half value) {
#ifdef __CUDA_ARCH__
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(value.bits));
  return wide;
#else
  return static_cast<float>(Float16{value.bits});
#endif
}

TENSORD_HOST_DEVICE inline float Widen(Bfloat value) {
  return formulas::BitCast<float>(static_cast<unsigned>(value.bits) << 16U);
}

template <HalfFloat To>
TENSORD_HOST_DEVICE inline To Narrow(float value) {
  To narrow;
  if constexpr (formulas::kSame<To, Half>) {
#ifdef __CUDA_ARCH__
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(narrow.bits) : "f"(value));
#else
    narrow.bits = Float16::From(value).bits;
#endif
  } else {
#ifdef __CUDA_ARCH__
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(narrow.bits) : "f"(value));
#else
    narrow.bits = Bfloat16::FromFloat(value).bits;
#endif
  }
  return narrow;
}

// Rounding to odd first makes two roundings give what a single one would.
template <HalfFloat To>
TENSORD_HOST_DEVICE inline To Narrow(double value) {
#ifdef __CUDA_ARCH__
  const float truncated = __double2float_rz(value);
  return Narrow<To>(__uint_as_float(__float_as_uint(truncated) | (truncated != value ? 1U : 0U)));
#else
  return Narrow<To>(RoundToOdd(value));
#endif
}

// Integers wrap.
template <typename To, ConvertsTo<To> From>
TENSORD_HOST_DEVICE inline To Convert(From value) {
  if constexpr (formulas::kSame<To, From>) {
    return value;
  } else if constexpr (HalfFloat<From>) {
    return Convert<To>(Widen(value));
  } else if constexpr (formulas::kSame<To, bool>) {
    return formulas::NotEqual()(value, From{});
  } else if constexpr (HalfFloat<To> && formulas::Integral<From>) {
    return Narrow<To>(static_cast<float>(value));
  } else if constexpr (HalfFloat<To>) {
    return Narrow<To>(value);
  } else if constexpr (formulas::ComplexNumber<From>) {
    return {static_cast<To::value_type>(value.re), static_cast<To::value_type>(value.im)};
  } else if constexpr (formulas::ComplexNumber<To>) {
    return {static_cast<To::value_type>(value), 0};
  } else {
    return static_cast<To>(value);
  }
}

}  // namespace tensord::cuda

#endif  // TENSORD_KERNELS_CUDA_CONVERT_H_
