#ifndef TENSORD_KERNELS_CUDA_NVRTC_LAUNCH_H_
#define TENSORD_KERNELS_CUDA_NVRTC_LAUNCH_H_

#include <cstdint>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "kernels/core/primitives.h"
#include "kernels/cuda/nvrtc/map_kernel.h"

namespace tensord::cuda {

// What a kernel is compiled for, beside the instructions of its program; see map_kernel.h.
struct KernelForm {
  int rank;
  int lanes;
  int packs;
  bool tiled;
  bool wide_index;
  // For each operand of the MapLayout.
  absl::InlinedVector<map_kernel::Access, 4> accesses;
  int constants;
};

// How to run a Map on a generated kernel, with blocks of map_kernel::kBlockThreads.
struct MapLaunch {
  // `map` is not empty, and its tensors have their memory.
  explicit MapLaunch(const primitive::Map& map);

  KernelForm form;
  int64_t blocks;
  // The words of map_kernel::Arguments.
  std::vector<int64_t> arguments;
};

}  // namespace tensord::cuda

#endif  // TENSORD_KERNELS_CUDA_NVRTC_LAUNCH_H_
