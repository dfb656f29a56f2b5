#include "kernels/cuda/runtime/memory.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "kernels/core/error.h"

namespace tensord::cuda {
namespace {

constexpr int kPoison = 0xA5;

// The rest is for kernels' code and stacks, cuBLAS, and the gaps between blocks.
int64_t UsableBytes(int64_t free) {
  return free - std::min(free / 4, (int64_t{1} << 30) + free / 64);
}

}  // namespace

absl::StatusOr<std::unique_ptr<GpuMemory>> GpuMemory::Open(Gpu& gpu, Workers& workers,
                                                           MemoryPool::Options options) {
  size_t free = 0;
  size_t total = 0;
  ABSL_RETURN_IF_ERROR(gpu.Check(cudaMemGetInfo(&free, &total), "measuring the free memory"));
  options.limit = std::min(options.limit, UsableBytes(static_cast<int64_t>(free)));
  std::unique_ptr<GpuMemory> memory(new GpuMemory(gpu, workers, options));
  ABSL_ASSIGN_OR_RETURN(memory->stream_, gpu.NewStream());
  ABSL_RETURN_IF_ERROR(memory->CreatePool());
  return memory;
}

GpuMemory::~GpuMemory() {
  gpu_.EnterToRelease();
  const std::scoped_lock lock(pool_mutex_);
  ReturnFreed();
}

absl::Status GpuMemory::CreatePool() {
  constexpr std::string_view kAction = "creating a memory pool";
  cudaMemPoolProps properties = {};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location.type = cudaMemLocationTypeDevice;
  properties.location.id = gpu_.ordinal();
  cudaMemPool_t pool = nullptr;
  ABSL_RETURN_IF_ERROR(gpu_.Check(cudaMemPoolCreate(&pool, &properties), kAction));
  pool_.reset(pool);
  // By default a pool gives its free memory back at every wait.
  auto kept = static_cast<uint64_t>(options_.limit);
  return gpu_.Check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &kept), kAction);
}

absl::StatusOr<std::byte*> GpuMemory::Allocate(int64_t bytes) {
  ABSL_RETURN_IF_ERROR(health());
  std::byte* block = options_.reuse ? TakeFreed(bytes) : nullptr;
  if (block == nullptr) {
    ABSL_ASSIGN_OR_RETURN(block, AllocateFresh(bytes));
  }
  if (!options_.poison) return block;
  absl::Status poisoned = Poison(block, bytes);
  if (poisoned.ok()) return block;
  Free(block, bytes);
  return poisoned;
}

std::byte* GpuMemory::TakeFreed(int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  const auto node = freed_.extract(bytes);
  if (node.empty()) return nullptr;
  used_ += bytes;
  return node.mapped();
}

absl::StatusOr<std::byte*> GpuMemory::AllocateFresh(int64_t bytes) {
  ABSL_RETURN_IF_ERROR(gpu_.Enter());
  const std::scoped_lock pool_lock(pool_mutex_);
  ReturnFreed();
  void* block = nullptr;
  const cudaError_t result = cudaMallocFromPoolAsync(&block, bytes, pool_.get(), stream_.get());
  if (result == cudaErrorMemoryAllocation) {
    return gpu_.Diagnose(Error(Reason::kMemoryFull, name(), " has no room for ", FormatBytes(bytes),
                               "; another program may be using its memory"));
  }
  ABSL_RETURN_IF_ERROR(gpu_.Check(result, "allocating memory"));
  if (absl::Status ready = AwaitStream(); !ready.ok()) {
    gpu_.Check(cudaFreeAsync(block, stream_.get()), "freeing memory").IgnoreError();
    return ready;
  }
  UpdateReserved();
  const std::scoped_lock lock(mutex_);
  used_ += bytes;
  return static_cast<std::byte*>(block);
}

absl::Status GpuMemory::Poison(std::byte* block, int64_t bytes) {
  ABSL_RETURN_IF_ERROR(gpu_.Enter());
  ABSL_RETURN_IF_ERROR(
      gpu_.Check(cudaMemsetAsync(block, kPoison, bytes, stream_.get()), "filling memory"));
  return AwaitStream();
}

absl::Status GpuMemory::AwaitStream() {
  return gpu_.Check(cudaStreamSynchronize(stream_.get()), "waiting for memory");
}

void GpuMemory::Free(std::byte* block, int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  freed_.emplace(bytes, block);
  used_ -= bytes;
}

void GpuMemory::ReturnFreed() {
  decltype(freed_) freed;
  {
    const std::scoped_lock lock(mutex_);
    freed.swap(freed_);
  }
  for (const auto& [bytes, block] : freed) {
    gpu_.Check(cudaFreeAsync(block, stream_.get()), "freeing memory").IgnoreError();
  }
}

void GpuMemory::UpdateReserved() {
  uint64_t reserved = 0;
  const cudaError_t result =
      cudaMemPoolGetAttribute(pool_.get(), cudaMemPoolAttrReservedMemCurrent, &reserved);
  if (!gpu_.Check(result, "measuring the pool").ok()) return;
  const std::scoped_lock lock(mutex_);
  reserved_ = static_cast<int64_t>(reserved);
}

int64_t GpuMemory::pooled_bytes() const {
  if (!health().ok()) return 0;
  const std::scoped_lock lock(mutex_);
  return std::max<int64_t>(reserved_ - used_, 0);
}

void GpuMemory::Trim() {
  if (pooled_bytes() == 0 || !gpu_.Enter().ok()) return;
  const std::scoped_lock lock(pool_mutex_);
  ReturnFreed();
  // The pool lets go only of blocks whose frees the host has seen finish.
  if (!AwaitStream().ok()) return;
  gpu_.Check(cudaMemPoolTrimTo(pool_.get(), 0), "trimming the pool").IgnoreError();
  UpdateReserved();
}

absl::Status GpuMemory::Read(const std::byte* from, std::span<std::byte> host) {
  ABSL_ASSIGN_OR_RETURN(Worker * worker, workers_.Enter());
  return worker->Read(from, host);
}

absl::Status GpuMemory::Write(std::span<const std::byte> host, std::byte* to) {
  ABSL_ASSIGN_OR_RETURN(Worker * worker, workers_.Enter());
  return worker->Write(host, to);
}

}  // namespace tensord::cuda
