#ifndef TENSORD_KERNELS_CUDA_BATCH_H_
#define TENSORD_KERNELS_CUDA_BATCH_H_

// A GPU reaches its bandwidth only if each thread has several loads under way. So threads work on
// batches of elements, and choose by dtype or size once for each batch.

#include <cstddef>
#include <cstdint>

#include "kernels/cuda/scalars.h"
#include "kernels/cuda/strided.h"
#include "kernels/cuda/system.h"

namespace tensord::cuda {

template <int kItems>
struct Batch {
  static constexpr int64_t kTileSize = int64_t{kItems} * kThreads;

  // Every `step`th position from `first`. Those from `end` on repeat the last before it, so they
  // are safe to load.
  TENSORD_DEVICE Batch(int64_t first, int step, int64_t end) {
    const auto left = static_cast<int>(Max(Min(end - first, int64_t{kItems} * step), 0));
    size = (left + step - 1) / step;
    TENSORD_UNROLL
    for (int i = 0; i < kItems; ++i) positions[i] = i < size ? first + int64_t{i} * step : end - 1;
  }

  // A thread's share of a tile. Neighbouring threads get neighbouring positions.
  static TENSORD_DEVICE Batch OfTile(int64_t tile, int64_t thread, int64_t end) {
    return {tile * kTileSize + thread, kThreads, end};
  }

  int64_t positions[kItems];
  // How many are before the end.
  int size;
};

// values[i] = data[offsets[i]], converted.
template <typename T, int kItems>
TENSORD_DEVICE void LoadBatch(DType dtype, const void* data, const int64_t (&offsets)[kItems],
                              T (&values)[kItems]) {
  VisitScalar(dtype, [&](auto zero) {
    using From = decltype(zero);
    TENSORD_UNROLL
    for (int i = 0; i < kItems; ++i) {
      if constexpr (ConvertsTo<From, T>) {
        values[i] = Convert<T>(static_cast<const From*>(data)[offsets[i]]);
      } else {
        values[i] = T{};
      }
    }
  });
}

// Reads a strided view by row-major position.
struct ViewReader {
  explicit ViewReader(const Dense& x) : data(x.bytes()), dtype(x.dtype()), indexer(IndexerOf(x)) {}

  template <typename T, int kItems>
  TENSORD_DEVICE void Load(const int64_t (&positions)[kItems], T (&values)[kItems]) const {
    int64_t offsets[1][kItems];
    indexer.Find(positions, offsets);
    LoadBatch(dtype, data, offsets[0], values);
  }

  const std::byte* data;
  DType dtype;
  Indexer<1> indexer;
};

// Whether 0 <= index < limit.
TENSORD_DEVICE bool IsBelow(int64_t index, int64_t limit) {
  return static_cast<uint64_t>(index) < static_cast<uint64_t>(limit);
}

// The first number in [begin, end) that is not `before`, or `end`.
template <typename Predicate>
TENSORD_DEVICE int64_t FirstNot(int64_t begin, int64_t end, const Predicate& before) {
  while (begin < end) {
    const int64_t middle = begin + ((end - begin) >> 1);
    if (before(middle)) {
      begin = middle + 1;
    } else {
      end = middle;
    }
  }
  return begin;
}

}  // namespace tensord::cuda

#endif  // TENSORD_KERNELS_CUDA_BATCH_H_
