#ifndef TENSORD_KERNELS_CORE_BUFFER_H_
#define TENSORD_KERNELS_CORE_BUFFER_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>

namespace tensord {

class DeviceMemory;
class MemoryPool;

// Bytes that tensors share. A plan makes buffers without memory, and MemoryPool::Bind gives them
// some when the plan is about to run.
class Buffer {
 public:
  // Something that a kernel worked out from the bytes, and keeps for the next call that reads them.
  struct Memo {
    virtual ~Memo() = default;
  };

  explicit Buffer(int64_t size) : size_(size) {}

  // Refers to someone else's memory, and keeps `owner` (which may be null) alive meanwhile.
  Buffer(void* data, int64_t size, std::shared_ptr<const void> owner)
      : data_(static_cast<std::byte*>(data)), size_(size), owner_(std::move(owner)) {}

  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer();

  std::byte* data() const { return data_; }
  int64_t size() const { return size_; }
  // Where `data` points; null for the host.
  DeviceMemory* device() const { return device_; }

  // Thread-safe. Whoever overwrites bytes that a kernel may have read sets it to null.
  std::shared_ptr<const Memo> memo() const {
    const std::scoped_lock lock(memo_mutex_);
    return memo_;
  }
  void set_memo(std::shared_ptr<const Memo> memo) {
    const std::scoped_lock lock(memo_mutex_);
    memo_.swap(memo);
  }

 private:
  friend class MemoryPool;
  friend class Workspace;

  std::byte* data_ = nullptr;
  int64_t size_;
  int64_t capacity_ = 0;
  MemoryPool* pool_ = nullptr;
  DeviceMemory* device_ = nullptr;
  std::shared_ptr<const void> owner_;
  mutable std::mutex memo_mutex_;
  std::shared_ptr<const Memo> memo_;
};

}  // namespace tensord

#endif  // TENSORD_KERNELS_CORE_BUFFER_H_
