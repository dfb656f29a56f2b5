#include "kernels/core/scalar.h"

#include <array>
#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "kernels/core/element.h"

namespace tensord {
namespace {

template <typename T>
std::optional<T> ToInteger(const Scalar& scalar) {
  const auto checked = [](auto value) -> std::optional<T> {
    constexpr auto kLowest = static_cast<int64_t>(std::numeric_limits<T>::min());
    constexpr auto kHighest = static_cast<uint64_t>(std::numeric_limits<T>::max());
    if (std::cmp_less(value, kLowest) || std::cmp_greater(value, kHighest)) return std::nullopt;
    return static_cast<T>(value);
  };
  if (const auto* value = std::get_if<int64_t>(&scalar)) return checked(*value);
  if (const auto* value = std::get_if<uint64_t>(&scalar)) return checked(*value);
  const double value = ToComplex(scalar).real();
  if (value != std::trunc(value) || value < -0x1p63 || value >= 0x1p64) return std::nullopt;
  return value < 0 ? checked(static_cast<int64_t>(value)) : checked(static_cast<uint64_t>(value));
}

template <typename T>
std::optional<T> ToElement(const Scalar& scalar) {
  const std::complex<double> value = ToComplex(scalar);
  if constexpr (IsComplex(DTypeOf<T>())) {
    return T(value);
  } else {
    if (value.imag() != 0) return std::nullopt;
    if constexpr (std::is_integral_v<T>) {
      return ToInteger<T>(scalar);
    } else if constexpr (IsHalf(DTypeOf<T>())) {
      return T::From(value.real());
    } else {
      return static_cast<T>(value.real());
    }
  }
}

// The shortest text that reads back as `value`.
std::string FormatReal(double value) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value).ptr};
}

}  // namespace

DType DefaultDType(const Scalar& scalar) {
  return std::visit([]<typename T>(const T&) { return DTypeOf<T>(); }, scalar);
}

Kind KindOf(const Scalar& scalar) { return KindOf(DefaultDType(scalar)); }

DType Promote(DType dtype, const Scalar& scalar) {
  if (KindOf(scalar) <= KindOf(dtype)) return dtype;
  if (KindOf(dtype) == Kind::kFloat) return Promote(dtype, DType::kComplex64);
  return DefaultDType(scalar);
}

bool StoreScalar(const Scalar& scalar, DType dtype, void* element) {
  return VisitDType(dtype, [&]<typename T>() {
    const std::optional<T> value = ToElement<T>(scalar);
    if (value) std::memcpy(element, &*value, sizeof(T));
    return value.has_value();
  });
}

Scalar LoadScalar(DType dtype, const void* element) {
  return VisitDType(dtype, [&]<typename T>() -> Scalar {
    T value;
    std::memcpy(static_cast<void*>(&value), element, sizeof(T));
    if constexpr (std::is_same_v<T, bool> || std::is_same_v<T, uint64_t>) {
      return value;
    } else if constexpr (std::is_integral_v<T>) {
      return int64_t{value};
    } else if constexpr (IsHalf(DTypeOf<T>())) {
      return double{static_cast<float>(value)};
    } else if constexpr (IsComplex(DTypeOf<T>())) {
      return std::complex<double>(value);
    } else {
      return double{value};
    }
  });
}

std::complex<double> ToComplex(const Scalar& scalar) {
  if (const auto* value = std::get_if<std::complex<double>>(&scalar)) return *value;
  if (const auto* value = std::get_if<double>(&scalar)) return *value;
  if (const auto* value = std::get_if<int64_t>(&scalar)) return static_cast<double>(*value);
  if (const auto* value = std::get_if<uint64_t>(&scalar)) return static_cast<double>(*value);
  return std::get<bool>(scalar) ? 1.0 : 0.0;
}

std::string FormatScalar(const Scalar& scalar) {
  if (const auto* value = std::get_if<bool>(&scalar)) return *value ? "true" : "false";
  if (const auto* value = std::get_if<int64_t>(&scalar)) return absl::StrCat(*value);
  if (const auto* value = std::get_if<uint64_t>(&scalar)) return absl::StrCat(*value);
  const std::complex<double> value = ToComplex(scalar);
  if (KindOf(scalar) == Kind::kFloat) return FormatReal(value.real());
  return absl::StrCat(FormatReal(value.real()), std::signbit(value.imag()) ? "" : "+",
                      FormatReal(value.imag()), "j");
}

}  // namespace tensord
