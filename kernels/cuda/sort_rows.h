#ifndef TENSORD_KERNELS_CUDA_SORT_ROWS_H_
#define TENSORD_KERNELS_CUDA_SORT_ROWS_H_

#include "kernels/cuda/algorithms.h"

namespace tensord::cuda {

// Integer `keys` in order, each with the position that it had. Takes a PairSorter's scratch.
absl::StatusOr<Pairs> SortPositions(const Context& context, Scratch& scratch, const Dense& keys,
                                    int bits);

}  // namespace tensord::cuda

#endif  // TENSORD_KERNELS_CUDA_SORT_ROWS_H_
