#ifndef TENSORD_KERNELS_CPU_PRODUCTS_SPARSE_BLOCK_H_
#define TENSORD_KERNELS_CPU_PRODUCTS_SPARSE_BLOCK_H_

// The single-threaded kernels that sparse products are cut into.

#include <cstddef>
#include <cstdint>

#include "kernels/core/dtype.h"

namespace tensord::cpu {

// Part of a canonical CSR matrix, and `n` columns of the dense operand and the result.
struct SparseBlock {
  DType dtype;
  const int64_t* row_offsets;
  const int64_t* columns;
  const std::byte* values;
  // These rows, and of them only these entries.
  int64_t row_begin;
  int64_t row_end;
  int64_t entry_begin;
  int64_t entry_end;
  int64_t n;
  // In elements, from one row of `b` or `out` to the next.
  int64_t stride;
  const std::byte* b;
  std::byte* out;
};

// Row i of `out` becomes the sum of value * b[column] over the entries of row row_begin + i.
void GatherRows(const SparseBlock& block);

// Adds value * b[row] to out[column], in order, for the entries with a column in [begin, end).
void ScatterRows(const SparseBlock& block, int64_t begin, int64_t end);

}  // namespace tensord::cpu

#endif  // TENSORD_KERNELS_CPU_PRODUCTS_SPARSE_BLOCK_H_
