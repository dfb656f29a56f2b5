#ifndef TENSORD_KERNELS_CORE_WORKSPACE_H_
#define TENSORD_KERNELS_CORE_WORKSPACE_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "kernels/core/memory_pool.h"

namespace tensord {

// Hands out the scratch memory that was reserved for some steps, so that no step runs out midway.
// It must outlive its blocks, and only one thread may allocate and drop them.
class Workspace {
 public:
  // What a block takes. A step needs at most the sum of this over its blocks.
  static int64_t Padded(int64_t bytes) {
    return SaturatingMul(CeilDiv(bytes, DeviceMemory::kAlignment), DeviceMemory::kAlignment);
  }

  // `reserved` is memory of `pool`, or null for none.
  Workspace(MemoryPool& pool, std::shared_ptr<Buffer> reserved);
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;

  // Dirty memory, aligned as the pool aligns it. Once dropped it may be handed out again, even
  // while a step that is enqueued uses it: steps run in order. What the reservation cannot hold
  // comes from the pool, unless that has `strict_scratch`.
  absl::StatusOr<std::shared_ptr<Buffer>> Allocate(int64_t bytes);

 private:
  struct Block {
    int64_t begin;
    int64_t end;
    std::weak_ptr<Buffer> buffer;
  };

  absl::StatusOr<std::shared_ptr<Buffer>> AllocateUnreserved(int64_t bytes);

  MemoryPool& pool_;
  const std::shared_ptr<Buffer> reserved_;
  // In order of address.
  absl::InlinedVector<Block, 4> blocks_;
  std::vector<std::shared_ptr<Buffer>> unreserved_;
};

}  // namespace tensord

#endif  // TENSORD_KERNELS_CORE_WORKSPACE_H_
