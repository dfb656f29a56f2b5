#ifndef TENSORD_KERNELS_CPU_CONTEXT_H_
#define TENSORD_KERNELS_CPU_CONTEXT_H_

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "kernels/core/backend.h"
#include "kernels/core/dense.h"
#include "kernels/core/memory_pool.h"
#include "kernels/cpu/cpu_backend.h"

namespace tensord::cpu {

// How many threads this much work deserves. Work is counted in elements of a simple loop.
inline int Workers(const CpuOptions& options, int64_t work) {
  if (work <= options.grain) return 1;
  return static_cast<int>(std::min<int64_t>(work / options.grain, options.threads));
}

// The size of some scratch: equal slots, each aligned to a cache line. A kernel works these out in
// one place, for both its ScratchBytes and its Run.
struct Slots {
  int64_t stride() const { return SaturatingMul(CeilDiv(slot_bytes, 64), 64); }
  // What they take from the workspace.
  int64_t bytes() const { return Workspace::Padded(SaturatingMul(stride(), count)); }

  int64_t slot_bytes = 0;
  int64_t count = 1;
};

// What Context::NewTensor takes from the workspace.
inline int64_t TensorBytes(DType dtype, std::span<const int64_t> shape) {
  return Workspace::Padded(SaturatingMul(ElementCount(shape), SizeOf(dtype)));
}

inline int64_t SaturatingSum(std::initializer_list<int64_t> terms) {
  int64_t sum = 0;
  for (int64_t term : terms) sum = SaturatingAdd(sum, term);
  return sum;
}

// Dirty memory for some Slots.
class Scratch {
 public:
  Scratch() = default;
  Scratch(std::shared_ptr<Buffer> buffer, int64_t stride)
      : buffer_(std::move(buffer)), data_(buffer_->data()), stride_(stride) {}

  template <typename T = std::byte>
  T* get(int64_t slot = 0) const {
    return reinterpret_cast<T*>(data_ + slot * stride_);
  }

 private:
  std::shared_ptr<Buffer> buffer_;
  std::byte* data_ = nullptr;
  int64_t stride_ = 0;
};

// A tile of rows with more bytes than this takes too long between checks for cancellation.
inline constexpr int64_t kWideRowBytes = 32 << 10;
// A stretch for memcpy and memset, which go around the cache only for large sizes.
inline constexpr int64_t kStretchBytes = 32 << 20;

// What a kernel gets from the back end: threads and scratch memory. Loops stop between pieces once
// the call is cancelled, and then return that error.
class Context {
 public:
  Context(MemoryPool& pool, CpuOptions options, const StepContext& step)
      : pool_(pool),
        options_(options),
        cancellation_(step.cancellation),
        workspace_(step.workspace) {}

  const CpuOptions& options() const { return options_; }
  int Workers(int64_t work) const { return cpu::Workers(options_, work); }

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
  absl::Status status() const;

  // Calls `visit(begin, end)` for consecutive stretches of [begin, end) on this thread, until the
  // call is cancelled. Outside a piece, check status() afterwards.
  template <typename Visitor>
  void ForEachStretch(int64_t begin, int64_t end, const Visitor& visit,
                      int64_t length = 1 << 18) const {
    for (; begin < end && !cancelled(); begin += length) {
      visit(begin, std::min(end, begin + length));
    }
  }
  // Clears memory on this thread, and stops in the same way.
  void Zero(void* memory, int64_t bytes) const;

  // From the workspace, so never inside a piece. Memory is reused without gaps only if the newest
  // blocks are dropped first.
  absl::StatusOr<Scratch> NewScratch(Slots slots) const;
  absl::StatusOr<Dense> NewTensor(DType dtype, Shape shape) const;

  // For what outlives the call. Nothing is reserved there, so a kernel must be able to do without.
  MemoryPool& pool() const { return pool_; }

 private:
  MemoryPool& pool_;
  CpuOptions options_;
  const Cancellation& cancellation_;
  Workspace& workspace_;
};

}  // namespace tensord::cpu

#endif  // TENSORD_KERNELS_CPU_CONTEXT_H_
