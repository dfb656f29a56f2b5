#ifndef TENSORD_KERNELS_CPU_MOVE_H_
#define TENSORD_KERNELS_CPU_MOVE_H_

// Moving elements, which depends on their size alone.

#include <cstddef>
#include <cstdint>
#include <type_traits>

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

// Rows of elements. Distances are in bytes.
struct Grid {
  std::byte* start;
  int64_t row_stride;
  int64_t step;
};

using MoveLoop = void (*)(const Grid& from, const Grid& to, int64_t rows, int64_t length);

MoveLoop FindMoveLoop(int64_t element_size);

// An output this large would only push other data out of the cache, so it is worth streaming.
inline constexpr int64_t kStreamedBytes = int64_t{12} << 20;

// Copies around the cache, which saves reading the destination first. Call FinishStreaming before
// another thread may read it.
void StreamBytes(const void* from, void* to, int64_t bytes);
void FinishStreaming();

// Asks for the memory that a loop reading in order will need next, so that it arrives while the
// loop works on cached data. The address need not be valid.
inline void PrefetchAhead(const void* position, int64_t distance) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): pointer arithmetic must stay inside the buffer.
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<intptr_t>(position) + distance),
                     /*rw=*/0, /*locality=*/2);
}

}  // namespace tensord::cpu

#endif  // TENSORD_KERNELS_CPU_MOVE_H_
