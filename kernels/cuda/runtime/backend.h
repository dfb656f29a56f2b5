#ifndef TENSORD_KERNELS_CUDA_RUNTIME_BACKEND_H_
#define TENSORD_KERNELS_CUDA_RUNTIME_BACKEND_H_

#include <memory>

#include "absl/status/statusor.h"
#include "kernels/core/backend.h"
#include "kernels/core/plugin.h"
#include "kernels/cuda/runtime/gemm_pieces.h"

namespace tensord::cuda {

// The back end of one GPU, or why that cannot be used.
absl::StatusOr<std::unique_ptr<Backend>> OpenBackend(int ordinal, const DeviceOptions& options,
                                                     const GemmLimits& gemm_limits = {});

}  // namespace tensord::cuda

#endif  // TENSORD_KERNELS_CUDA_RUNTIME_BACKEND_H_
