#include "kernels/cpu/tally.h"

#include <array>

#include "kernels/core/shape.h"

namespace tensord::cpu {
namespace {

// A run of equal values would wait on one counter, so neighbours count in different copies, where
// those fit the cache.
constexpr int64_t kCopies = 4;

int64_t Copies(int64_t bins) { return bins <= (1 << 16) + 1 ? kCopies : 1; }

// Staggered, because a load waits for an earlier store a multiple of 4 KiB away.
int64_t CopyStride(int64_t bins) { return bins < 256 ? bins : RoundUp(bins, 1024) + 272; }

}  // namespace

int64_t Tally::SizeBytes(int64_t bins) {
  return bins > kMaxInt64 / 8 ? kMaxInt64 : Copies(bins) * CopyStride(bins) * 4;
}

Tally::Tally(void* memory, int64_t bins) : counters_(static_cast<uint32_t*>(memory)), bins_(bins) {}

void Tally::Count(const int64_t* values, int64_t count, Lookahead next) {
  const int64_t stride = Copies(bins_) == 1 ? 0 : CopyStride(bins_);
  const std::array<uint32_t*, kCopies> copies = {counters_, counters_ + stride,
                                                 counters_ + 2 * stride, counters_ + 3 * stride};
  int64_t i = 0;
  for (; i + 8 <= count; i += 8) {
    next.Prefetch(i);
#pragma GCC unroll 8
    for (int64_t j = 0; j < 8; ++j) ++copies[j % kCopies][values[i + j]];
  }
  for (; i < count; ++i) ++copies[0][values[i]];
}

void Tally::AddTo(int64_t* totals, int64_t begin, int64_t end) const {
  for (int64_t copy = 0; copy < Copies(bins_); ++copy) {
    const uint32_t* counters = counters_ + copy * CopyStride(bins_);
    for (int64_t bin = begin; bin < end; ++bin) totals[bin] += counters[bin];
  }
}

}  // namespace tensord::cpu
