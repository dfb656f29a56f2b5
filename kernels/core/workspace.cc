#include "kernels/core/workspace.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "kernels/core/error.h"

namespace tensord {
namespace {

// ASan sees an overrun only between blocks that it allocated itself.
#ifdef __SANITIZE_ADDRESS__
constexpr bool kSeparateBlocks = true;
#else
constexpr bool kSeparateBlocks = false;
#endif

}  // namespace

Workspace::Workspace(MemoryPool& pool, std::shared_ptr<Buffer> reserved)
    : pool_(pool), reserved_(std::move(reserved)) {}

absl::StatusOr<std::shared_ptr<Buffer>> Workspace::Allocate(int64_t bytes) {
  if (bytes == 0) return std::make_shared<Buffer>(0);
  const auto dropped = [](const Block& block) { return block.buffer.expired(); };
  blocks_.erase(std::remove_if(blocks_.begin(), blocks_.end(), dropped), blocks_.end());

  const int64_t padded = Padded(bytes);
  int64_t begin = 0;
  auto next = blocks_.begin();
  for (; next != blocks_.end() && next->begin - begin < padded; ++next) begin = next->end;
  if (reserved_ == nullptr || reserved_->size() - begin < padded) return AllocateUnreserved(bytes);

  auto buffer = std::make_shared<Buffer>(reserved_->data() + begin, bytes, nullptr);
  if (kSeparateBlocks) {
    ABSL_ASSIGN_OR_RETURN(buffer, MemoryPool::Unlimited().Allocate(bytes));
  }
  buffer->device_ = pool_.device();
  blocks_.insert(next, {begin, begin + padded, buffer});
  return buffer;
}

absl::StatusOr<std::shared_ptr<Buffer>> Workspace::AllocateUnreserved(int64_t bytes) {
  if (pool_.options().strict_scratch) {
    return absl::InternalError(absl::StrCat("a block of ", bytes, " bytes overruns the ",
                                            reserved_ ? reserved_->size() : 0,
                                            " bytes of scratch that were reserved"));
  }
  ABSL_ASSIGN_OR_RETURN(std::shared_ptr<Buffer> buffer, pool_.Allocate(bytes));
  // A device may still be using the block when its step drops it.
  if (pool_.device() != nullptr) unreserved_.push_back(buffer);
  return buffer;
}

}  // namespace tensord
