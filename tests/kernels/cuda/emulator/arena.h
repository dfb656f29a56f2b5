#ifndef TENSORD_TESTS_KERNELS_CUDA_EMULATOR_ARENA_H_
#define TENSORD_TESTS_KERNELS_CUDA_EMULATOR_ARENA_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>

#include "absl/functional/function_ref.h"

namespace tensord::cuda::emulator {

// One device's memory. Where the processor has protection keys, a thread can touch it only inside
// Access; ASan also sees the ends of blocks. Thread-safe.
class Arena {
 public:
  explicit Arena(int64_t capacity);
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena();

  // Null if it does not fit. `ready` says whether streams may use it already.
  std::byte* Allocate(int64_t bytes, bool ready);
  void MarkReady(const void* block);
  // Gives its size.
  int64_t Free(const void* block);

  // Whether the range lies within one block that is ready.
  bool Holds(const void* data, int64_t bytes) const;
  void Access(absl::FunctionRef<void()> use) const;

  int64_t capacity() const { return capacity_; }

 private:
  struct Block {
    int64_t bytes;
    bool ready;
  };

  int64_t OffsetOf(const void* data) const;

  const int64_t capacity_;
  // With room for gaps.
  const int64_t span_;
  std::byte* const base_;
  // Negative without protection keys.
  const int key_;
  mutable std::mutex mutex_;
  std::map<int64_t, Block> blocks_;
  int64_t highest_end_ = 0;
};

}  // namespace tensord::cuda::emulator

#endif  // TENSORD_TESTS_KERNELS_CUDA_EMULATOR_ARENA_H_
