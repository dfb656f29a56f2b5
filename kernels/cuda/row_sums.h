#ifndef TENSORD_KERNELS_CUDA_ROW_SUMS_H_
#define TENSORD_KERNELS_CUDA_ROW_SUMS_H_

#include <cstddef>
#include <cstdint>

#include "kernels/cuda/run_sums.h"

namespace tensord::cuda {

// A strided tensor as a matrix: its last axis has the columns, and the others number the rows.
struct RowView {
  explicit RowView(const Dense& x)
      : data(x.bytes()),
        dtype(x.dtype()),
        element_size(SizeOf(dtype)),
        step(x.strides().back()),
        rows(std::span(x.shape()).first(x.rank() - 1), {x.strides()}) {}

  TENSORD_DEVICE std::byte* Address(int64_t row, int64_t column) const {
    return data + (rows.Offset(row) + column * step) * element_size;
  }

  std::byte* data;
  DType dtype;
  int64_t element_size;
  int64_t step;
  Indexer<1> rows;
};

// Sums the rows of `terms` that have key k into row k of `out`; see RowView. Neither is empty. Rows
// of `out` without terms are left alone.
struct RowSums {
  RunKeys keys;
  // The row of `terms` that each key belongs to. Left out, they are in order.
  Numbers order;
  Dense terms;
  // To add in. Integers of any size add in 64 bits.
  DType dtype;
  // Whether what `out` holds is a term too.
  bool accumulate;
  Dense out;
};

// Takes RunSumScratchBytes.
absl::Status SumRows(const Context& context, const RowSums& sums);

}  // namespace tensord::cuda

#endif  // TENSORD_KERNELS_CUDA_ROW_SUMS_H_
