#include "kernels/cpu/range.h"

#include <cmath>

#include "absl/status/status_macros.h"
#include "kernels/core/element.h"
#include "kernels/core/formulas/arithmetic.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/tiles.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/range.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Widens [extremes[0], extremes[1]] to hold the values. A NaN takes over both.
template <typename T, typename Wide>
void Widen(const T* values, int64_t count, Wide* extremes) {
  const hn::ScalableTag<T> d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  const auto include = [&](T low, T high) HWY_ATTR {
    extremes[0] = formulas::Minimum()(extremes[0], Wide{low});
    extremes[1] = formulas::Maximum()(extremes[1], Wide{high});
  };
  int64_t i = 0;
  if (count >= 4 * lanes) {
    auto low = hn::LoadU(d, values);
    auto high = low;
    auto nan = hn::MaskFalse(d);
    for (; i + 4 * lanes <= count; i += 4 * lanes) {
      const auto v0 = hn::LoadU(d, values + i);
      const auto v1 = hn::LoadU(d, values + i + lanes);
      const auto v2 = hn::LoadU(d, values + i + 2 * lanes);
      const auto v3 = hn::LoadU(d, values + i + 3 * lanes);
      low = hn::Min(low, hn::Min(hn::Min(v0, v1), hn::Min(v2, v3)));
      high = hn::Max(high, hn::Max(hn::Max(v0, v1), hn::Max(v2, v3)));
      if constexpr (std::is_floating_point_v<T>) {
        nan = hn::Or(nan, hn::Or(hn::IsEitherNaN(v0, v1), hn::IsEitherNaN(v2, v3)));
      }
    }
    include(hn::ReduceMin(d, low), hn::ReduceMax(d, high));
    if (!hn::AllFalse(d, nan)) {
      include(std::numeric_limits<T>::quiet_NaN(), std::numeric_limits<T>::quiet_NaN());
    }
  }
  for (; i < count; ++i) include(values[i], values[i]);
}

void WidenInt32(const int32_t* values, int64_t count, int64_t* extremes) {
  Widen(values, count, extremes);
}

// Few CPUs compare 64-bit lanes quickly, and nearly all indices fit the lower half of one.
bool WidenByLowerHalves(const int64_t* values, int64_t count, int64_t* extremes) {
  const hn::ScalableTag<uint32_t> d;
  const hn::Repartition<uint64_t, decltype(d)> wide;
  const auto lanes = static_cast<int64_t>(hn::Lanes(wide));
  const auto load = [&](int64_t i) HWY_ATTR {
    return hn::BitCast(d, hn::LoadU(wide, reinterpret_cast<const uint64_t*>(values) + i));
  };
  if (count < 2 * lanes) return false;
  auto low = hn::Min(load(count - 2 * lanes), load(count - lanes));
  auto high = hn::Max(load(count - 2 * lanes), load(count - lanes));
  for (int64_t i = 0; i + 2 * lanes < count; i += 2 * lanes) {
    low = hn::Min(low, hn::Min(load(i), load(i + lanes)));
    high = hn::Max(high, hn::Max(load(i), load(i + lanes)));
  }
  const uint64_t greatest = hn::ReduceMax(wide, hn::BitCast(wide, high));
  if (greatest > std::numeric_limits<uint32_t>::max()) return false;
  extremes[0] = std::min<int64_t>(extremes[0], hn::ReduceMin(wide, hn::BitCast(wide, low)));
  extremes[1] = std::max<int64_t>(extremes[1], greatest);
  return true;
}

void WidenInt64(const int64_t* values, int64_t count, int64_t* extremes) {
  if (!WidenByLowerHalves(values, count, extremes)) Widen(values, count, extremes);
}
void WidenFloat(const float* values, int64_t count, double* extremes) {
  Widen(values, count, extremes);
}
void WidenDouble(const double* values, int64_t count, double* extremes) {
  Widen(values, count, extremes);
}

}  // namespace
}  // namespace tensord::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::cpu {
namespace {

HWY_EXPORT(WidenInt32);
HWY_EXPORT(WidenInt64);
HWY_EXPORT(WidenFloat);
HWY_EXPORT(WidenDouble);

template <typename T, typename Wide>
absl::Status FindRange(const Context& context, const primitive::Range& p,
                       void (*widen)(const T*, int64_t, Wide*)) {
  using Limits = std::numeric_limits<Wide>;
  constexpr std::array<Wide, 2> kEmpty = {
      Limits::has_infinity ? Limits::infinity() : Limits::max(),
      Limits::has_infinity ? -Limits::infinity() : Limits::min()};
  Wide* range = p.range.data<Wide>();
  std::ranges::copy(kEmpty, range);
  std::mutex mutex;
  const TileReader reader(p.x, DTypeOf<T>());
  return context.ForEachRange(p.x.size(), 1, [&](int64_t begin, int64_t end, int /*worker*/) {
    std::array<Wide, 2> seen = kEmpty;
    Tile<T> tile;
    ForEachTile(begin, end, [&](int64_t first, int64_t count) {
      widen(reader.Read(first, count, tile), count, seen.data());
    });
    // Adding 0 turns -0.0 into 0.0, so the order of the pieces leaves no trace.
    const std::scoped_lock lock(mutex);
    range[0] = formulas::Minimum()(range[0], seen[0] + 0);
    range[1] = formulas::Maximum()(range[1], seen[1] + 0);
  });
}

}  // namespace

IndexRange RangeOf(const int64_t* indices, int64_t count) {
  std::array extremes = {IndexRange().least, IndexRange().greatest};
  HWY_DYNAMIC_DISPATCH(WidenInt64)(indices, count, extremes.data());
  return {extremes[0], extremes[1]};
}

absl::Status Run(const Context& context, const primitive::Range& p) {
  const auto fits = [&](DType dtype) { return Promote(p.x.dtype(), dtype) == dtype; };
  if (p.range.dtype() == DType::kInt64) {
    return fits(DType::kInt32) ? FindRange(context, p, HWY_DYNAMIC_POINTER(WidenInt32))
                               : FindRange(context, p, HWY_DYNAMIC_POINTER(WidenInt64));
  }
  return fits(DType::kFloat32) ? FindRange(context, p, HWY_DYNAMIC_POINTER(WidenFloat))
                               : FindRange(context, p, HWY_DYNAMIC_POINTER(WidenDouble));
}

}  // namespace tensord::cpu
#endif
