#ifndef TENSORD_KERNELS_CORE_MEMORY_POOL_H_
#define TENSORD_KERNELS_CORE_MEMORY_POOL_H_

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <span>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "kernels/core/buffer.h"
#include "kernels/core/device_memory.h"
#include "kernels/core/shape.h"

namespace tensord {

// The memory of the host or of one device, under a limit. Large host blocks are kept for reuse,
// because the page faults of fresh memory cost more than most ops; they count against the limit and
// give way to new demand. A device keeps its own. Thread-safe. It must outlive its buffers.
class MemoryPool {
 public:
  struct Options {
    int64_t limit = kMaxInt64;
    bool reuse = true;
    // Fills new buffers with a pattern, so that tests catch bytes that nobody wrote.
    bool poison = false;
    // Fails a step that takes more scratch than it declared, so that tests catch it.
    bool strict_scratch = false;
  };

  struct Stats {
    int64_t used = 0;
    int64_t pooled = 0;
    int64_t peak_used = 0;
  };

  // `device` must outlive it, and sees to `poison` itself.
  explicit MemoryPool(Options options, DeviceMemory* device = nullptr);
  MemoryPool(const MemoryPool&) = delete;
  MemoryPool& operator=(const MemoryPool&) = delete;
  ~MemoryPool();

  // No limit and no reuse, for clients.
  static MemoryPool& Unlimited();

  // Gives dirty memory, aligned to 64 bytes or more, to all of `buffers` or to none. Fails with
  // kTooLarge, kMemoryFull or the device's error.
  absl::Status Bind(std::span<const std::shared_ptr<Buffer>> buffers);
  absl::StatusOr<std::shared_ptr<Buffer>> Allocate(int64_t bytes);

  // Counts memory that was allocated elsewhere against the limit, until the result is dropped.
  absl::StatusOr<std::shared_ptr<Buffer>> Charge(int64_t bytes);

  // What a buffer of this size counts against the limit.
  int64_t Footprint(int64_t bytes) const;

  // Fails with kTooLarge if `bytes` would not fit even in an empty pool.
  absl::Status CheckCouldFit(int64_t bytes) const;

  // Returns to the system the blocks that have been free for `age` or longer.
  void Trim(std::chrono::steady_clock::duration age);

  // Runs whenever memory goes out of use, on the thread that drops it, which may hold any lock but
  // the pool's. Set it while no other thread uses the pool.
  void set_release_listener(std::function<void()> listener) { on_release_ = std::move(listener); }

  // Null for the host.
  DeviceMemory* device() const { return device_; }
  const Options& options() const { return options_; }
  int64_t limit() const { return options_.limit; }
  Stats stats() const;

 private:
  friend class Buffer;

  struct FreeBlock {
    std::byte* data;
    int64_t capacity;
    std::chrono::steady_clock::time_point freed_at;
  };
  using FreeList = std::list<FreeBlock>;

  // These need the lock.
  absl::Status CheckRoom(int64_t bytes) const;
  void TakeFreeBlock(Buffer& buffer, int64_t& spare);
  void Use(int64_t bytes, FreeList& evicted);
  void EvictOldest(FreeList& evicted);

  bool IsKept(int64_t capacity) const;
  absl::Status AllocateFresh(Buffer& buffer);
  static void Unmap(const FreeList& blocks);
  void Release(Buffer& buffer);

  const Options options_;
  DeviceMemory* const device_;
  std::function<void()> on_release_;
  mutable std::mutex mutex_;
  Stats stats_;
  std::chrono::steady_clock::time_point device_freed_at_;
  FreeList by_age_;
  std::multimap<int64_t, FreeList::iterator> by_capacity_;
};

}  // namespace tensord

#endif  // TENSORD_KERNELS_CORE_MEMORY_POOL_H_
