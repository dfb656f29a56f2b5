#ifndef TENSORD_KERNELS_CUDA_NVRTC_SOURCE_H_
#define TENSORD_KERNELS_CUDA_NVRTC_SOURCE_H_

#include <string>
#include <string_view>

#include "kernels/core/primitives.h"
#include "kernels/cuda/nvrtc/launch.h"

namespace tensord::cuda {

// The CUDA source of a kernel with this C name. It holds no address, size, stride or constant.
// Sources with different names can be joined into one.
std::string KernelSource(const primitive::Map& map, const KernelForm& form, std::string_view name);

}  // namespace tensord::cuda

#endif  // TENSORD_KERNELS_CUDA_NVRTC_SOURCE_H_
