#include "server/store/store.h"

#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "kernels/core/error.h"
#include "kernels/core/transfer.h"
#include "server/store/claim.h"
#include "server/store/handle.h"

namespace tensord {
namespace {

constexpr size_t kClaimPlaces = 2048;

bool InUse(const Store::Entry& entry) {
  return entry.holding.any() || entry.waiting != nullptr || entry.lease_suspended;
}

}  // namespace

Store::Store(MemoryPool& pool, ResidentBytes& bytes, Clock clock)
    : pool_(pool), bytes_(bytes), clock_(std::move(clock)), places_(kClaimPlaces) {}

Store::~Store() = default;

std::shared_ptr<Store::Entry> Store::Find(std::string_view handle, Time now) {
  const auto found = entries_.find(handle);
  if (found == entries_.end()) return nullptr;
  if (found->second->expiry > now || InUse(*found->second)) return found->second;
  Remove(*found->second);
  return nullptr;
}

void Store::Remove(Entry& entry) {
  entry.removed = true;
  CountBytes(entry.tensor, -1);
  cached_.erase(&entry);
  deadlines_.erase(entry.deadline);
  entries_.erase(entries_.find(entry.handle));
}

void Store::Schedule(Entry& entry, Time deadline) {
  deadlines_.erase(entry.deadline);
  entry.deadline = deadlines_.emplace(deadline, &entry);
}

absl::Status Store::CheckFree(std::span<const std::string> handles) {
  const std::scoped_lock lock(mutex_);
  return CheckFree(handles, clock_());
}

absl::Status Store::CheckFree(std::span<const std::string> handles, Time now) {
  absl::flat_hash_set<std::string_view> seen;
  for (const std::string& handle : handles) {
    ABSL_RETURN_IF_ERROR(CheckHandle(handle));
    if (!seen.insert(handle).second) {
      return Error(Reason::kInvalidArgument, "handle ", handle, " is chosen twice");
    }
    if (Find(handle, now) != nullptr) return HandleInUse(handle);
  }
  return absl::OkStatus();
}

absl::StatusOr<Store::Receipt> Store::Insert(std::vector<Tensor> tensors,
                                             std::span<const std::string> handles, Duration lease,
                                             Visitor stored) {
  std::vector<std::shared_ptr<Entry>> entries;
  entries.reserve(tensors.size());
  for (size_t i = 0; i < tensors.size(); ++i) {
    Entry& entry = *entries.emplace_back(std::make_shared<Entry>());
    entry.handle = handles.empty() ? RandomHandle() : handles[i];
    entry.tensor = std::move(tensors[i]);
    entry.lease = lease;
    ABSL_ASSIGN_OR_RETURN(entry.charge, pool_.Charge(kEntryBytes));
  }
  const std::scoped_lock lock(mutex_);
  const Time now = clock_();
  ABSL_RETURN_IF_ERROR(CheckFree(handles, now));
  for (const std::shared_ptr<Entry>& entry : entries) {
    entry->expiry = now + lease;
    entry->deadline = deadlines_.emplace_hint(deadlines_.end(), entry->expiry, entry.get());
    entries_.emplace(entry->handle, entry);
    CountBytes(entry->tensor, 1);
    CountAgainstQuota(*entry);
    stored(*entry);
  }
  return Receipt(entries.begin(), entries.end());
}

void Store::Discard(const Receipt& receipt) {
  for (const std::weak_ptr<Entry>& stored : receipt) {
    const std::shared_ptr<Entry> entry = stored.lock();
    const std::scoped_lock lock(mutex_);
    if (entry != nullptr && !entry->removed) Remove(*entry);
  }
}

void Store::SuspendLeases(const Receipt& receipt, bool suspended) {
  for (const std::weak_ptr<Entry>& stored : receipt) {
    const std::shared_ptr<Entry> entry = stored.lock();
    if (entry == nullptr) continue;
    const std::scoped_lock lock(mutex_);
    entry->lease_suspended = suspended;
    if (!suspended) entry->expiry = clock_() + entry->lease;
  }
}

absl::Status Store::Describe(std::string_view handle, Visitor visit) {
  const std::scoped_lock lock(mutex_);
  const Time now = clock_();
  const std::shared_ptr<Entry> entry = Find(handle, now);
  if (entry == nullptr) return UnknownHandle(handle);
  entry->expiry = now + entry->lease;
  visit(*entry);
  return absl::OkStatus();
}

bool Store::List(std::string_view after, int count, Visitor visit) {
  const std::scoped_lock lock(mutex_);
  Sweep(clock_());
  auto next = entries_.upper_bound(after);
  for (; next != entries_.end() && count > 0; ++next, --count) visit(*next->second);
  return next != entries_.end();
}

std::vector<std::string> Store::HandlesStartingWith(std::string_view prefix) {
  const std::scoped_lock lock(mutex_);
  std::vector<std::string> handles;
  for (auto next = entries_.lower_bound(prefix);
       next != entries_.end() && next->first.starts_with(prefix); ++next) {
    handles.emplace_back(next->first);
  }
  return handles;
}

bool Store::Renew(std::string_view handle, std::optional<Duration> lease) {
  const std::scoped_lock lock(mutex_);
  const Time now = clock_();
  const std::shared_ptr<Entry> entry = Find(handle, now);
  if (entry == nullptr) return false;
  entry->lease = lease.value_or(entry->lease);
  entry->expiry = now + entry->lease;
  if (entry->expiry < entry->deadline->first) Schedule(*entry, entry->expiry);
  return true;
}

bool Store::Release(std::string_view handle) {
  std::shared_ptr<Entry> entry;  // Freed after the lock is dropped.
  const std::scoped_lock lock(mutex_);
  entry = Find(handle, clock_());
  if (entry != nullptr) Remove(*entry);
  return entry != nullptr;
}

std::optional<Store::Duration> Store::Sweep() {
  const std::scoped_lock lock(mutex_);
  return Sweep(clock_());
}

std::optional<Store::Duration> Store::Sweep(Time now) {
  while (!deadlines_.empty()) {
    const auto [deadline, entry] = *deadlines_.begin();
    if (deadline > now) return deadline - now;
    if (InUse(*entry)) entry->expiry = now + entry->lease;
    if (entry->expiry > now) {
      Schedule(*entry, entry->expiry);
    } else {
      Remove(*entry);
    }
  }
  return std::nullopt;
}

int64_t Store::CountTensors() {
  const std::scoped_lock lock(mutex_);
  Sweep(clock_());
  return std::ssize(entries_);
}

void Store::CountBytes(const Tensor& tensor, int sign) {
  bytes_.Add(DeviceOf(tensor), sign * SizeBytes(tensor));
  bytes_.Add(nullptr, sign * kEntryBytes);
}

std::shared_ptr<const void> Store::CountOther(int64_t bytes) {
  bytes_.Add(nullptr, bytes);
  return {this, [this, bytes, counted = quota_.CountResident(bytes)](const void*) {
            bytes_.Add(nullptr, -bytes);
          }};
}

void Store::CountAgainstQuota(Record& record) {
  record.counted = quota_.CountResident(SizeBytes(record.tensor) + kEntryBytes);
}

void Store::DropCaches(const DeviceMemory* device) {
  const std::scoped_lock lock(mutex_);
  absl::erase_if(cached_, [&](const Entry* entry) {
    if (DeviceOf(entry->tensor) != device) return false;
    if (const auto* dense = std::get_if<Dense>(&entry->tensor)) dense->buffer()->set_memo(nullptr);
    if (const auto* sparse = std::get_if<Sparse>(&entry->tensor)) sparse->DropCache();
    return true;
  });
}

void Store::Withdraw(const Cancellation& cancellation) {
  std::unique_lock lock(mutex_);
  const auto found = waiting_.find(&cancellation);
  if (found != waiting_.end()) Settle({{found->second->arrival_, found->second}}, std::move(lock));
}

void Store::Settle(Claims claims, std::unique_lock<std::mutex> lock) {
  if (claims.empty()) return;
  std::vector<absl::AnyInvocable<void()>> wakes;
  const Time now = clock_();
  while (!claims.empty()) {
    Claim& claim = *claims.extract(claims.begin()).mapped();
    if (claim.IsBlocked()) continue;
    claim.Dequeue();
    claim.FindSuccessors(claims);
    claim.Settle(now);
    wakes.push_back(std::move(claim.wake_));
  }
  lock.unlock();
  for (auto& wake : wakes) wake();
}

}  // namespace tensord
