#include "kernels/cpu/move.h"

#include <algorithm>
#include <cstring>

#include "hwy/cache_control.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/move.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <int64_t kSize>
void MoveStrided(const std::byte* from, int64_t from_step, std::byte* to, int64_t to_step,
                 int64_t count) {
#pragma GCC unroll 4
  for (int64_t i = 0; i < count; ++i) std::memcpy(to + i * to_step, from + i * from_step, kSize);
}

// Fills a contiguous row from one that runs forwards (1), backwards (-1) or stands still (0).
template <int64_t kSize, int kDirection>
HWY_INLINE void FillRow(const std::byte* from, std::byte* to, int64_t length) {
  if constexpr (kSize <= 8) {
    using T = hwy::UnsignedFromSize<kSize>;
    const hn::ScalableTag<T> d;
    const auto lanes = static_cast<int64_t>(hn::Lanes(d));
    const auto* in = reinterpret_cast<const T*>(from);
    const auto move_vector = [&](int64_t i) HWY_ATTR {
      const auto vector = kDirection == 0   ? hn::Set(d, *in)
                          : kDirection == 1 ? hn::LoadU(d, in + i)
                                            : hn::Reverse(d, hn::LoadU(d, in - i - (lanes - 1)));
      hn::StoreU(vector, d, reinterpret_cast<T*>(to) + i);
    };
    if (length >= lanes) {
      for (int64_t i = 0; i + lanes < length; i += lanes) move_vector(i);
      move_vector(length - lanes);
      return;
    }
  }
  MoveStrided<kSize>(from, kDirection * kSize, to, kSize, length);
}

// Packs triples, such as pixels, that lie in reverse order. Declines when they are too few for a
// vector.
template <typename T>
bool ReverseTriples(const T* from, T* to, int64_t count) {
  const hn::ScalableTag<T> d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  if (count < lanes) return false;
  for (int64_t next = 0; next < count; next += lanes) {
    const int64_t i = std::min(next, count - lanes);
    hn::Vec<decltype(d)> a, b, c;
    hn::LoadInterleaved3(d, from - 3 * (i + lanes - 1), a, b, c);
    hn::StoreInterleaved3(hn::Reverse(d, a), hn::Reverse(d, b), hn::Reverse(d, c), d, to + 3 * i);
  }
  return true;
}

// Packs every second or third element, but not the last few, after which there may be no memory to
// load. Returns how many it did.
template <int64_t kStep, typename T>
int64_t PackEvery(const T* from, T* to, int64_t count) {
  const hn::ScalableTag<T> d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  int64_t i = 0;
  for (; i + lanes < count; i += lanes) {
    hn::Vec<decltype(d)> wanted, second, third;
    if constexpr (kStep == 2) hn::LoadInterleaved2(d, from + 2 * i, wanted, second);
    if constexpr (kStep == 3) hn::LoadInterleaved3(d, from + 3 * i, wanted, second, third);
    hn::StoreU(wanted, d, to + i);
  }
  return i;
}

template <int64_t kSize>
HWY_INLINE void PackRow(const std::byte* from, int64_t step, std::byte* to, int64_t length) {
  if (step == kSize) return FillRow<kSize, 1>(from, to, length);
  if (step == 0) return FillRow<kSize, 0>(from, to, length);
  if (step == -kSize) return FillRow<kSize, -1>(from, to, length);
  int64_t done = 0;
  if constexpr (kSize <= 8) {
    using T = hwy::UnsignedFromSize<kSize>;
    const auto* in = reinterpret_cast<const T*>(from);
    if (step == 2 * kSize) done = PackEvery<2>(in, reinterpret_cast<T*>(to), length);
    if (step == 3 * kSize) done = PackEvery<3>(in, reinterpret_cast<T*>(to), length);
  }
  MoveStrided<kSize>(from + done * step, step, to + done * kSize, kSize, length - done);
}

constexpr int64_t kShortRowBytes = 32;

// Moves each contiguous row, of at most twice kEnd bytes, as one element or as two that overlap.
template <int64_t kEnd = kShortRowBytes / 2>
void MoveShortRows(const Grid from, const Grid to, int64_t rows, int64_t bytes) {
  if constexpr (kEnd > 1) {
    if (bytes < kEnd) return MoveShortRows<kEnd / 2>(from, to, rows, bytes);
  }
  const auto bits = reinterpret_cast<intptr_t>(from.start) | reinterpret_cast<intptr_t>(to.start);
  if (bytes == kEnd && to.row_stride == kEnd && bits % kEnd == 0) {
    return PackRow<kEnd>(from.start, from.row_stride, to.start, rows);
  }
  const int64_t last = bytes - kEnd;
#pragma GCC unroll 4
  for (int64_t row = 0; row < rows; ++row) {
    const std::byte* in = from.start + row * from.row_stride;
    std::byte* out = to.start + row * to.row_stride;
    std::memcpy(out, in, kEnd);
    std::memcpy(out + last, in + last, kEnd);
  }
}

template <int64_t kSize>
void Move(const Grid& from_grid, const Grid& to_grid, int64_t rows, int64_t length) {
  // Copies, because stores of bytes could otherwise change them.
  const Grid from = from_grid;
  const Grid to = to_grid;
  if constexpr (kSize <= 8) {
    using T = hwy::UnsignedFromSize<kSize>;
    if (length == 3 && from.step == kSize && from.row_stride == -3 * kSize && to.step == kSize &&
        to.row_stride == 3 * kSize &&
        ReverseTriples(reinterpret_cast<const T*>(from.start), reinterpret_cast<T*>(to.start),
                       rows)) {
      return;
    }
  }
  if (from.step == kSize && to.step == kSize && length > 0 && length * kSize <= kShortRowBytes) {
    return MoveShortRows(from, to, rows, length * kSize);
  }
  if (length < 8 && rows > length) {
    // The longer side makes the better inner loop.
    for (int64_t i = 0; i < length; ++i) {
      MoveStrided<kSize>(from.start + i * from.step, from.row_stride, to.start + i * to.step,
                         to.row_stride, rows);
    }
    return;
  }
  for (int64_t row = 0; row < rows; ++row) {
    const std::byte* in = from.start + row * from.row_stride;
    std::byte* out = to.start + row * to.row_stride;
    if (to.step == kSize) {
      PackRow<kSize>(in, from.step, out, length);
    } else {
      MoveStrided<kSize>(in, from.step, out, to.step, length);
    }
  }
}

MoveLoop Find(int64_t element_size) {
  return VisitSize(element_size, []<typename T>() -> MoveLoop { return Move<sizeof(T)>; });
}

void Stream(const uint8_t* from, uint8_t* to, int64_t bytes, const Lookahead first,
            const Lookahead second) {
  // Only whole cache lines stream well.
  constexpr int64_t kLine = 64;
  const hn::CappedTag<uint8_t, kLine> d;
  const int64_t head = std::min(bytes, -reinterpret_cast<intptr_t>(to) & (kLine - 1));
  if (head > 0) std::memcpy(to, from, head);
  int64_t done = head;
  for (int64_t line = 0; done + kLine <= bytes; done += kLine, ++line) {
    if (first.step != 0) first.Prefetch(line);
    if (second.step != 0) second.Prefetch(line);
    for (size_t i = 0; i < kLine; i += hn::Lanes(d))
      hn::Stream(hn::LoadU(d, from + done + i), d, to + done + i);
  }
  if (done < bytes) std::memcpy(to + done, from + done, bytes - done);
}

}  // namespace
}  // namespace tensord::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::cpu {

HWY_EXPORT(Find);
HWY_EXPORT(Stream);

MoveLoop FindMoveLoop(int64_t element_size) { return HWY_DYNAMIC_DISPATCH(Find)(element_size); }

void StreamBytes(const void* from, void* to, int64_t bytes, const std::array<Lookahead, 2>& next) {
  HWY_DYNAMIC_DISPATCH(Stream)(static_cast<const uint8_t*>(from), static_cast<uint8_t*>(to), bytes,
                               next[0], next[1]);
}

void FinishStreaming() { hwy::FlushStream(); }

}  // namespace tensord::cpu
#endif
