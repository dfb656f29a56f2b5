#ifndef TENSORD_KERNELS_CORE_BUFFER_H_
#define TENSORD_KERNELS_CORE_BUFFER_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

namespace tensord {

class MemoryPool;

// Bytes that tensors share. A plan makes buffers without memory, and MemoryPool::Bind gives them
// some when the plan is about to run.
class Buffer {
 public:
  explicit Buffer(int64_t size) : size_(size) {}

  // Refers to someone else's memory, and keeps `owner` (which may be null) alive meanwhile.
  Buffer(void* data, int64_t size, std::shared_ptr<const void> owner)
      : data_(static_cast<std::byte*>(data)), size_(size), owner_(std::move(owner)) {}

  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer();

  std::byte* data() const { return data_; }
  int64_t size() const { return size_; }

 private:
  friend class MemoryPool;

  std::byte* data_ = nullptr;
  int64_t size_;
  int64_t capacity_ = 0;
  MemoryPool* pool_ = nullptr;
  std::shared_ptr<const void> owner_;
};

}  // namespace tensord

#endif  // TENSORD_KERNELS_CORE_BUFFER_H_
