#include "kernels/cuda/nvrtc/kernel_cache.h"

#include <algorithm>
#include <utility>

namespace tensord::cuda {

absl::StatusOr<LoadedKernel> KernelCache::Get(
    const std::string& source, absl::FunctionRef<absl::StatusOr<LoadedKernel>()> build) {
  const std::shared_ptr<Entry> entry = FindOrAdd(source);
  const std::lock_guard lock(entry->building);
  if (!entry->kernel || absl::IsResourceExhausted(entry->kernel->status())) entry->kernel = build();
  return *entry->kernel;
}

std::shared_ptr<KernelCache::Entry> KernelCache::FindOrAdd(const std::string& source) {
  // Outlives the lock, since unloading may be slow.
  std::shared_ptr<Entry> evicted;
  const std::lock_guard lock(mutex_);
  std::shared_ptr<Entry>& slot = entries_[source];
  if (slot == nullptr) slot = std::make_shared<Entry>();
  slot->last_use = ++uses_;
  std::shared_ptr<Entry> entry = slot;
  if (entries_.size() > capacity_) {
    const auto oldest = std::ranges::min_element(
        entries_, {}, [](const auto& known) { return known.second->last_use; });
    evicted = std::move(oldest->second);
    entries_.erase(oldest);
  }
  return entry;
}

}  // namespace tensord::cuda
