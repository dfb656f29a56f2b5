#ifndef TENSORD_KERNELS_CORE_ELEMENT_H_
#define TENSORD_KERNELS_CORE_ELEMENT_H_

// The C++ type of each dtype's elements.

#include <bit>
#include <cmath>
#include <complex>
#include <cstdint>
#include <tuple>
#include <type_traits>

#include "kernels/core/dtype.h"

namespace tensord {

// Narrows so that a second rounding, to a 16-bit float, gives what a single one would have.
inline float RoundToOdd(double value) {
  const auto nearest = static_cast<float>(value);
  const uint32_t truncated =
      std::bit_cast<uint32_t>(nearest) - (std::abs(nearest) > std::abs(value) ? 1 : 0);
  return std::bit_cast<float>(truncated | (nearest != value ? 1U : 0U));
}

// The 16-bit floats are storage alone. Both round to nearest, ties to even.
struct Float16 {
  static Float16 From(double value);
  explicit operator float() const;

  uint16_t bits;
};

struct Bfloat16 {
  static Bfloat16 From(double value);
  static Bfloat16 FromFloat(float value) {
    const auto all = std::bit_cast<uint32_t>(value);
    const bool is_nan = (all & 0x7FFFFFFFU) > 0x7F800000U;
    const uint32_t rounded = is_nan ? all | 0x400000U : all + 0x7FFFU + ((all >> 16U) & 1U);
    return {static_cast<uint16_t>(rounded >> 16U)};
  }
  explicit operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16U); }

  uint16_t bits;
};

// In the order of DType. A bool element is always the byte 0 or 1.
using ElementTypes =
    std::tuple<bool, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t,
               Float16, Bfloat16, float, double, std::complex<float>, std::complex<double>>;

template <DType kDType>
using ElementOf = std::tuple_element_t<static_cast<size_t>(kDType), ElementTypes>;

template <typename T, size_t kIndex = 0>
constexpr DType DTypeOf() {
  if constexpr (std::is_same_v<T, std::tuple_element_t<kIndex, ElementTypes>>) {
    return static_cast<DType>(kIndex);
  } else {
    return DTypeOf<T, kIndex + 1>();
  }
}

// T, or for an integer its unsigned twin: enough for arithmetic that gives both the same bits.
template <typename T>
using Signless =
    std::conditional_t<std::is_integral_v<T>, std::make_unsigned<T>, std::type_identity<T>>::type;

// Returns `visit.template operator()<T>()` for the element type T of `dtype`.
template <size_t kIndex = 0, typename Visitor>
decltype(auto) VisitDType(DType dtype, const Visitor& visit) {
  if constexpr (kIndex + 1 < kDTypeCount) {
    if (static_cast<size_t>(dtype) != kIndex) return VisitDType<kIndex + 1>(dtype, visit);
  }
  return visit.template operator()<std::tuple_element_t<kIndex, ElementTypes>>();
}

}  // namespace tensord

#endif  // TENSORD_KERNELS_CORE_ELEMENT_H_
