#ifndef TENSORD_TESTS_KERNELS_CUDA_KERNEL_ON_HOST_H_
#define TENSORD_TESTS_KERNELS_CUDA_KERNEL_ON_HOST_H_

// Comes before generated kernels, so that the host compiler takes them.

#include <cstddef>
#include <cstring>

#define TENSORD_MAP_KERNEL_ON_HOST
#define __device__
#define __forceinline__
#define __global__
#define __grid_constant__
#define __launch_bounds__(threads)

inline struct {
  unsigned x;
} blockIdx, threadIdx;

// Runs the threads one by one, last first. False if `bytes` is not the size of the parameter.
template <typename Arguments>
bool RunGrid(void (*kernel)(Arguments), long blocks, int threads, const void* words, size_t bytes) {
  Arguments arguments;
  if (bytes != sizeof(arguments)) return false;
  std::memcpy(&arguments, words, bytes);
  for (blockIdx.x = blocks; blockIdx.x-- > 0;) {
    for (threadIdx.x = threads; threadIdx.x-- > 0;) kernel(arguments);
  }
  return true;
}

#endif  // TENSORD_TESTS_KERNELS_CUDA_KERNEL_ON_HOST_H_
