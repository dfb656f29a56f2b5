// The primitives that count. Each block counts in shared memory, then adds to the totals.

#include <cmath>

#include "kernels/cuda/algorithms.h"
#include "kernels/cuda/extremes.h"
#include "kernels/cuda/hot_cells.h"
#include "kernels/cuda/steps.h"

namespace tensord::cuda {
namespace {

struct OwnBin {
  using Value = int64_t;
  static constexpr bool kHasRange = true;

  TENSORD_DEVICE int64_t operator()(int64_t value) const { return value; }
};

// floor((value - low) * bins / (high - low)) in float64, where `high` is in the last bin.
class EqualBins {
 public:
  using Value = double;
  static constexpr bool kHasRange = false;

  EqualBins(double low, double high, int64_t bins)
      : low_(low),
        high_(high),
        bins_(static_cast<double>(bins)),
        under_((1 - 0x1p-48) / (high - low)),
        over_((1 + 0x1p-48) / (high - low)),
        bracketed_(std::isnormal(under_) && std::isnormal(over_)) {}

  TENSORD_DEVICE int64_t operator()(double value) const {
    if (!(value >= low_ && value <= high_)) return -1;
    const double scaled = (value - low_) * bins_;
    // Division is slow, and two products that bracket the quotient mostly fall in one bin.
    const int64_t bin = Clamp(scaled * under_);
    if (bracketed_ && bin == Clamp(scaled * over_)) return bin;
    return Clamp(scaled / (high_ - low_));
  }

 private:
  TENSORD_DEVICE int64_t Clamp(double place) const {
    return static_cast<int64_t>(Min(bins_ - 1, place));
  }

  double low_;
  double high_;
  double bins_;
  double under_;
  double over_;
  bool bracketed_;
};

// Adds to counts[bin][group] for each element, where groups are consecutive elements.
template <typename Binner>
struct Tally {
  static constexpr int kItems = 8;
  using Items = Batch<kItems>;

  struct Shared {
    HotCells<uint32_t, 12> hot;
    BlockExtremes extremes;
  };

  TENSORD_DEVICE void operator()(const Block& block, Shared& shared) const {
    const int64_t group = blocks_per_group.Divide(block.index);
    const int64_t piece = block.index - group * blocks_per_group.value();
    const int64_t begin = group * group_size + piece * Items::kTileSize;
    const int64_t end = Min((group + 1) * group_size, size);
    shared.hot.Start(block, bins,
                     [&](int thread) { Sample({begin + thread, kThreads, end}, shared); });
    block.Each([&](int thread) {
      Extremes seen = Extremes::None();
      const int64_t step = blocks_per_group.value() * Items::kTileSize;
      for (int64_t first = begin + thread; first < end; first += step) {
        Count({first, kThreads, end}, counts + group, shared, seen);
      }
      shared.extremes.seen[thread] = seen;
    });
    shared.hot.Finish(block, bins, [&](int64_t bin, int64_t count) {
      AtomicAdd(counts + bin * groups + group, count);
    });
    if (range != nullptr) shared.extremes.Report(block, range, /*alone=*/false);
  }

  TENSORD_DEVICE void Sample(const Items& batch, Shared& shared) const {
    typename Binner::Value values[1];
    x.Load({batch.positions[0]}, values);
    const int64_t bin = bin_of(values[0]);
    if (IsBelow(bin, bins)) shared.hot.Nominate(bin);
  }

  TENSORD_DEVICE void Count(const Items& batch, int64_t* totals, Shared& shared,
                            Extremes& seen) const {
    typename Binner::Value values[kItems];
    x.Load(batch.positions, values);
    TENSORD_UNROLL
    for (int i = 0; i < kItems; ++i) {
      const int64_t bin = bin_of(values[i]);
      if (Binner::kHasRange) seen.Include(bin);
      if (i >= batch.size || !IsBelow(bin, bins)) continue;
      if (!shared.hot.TryAdd(bin, bins, 1U)) AtomicAdd(totals + bin * groups, 1);
    }
  }

  ViewReader x;
  Binner bin_of;
  int64_t size;
  int64_t bins;
  int64_t groups;
  int64_t group_size;
  int64_t* counts;
  int64_t* range;
  Divisor blocks_per_group;
};

template <typename Binner>
absl::Status RunTally(const Context& context, Tally<Binner> tally) {
  ABSL_RETURN_IF_ERROR(Zero(context, tally.counts, tally.bins * tally.groups * 8));
  if (tally.range != nullptr) {
    ABSL_RETURN_IF_ERROR(ResetRange(context, tally.range));
  }
  if (tally.size == 0) return absl::OkStatus();
  const int64_t tiles = CeilDiv(tally.group_size, Tally<Binner>::Items::kTileSize);
  const int64_t filling = ResidentBlocks(context, tiles * tally.groups) / tally.groups;
  // A block's counters have 32 bits.
  const int64_t blocks = Max(filling, CeilDiv(tally.group_size, int64_t{1} << 31));
  tally.blocks_per_group = Divisor(blocks);
  return ForEachBlock(context, blocks * tally.groups, tally);
}

template <typename Binner>
absl::Status CountAll(const Context& context, const Dense& x, const Binner& bin_of,
                      const Dense& counts, int64_t* range) {
  return RunTally<Binner>(context, {ViewReader(x), bin_of, x.size(), counts.size(), /*groups=*/1,
                                    x.size(), counts.data<int64_t>(), range});
}

// `sums` is 0 and then the running sum over all counts[key][block].
struct SubtractEarlierKeys {
  TENSORD_DEVICE void operator()(int64_t i) const {
    const int64_t block = keys.Divide(i);
    const int64_t* of_key = sums + (i - block * keys.value()) * blocks;
    before[i] = of_key[block] - of_key[0];
  }

  const int64_t* sums;
  int64_t blocks;
  Divisor keys;
  int64_t* before;
};

}  // namespace

absl::Status Run(const Context& context, const primitive::Histogram& p) {
  return CountAll(context, p.x, EqualBins(p.low, p.high, p.counts.size()), p.counts, nullptr);
}

absl::Status Run(const Context& context, const primitive::CountValues& p) {
  return CountAll(context, p.x, OwnBin(), p.counts, RangeOrNull(p.range));
}

int64_t ScratchBytes(const primitive::CountKeys& p) {
  return Scratch::Bytes<int64_t>(p.before.size() + 1) + AccumulateScratchBytes(p.before.size());
}

absl::Status Run(const Context& context, const primitive::CountKeys& p) {
  const int64_t blocks = p.before.dim(0) - 1;
  const int64_t keys = p.before.dim(1);
  Scratch scratch(context);
  ABSL_ASSIGN_OR_RETURN(int64_t* sums, scratch.New<int64_t>(blocks * keys + 1));
  ABSL_RETURN_IF_ERROR(Zero(context, sums, sizeof(*sums)));
  ABSL_RETURN_IF_ERROR(RunTally<OwnBin>(
      context, {ViewReader(p.keys), OwnBin(), p.keys.size(), keys, blocks,
                Min(p.block_size, p.keys.size()), sums + 1, RangeOrNull(p.range)}));
  ABSL_RETURN_IF_ERROR(Accumulate(context, sums + 1, blocks * keys));
  return ForEach(
      context, p.before.size(),
      SubtractEarlierKeys{sums, blocks, Divisor(Max(keys, 1)), p.before.data<int64_t>()});
}

}  // namespace tensord::cuda
