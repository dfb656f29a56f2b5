#ifndef TENSORD_KERNELS_CUDA_RUNTIME_MEMORY_H_
#define TENSORD_KERNELS_CUDA_RUNTIME_MEMORY_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>

#include "kernels/core/device_memory.h"
#include "kernels/core/memory_pool.h"
#include "kernels/cuda/runtime/gpu.h"
#include "kernels/cuda/runtime/worker.h"

namespace tensord::cuda {

// A stream-ordered pool whose allocations and frees go through a stream of their own, so that
// neither waits behind a kernel. The host orders that stream against the workers': Allocate waits
// for it, and a block comes to Free only after its steps were synchronized.
class GpuMemory final : public DeviceMemory {
 public:
  // The device must be current. `gpu` must outlive the result, and `workers` every copy.
  static absl::StatusOr<std::unique_ptr<GpuMemory>> Open(Gpu& gpu, Workers& workers,
                                                         MemoryPool::Options options);
  ~GpuMemory() override;

  // As given, with the limit lowered to most of what the device had free.
  const MemoryPool::Options& options() const { return options_; }

  const std::string& name() const override { return gpu_.name(); }
  absl::Status health() const override { return gpu_.health(); }
  absl::StatusOr<std::byte*> Allocate(int64_t bytes) override;
  void Free(std::byte* block, int64_t bytes) override;
  int64_t pooled_bytes() const override;
  void Trim() override;
  absl::Status Read(const std::byte* from, std::span<std::byte> host) override;
  absl::Status Write(std::span<const std::byte> host, std::byte* to) override;

 private:
  GpuMemory(Gpu& gpu, Workers& workers, MemoryPool::Options options)
      : gpu_(gpu), workers_(workers), options_(options) {}

  absl::Status CreatePool();
  std::byte* TakeFreed(int64_t bytes);
  absl::StatusOr<std::byte*> AllocateFresh(int64_t bytes);
  absl::Status Poison(std::byte* block, int64_t bytes);
  absl::Status AwaitStream();

  // These need `pool_mutex_`.
  void ReturnFreed();
  void UpdateReserved();

  Gpu& gpu_;
  Workers& workers_;
  MemoryPool::Options options_;
  OwnedStream stream_;
  Owned<cudaMemPool_t, cudaMemPoolDestroy> pool_;
  // Held while blocks return to the pool, so that no allocation fails for lack of them.
  std::mutex pool_mutex_;

  // Never held during a CUDA call.
  mutable std::mutex mutex_;
  // By size. Any CUDA call may wait on the driver, so Free only lists its block here. The next
  // allocation takes one of its own size or, failing that, returns them all to the pool.
  std::multimap<int64_t, std::byte*> freed_;
  int64_t used_ = 0;
  int64_t reserved_ = 0;
};

}  // namespace tensord::cuda

#endif  // TENSORD_KERNELS_CUDA_RUNTIME_MEMORY_H_
