#include "kernels/cuda/nvrtc/compiled_maps.h"

#include <cuda_runtime_api.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>

#include "absl/status/status_macros.h"
#include "kernels/core/error.h"
#include "kernels/cuda/nvrtc/compile.h"
#include "kernels/cuda/nvrtc/launch.h"
#include "kernels/cuda/nvrtc/source.h"

namespace tensord::cuda {
namespace {

constexpr const char* kKernelName = "Map";
// These bound the time to compile, and keep within CUDA's limits on parameters and grids.
constexpr size_t kMostInstructions = 1024;
constexpr size_t kMostArgumentWords = 32764 / sizeof(int64_t);
constexpr int64_t kMostBlocks = 0x7FFFFFFF;

// Also clears the thread's last error, which the next launch would take for its own.
absl::Status Checked(cudaError_t error, std::string_view what) {
  if (error == cudaSuccess) return absl::OkStatus();
  cudaGetLastError();
  return Error(error == cudaErrorMemoryAllocation ? Reason::kMemoryFull : Reason::kDeviceError,
               "a compiled kernel could not ", what, ": ", cudaGetErrorString(error));
}

absl::StatusOr<LoadedKernel> Build(const std::string& source, int sm) {
  ABSL_ASSIGN_OR_RETURN(const CompiledCode code, Compile(source, sm));
  cudaLibrary_t library = nullptr;
  // The driver keeps its own copy of the cubin.
  ABSL_RETURN_IF_ERROR(Checked(
      cudaLibraryLoadData(&library, code.cubin.data(), nullptr, nullptr, 0, nullptr, nullptr, 0),
      "load"));
  const std::shared_ptr<CUlib_st> owner(library, [](cudaLibrary_t loaded) {
    Checked(cudaLibraryUnload(loaded), "unload").IgnoreError();
  });
  cudaKernel_t kernel = nullptr;
  ABSL_RETURN_IF_ERROR(Checked(cudaLibraryGetKernel(&kernel, library, kKernelName), "load"));
  return LoadedKernel(owner, kernel);
}

// The parameter is copied before this returns.
absl::Status Start(cudaKernel_t kernel, MapLaunch& launch, cudaStream_t stream) {
  void* parameter = launch.arguments.data();
  return Checked(cudaLaunchKernel(kernel, dim3(static_cast<unsigned>(launch.blocks)),
                                  dim3(map_kernel::kBlockThreads), &parameter, 0, stream),
                 "start");
}

}  // namespace

absl::StatusOr<CompiledMaps::Options> CompiledMaps::Options::FromEnvironment() {
  const char* const variable = std::getenv("TENSORD_CUDA_COMPILE");
  const std::string_view when = variable == nullptr ? "" : variable;
  if (when.empty() || when == "auto") return Options{};
  if (when == "always") return Options{.least_elements = 1, .falls_back = false};
  if (when == "never") return Options{.least_elements = kMaxInt64};
  return Error(Reason::kInvalidArgument, "TENSORD_CUDA_COMPILE is \"", when,
               "\"; set it to auto, always or never");
}

absl::StatusOr<LoadedKernel> CompiledMaps::TryRun(const primitive::Map& map, cudaStream_t stream) {
  if (ElementCount(map.shape) < options_.least_elements) return nullptr;
  absl::StatusOr<LoadedKernel> ran = BuildAndStart(map, stream);
  if (ran.ok() || !options_.falls_back) return ran;
  if (!warned_.test_and_set()) {
    std::fprintf(stderr, "tensord: elementwise steps on the GPU may be slow, since %s\n",
                 std::string(ran.status().message()).c_str());
  }
  return nullptr;
}

absl::StatusOr<LoadedKernel> CompiledMaps::BuildAndStart(const primitive::Map& map,
                                                         cudaStream_t stream) {
  MapLaunch launch(map);
  if (map.instructions.size() > kMostInstructions || launch.arguments.size() > kMostArgumentWords ||
      launch.blocks > kMostBlocks) {
    return nullptr;
  }
  const std::string source = KernelSource(map, launch.form, kKernelName);
  ABSL_ASSIGN_OR_RETURN(LoadedKernel kernel,
                        cache_.Get(source, [&] { return Build(source, sm_); }));
  ABSL_RETURN_IF_ERROR(Start(kernel.get(), launch, stream));
  return kernel;
}

}  // namespace tensord::cuda
