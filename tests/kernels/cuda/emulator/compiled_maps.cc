// An emulated device cannot run a cubin, so it interprets every Map.

#include "kernels/cuda/nvrtc/compiled_maps.h"

namespace tensord::cuda {

absl::StatusOr<CompiledMaps::Options> CompiledMaps::Options::FromEnvironment() { return Options{}; }

absl::StatusOr<LoadedKernel> CompiledMaps::TryRun(const primitive::Map&, CUstream_st*) {
  return nullptr;
}

}  // namespace tensord::cuda
