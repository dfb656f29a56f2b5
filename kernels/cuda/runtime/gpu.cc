#include "kernels/cuda/runtime/gpu.h"

#include <algorithm>
#include <array>

#include "absl/status/status_macros.h"
#include "kernels/core/error.h"

namespace tensord::cuda {
namespace {

constexpr int kOldestMajor = 8;

// Those after which CUDA says to restart the process, and those that mean corrupted memory.
constexpr std::array kFatalErrors = {
    cudaErrorECCUncorrectable,    cudaErrorNvlinkUncorrectable, cudaErrorContained,
    cudaErrorIllegalAddress,      cudaErrorLaunchTimeout,       cudaErrorAssert,
    cudaErrorHardwareStackError,  cudaErrorIllegalInstruction,  cudaErrorMisalignedAddress,
    cudaErrorInvalidAddressSpace, cudaErrorInvalidPc,           cudaErrorLaunchFailure,
    cudaErrorTensorMemoryLeak,    cudaErrorMpsClientTerminated, cudaErrorExternalDevice};

}  // namespace

std::string DescribeError(cudaError_t error) {
  return absl::StrCat(cudaGetErrorString(error), " (", cudaGetErrorName(error), ")");
}

std::string GpuName(int ordinal) { return absl::StrCat("cuda:", ordinal); }

absl::StatusOr<std::unique_ptr<Gpu>> Gpu::Open(int ordinal) {
  std::unique_ptr<Gpu> gpu(new Gpu(ordinal));
  cudaDeviceProp& properties = gpu->properties_;
  ABSL_RETURN_IF_ERROR(
      gpu->Check(cudaGetDeviceProperties(&properties, ordinal), "reading the properties"));
  if (properties.major < kOldestMajor) {
    return Error(Reason::kNoSuchDevice, properties.name, " is sm_", properties.major,
                 properties.minor, ", and tensord needs sm_", kOldestMajor, "0 or newer");
  }
  if (properties.memoryPoolsSupported == 0) {
    return Error(Reason::kNoSuchDevice, "the driver of ", properties.name,
                 " offers no stream-ordered memory pools, which tensord needs");
  }
  ABSL_ASSIGN_OR_RETURN(const auto compiling, CompiledMaps::Options::FromEnvironment());
  gpu->compiled_maps_ =
      std::make_unique<CompiledMaps>(10 * properties.major + properties.minor, compiling);
  ABSL_RETURN_IF_ERROR(gpu->Enter());
  ABSL_ASSIGN_OR_RETURN(gpu->probe_, gpu->NewStream());
  return gpu;
}

absl::Status Gpu::health() const {
  const cudaError_t cause = lost_by_.load();
  if (cause == cudaSuccess) return absl::OkStatus();
  return Error(Reason::kDeviceLost, name_,
               " has failed, and its tensors are lost: ", DescribeError(cause),
               "; use another device, or restart the server");
}

absl::Status Gpu::Enter() {
  ABSL_RETURN_IF_ERROR(health());
  return Check(cudaSetDevice(ordinal_), "selecting the device");
}

void Gpu::EnterToRelease() const {
  if (cudaSetDevice(ordinal_) != cudaSuccess) cudaGetLastError();
}

absl::Status Gpu::Diagnose(absl::Status failure) {
  const cudaError_t probed = probe_ == nullptr ? cudaSuccess : cudaStreamQuery(probe_.get());
  cudaGetLastError();
  if (probed == cudaSuccess || probed == cudaErrorNotReady) return failure;
  return Lose(probed);
}

absl::StatusOr<OwnedStream> Gpu::NewStream() {
  cudaStream_t stream = nullptr;
  ABSL_RETURN_IF_ERROR(
      Check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream"));
  return OwnedStream(stream);
}

absl::Status Gpu::Fail(cudaError_t error, std::string_view action) {
  cudaGetLastError();
  if (std::ranges::count(kFatalErrors, error) > 0) return Lose(error);
  return Diagnose(
      Error(error == cudaErrorMemoryAllocation ? Reason::kMemoryFull : Reason::kDeviceError, action,
            " failed on ", name_, ": ", DescribeError(error)));
}

absl::Status Gpu::Lose(cudaError_t error) {
  cudaError_t healthy = cudaSuccess;
  lost_by_.compare_exchange_strong(healthy, error);
  return health();
}

}  // namespace tensord::cuda
