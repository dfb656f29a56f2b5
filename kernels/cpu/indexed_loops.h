#ifndef TENSORD_KERNELS_CPU_INDEXED_LOOPS_H_
#define TENSORD_KERNELS_CPU_INDEXED_LOOPS_H_

// The inner loops of gather and scatter.

#include <cstddef>
#include <cstdint>

#include "kernels/core/dtype.h"
#include "kernels/cpu/move.h"

namespace tensord::cpu {

// Pairs consecutive `values` with places in a table: the place of element (row, i) is that of
// `grid`, moved by its index times `index_stride` bytes.
struct IndexedBlock {
  Grid grid;
  int64_t rows;
  int64_t length;
  const int64_t* indices;
  int64_t index_stride;
  std::byte* values;
  int64_t element_size;
  // With `masked`, a scatter skips the indices outside [mask_begin, mask_end).
  bool masked = false;
  int64_t mask_begin = 0;
  int64_t mask_end = 0;
};

using IndexedLoop = void (*)(const IndexedBlock& block);

// These two take elements of any size, such as whole rows.
IndexedLoop FindGatherLoop(int64_t element_size);
IndexedLoop FindStoreLoop(int64_t element_size);

// For any dtype but the 16-bit floats.
IndexedLoop FindAddLoop(DType dtype);

}  // namespace tensord::cpu

#endif  // TENSORD_KERNELS_CPU_INDEXED_LOOPS_H_
