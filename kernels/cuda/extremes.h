#ifndef TENSORD_KERNELS_CUDA_EXTREMES_H_
#define TENSORD_KERNELS_CUDA_EXTREMES_H_

// Kernels that find the least and the greatest of the indices that they read.

#include <cstdint>
#include <span>

#include "kernels/core/device_memory.h"
#include "kernels/cuda/batch.h"

namespace tensord::cuda {

struct Extremes {
  static TENSORD_DEVICE Extremes None() { return {INT64_MAX, INT64_MIN}; }

  TENSORD_DEVICE void Include(Extremes other) {
    least = Min(least, other.least);
    greatest = Max(greatest, other.greatest);
  }
  TENSORD_DEVICE void Include(int64_t value) { Include({value, value}); }

  int64_t least;
  int64_t greatest;
};

// Readies a `range` for blocks to report to.
absl::Status ResetRange(const Context& context, int64_t* range);

// In shared memory: what each thread has seen.
struct BlockExtremes {
  // A block that is `alone` needs no ResetRange before it.
  TENSORD_DEVICE void Report(const Block& block, int64_t* range, bool alone) {
    constexpr int kFolds = 16;
    block.Each([&](int thread) {
      if (thread < kFolds) seen[thread] = Fold(thread, kFolds, kThreads);
    });
    block.Each([&](int thread) {
      if (thread != 0) return;
      const Extremes all = Fold(0, 1, kFolds);
      if (alone) {
        range[0] = all.least;
        range[1] = all.greatest;
      } else {
        AtomicMin(range, all.least);
        AtomicMax(range + 1, all.greatest);
      }
    });
  }

  TENSORD_DEVICE Extremes Fold(int first, int step, int end) const {
    Extremes all = Extremes::None();
    for (int i = first; i < end; i += step) all.Include(seen[i]);
    return all;
  }

  Extremes seen[kThreads];
};

template <typename Visitor>
struct RangedBatches {
  using Shared = BlockExtremes;
  using Items = Batch<Visitor::kItems>;

  TENSORD_DEVICE void operator()(const Block& block, Shared& shared) const {
    block.Each([&](int thread) {
      Extremes seen = Extremes::None();
      for (int64_t tile = block.index; tile * Items::kTileSize < count; tile += block.count) {
        visitor(Items::OfTile(tile, thread, count), seen);
      }
      shared.seen[thread] = seen;
    });
    if (range != nullptr) shared.Report(block, range, block.count == 1);
  }

  Visitor visitor;
  int64_t count;
  int64_t* range;
};

// Calls `visitor(batch, extremes)` for batches of `Visitor::kItems` that cover `count` positions,
// and writes all that it included to `range`, unless that is null.
template <typename Visitor>
absl::Status ForEachBatch(const Context& context, int64_t count, int64_t* range,
                          const Visitor& visitor) {
  const int64_t tiles = CeilDiv(count, Batch<Visitor::kItems>::kTileSize);
  // Several waves of blocks, so that the last one leaves little of the device idle.
  const int64_t blocks = Min(tiles, 4 * ResidentBlocks(context, tiles));
  if (range != nullptr && blocks != 1) {
    ABSL_RETURN_IF_ERROR(ResetRange(context, range));
  }
  return ForEachBlock(context, blocks, RangedBatches<Visitor>{visitor, count, range});
}

// The same, but waits for the stream and gives what was included. That is worth it only where the
// answer can spare a sort. `resident` is any tensor on the device.
template <typename Visitor>
absl::StatusOr<Extremes> AwaitExtremes(const Context& context, const Dense& resident, int64_t count,
                                       const Visitor& visitor) {
  Scratch scratch(context);
  ABSL_ASSIGN_OR_RETURN(int64_t* range, scratch.New<int64_t>(2));
  ABSL_RETURN_IF_ERROR(ForEachBatch(context, count, range, visitor));
  Extremes all = {};
  ABSL_RETURN_IF_ERROR(resident.buffer()->device()->Read(
      reinterpret_cast<std::byte*>(range), std::as_writable_bytes(std::span(&all, 1))));
  return all;
}

// Null for a `range` that is left out.
inline int64_t* RangeOrNull(const Dense& range) { return range ? range.data<int64_t>() : nullptr; }

}  // namespace tensord::cuda

#endif  // TENSORD_KERNELS_CUDA_EXTREMES_H_
