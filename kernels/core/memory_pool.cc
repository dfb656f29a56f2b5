#include "kernels/core/memory_pool.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <iterator>
#include <utility>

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

// Without reuse a device is asked for no padding, so that a sanitizer sees the slightest overrun.
int64_t DeviceBytes(const MemoryPool& pool, const Buffer& buffer) {
  return pool.options().reuse ? pool.Footprint(buffer.size()) : std::max<int64_t>(buffer.size(), 1);
}

}  // namespace

Buffer::~Buffer() {
  if (pool_ != nullptr) pool_->Release(*this);
}

MemoryPool::MemoryPool(Options options, DeviceMemory* device)
    : options_(options), device_(device) {}

MemoryPool::~MemoryPool() { Trim({}); }

MemoryPool& MemoryPool::Unlimited() {
  static auto* const kPool = new MemoryPool({.reuse = false});
  return *kPool;
}

int64_t MemoryPool::Footprint(int64_t bytes) const {
  static const int64_t kPage = sysconf(_SC_PAGESIZE);
  if (bytes > kMaxInt64 / 2) return kMaxInt64;
  bytes = std::max<int64_t>(bytes, 1);
  if (device_ != nullptr) return RoundUp(bytes, DeviceMemory::kAlignment);
  const int64_t aligned = RoundUp(bytes, kAlignment);
  return IsMapped(aligned) ? RoundUp(aligned, kPage) : aligned;
}

absl::Status MemoryPool::CheckCouldFit(int64_t bytes) const {
  if (bytes <= std::min(options_.limit, kMaxInt64 / 2)) return absl::OkStatus();
  return Error(Reason::kTooLarge, "needs ", FormatBytes(bytes),
               " of memory, which can never fit the limit of ", FormatBytes(options_.limit),
               device_ == nullptr
                   ? "; use smaller tensors, or raise the server's --memory-limit"
                   : absl::StrCat(" on ", device_->name(), "; use smaller tensors, or the CPU"));
}

absl::Status MemoryPool::Bind(std::span<const std::shared_ptr<Buffer>> buffers) {
  int64_t total = 0;
  for (const auto& buffer : buffers) total = SaturatingAdd(total, Footprint(buffer->size()));
  ABSL_RETURN_IF_ERROR(CheckCouldFit(total));
  FreeList evicted;
  {
    const std::scoped_lock lock(mutex_);
    ABSL_RETURN_IF_ERROR(CheckRoom(total));
    int64_t spare = options_.limit - stats_.used - total;
    total = 0;
    for (const auto& buffer : buffers) {
      buffer->pool_ = this;
      buffer->device_ = device_;
      buffer->capacity_ = Footprint(buffer->size());
      if (IsKept(buffer->capacity_)) TakeFreeBlock(*buffer, spare);
      total += buffer->capacity_;
    }
    Use(total, evicted);
  }
  Unmap(evicted);
  absl::Status status;
  for (const auto& buffer : buffers) {
    if (buffer->data_ == nullptr) status = AllocateFresh(*buffer);
    if (!status.ok()) break;
    if (options_.poison && device_ == nullptr) std::memset(buffer->data_, 0xA5, buffer->size());
  }
  if (status.ok()) return status;
  for (const auto& buffer : buffers) Release(*buffer);
  return status;
}

absl::StatusOr<std::shared_ptr<Buffer>> MemoryPool::Allocate(int64_t bytes) {
  auto buffer = std::make_shared<Buffer>(bytes);
  ABSL_RETURN_IF_ERROR(Bind({&buffer, 1}));
  return buffer;
}

absl::StatusOr<std::shared_ptr<Buffer>> MemoryPool::Charge(int64_t bytes) {
  ABSL_RETURN_IF_ERROR(CheckCouldFit(bytes));
  auto charge = std::make_shared<Buffer>(0);
  FreeList evicted;
  {
    const std::scoped_lock lock(mutex_);
    ABSL_RETURN_IF_ERROR(CheckRoom(bytes));
    Use(bytes, evicted);
  }
  Unmap(evicted);
  charge->capacity_ = bytes;
  charge->pool_ = this;
  return charge;
}

absl::Status MemoryPool::CheckRoom(int64_t bytes) const {
  if (bytes <= options_.limit - stats_.used) return absl::OkStatus();
  return Error(Reason::kMemoryFull, "needs ", FormatBytes(bytes), " more memory, but ",
               FormatBytes(stats_.used), " of the limit of ", FormatBytes(options_.limit),
               " is in use");
}

// A block may be a little larger than the buffer, by no more than `spare`.
void MemoryPool::TakeFreeBlock(Buffer& buffer, int64_t& spare) {
  const int64_t capacity = buffer.capacity_;
  auto fit = by_capacity_.lower_bound(capacity);
  if (fit == by_capacity_.end() || fit->first - capacity > std::min(capacity / 8, spare)) return;
  // Of equal blocks, the one freed last is the likeliest to be in cache, and lets the others age.
  fit = std::prev(by_capacity_.upper_bound(fit->first));
  buffer.data_ = fit->second->data;
  buffer.capacity_ = fit->first;
  by_age_.erase(fit->second);
  by_capacity_.erase(fit);
  stats_.pooled -= buffer.capacity_;
  spare -= buffer.capacity_ - capacity;
}

void MemoryPool::Use(int64_t bytes, FreeList& evicted) {
  stats_.used += bytes;
  stats_.peak_used = std::max(stats_.peak_used, stats_.used);
  // Calls of ever-changing sizes must not pile up blocks until the limit is reached.
  const int64_t most_pooled =
      std::min(options_.limit - stats_.used, SaturatingMul(2, stats_.peak_used));
  while (stats_.pooled > most_pooled) EvictOldest(evicted);
}

void MemoryPool::EvictOldest(FreeList& evicted) {
  // Equal keys keep their order of insertion, so the oldest block is the first of its capacity.
  by_capacity_.erase(by_capacity_.lower_bound(by_age_.front().capacity));
  stats_.pooled -= by_age_.front().capacity;
  evicted.splice(evicted.end(), by_age_, by_age_.begin());
}

bool MemoryPool::IsKept(int64_t capacity) const {
  return options_.reuse && device_ == nullptr && IsMapped(capacity);
}

absl::Status MemoryPool::AllocateFresh(Buffer& buffer) {
  if (device_ != nullptr) {
    ABSL_ASSIGN_OR_RETURN(buffer.data_, device_->Allocate(DeviceBytes(*this, buffer)));
    return absl::OkStatus();
  }
  buffer.data_ = AllocateFromSystem(buffer.capacity_);
  if (buffer.data_ != nullptr) return absl::OkStatus();
  return Error(Reason::kMemoryFull, "the system refused ", FormatBytes(buffer.capacity_),
               " of memory");
}

void MemoryPool::Unmap(const FreeList& blocks) {
  for (const FreeBlock& block : blocks) FreeToSystem(block.data, block.capacity);
}

void MemoryPool::Release(Buffer& buffer) {
  std::byte* const data = std::exchange(buffer.data_, nullptr);
  const int64_t capacity = std::exchange(buffer.capacity_, 0);
  buffer.pool_ = nullptr;
  const bool keep = data != nullptr && IsKept(capacity);
  if (data != nullptr && !keep) {
    device_ != nullptr ? device_->Free(data, DeviceBytes(*this, buffer))
                       : FreeToSystem(data, capacity);
  }
  {
    const std::scoped_lock lock(mutex_);
    stats_.used -= capacity;
    if (device_ != nullptr) device_freed_at_ = std::chrono::steady_clock::now();
    if (keep) {
      stats_.pooled += capacity;
      by_age_.push_back({data, capacity, std::chrono::steady_clock::now()});
      by_capacity_.emplace(capacity, std::prev(by_age_.end()));
    }
  }
  if (on_release_) on_release_();
}

void MemoryPool::Trim(std::chrono::steady_clock::duration age) {
  FreeList evicted;
  bool device_idle = false;
  {
    const std::scoped_lock lock(mutex_);
    const auto cutoff = std::chrono::steady_clock::now() - age;
    while (!by_age_.empty() && by_age_.front().freed_at <= cutoff) EvictOldest(evicted);
    device_idle = device_ != nullptr && device_freed_at_ <= cutoff;
  }
  Unmap(evicted);
  if (device_idle) device_->Trim();
}

MemoryPool::Stats MemoryPool::stats() const {
  const int64_t device_pooled = device_ == nullptr ? 0 : device_->pooled_bytes();
  const std::scoped_lock lock(mutex_);
  return {stats_.used, stats_.pooled + device_pooled, stats_.peak_used};
}

}  // namespace tensord
