#ifndef TENSORD_KERNELS_OPS_OPERANDS_RANDOM_H_
#define TENSORD_KERNELS_OPS_OPERANDS_RANDOM_H_

// Counter-based random numbers. They use integers and basic IEEE arithmetic alone, since libm's
// results differ between machines.

#include <bit>
#include <cstdint>

namespace tensord::random {

// Output number `counter` of SplitMix64, started at `key`.
inline uint64_t Bits(uint64_t key, uint64_t counter) {
  uint64_t x = key + (counter + 1) * 0x9E3779B97F4A7C15U;
  x = (x ^ (x >> 30U)) * 0xBF58476D1CE4E5B9U;
  x = (x ^ (x >> 27U)) * 0x94D049BB133111EBU;
  return x ^ (x >> 31U);
}

// In [0, 1).
inline double Unit(uint64_t bits) {
  return static_cast<double>(static_cast<int64_t>(bits >> 11U)) * 0x1p-53;
}

// In [0, bound).
inline uint64_t Below(uint64_t bits, uint64_t bound) {
  return static_cast<uint64_t>((static_cast<__uint128_t>(bits) * bound) >> 64U);
}

// Bends [0, 1] towards 0, much as the power 1 + 15 * skew does. It never decreases, even rounded.
class Skew {
 public:
  explicit Skew(double skew)
      : power_(static_cast<unsigned>(1 + 15 * skew)), fraction_(1 + 15 * skew - power_) {}

  double operator()(double unit) const {
    double result = 1 - fraction_ + fraction_ * unit;
    for (unsigned power = power_; power > 0; power >>= 1U, unit *= unit) {
      if ((power & 1U) != 0) result *= unit;
    }
    return result;
  }

  // Bends uniform bits, read as a fraction.
  uint64_t Bend(uint64_t bits) const {
    if (power_ == 1 && fraction_ == 0) return bits;
    return static_cast<uint64_t>(static_cast<int64_t>((*this)(Unit(bits)) * 0x1p63)) << 1U;
  }

 private:
  unsigned power_;
  double fraction_;
};

// Where a shuffle of the numbers below `count` sends `position`.
inline uint64_t Shuffled(uint64_t key, uint64_t count, uint64_t position) {
  const unsigned width = std::bit_width(count - 1);
  const uint64_t mask = (uint64_t{1} << width) - 1;
  // Each step permutes the numbers of this width, so repeating them comes back below `count`.
  do {
    for (int round = 0; round < 4; ++round) {
      position = (position * 0x9E3779B97F4A7C15U + std::rotr(key, 16 * round)) & mask;
      position ^= position >> (width / 2 + 1);
    }
  } while (position >= count);
  return position;
}

}  // namespace tensord::random

#endif  // TENSORD_KERNELS_OPS_OPERANDS_RANDOM_H_
