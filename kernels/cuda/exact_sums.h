#ifndef TENSORD_KERNELS_CUDA_EXACT_SUMS_H_
#define TENSORD_KERNELS_CUDA_EXACT_SUMS_H_

#include <cstdint>

#include "kernels/cuda/system.h"

namespace tensord::cuda {

// Runs a scatter that adds, and is not empty, without sorting its terms. Gives false, having
// written nothing, where that would not pay or not be exact.
absl::StatusOr<bool> TryAddExactly(const Context& context, const primitive::Scatter& p);
int64_t ExactSumScratchBytes(const primitive::Scatter& p);

}  // namespace tensord::cuda

#endif  // TENSORD_KERNELS_CUDA_EXACT_SUMS_H_
