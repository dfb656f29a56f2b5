#include "kernels/core/element.h"

namespace tensord {

Float16 Float16::From(double value) {
  return {std::bit_cast<uint16_t>(static_cast<_Float16>(value))};
}

Float16::operator float() const { return static_cast<float>(std::bit_cast<_Float16>(bits)); }

Bfloat16 Bfloat16::From(double value) { return FromFloat(RoundToOdd(value)); }

}  // namespace tensord
