#include <algorithm>
#include <array>
#include <functional>

#include "absl/status/status_macros.h"
#include "kernels/core/element.h"
#include "kernels/cpu/indexed_loops.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/range.h"
#include "kernels/cpu/tally.h"
#include "kernels/cpu/tiles.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/histogram.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// A value that is in no bin gets the number `bins`. `out` is a whole tile.
void FindBins(const double* values, int64_t count, double low, double high, int64_t bins,
              int64_t* out) {
  const hn::ScalableTag<double> d;
  const hn::RebindToSigned<decltype(d)> di;
  const auto lows = hn::Set(d, low);
  const auto highs = hn::Set(d, high);
  const auto width = hn::Set(d, high - low);
  const auto scale = hn::Set(d, static_cast<double>(bins));
  const auto last = hn::Set(d, static_cast<double>(bins - 1));
  // Adding 2^52 leaves a whole number in the low bits, which is quicker than converting it.
  const auto shift = hn::Set(d, 0x1p52);
  const auto bin_of = [&](auto v) HWY_ATTR {
    const auto bin = hn::Min(hn::Floor(hn::Div(hn::Mul(hn::Sub(v, lows), scale), width)), last);
    const auto inside = hn::And(hn::Ge(v, lows), hn::Le(v, highs));
    return hn::BitCast(di, hn::Xor(hn::Add(hn::IfThenElse(inside, bin, scale), shift), shift));
  };
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) hn::StoreU(bin_of(hn::LoadU(d, values + i)), di, out + i);
  if (i < count) hn::StoreU(bin_of(hn::LoadN(d, values + i, count - i)), di, out + i);
}

// How far a bin number worked out in float32 can be from the true one, with a margin.
double EstimateError(double low, double high, int64_t bins) {
  if (high - low < 1e-25 || std::max(-low, high) > 1e25) return 1;
  return 0x1p-21 * static_cast<double>(bins + 1) * (1 + std::max(-low, high) / (high - low));
}

// The same bins from float32 arithmetic, which needs no division and has twice the lanes. Only
// values that come close to an edge go through FindBins.
void EstimateBins(const float* values, int64_t count, double low, double high, int64_t bins,
                  int64_t* out) {
  const hn::ScalableTag<float> d;
  const hn::RebindToUnsigned<decltype(d)> du;
  const hn::Repartition<int64_t, decltype(d)> wide;
  const auto lows = hn::Set(d, static_cast<float>(low));
  const auto scale = hn::Set(d, static_cast<float>(static_cast<double>(bins) / (high - low)));
  const auto before = hn::Set(d, -0.5F);
  const auto after = hn::Set(d, static_cast<float>(bins) + 0.5F);
  const auto safe = hn::Set(d, static_cast<float>(0.5 - EstimateError(low, high, bins)));
  const auto find_exactly = [&](int64_t first, int64_t length) HWY_ATTR {
    std::array<double, hn::MaxLanes(d)> exact;
    std::copy_n(values + first, length, exact.begin());
    FindBins(exact.data(), length, low, high, bins, out + first);
  };
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) {
    const auto estimate = hn::Mul(hn::Sub(hn::LoadU(d, values + i), lows), scale);
    const auto place =
        hn::IfThenElse(hn::And(hn::Gt(estimate, before), hn::Lt(estimate, after)), estimate, after);
    const auto bin = hn::Floor(place);
    if (!hn::AllTrue(d, hn::Lt(hn::AbsDiff(hn::Sub(place, bin), hn::Set(d, 0.5F)), safe)))
        [[unlikely]] {
      find_exactly(i, lanes);
      continue;
    }
    // As an unsigned number, bin -1 is past the end too.
    const auto number =
        hn::Min(hn::BitCast(du, hn::ConvertInRangeTo(hn::RebindToSigned<decltype(d)>(), bin)),
                hn::Set(du, bins));
    hn::StoreU(hn::PromoteLowerTo(wide, number), wide, out + i);
    hn::StoreU(hn::PromoteUpperTo(wide, number), wide, out + i + lanes / 2);
  }
  if (i < count) find_exactly(i, count - i);
}

}  // namespace
}  // namespace tensord::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::cpu {
namespace {

HWY_EXPORT(EstimateBins);
HWY_EXPORT(FindBins);

// Takes a tile of bin numbers. The number after the last bin counts nowhere.
using Counter = absl::FunctionRef<void(const int64_t* bins, int64_t count, Lookahead next)>;
using RangeCounter = absl::FunctionRef<void(int64_t begin, int64_t end, Counter counter)>;

constexpr int64_t kPieceSize = 64 * kTileSize;

// For more bins than a tally would be worth. The time goes to scattered accesses, so each of a few
// workers reads all the values, and counts those in its own part of the bins.
absl::Status CountDirectly(const Context& context, int64_t size, const Dense& counts,
                           RangeCounter count_range) {
  constexpr int kMostParts = 8;
  constexpr int64_t kAhead = 32;
  const int64_t bins = counts.size();
  auto* totals = counts.data<int64_t>();
  ABSL_RETURN_IF_ERROR(context.ForEachRange(
      bins, 1, [&](int64_t low, int64_t high, int) { std::fill(totals + low, totals + high, 0); }));
  const int parts = std::min(context.Workers(size), kMostParts);
  const int64_t length = CeilDiv(bins, parts);
  return context.ForEachPiece(parts, parts, [&](int64_t part, int /*worker*/) {
    const int64_t low = part * length;
    const int64_t high = std::min(bins, low + length);
    const auto count_own = [=](const int64_t* values, int64_t count, Lookahead /*next*/) {
      Tile<uint32_t> picks;
      const int64_t picked = PickWithin(values, count, low, high, picks.data());
      for (int64_t i = 0; i < picked + kAhead; ++i) {
        if (i < picked) __builtin_prefetch(totals + values[picks[i]]);
        if (i >= kAhead) ++totals[values[picks[i - kAhead]]];
      }
    };
    context.ForEachStretch(
        0, size, [&](int64_t begin, int64_t end) { count_range(begin, end, count_own); },
        kPieceSize);
  });
}

// A tally for each worker, or none: a tally must save more than it costs to clear and add up.
Slots Tallies(const CpuOptions& options, int64_t size, int64_t bins) {
  if (size / 2 <= bins) return {.count = 0};
  return {Tally::SizeBytes(bins + 1), std::min<int64_t>(size / (bins + 1), Workers(options, size))};
}

// Sums into `counts` what `count_range` counts for ranges of `size` values.
absl::Status Count(const Context& context, int64_t size, const Dense& counts,
                   RangeCounter count_range) {
  const int64_t bins = counts.size();
  const Slots tallies = Tallies(context.options(), size, bins);
  if (tallies.count == 0) return CountDirectly(context, size, counts, count_range);
  const auto workers = static_cast<int>(tallies.count);
  ABSL_ASSIGN_OR_RETURN(const Scratch scratch, context.NewScratch(tallies));
  const auto tally_of = [&](int64_t worker) { return Tally(scratch.get(worker), bins + 1); };
  auto* totals = counts.data<int64_t>();
  int64_t begin = 0;
  do {
    const int64_t end = std::min(size, begin + Tally::kCapacity);
    ABSL_RETURN_IF_ERROR(
        context.ForEachPiece(workers, workers, [&](int64_t worker, int /*runner*/) {
          context.Zero(scratch.get(worker), tallies.slot_bytes);
        }));
    ABSL_RETURN_IF_ERROR(context.ForEachPiece(
        CeilDiv(end - begin, kPieceSize), workers, [&](int64_t piece, int worker) {
          Tally tally = tally_of(worker);
          const int64_t first = begin + piece * kPieceSize;
          count_range(first, std::min(end, first + kPieceSize),
                      std::bind_front(&Tally::Count, &tally));
        }));
    ABSL_RETURN_IF_ERROR(context.ForEachRange(bins, workers, [&](int64_t low, int64_t high, int) {
      if (begin == 0) std::fill(totals + low, totals + high, 0);
      for (int worker = 0; worker < workers; ++worker) tally_of(worker).AddTo(totals, low, high);
    }));
    begin = end;
  } while (begin < size);
  return absl::OkStatus();
}

template <typename T>
absl::Status CountBins(const Context& context, const primitive::Histogram& p,
                       void (*find_bins)(const T*, int64_t, double, double, int64_t, int64_t*)) {
  const TileReader reader(p.x, DTypeOf<T>());
  return Count(context, p.x.size(), p.counts, [&](int64_t begin, int64_t end, Counter counter) {
    Tile<T> values;
    Tile<int64_t> bins;
    ForEachTile(begin, end, [&](int64_t first, int64_t count) {
      find_bins(reader.Read(first, count, values), count, p.low, p.high, p.counts.size(),
                bins.data());
      counter(bins.data(), count, reader.LookaheadAt(first + count));
    });
  });
}

}  // namespace

int64_t ScratchBytes(const CpuOptions& options, const primitive::Histogram& p) {
  return Tallies(options, p.x.size(), p.counts.size()).bytes();
}

absl::Status Run(const Context& context, const primitive::Histogram& p) {
  // Integers often lie on edges, and with a large error so do many floats.
  const bool estimate = KindOf(p.x.dtype()) == Kind::kFloat && SizeOf(p.x.dtype()) <= 4 &&
                        HWY_STATIC_DISPATCH(EstimateError)(p.low, p.high, p.counts.size()) < 0.002;
  return estimate ? CountBins(context, p, HWY_DYNAMIC_POINTER(EstimateBins))
                  : CountBins(context, p, HWY_DYNAMIC_POINTER(FindBins));
}

int64_t ScratchBytes(const CpuOptions& options, const primitive::CountValues& p) {
  return Tallies(options, p.x.size(), p.counts.size()).bytes();
}

absl::Status Run(const Context& context, const primitive::CountValues& p) {
  const TileReader reader(p.x, DType::kInt64);
  SharedRange all;
  const absl::Status status =
      Count(context, p.x.size(), p.counts, [&](int64_t begin, int64_t end, Counter counter) {
        IndexRange seen;
        Tile<int64_t> tile;
        ForEachTile(begin, end, [&](int64_t first, int64_t count) {
          const int64_t* values = reader.Read(first, count, tile);
          seen.Include(RangeOf(values, count));
          if (seen.Within(0, p.counts.size()))
            counter(values, count, reader.LookaheadAt(first + count));
        });
        all.Include(seen);
      });
  all.Report(p.range);
  return status;
}

}  // namespace tensord::cpu
#endif
