// An emulated device cannot run a cubin, so it interprets every Map.

#include "kernels/cuda/nvrtc/compiled_maps.h"

#include "tests/kernels/cuda/emulator/state.h"

namespace tensord::cuda {

absl::StatusOr<CompiledMaps::Options> CompiledMaps::Options::FromEnvironment() { return Options{}; }

absl::StatusOr<LoadedKernel> CompiledMaps::TryRun(const primitive::Map& map, CUstream_st*) {
  if (ElementCount(map.shape) >= options_.least_elements) emulator::Injected(emulator::kCompile);
  return nullptr;
}

}  // namespace tensord::cuda
