#include <algorithm>
#include <atomic>

#include "absl/status/status_macros.h"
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

}  // namespace
}  // namespace tensord::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::cpu {
namespace {

HWY_EXPORT(FindBins);

// Sums into `counts` what `count_range` tallies for ranges of `size` values. Each tally has one
// spare bin at the end, which is dropped.
absl::Status Count(const Context& context, int64_t size, const Dense& counts,
                   absl::FunctionRef<void(int64_t begin, int64_t end, Tally& tally)> count_range) {
  constexpr int64_t kPieceSize = 64 * kTileSize;
  const int64_t bins = counts.size();
  // A tally must save more than it costs to clear and add up.
  const auto workers =
      static_cast<int>(std::clamp<int64_t>(size / (bins + 1), 1, context.Workers(size)));
  ABSL_ASSIGN_OR_RETURN(const Scratch scratch,
                        context.NewScratch(Tally::SizeBytes(bins + 1), workers));
  const auto tally_of = [&](int64_t worker) { return Tally(scratch.get(worker), bins + 1); };
  auto* totals = counts.data<int64_t>();
  int64_t begin = 0;
  do {
    const int64_t end = std::min(size, begin + Tally::kCapacity);
    ABSL_RETURN_IF_ERROR(context.ForEachPiece(
        workers, workers, [&](int64_t worker, int /*runner*/) { tally_of(worker).Clear(); }));
    ABSL_RETURN_IF_ERROR(context.ForEachPiece(
        CeilDiv(end - begin, kPieceSize), workers, [&](int64_t piece, int worker) {
          Tally tally = tally_of(worker);
          const int64_t first = begin + piece * kPieceSize;
          count_range(first, std::min(end, first + kPieceSize), tally);
        }));
    ABSL_RETURN_IF_ERROR(context.ForEachRange(bins, workers, [&](int64_t low, int64_t high, int) {
      if (begin == 0) std::fill(totals + low, totals + high, 0);
      for (int worker = 0; worker < workers; ++worker) tally_of(worker).AddTo(totals, low, high);
    }));
    begin = end;
  } while (begin < size);
  return absl::OkStatus();
}

}  // namespace

absl::Status Run(const Context& context, const primitive::Histogram& p) {
  const TileReader reader(p.x, DType::kFloat64);
  return Count(context, p.x.size(), p.counts, [&](int64_t begin, int64_t end, Tally& tally) {
    Tile<double> values;
    Tile<int64_t> bins;
    ForEachTile(begin, end, [&](int64_t first, int64_t count) {
      HWY_DYNAMIC_DISPATCH(FindBins)(reader.Read(first, count, values), count, p.low, p.high,
                                     p.counts.size(), bins.data());
      tally.Count(bins.data(), count, reader.LookaheadAt(first + count));
    });
  });
}

absl::Status Run(const Context& context, const primitive::CountValues& p) {
  const TileReader reader(p.x, DType::kInt64);
  SharedRange all;
  const absl::Status status =
      Count(context, p.x.size(), p.counts, [&](int64_t begin, int64_t end, Tally& tally) {
        IndexRange seen;
        Tile<int64_t> tile;
        ForEachTile(begin, end, [&](int64_t first, int64_t count) {
          const int64_t* values = reader.Read(first, count, tile);
          seen.Include(RangeOf(values, count));
          if (seen.Within(0, p.counts.size()))
            tally.Count(values, count, reader.LookaheadAt(first + count));
        });
        all.Include(seen);
      });
  all.Report(p.range);
  return status;
}

}  // namespace tensord::cpu
#endif
