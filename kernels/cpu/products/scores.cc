#include "kernels/cpu/products/scores.h"

#include <array>

#include "hwy/cache_control.h"
#include "kernels/core/element.h"
#include "kernels/core/ranking.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/products/scores.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Metric = primitive::Nearest::Metric;
using Floats = hn::CappedTag<float, kWidestPanel / 2>;
using Vector = hn::Vec<Floats>;
constexpr Floats kFloats;
constexpr int kLanes = hn::MaxLanes(kFloats);

template <typename T>
HWY_INLINE Vector Widen(const T* from) {
  if constexpr (std::is_same_v<T, float>) {
    return hn::LoadU(kFloats, from);
  } else if constexpr (std::is_same_v<T, int8_t>) {
    const auto narrow = hn::LoadU(hn::Rebind<int8_t, Floats>(), from);
    return hn::ConvertTo(kFloats, hn::PromoteTo(hn::RebindToSigned<Floats>(), narrow));
  } else if constexpr (std::is_same_v<T, Bfloat16>) {
    const hn::Rebind<hwy::bfloat16_t, Floats> narrow;
    return hn::PromoteTo(kFloats,
                         hn::LoadU(narrow, reinterpret_cast<const hwy::bfloat16_t*>(from)));
  } else if constexpr ((HWY_TARGET & (HWY_AVX3 | HWY_AVX2 | HWY_ALL_NEON)) != 0) {
    const hn::Rebind<hwy::float16_t, Floats> narrow;
    return hn::PromoteTo(kFloats, hn::LoadU(narrow, reinterpret_cast<const hwy::float16_t*>(from)));
  } else {
    // Where there is no instruction for it, Highway's conversion loses infinities and NaN.
    std::array<float, kLanes> wide;
    for (int i = 0; i < kLanes; ++i) wide[i] = static_cast<float>(from[i]);
    return hn::LoadU(kFloats, wide.data());
  }
}

// The last `count` elements of a row of `depth`, in some lanes, and zeros in the others.
template <typename T>
HWY_INLINE Vector WidenTail(const T* row, int64_t depth, int64_t count) {
  if (depth >= kLanes) {
    return hn::IfThenZeroElse(hn::FirstN(kFloats, kLanes - count), Widen(row + depth - kLanes));
  }
  if constexpr (std::is_same_v<T, float>) return hn::LoadN(kFloats, row, count);
  std::array<T, kLanes> padded = {};
  std::copy_n(row, count, padded.data());
  return Widen(padded.data());
}

// The distance is summed term by term: from norms and a product, it would cancel.
template <bool kDistance>
HWY_INLINE Vector AddTerm(Vector x, Vector query, Vector sum) {
  if constexpr (!kDistance) return hn::MulAdd(x, query, sum);
  const Vector gap = hn::Sub(x, query);
  return hn::NegMulAdd(gap, gap, sum);
}

template <typename T>
HWY_INLINE float InverseLength(Vector squares, const T* row, int64_t depth) {
  const auto element = [row](int64_t i) { return static_cast<float>(row[i]); };
  return ranking::InverseLength(hn::ReduceSum(kFloats, squares), depth, element);
}

template <typename T, Metric kMetric>
HWY_FLATTEN HWY_NOINLINE void ScoreOneAs(const RowBlock& block, const float* query,
                                         const float* floor, OfferScore offer) {
  constexpr int kRows = 4;
  constexpr int64_t kLine = 64 / sizeof(T);
  const int64_t depth = block.depth;
  // The hardware follows long rows by itself, but not several short ones that share a page.
  const int64_t ahead = depth * sizeof(T) > 2048 ? 8 * kLine : kRows * depth + 32 * kLine;
  for (int first = 0; first < block.count; first += kRows) {
    const T* rows[kRows];
    Vector sums[kRows];
    Vector squares[kRows];
    HWY_UNROLL(4)
    for (int r = 0; r < kRows; ++r) {
      rows[r] = reinterpret_cast<const T*>(block.rows[first + r]);
      sums[r] = squares[r] = hn::Zero(kFloats);
    }
    const auto add = [&](const auto& load) HWY_ATTR {
      const Vector from_query = load(query);
      HWY_UNROLL(4)
      for (int r = 0; r < kRows; ++r) {
        const Vector x = load(rows[r]);
        sums[r] = AddTerm<kMetric == Metric::kSquaredDistance>(x, from_query, sums[r]);
        if constexpr (kMetric == Metric::kCosine) squares[r] = hn::MulAdd(x, x, squares[r]);
      }
    };
    int64_t i = 0;
    for (; i + kLanes <= depth; i += kLanes) {
      if (i % kLine == 0) {
        HWY_UNROLL(4)
        for (const T* row : rows) hwy::Prefetch(row + i + ahead);
      }
      add([&](const auto* from) HWY_ATTR { return Widen(from + i); });
    }
    if (i < depth)
      add([&](const auto* from) HWY_ATTR { return WidenTail(from, depth, depth - i); });
    float scores[kRows];
    HWY_UNROLL(4)
    for (int r = 0; r < kRows; ++r) {
      scores[r] = hn::ReduceSum(kFloats, sums[r]);
      if constexpr (kMetric == Metric::kCosine) {
        scores[r] *= InverseLength(squares[r], rows[r], depth);
      }
    }
    HWY_UNROLL(4)
    for (int r = 0; r < kRows; ++r) {
      if (HWY_UNLIKELY(!(scores[r] < *floor)) && first + r < block.count)
        offer(first + r, 0, scores[r]);
    }
  }
}

template <typename T>
void ScoreOneOf(const RowBlock& block, const float* query, const float* floor, OfferScore offer) {
  if (block.metric == Metric::kDot) return ScoreOneAs<T, Metric::kDot>(block, query, floor, offer);
  if (block.metric == Metric::kCosine)
    return ScoreOneAs<T, Metric::kCosine>(block, query, floor, offer);
  ScoreOneAs<T, Metric::kSquaredDistance>(block, query, floor, offer);
}

void One(const RowBlock& block, const float* query, const float* floor, OfferScore offer) {
  if (block.dtype == DType::kFloat32) return ScoreOneOf<float>(block, query, floor, offer);
  if (block.dtype == DType::kFloat16) return ScoreOneOf<Float16>(block, query, floor, offer);
  if (block.dtype == DType::kBfloat16) return ScoreOneOf<Bfloat16>(block, query, floor, offer);
  ScoreOneOf<int8_t>(block, query, floor, offer);
}

// Twelve sums in registers keep the multipliers busy.
constexpr int kTileRows = 6;
struct alignas(64) ScoreTile {
  float scores[kTileRows][2 * kLanes];
};

// `upcoming` is memory to prefetch, which moves on by `upcoming_step` for each column.
template <bool kDistance, int kVectors>
HWY_NOINLINE void FillTile(const std::byte* const* from, int64_t depth, const float* panel,
                           const std::byte* upcoming, int64_t upcoming_step, ScoreTile& tile) {
  const float* rows[kTileRows];
  Vector sums[kTileRows][kVectors];
  HWY_UNROLL(6)
  for (int r = 0; r < kTileRows; ++r) {
    rows[r] = reinterpret_cast<const float*>(from[r]);
    HWY_UNROLL(2)
    for (Vector& sum : sums[r]) sum = hn::Zero(kFloats);
  }
  for (int64_t i = 0; i < depth; ++i, panel += int64_t{2} * kLanes, upcoming += upcoming_step) {
    hwy::Prefetch(upcoming);
    Vector queries[kVectors];
    HWY_UNROLL(2)
    for (int v = 0; v < kVectors; ++v) queries[v] = hn::Load(kFloats, panel + int64_t{v} * kLanes);
    HWY_UNROLL(6)
    for (int r = 0; r < kTileRows; ++r) {
      const Vector x = hn::Set(kFloats, rows[r][i]);
      HWY_UNROLL(2)
      for (int v = 0; v < kVectors; ++v) sums[r][v] = AddTerm<kDistance>(x, queries[v], sums[r][v]);
    }
  }
  HWY_UNROLL(6)
  for (int r = 0; r < kTileRows; ++r) {
    HWY_UNROLL(2)
    for (int v = 0; v < kVectors; ++v)
      hn::Store(sums[r][v], kFloats, tile.scores[r] + int64_t{v} * kLanes);
  }
}

void FindInverseLengths(const std::byte* const* from, int64_t depth, float (&lengths)[kTileRows]) {
  Vector sums[kTileRows];
  HWY_UNROLL(6)
  for (Vector& sum : sums) sum = hn::Zero(kFloats);
  for (int64_t i = 0; i < depth; i += kLanes) {
    HWY_UNROLL(6)
    for (int r = 0; r < kTileRows; ++r) {
      const auto* row = reinterpret_cast<const float*>(from[r]);
      const Vector x = i + kLanes <= depth ? Widen(row + i) : WidenTail(row, depth, depth - i);
      sums[r] = hn::MulAdd(x, x, sums[r]);
    }
  }
  HWY_UNROLL(6)
  for (int r = 0; r < kTileRows; ++r)
    lengths[r] = InverseLength(sums[r], reinterpret_cast<const float*>(from[r]), depth);
}

void Many(const RowBlock& block, const float* panels, int count, const float* floors,
          OfferScore offer) {
  const int64_t depth = block.depth;
  const bool distance = block.metric == Metric::kSquaredDistance;
  ScoreTile tile;
  float factors[kTileRows] = {1, 1, 1, 1, 1, 1};
  for (int first = 0; first < block.count; first += kTileRows) {
    const std::byte* const* rows = block.rows + first;
    if (block.metric == Metric::kCosine) FindInverseLengths(rows, depth, factors);
    for (int query = 0; query < count; query += 2 * kLanes) {
      const int vectors = count - query > kLanes ? 2 : 1;
      const auto fill = vectors == 2 ? (distance ? FillTile<true, 2> : FillTile<false, 2>)
                                     : (distance ? FillTile<true, 1> : FillTile<false, 1>);
      // The first panel fetches the rows after the next tile's.
      constexpr int64_t kTileColumnBytes = kTileRows * sizeof(float);
      fill(rows, depth, panels + query * depth, rows[0] + 2 * kTileColumnBytes * depth,
           query == 0 ? kTileColumnBytes : 0, tile);
      for (int v = 0; v < vectors; ++v) {
        const int base = query + v * kLanes;
        const Vector floor = hn::LoadU(kFloats, floors + base);
        for (int r = 0; r < kTileRows; ++r) {
          const float* sums = tile.scores[r] + int64_t{v} * kLanes;
          const Vector scores = hn::Mul(hn::Load(kFloats, sums), hn::Set(kFloats, factors[r]));
          if (HWY_LIKELY(hn::AllTrue(kFloats, hn::Lt(scores, floor)))) continue;
          for (int lane = 0; lane < HWY_MIN(kLanes, count - base) && first + r < block.count;
               ++lane) {
            const float score = sums[lane] * factors[r];
            if (!(score < floors[base + lane])) offer(first + r, base + lane, score);
          }
        }
      }
    }
  }
}

int Width() { return 2 * kLanes; }

}  // namespace
}  // namespace tensord::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::cpu {

HWY_EXPORT(One);
HWY_EXPORT(Many);
HWY_EXPORT(Width);

void ScoreOne(const RowBlock& block, const float* query, const float* floor, OfferScore offer) {
  HWY_DYNAMIC_DISPATCH(One)(block, query, floor, offer);
}

int PanelWidth() { return HWY_DYNAMIC_DISPATCH(Width)(); }

void ScoreMany(const RowBlock& block, const float* panels, int count, const float* floors,
               OfferScore offer) {
  HWY_DYNAMIC_DISPATCH(Many)(block, panels, count, floors, offer);
}

}  // namespace tensord::cpu
#endif  // HWY_ONCE
