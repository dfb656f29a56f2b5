#include "kernels/cuda/runtime/backend.h"

#include <exception>
#include <utility>
#include <variant>

#include "absl/status/status_macros.h"
#include "kernels/core/error.h"
#include "kernels/cuda/kernels.h"
#include "kernels/cuda/runtime/gemm.h"
#include "kernels/cuda/runtime/gpu.h"
#include "kernels/cuda/runtime/memory.h"
#include "kernels/cuda/runtime/speed.h"
#include "kernels/cuda/runtime/worker.h"

namespace tensord::cuda {
namespace {

Backend::Description Describe(const Gpu& gpu) {
  const cudaDeviceProp& properties = gpu.properties();
  return {gpu.name(),
          absl::StrCat(properties.name, ", sm_", properties.major, properties.minor, ", ",
                       FormatBytes(static_cast<int64_t>(properties.totalGlobalMem))),
          properties.multiProcessorCount * properties.maxThreadsPerMultiProcessor};
}

class CudaBackend final : public Backend {
 public:
  CudaBackend(std::unique_ptr<Gpu> gpu, std::unique_ptr<GpuMemory> memory,
              std::unique_ptr<Workers> workers, const Speed& speed, const GemmLimits& gemm_limits)
      : gpu_(std::move(gpu)),
        memory_(std::move(memory)),
        pool_(memory_->options(), memory_.get()),
        workers_(std::move(workers)),
        description_(Describe(*gpu_)),
        speed_(speed),
        gemm_limits_(gemm_limits) {}

  const Description& description() const override { return description_; }
  MemoryPool& pool() override { return pool_; }

  int64_t ScratchBytes(const Primitive& step) const override {
    const auto* gemm = std::get_if<primitive::Gemm>(&step);
    return gemm != nullptr ? GemmScratchBytes(*gemm, gemm_limits_)
                           : PortableScratchBytes(step, multiprocessors());
  }

  int64_t EstimateNanoseconds(const Primitive& step) const override {
    return speed_.EstimateNanoseconds(step);
  }

  absl::Status Enqueue(const Primitive& step, const StepContext& context) override {
    ABSL_ASSIGN_OR_RETURN(Worker * worker, workers_->Enter());
    ABSL_RETURN_IF_ERROR(worker->BeginStep(step, EstimateNanoseconds(step), context.cancellation));
    absl::Status status = Launch({context, worker->stream(), multiprocessors(), worker}, step);
    ABSL_RETURN_IF_ERROR(gpu_->Check(cudaGetLastError(), "launching a kernel"));
    return status.ok() ? status : gpu_->Diagnose(std::move(status));
  }

  absl::Status Synchronize() override {
    Worker* worker = workers_->Find();
    return worker == nullptr ? gpu_->health() : worker->Synchronize();
  }

 private:
  int multiprocessors() const { return gpu_->properties().multiProcessorCount; }

  // Thrust reports failures by throwing.
  absl::Status Launch(const Context& context, const Primitive& step) const try {
    const auto* gemm = std::get_if<primitive::Gemm>(&step);
    return gemm != nullptr ? RunGemm(context, *gemm, gemm_limits_) : RunPortable(context, step);
  } catch (const std::exception& exception) {
    return Error(Reason::kDeviceError, "a kernel failed on ", gpu_->name(), ": ", exception.what());
  }

  // Each may use those above it as it ends.
  const std::unique_ptr<Gpu> gpu_;
  const std::unique_ptr<GpuMemory> memory_;
  MemoryPool pool_;
  const std::unique_ptr<Workers> workers_;

  const Description description_;
  const Speed speed_;
  const GemmLimits gemm_limits_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Backend>> OpenBackend(int ordinal, const DeviceOptions& options,
                                                     const GemmLimits& gemm_limits) {
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<Gpu> gpu, Gpu::Open(ordinal));
  ABSL_ASSIGN_OR_RETURN(const Speed speed, Speed::Of(*gpu));
  auto workers = std::make_unique<Workers>(*gpu);
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<GpuMemory> memory,
                        GpuMemory::Open(*gpu, *workers, options.memory));
  return std::make_unique<CudaBackend>(std::move(gpu), std::move(memory), std::move(workers), speed,
                                       gemm_limits);
}

}  // namespace tensord::cuda
