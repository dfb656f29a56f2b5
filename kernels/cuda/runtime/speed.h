#ifndef TENSORD_KERNELS_CUDA_RUNTIME_SPEED_H_
#define TENSORD_KERNELS_CUDA_RUNTIME_SPEED_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "kernels/core/primitives.h"
#include "kernels/cuda/runtime/gpu.h"

namespace tensord::cuda {

// How fast a device should be, going by its clocks and widths.
class Speed {
 public:
  static absl::StatusOr<Speed> Of(Gpu& gpu);

  int64_t EstimateNanoseconds(const Primitive& step) const;

 private:
  double MultiplyAddRate(const primitive::Gemm& gemm) const;

  // Each in a nanosecond.
  double bytes_ = 0;
  double float32_multiply_adds_ = 0;
  double float64_multiply_adds_ = 0;
};

}  // namespace tensord::cuda

#endif  // TENSORD_KERNELS_CUDA_RUNTIME_SPEED_H_
