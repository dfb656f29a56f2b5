#ifndef TENSORD_KERNELS_CUDA_RUNTIME_GPU_H_
#define TENSORD_KERNELS_CUDA_RUNTIME_GPU_H_

#include <cuda_runtime_api.h>

#include <atomic>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "kernels/cuda/nvrtc/compiled_maps.h"

namespace tensord::cuda {

// Releasing fails only on a lost device, where nothing is left to release.
template <auto kRelease>
struct Releaser {
  void operator()(auto* handle) const {
    if (kRelease(handle) != 0) cudaGetLastError();
  }
};

// A handle of CUDA or cuBLAS. Drop it while its device is current.
template <typename Handle, auto kRelease>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Releaser<kRelease>>;

using OwnedStream = Owned<cudaStream_t, cudaStreamDestroy>;

// Such as "out of memory (cudaErrorMemoryAllocation)".
std::string DescribeError(cudaError_t error);

// Such as "cuda:0".
std::string GpuName(int ordinal);

// One device, and whether it still works. Every result of a CUDA call passes through it.
// Thread-safe.
class Gpu {
 public:
  // Leaves it current. Fails for a device that is too old.
  static absl::StatusOr<std::unique_ptr<Gpu>> Open(int ordinal);

  int ordinal() const { return ordinal_; }
  const std::string& name() const { return name_; }
  const cudaDeviceProp& properties() const { return properties_; }
  absl::Status health() const;
  CompiledMaps& compiled_maps() { return *compiled_maps_; }

  // Makes it the thread's current device, unless it is lost. Whatever the host calls on the back
  // end starts with this, or else makes no CUDA call.
  absl::Status Enter();
  // For destructors, which must go on whether or not it is lost.
  void EnterToRelease() const;

  // Turns the result of `action`, such as "copying", into a status, and clears the thread's error.
  absl::Status Check(cudaError_t result, std::string_view action) {
    return result == cudaSuccess ? absl::OkStatus() : Fail(result, action);
  }
  // Gives kDeviceLost instead of `failure` if the device turns out to be lost.
  absl::Status Diagnose(absl::Status failure);

  // One that does not wait for the legacy default stream.
  absl::StatusOr<OwnedStream> NewStream();

 private:
  explicit Gpu(int ordinal) : ordinal_(ordinal), name_(GpuName(ordinal)) {}

  absl::Status Fail(cudaError_t error, std::string_view action);
  absl::Status Lose(cudaError_t error);

  const int ordinal_;
  const std::string name_;
  cudaDeviceProp properties_ = {};
  // Always empty, so a query of it fails only when everything does.
  OwnedStream probe_;
  std::unique_ptr<CompiledMaps> compiled_maps_;
  // The first error that lost the device.
  std::atomic<cudaError_t> lost_by_ = cudaSuccess;
};

}  // namespace tensord::cuda

#endif  // TENSORD_KERNELS_CUDA_RUNTIME_GPU_H_
