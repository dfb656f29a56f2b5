#ifndef TENSORD_KERNELS_CUDA_SCATTER_CELLS_H_
#define TENSORD_KERNELS_CUDA_SCATTER_CELLS_H_

#include <cstdint>
#include <span>
#include <utility>

#include "kernels/cuda/extremes.h"

namespace tensord::cuda {

// Finds where each element of a scatter's index sends its term. Cells are the row-major positions
// in the leading axes of `out`, as many as `index` has.
class ScatterCells {
 public:
  ScatterCells(const Dense& index, int axis, const Dense& src, const Dense& out)
      : index_(index.bytes()), dtype_(index.dtype()), limit_(out.dim(axis)) {
    Shape origins = RowMajorStrides(std::span(out.shape()).first(index.rank()));
    stride_ = std::exchange(origins[axis], 0);
    index_origin_and_src_ = {index.shape(), {index.strides(), origins, src.strides()}};
  }

  template <int kItems>
  TENSORD_DEVICE void Find(const int64_t (&positions)[kItems], int64_t (&cells)[kItems],
                           int64_t (&src_offsets)[kItems], Extremes& seen) const {
    int64_t offsets[3][kItems];
    index_origin_and_src_.Find(positions, offsets);
    LoadBatch(dtype_, index_, offsets[0], cells);
    TENSORD_UNROLL
    for (int i = 0; i < kItems; ++i) {
      seen.Include(cells[i]);
      // The result of a bad index is thrown away, so any cell will do.
      cells[i] = offsets[1][i] + (IsBelow(cells[i], limit_) ? cells[i] * stride_ : 0);
      src_offsets[i] = offsets[2][i];
    }
  }

 private:
  Indexer<3> index_origin_and_src_;
  const std::byte* index_;
  DType dtype_;
  int64_t limit_;
  int64_t stride_;
};

}  // namespace tensord::cuda

#endif  // TENSORD_KERNELS_CUDA_SCATTER_CELLS_H_
