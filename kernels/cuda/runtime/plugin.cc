#include "kernels/core/plugin.h"

#include <cuda_runtime_api.h>

#include "kernels/core/error.h"
#include "kernels/cuda/runtime/backend.h"
#include "kernels/cuda/runtime/gpu.h"

namespace tensord::cuda {
namespace {

std::string FormatVersion(int version) {
  return absl::StrCat(version / 1000, ".", version % 1000 / 10);
}

std::string WhyNoDevice(cudaError_t error) {
  if (error == cudaSuccess || error == cudaErrorNoDevice) return "the NVIDIA driver found no GPU";
  // It stays 0 where there is no driver.
  int driver = 0;
  cudaDriverGetVersion(&driver);
  cudaGetLastError();
  if (driver == 0 || error == cudaErrorStubLibrary) return "no NVIDIA driver is installed";
  if (error == cudaErrorInsufficientDriver) {
    return absl::StrCat("the NVIDIA driver supports CUDA ", FormatVersion(driver),
                        ", and tensord needs ", CUDART_VERSION / 1000, "; update the driver");
  }
  return absl::StrCat("CUDA did not start: ", DescribeError(error));
}

FoundDevices FindDevices(const DeviceOptions& options) {
  int count = 0;
  const cudaError_t counted = cudaGetDeviceCount(&count);
  if (counted != cudaSuccess || count == 0) {
    cudaGetLastError();
    return MakeError(Reason::kNoSuchDevice, WhyNoDevice(counted));
  }
  std::vector<FoundDevice> devices;
  devices.reserve(count);
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    devices.push_back({GpuName(ordinal), OpenBackend(ordinal, options)});
  }
  return devices;
}

}  // namespace
}  // namespace tensord::cuda

void TensordFindDevices(const tensord::DeviceOptions& options, tensord::FoundDevices& found) {
  found = tensord::cuda::FindDevices(options);
}
