#ifndef TENSORD_KERNELS_CPU_INDEXED_LOOPS_H_
#define TENSORD_KERNELS_CPU_INDEXED_LOOPS_H_

// The inner loops of gather and scatter.

#include <cstddef>
#include <cstdint>

#include "kernels/core/dtype.h"
#include "kernels/cpu/move.h"

namespace tensord::cpu {

// Pairs value i with the element at `table + offsets[i] * scale`, for i below `count`.
struct IndexedRun {
  std::byte* table;
  const int64_t* offsets;
  int64_t scale;
  std::byte* values;
  int64_t element_size;
  int64_t count;
  // If set, a scatter takes only the `count` pairs listed here.
  const uint32_t* picks = nullptr;
  // The elements are unlikely to be in a near cache, so asking for them early pays.
  bool distant = false;
  Lookahead next_indices;
  Lookahead next_values;
};

using IndexedLoop = void (*)(const IndexedRun& run);

// An element may have any size, such as that of a whole row.
IndexedLoop FindGatherLoop(int64_t element_size);
IndexedLoop FindStoreLoop(int64_t element_size);
// For any dtype but the 16-bit floats.
IndexedLoop FindAddLoop(DType dtype, int64_t element_size);

// Lists the places of the indices that are in [begin, end), and returns how many there are.
int64_t PickWithin(const int64_t* indices, int64_t count, int64_t begin, int64_t end,
                   uint32_t* picks);

}  // namespace tensord::cpu

#endif  // TENSORD_KERNELS_CPU_INDEXED_LOOPS_H_
