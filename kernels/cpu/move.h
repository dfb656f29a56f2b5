#ifndef TENSORD_KERNELS_CPU_MOVE_H_
#define TENSORD_KERNELS_CPU_MOVE_H_

// Moving elements, which depends on their size alone.

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace tensord::cpu {

// An element of any dtype of this size, at any address.
template <size_t kSize>
struct Bytes {
  std::byte bytes[kSize];
};

// Returns `visit.template operator()<Bytes<size>>()`, for the size of a dtype.
template <typename Visitor>
decltype(auto) VisitSize(int64_t size, const Visitor& visit) {
  if (size == 1) return visit.template operator()<Bytes<1>>();
  if (size == 2) return visit.template operator()<Bytes<2>>();
  if (size == 4) return visit.template operator()<Bytes<4>>();
  if (size == 8) return visit.template operator()<Bytes<8>>();
  return visit.template operator()<Bytes<16>>();
}

// The same for a row of any size: `visit.template operator()<size>()` where that is the size of a
// dtype, and `<0>` otherwise.
template <typename Visitor>
decltype(auto) VisitRowSize(int64_t size, const Visitor& visit) {
  if (size > 16 || (size & (size - 1)) != 0) return visit.template operator()<0>();
  return VisitSize(size, [&]<typename T>() { return visit.template operator()<sizeof(T)>(); });
}

// Copies a row of kSize bytes or, if that is 0, of `size`. A short one takes two moves that
// overlap, which is far quicker than a call.
template <int64_t kSize>
[[gnu::always_inline]] inline void CopyRow(std::byte* to, const std::byte* from, int64_t size) {
  const auto copy_ends = [&]<size_t kEnd>() {
    std::memcpy(to, from, kEnd);
    std::memcpy(to + size - kEnd, from + size - kEnd, kEnd);
  };
  if (kSize != 0 || size > 32 || size < 2) {
    std::memcpy(to, from, kSize != 0 ? kSize : size);
  } else if (size >= 16) {
    copy_ends.template operator()<16>();
  } else if (size >= 8) {
    copy_ends.template operator()<8>();
  } else if (size >= 4) {
    copy_ends.template operator()<4>();
  } else {
    copy_ends.template operator()<2>();
  }
}

// Rows of elements. Distances are in bytes.
struct Grid {
  std::byte* start;
  int64_t row_stride;
  int64_t step;
};

using MoveLoop = void (*)(const Grid& from, const Grid& to, int64_t rows, int64_t length);

MoveLoop FindMoveLoop(int64_t element_size);

// A kernel that touches more than this pushes its output out of the cache anyway, so it streams.
inline constexpr int64_t kCacheableBytes = int64_t{48} << 20;

// Where the next tile of an operand lies. A loop that works on cached data asks for it bit by bit,
// so that waiting for memory overlaps the work. The addresses need not be valid.
struct Lookahead {
  void Prefetch(int64_t element) const {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): pointer arithmetic must stay inside a buffer.
    __builtin_prefetch(reinterpret_cast<const void*>(address + element * step), /*rw=*/0,
                       /*locality=*/2);
  }

  intptr_t address = 0;
  int64_t step = 0;
};

// Copies around the cache, which saves reading the destination first. Call FinishStreaming before
// another thread may read it. For each cache line it asks for one element of each of `next`.
void StreamBytes(const void* from, void* to, int64_t bytes,
                 const std::array<Lookahead, 2>& next = {});
void FinishStreaming();

}  // namespace tensord::cpu

#endif  // TENSORD_KERNELS_CPU_MOVE_H_
