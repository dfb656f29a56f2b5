#ifndef TENSORD_KERNELS_CPU_CONTEXT_H_
#define TENSORD_KERNELS_CPU_CONTEXT_H_

#include <cstdint>
#include <memory>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "kernels/core/cancellation.h"
#include "kernels/core/dense.h"
#include "kernels/core/memory_pool.h"
#include "kernels/cpu/cpu_backend.h"

namespace tensord::cpu {

// Dirty memory in equal slots, each aligned to a cache line.
class Scratch {
 public:
  Scratch() = default;
  Scratch(std::shared_ptr<Buffer> buffer, int64_t slot_bytes)
      : buffer_(std::move(buffer)), slot_bytes_(slot_bytes) {}

  template <typename T = std::byte>
  T* get(int64_t slot = 0) const {
    return reinterpret_cast<T*>(buffer_->data() + slot * slot_bytes_);
  }

 private:
  std::shared_ptr<Buffer> buffer_;
  int64_t slot_bytes_ = 0;
};

// What a kernel gets from the back end: threads and scratch memory. Work is counted in elements of
// a simple loop. Loops stop between pieces once the call is cancelled, and then return that error.
class Context {
 public:
  Context(MemoryPool& pool, CpuOptions options, const Cancellation& cancellation)
      : pool_(pool), options_(options), cancellation_(cancellation) {}

  // How many threads this much work deserves.
  int Workers(int64_t work) const;

  // Calls `run` once for each piece, in no set order. `worker` is below `workers`, and no two calls
  // with the same worker overlap, so it can pick a scratch slot.
  absl::Status ForEachPiece(int64_t pieces, int workers,
                            absl::FunctionRef<void(int64_t piece, int worker)> run) const;

  // Covers [0, count) with ranges; `worker` is below Workers(count * work_per_item). The cuts
  // depend on the thread count and the grain, so results must not depend on the cuts.
  absl::Status ForEachRange(
      int64_t count, int64_t work_per_item,
      absl::FunctionRef<void(int64_t begin, int64_t end, int worker)> run) const;

  // For pieces that are long enough to check inside.
  bool cancelled() const { return cancellation_.cancelled(); }

  absl::StatusOr<Scratch> NewScratch(int64_t slot_bytes, int64_t slots = 1) const;
  absl::StatusOr<Dense> NewTensor(DType dtype, Shape shape) const {
    return Dense::Allocate(pool_, dtype, std::move(shape));
  }

 private:
  MemoryPool& pool_;
  CpuOptions options_;
  const Cancellation& cancellation_;
};

}  // namespace tensord::cpu

#endif  // TENSORD_KERNELS_CPU_CONTEXT_H_
