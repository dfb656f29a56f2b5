#include "kernels/core/memory_pool.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <iterator>

#include "absl/status/status_macros.h"
#include "kernels/core/error.h"

namespace tensord {
namespace {

constexpr int64_t kAlignment = 64;
constexpr int64_t kHugePage = int64_t{2} << 20;

// Smaller blocks come from malloc, which reuses them well. Under ASan all do, so that it sees them.
#ifdef __SANITIZE_ADDRESS__
constexpr int64_t kSmallestMapped = kMaxInt64;
#else
constexpr int64_t kSmallestMapped = int64_t{128} << 10;
#endif

bool IsMapped(int64_t capacity) { return capacity >= kSmallestMapped; }

int64_t CapacityFor(int64_t size) {
  static const int64_t kPage = sysconf(_SC_PAGESIZE);
  const int64_t aligned = RoundUp(std::max<int64_t>(size, 1), kAlignment);
  return IsMapped(aligned) ? RoundUp(aligned, kPage) : aligned;
}

std::byte* AllocateFromSystem(int64_t capacity) {
  if (!IsMapped(capacity)) return static_cast<std::byte*>(std::aligned_alloc(kAlignment, capacity));
  // Huge pages need an aligned start, so map extra and cut it off.
  const int64_t extra = capacity >= kHugePage ? kHugePage : 0;
  void* mapped =
      mmap(nullptr, capacity + extra, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  auto* start = static_cast<std::byte*>(mapped);
  if (extra == 0) return start;
  const int64_t lead = (kHugePage - reinterpret_cast<intptr_t>(start) % kHugePage) % kHugePage;
  if (lead > 0) munmap(start, lead);
  munmap(start + lead + capacity, extra - lead);
  madvise(start + lead, capacity, MADV_HUGEPAGE);
  return start + lead;
}

void FreeToSystem(std::byte* data, int64_t capacity) {
  if (IsMapped(capacity)) {
    munmap(data, capacity);
  } else {
    std::free(data);
  }
}

}  // namespace

Buffer::~Buffer() {
  if (pool_ != nullptr) pool_->Release(*this);
}

MemoryPool::MemoryPool(Options options) : options_(options) {}

MemoryPool::~MemoryPool() { Trim({}); }

MemoryPool& MemoryPool::Unlimited() {
  static auto* const kPool = new MemoryPool({.reuse = false});
  return *kPool;
}

absl::Status MemoryPool::CheckCouldFit(int64_t bytes) const {
  if (bytes <= std::min(options_.limit, kMaxInt64 / 2)) return absl::OkStatus();
  return Error(Reason::kTooLarge, "needs ", FormatBytes(bytes),
               " of memory, which can never fit the limit of ", FormatBytes(options_.limit),
               "; use smaller tensors, or raise the server's --memory-limit");
}

absl::Status MemoryPool::Bind(Buffer& buffer) {
  ABSL_RETURN_IF_ERROR(CheckCouldFit(buffer.size()));
  const int64_t capacity = CapacityFor(buffer.size());
  if (!IsMapped(capacity) || !TakeFreeBlock(buffer, capacity)) {
    ABSL_RETURN_IF_ERROR(Reserve(capacity));
    buffer.data_ = AllocateFromSystem(capacity);
    buffer.capacity_ = capacity;
  }
  if (buffer.data_ == nullptr) {
    Release(buffer);
    return Error(Reason::kMemoryFull, "the system refused ", FormatBytes(capacity), " of memory");
  }
  buffer.pool_ = this;
  if (options_.poison) std::memset(buffer.data_, 0xA5, buffer.size());
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<Buffer>> MemoryPool::Allocate(int64_t bytes) {
  auto buffer = std::make_shared<Buffer>(bytes);
  ABSL_RETURN_IF_ERROR(Bind(*buffer));
  return buffer;
}

absl::StatusOr<std::shared_ptr<Buffer>> MemoryPool::Charge(int64_t bytes) {
  ABSL_RETURN_IF_ERROR(Reserve(bytes));
  auto charge = std::make_shared<Buffer>(0);
  charge->capacity_ = bytes;
  charge->pool_ = this;
  return charge;
}

bool MemoryPool::TakeFreeBlock(Buffer& buffer, int64_t capacity) {
  const std::scoped_lock lock(mutex_);
  auto fit = by_capacity_.lower_bound(capacity);
  if (fit == by_capacity_.end() || fit->first > capacity + capacity / 8) return false;
  // Of equal blocks, the one freed last is the likeliest to be in cache, and lets the others age.
  fit = std::prev(by_capacity_.upper_bound(fit->first));
  buffer.data_ = fit->second->data;
  buffer.capacity_ = fit->first;
  by_age_.erase(fit->second);
  by_capacity_.erase(fit);
  stats_.pooled -= buffer.capacity_;
  stats_.used += buffer.capacity_;
  stats_.peak_used = std::max(stats_.peak_used, stats_.used);
  return true;
}

absl::Status MemoryPool::Reserve(int64_t bytes) {
  ABSL_RETURN_IF_ERROR(CheckCouldFit(bytes));
  FreeList evicted;
  {
    const std::scoped_lock lock(mutex_);
    if (bytes > options_.limit - stats_.used) {
      return Error(Reason::kMemoryFull, "needs ", FormatBytes(bytes), " more memory, but ",
                   FormatBytes(stats_.used), " of the limit of ", FormatBytes(options_.limit),
                   " is in use");
    }
    stats_.used += bytes;
    stats_.peak_used = std::max(stats_.peak_used, stats_.used);
    // Calls of ever-changing sizes must not pile up blocks until the limit is reached.
    const int64_t most_pooled = std::min(options_.limit - stats_.used, 2 * stats_.peak_used);
    while (stats_.pooled > most_pooled) EvictOldest(evicted);
  }
  for (const FreeBlock& block : evicted) FreeToSystem(block.data, block.capacity);
  return absl::OkStatus();
}

void MemoryPool::EvictOldest(FreeList& evicted) {
  // Equal keys keep their order of insertion, so the oldest block is the first of its capacity.
  by_capacity_.erase(by_capacity_.lower_bound(by_age_.front().capacity));
  stats_.pooled -= by_age_.front().capacity;
  evicted.splice(evicted.end(), by_age_, by_age_.begin());
}

void MemoryPool::Release(Buffer& buffer) {
  const int64_t capacity = buffer.capacity_;
  const bool keep = options_.reuse && buffer.data_ != nullptr && IsMapped(capacity);
  if (!keep && buffer.data_ != nullptr) FreeToSystem(buffer.data_, capacity);
  const std::scoped_lock lock(mutex_);
  stats_.used -= capacity;
  if (!keep) return;
  stats_.pooled += capacity;
  by_age_.push_back({buffer.data_, capacity, std::chrono::steady_clock::now()});
  by_capacity_.emplace(capacity, std::prev(by_age_.end()));
}

void MemoryPool::Trim(std::chrono::steady_clock::duration age) {
  FreeList evicted;
  {
    const std::scoped_lock lock(mutex_);
    const auto cutoff = std::chrono::steady_clock::now() - age;
    while (!by_age_.empty() && by_age_.front().freed_at <= cutoff) EvictOldest(evicted);
  }
  for (const FreeBlock& block : evicted) FreeToSystem(block.data, block.capacity);
}

MemoryPool::Stats MemoryPool::stats() const {
  const std::scoped_lock lock(mutex_);
  return stats_;
}

}  // namespace tensord
