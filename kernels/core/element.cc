#include "kernels/core/element.h"

#include <cmath>

namespace tensord {

Float16 Float16::From(double value) {
  return {std::bit_cast<uint16_t>(static_cast<_Float16>(value))};
}

Float16::operator float() const { return static_cast<float>(std::bit_cast<_Float16>(bits)); }

Bfloat16 Bfloat16::From(double value) {
  // Rounding twice can land on a false tie, unless the first step rounds to odd.
  const auto nearest = static_cast<float>(value);
  if (nearest == value || !std::isfinite(nearest)) return FromFloat(nearest);
  auto truncated = std::bit_cast<uint32_t>(nearest);
  if (std::abs(nearest) > std::abs(value)) --truncated;
  return FromFloat(std::bit_cast<float>(truncated | 1U));
}

}  // namespace tensord
