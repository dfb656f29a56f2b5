#ifndef TENSORD_KERNELS_CORE_MEMORY_POOL_H_
#define TENSORD_KERNELS_CORE_MEMORY_POOL_H_

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <mutex>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "kernels/core/buffer.h"
#include "kernels/core/shape.h"

namespace tensord {

// Host memory under a limit. Large blocks are kept for reuse, because the page faults of fresh
// memory cost more than most ops; they count against the limit and give way to new demand.
// Thread-safe. It must outlive its buffers.
class MemoryPool {
 public:
  struct Options {
    int64_t limit = kMaxInt64;
    bool reuse = true;
    // Fills new buffers with a pattern, so that tests catch bytes that nobody wrote.
    bool poison = false;
  };

  struct Stats {
    int64_t used = 0;
    int64_t pooled = 0;
    int64_t peak_used = 0;
  };

  explicit MemoryPool(Options options);
  MemoryPool(const MemoryPool&) = delete;
  MemoryPool& operator=(const MemoryPool&) = delete;
  ~MemoryPool();

  // No limit and no reuse, for clients.
  static MemoryPool& Unlimited();

  // Gives `buffer` dirty memory, aligned to 64 bytes. Fails with kTooLarge or kMemoryFull.
  absl::Status Bind(Buffer& buffer);
  absl::StatusOr<std::shared_ptr<Buffer>> Allocate(int64_t bytes);

  // Counts memory that was allocated elsewhere against the limit, until the result is dropped.
  absl::StatusOr<std::shared_ptr<Buffer>> Charge(int64_t bytes);

  // Fails with kTooLarge if `bytes` would not fit even in an empty pool.
  absl::Status CheckCouldFit(int64_t bytes) const;

  // Returns to the system the blocks that have been free for `age` or longer.
  void Trim(std::chrono::steady_clock::duration age);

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

  bool TakeFreeBlock(Buffer& buffer, int64_t capacity);
  absl::Status Reserve(int64_t bytes);
  void EvictOldest(FreeList& evicted);
  void Release(Buffer& buffer);

  const Options options_;
  mutable std::mutex mutex_;
  Stats stats_;
  FreeList by_age_;
  std::multimap<int64_t, FreeList::iterator> by_capacity_;
};

}  // namespace tensord

#endif  // TENSORD_KERNELS_CORE_MEMORY_POOL_H_
