#include "tests/kernels/cuda/emulator/arena.h"

#include <sanitizer/asan_interface.h>
#include <sys/mman.h>

#include <algorithm>
#include <iterator>

#include "kernels/core/shape.h"
#include "tests/kernels/cuda/emulator/state.h"

namespace tensord::cuda::emulator {
namespace {

// The alignment of blocks, and the least gap between them.
constexpr int64_t kGap = 256;

std::byte* Map(int64_t bytes) {
  void* mapped = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  Require(mapped != MAP_FAILED, "no address space for a device's memory");
  return static_cast<std::byte*>(mapped);
}

}  // namespace

Arena::Arena(int64_t capacity)
    : capacity_(capacity),
      span_(4 * capacity),
      base_(Map(span_)),
      key_(pkey_alloc(0, PKEY_DISABLE_ACCESS)) {
  if (key_ >= 0) pkey_mprotect(base_, span_, PROT_READ | PROT_WRITE, key_);
}

Arena::~Arena() {
  ASAN_UNPOISON_MEMORY_REGION(base_, highest_end_);
  munmap(base_, span_);
  if (key_ >= 0) pkey_free(key_);
}

std::byte* Arena::Allocate(int64_t bytes, bool ready) {
  const std::scoped_lock lock(mutex_);
  const auto after = [](const auto& block) {
    return RoundUp(block.first + block.second.bytes, kGap) + kGap;
  };
  // Above the last block while that touches no new page, and otherwise in the first gap.
  int64_t start = blocks_.empty() ? kGap : after(*blocks_.rbegin());
  if (start + bytes + 2 * kGap > highest_end_) {
    start = kGap;
    for (const auto& block : blocks_) {
      if (start + bytes + kGap <= block.first) break;
      start = after(block);
    }
  }
  const int64_t end = RoundUp(start + bytes, kGap) + kGap;
  if (end > span_) return nullptr;
  highest_end_ = std::max(highest_end_, end);
  ASAN_POISON_MEMORY_REGION(base_ + start - kGap, end - start + kGap);
  ASAN_UNPOISON_MEMORY_REGION(base_ + start, bytes);
  blocks_[start] = {bytes, ready};
  return base_ + start;
}

void Arena::MarkReady(const void* block) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = blocks_.find(OffsetOf(block)); found != blocks_.end()) {
    found->second.ready = true;
  }
}

int64_t Arena::Free(const void* block) {
  const std::scoped_lock lock(mutex_);
  const auto node = blocks_.extract(OffsetOf(block));
  Require(!node.empty(), "what is freed is no block of this device");
  ASAN_POISON_MEMORY_REGION(block, node.mapped().bytes);
  return node.mapped().bytes;
}

bool Arena::Holds(const void* data, int64_t bytes) const {
#ifdef __SANITIZE_ADDRESS__
  // Scratch then comes from the host's heap, which ASan checks.
  if (OffsetOf(data) < 0 || OffsetOf(data) >= span_) return true;
#endif
  const std::scoped_lock lock(mutex_);
  const auto next = blocks_.upper_bound(OffsetOf(data));
  if (next == blocks_.begin()) return false;
  const auto& [start, block] = *std::prev(next);
  return block.ready && OffsetOf(data) + bytes <= start + block.bytes;
}

void Arena::Access(absl::FunctionRef<void()> use) const {
  if (key_ >= 0) pkey_set(key_, 0);
  use();
  if (key_ >= 0) pkey_set(key_, PKEY_DISABLE_ACCESS);
}

int64_t Arena::OffsetOf(const void* data) const {
  return reinterpret_cast<intptr_t>(data) - reinterpret_cast<intptr_t>(base_);
}

}  // namespace tensord::cuda::emulator
