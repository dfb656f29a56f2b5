#include "kernels/cpu/few_keys.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "kernels/cpu/tiles.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/few_keys.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// A lane holds a counter of one byte for each key.
void Count(const int64_t* keys, int64_t count, Lookahead next, std::span<int64_t> counts) {
  const hn::ScalableTag<uint64_t> d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  const auto* unsigned_keys = reinterpret_cast<const uint64_t*>(keys);
  int64_t i = 0;
  while (i + lanes <= count) {
    auto counters = hn::Zero(d);
    for (const int64_t end = std::min(count, i + 255 * lanes); i + lanes <= end; i += lanes) {
      next.Prefetch(i);
      const auto shift = hn::ShiftLeft<3>(hn::LoadU(d, unsigned_keys + i));
      counters = hn::Add(counters, hn::Shl(hn::Set(d, 1), shift));
    }
    for (int64_t& total : counts) {
      total += static_cast<int64_t>(hn::ReduceSum(d, hn::And(counters, hn::Set(d, 255))));
      counters = hn::ShiftRight<8>(counters);
    }
  }
  for (; i < count; ++i) ++counts[keys[i]];
}

// One pass over the tile for each key.
template <typename T>
void Split(const void* key_bytes, const std::byte* row_bytes, int64_t count, Lookahead next_keys,
           std::span<std::byte*> cursors) {
  const hn::ScalableTag<T> d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  const auto* keys = static_cast<const T*>(key_bytes);
  const auto* rows = reinterpret_cast<const T*>(row_bytes);
  const Lookahead next_rows = {reinterpret_cast<intptr_t>(rows + count), sizeof(T)};
  const int64_t whole = count - count % lanes;
  // Whole vectors are stored, and what lies past a cursor's rows may belong to another thread.
  Tile<T> picked;
  for (size_t key = 0; key < cursors.size(); ++key) {
    const auto wanted = hn::Set(d, static_cast<T>(key));
    const int64_t share = CeilDiv(count, std::ssize(cursors));
    const auto first = static_cast<int64_t>(key) * share;
    for (int64_t i = 0; i < share; i += 8) {
      next_keys.Prefetch(first + i);
      next_rows.Prefetch(first + i);
      Lookahead{reinterpret_cast<intptr_t>(cursors[key]), sizeof(T)}.Prefetch(share + i);
    }
    size_t found = 0;
#pragma GCC unroll 4
    for (int64_t i = 0; i < whole; i += lanes) {
      const auto mask = hn::Eq(hn::LoadU(d, keys + i), wanted);
      found += hn::CompressStore(hn::LoadU(d, rows + i), mask, d, picked.data() + found);
    }
    if (found == 0) continue;
    std::memcpy(cursors[key], picked.data(), found * sizeof(T));
    cursors[key] += found * sizeof(T);
  }
  for (int64_t i = whole; i < count; ++i) {
    std::memcpy(cursors[keys[i]], rows + i, sizeof(T));
    cursors[keys[i]] += sizeof(T);
  }
}

SplitLoop FindSplit(int64_t row_bytes, int64_t key_count) {
  // SSE2 has no shuffle to compress with.
  const bool pays = HWY_TARGET != HWY_SSE2 && key_count * row_bytes <= HWY_MAX_BYTES;
  if (pays && row_bytes == 4) return Split<uint32_t>;
  return pays && row_bytes == 8 ? Split<uint64_t> : nullptr;
}

}  // namespace
}  // namespace tensord::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::cpu {

HWY_EXPORT(Count);
HWY_EXPORT(FindSplit);

void CountFewKeys(const int64_t* keys, int64_t count, Lookahead next, std::span<int64_t> counts) {
  HWY_DYNAMIC_DISPATCH(Count)(keys, count, next, counts);
}

SplitLoop FindSplitLoop(int64_t row_bytes, int64_t key_count) {
  return HWY_DYNAMIC_DISPATCH(FindSplit)(row_bytes, key_count);
}

}  // namespace tensord::cpu
#endif
