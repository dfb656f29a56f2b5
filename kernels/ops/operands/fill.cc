#include "kernels/ops/operands/fill.h"

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include "kernels/core/element.h"
#include "kernels/ops/operands/random.h"

namespace tensord {
namespace {

constexpr int64_t kGrain = 1 << 16;

// One of 2^kBits evenly spaced numbers between -1 and 1, none of them 0.
template <typename Float, unsigned kBits = std::numeric_limits<Float>::digits>
Float Level(uint64_t bits) {
  constexpr int64_t kLevels = int64_t{1} << kBits;
  return static_cast<Float>(2 * static_cast<int64_t>(bits >> (64U - kBits)) + 1 - kLevels) /
         kLevels;
}

// A table, because converting to a 16-bit float is slow on some processors.
template <typename Half>
const std::array<Half, 2048>& HalfLevels() {
  static const auto kLevels = [] {
    std::array<Half, 2048> levels{};
    for (uint64_t i = 0; i < levels.size(); ++i) levels[i] = Half::From(Level<float, 11>(i << 53U));
    return levels;
  }();
  return kLevels;
}

template <typename T>
T NonzeroValue(uint64_t bits) {
  if constexpr (std::is_same_v<T, bool>) {
    return true;
  } else if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(1 + random::Below(bits, 100));
  } else if constexpr (std::is_floating_point_v<T>) {
    return Level<T>(bits);
  } else if constexpr (IsHalf(DTypeOf<T>())) {
    return HalfLevels<T>()[bits >> 53U];
  } else {
    using Part = T::value_type;
    return {Level<Part>(bits), Level<Part>(random::Bits(bits, 0))};
  }
}

template <typename T>
void WriteValues(T* out, int64_t begin, int64_t end, uint64_t key, ValueDraw draw) {
  const random::Skew skew(draw.skew);
  for (int64_t i = begin; i < end; ++i) out[i] = NonzeroValue<T>(skew.Bend(random::Bits(key, i)));
  const double density = draw.density.value_or(std::is_same_v<T, bool> ? 0.5 : 1);
  if (density == 1) return;
  for (int64_t i = begin; i < end; ++i) {
    // Indexing avoids a branch that would mostly be mispredicted.
    const std::array<T, 2> choices = {T{}, out[i]};
    out[i] = choices[random::Unit(random::Bits(~key, i)) < density ? 1 : 0];
  }
}

// out[i] = value(i), which the integer dtype holds.
template <typename Value>
Fill FillIntegers(const Dense& out, Value value) {
  return FillInRanges(out.size(), kGrain, [out, value](int64_t begin, int64_t end) {
    const auto write = [=]<typename T>(T* elements) {
      for (int64_t i = begin; i < end; ++i) elements[i] = static_cast<T>(value(i));
    };
    const int64_t size = SizeOf(out.dtype());
    if (size == 1) write(out.data<uint8_t>());
    if (size == 2) write(out.data<uint16_t>());
    if (size == 4) write(out.data<uint32_t>());
    if (size == 8) write(out.data<uint64_t>());
  });
}

}  // namespace

Fill FillInRanges(int64_t count, int64_t grain, std::function<void(int64_t, int64_t)> run) {
  return {CeilDiv(count, grain), [count, grain, run = std::move(run)](int64_t piece) {
            run(piece * grain, std::min(count, (piece + 1) * grain));
          }};
}

Fill FillValues(const Dense& out, uint64_t key, ValueDraw draw) {
  return FillInRanges(out.size(), kGrain, [=](int64_t begin, int64_t end) {
    VisitDType(out.dtype(), [&]<typename T>() {
      if constexpr (IsInteger(DTypeOf<T>())) {
        WriteValues(out.data<Signless<T>>(), begin, end, key, draw);
      } else {
        WriteValues(out.data<T>(), begin, end, key, draw);
      }
    });
  });
}

Fill FillIndices(const Dense& out, uint64_t key, IndexDraw draw) {
  const auto index = [key, bound = draw.bound, skew = random::Skew(draw.skew)](int64_t i) {
    return random::Below(skew.Bend(random::Bits(key, i)), bound);
  };
  if (!draw.only_axis) return FillIntegers(out, index);
  return FillIntegers(
      out, [index, run = out.stride(*draw.only_axis), runs = out.dim(*draw.only_axis)](int64_t i) {
        return index(i / run % runs);
      });
}

Fill FillDealt(const Dense& out, uint64_t key, Deal deal) {
  return FillIntegers(out, [key, deal](int64_t round) {
    const int64_t first = round * deal.hands;
    if (deal.shuffled) return random::Shuffled(key, deal.hands * deal.rounds, first + deal.hand);
    return first + random::Shuffled(random::Bits(key, round), deal.hands, deal.hand);
  });
}

}  // namespace tensord
