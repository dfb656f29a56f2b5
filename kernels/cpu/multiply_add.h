#ifndef TENSORD_KERNELS_CPU_MULTIPLY_ADD_H_
#define TENSORD_KERNELS_CPU_MULTIPLY_ADD_H_

#include <cstdint>

#include "kernels/core/dtype.h"

namespace tensord::cpu {

// Keeps this core's FMA units full for a few cycles a step, in float32 or float64, and returns the
// operations done. No matrix product can be faster.
int64_t SpinMultiplyAdds(DType dtype, int64_t steps);

}  // namespace tensord::cpu

#endif  // TENSORD_KERNELS_CPU_MULTIPLY_ADD_H_
