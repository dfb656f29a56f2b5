#include "server/store/claim.h"

#include <algorithm>
#include <atomic>
#include <mutex>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "kernels/core/error.h"
#include "server/store/handle.h"

namespace tensord {
namespace {

template <typename Claims>
uint64_t FirstArrival(const Claims& claims) {
  return claims.empty() ? UINT64_MAX : claims.begin()->first;
}

bool MayHaveCache(const Tensor& tensor) {
  const auto* dense = std::get_if<Dense>(&tensor);
  return dense ? dense->buffer()->memo() != nullptr : !std::get<Sparse>(tensor).canonical();
}

bool IsSoleOwner(const Tensor& tensor) {
  const auto* dense = std::get_if<Dense>(&tensor);
  if (dense == nullptr || dense->buffer().use_count() != 1) return false;
  // use_count is a relaxed load, and the last reads of a former owner must precede our writes.
  std::atomic_thread_fence(std::memory_order_acquire);
  return true;
}

std::string Format(const TensorType& type) {
  return absl::StrCat(type.sparse ? "sparse " : "dense ", type.dtype, " ", FormatShape(type.shape));
}

}  // namespace

TensorType TypeOf(const Tensor& tensor) {
  return {DTypeOf(tensor), ShapeOf(tensor), std::holds_alternative<Sparse>(tensor)};
}

absl::Status CheckReplaces(const TensorType& value, const Tensor& target) {
  if (value == TypeOf(target)) return absl::OkStatus();
  return Error(value.dtype == DTypeOf(target) ? Reason::kShapeMismatch : Reason::kUnsupportedDtype,
               "the target is ", Format(TypeOf(target)), " and the new value is ", Format(value),
               "; they must be equal");
}

absl::Status CheckVersion(const Store::Record& record, std::optional<int64_t> expected) {
  if (expected.value_or(record.version) == record.version) return absl::OkStatus();
  return Error(Reason::kVersionMismatch, "the tensor has version ", record.version, ", not ",
               *expected, "; read it again");
}

Claim::~Claim() {
  if (!granted_) return;
  for (Slot& read : reads_) read.value = {};
  std::unique_lock lock(store_.mutex_);
  CountHolding(-1);
  RenewLeases(store_.clock_());
  for (const Slot& read : reads_) {
    Store::Entry& entry = *read.entry;
    if (!entry.removed && MayHaveCache(entry.tensor)) store_.cached_.insert(&entry);
  }
  Store::Claims successors;
  FindSuccessors(successors);
  store_.Settle(std::move(successors), std::move(lock));
}

bool Claim::Acquire(const Cancellation& cancellation, absl::AnyInvocable<void()> wake,
                    const Caller& caller) {
  cancellation_ = &cancellation;
  caller_ = caller;
  const std::scoped_lock lock(store_.mutex_);
  const Store::Time now = store_.clock_();
  arrival_ = ++store_.arrivals_;
  status_ = FindEntries(now);
  if (!status_.ok()) return true;
  if (!IsBlocked()) {
    Settle(now);
    return true;
  }
  if (!store_.places_.Take(caller)) {
    status_ = Error(Reason::kBusy,
                    "the server is busy: too many calls are waiting for resident tensors; retry");
    return true;
  }
  wake_ = std::move(wake);
  Enqueue();
  return false;
}

absl::Status Claim::FindEntries(Store::Time now) {
  for (auto* slots : {&reads_, &writes_}) {
    for (Slot& slot : *slots) {
      slot.entry = store_.Find(slot.use.handle, now);
      if (slot.entry == nullptr) return WithContext(slot.use.field, UnknownHandle(slot.use.handle));
    }
  }
  if (writes_.size() < 2) return absl::OkStatus();
  absl::flat_hash_set<const Store::Entry*> targets;
  for (const Slot& write : writes_) {
    if (targets.insert(write.entry.get()).second) continue;
    return Error(Reason::kInvalidArgument, write.use.field, ": handle ", write.use.handle,
                 " is already the target of another result");
  }
  return absl::OkStatus();
}

bool Claim::IsBlocked() const {
  if (cancellation_->cancelled()) return false;
  using Entry = Store::Entry;
  const auto others = [&](int Entry::Users::* holding, Store::Claims Entry::Waiters::* waiting) {
    return [=, this](const Slot& slot) {
      const Entry& entry = *slot.entry;
      return entry.holding.*holding > 0 ||
             (entry.waiting != nullptr && FirstArrival(*entry.waiting.*waiting) < arrival_);
    };
  };
  return std::ranges::any_of(writes_, others(&Entry::Users::writers, &Entry::Waiters::writers)) ||
         (overwrite_ && others(&Entry::Users::readers, &Entry::Waiters::readers)(writes_[0])) ||
         std::ranges::any_of(reads_,
                             others(&Entry::Users::overwriters, &Entry::Waiters::overwriters));
}

void Claim::Enqueue() {
  const auto waiters = [](const Slot& slot) -> Store::Entry::Waiters& {
    if (slot.entry->waiting == nullptr)
      slot.entry->waiting = std::make_unique<Store::Entry::Waiters>();
    return *slot.entry->waiting;
  };
  for (const Slot& read : reads_) waiters(read).readers.emplace(arrival_, this);
  for (const Slot& write : writes_) waiters(write).writers.emplace(arrival_, this);
  if (overwrite_) waiters(writes_[0]).overwriters.emplace(arrival_, this);
  store_.waiting_[cancellation_] = this;
}

void Claim::Dequeue() {
  for (const auto* slots : {&reads_, &writes_}) {
    for (const Slot& slot : *slots) {
      auto& waiters = slot.entry->waiting;
      if (waiters == nullptr) continue;
      waiters->readers.erase(arrival_);
      waiters->writers.erase(arrival_);
      waiters->overwriters.erase(arrival_);
      if (waiters->readers.empty() && waiters->writers.empty()) waiters = nullptr;
    }
  }
  store_.waiting_.erase(cancellation_);
  store_.places_.Return(caller_);
}

void Claim::FindSuccessors(Store::Claims& claims) const {
  for (const auto* slots : {&reads_, &writes_}) {
    for (const Slot& slot : *slots) {
      const auto& waiters = slot.entry->waiting;
      if (waiters != nullptr && !waiters->writers.empty()) claims.insert(*waiters->writers.begin());
    }
  }
  if (!overwrite_) return;
  const Store::Entry& target = *writes_[0].entry;
  if (target.waiting == nullptr || target.holding.overwriters > 0) return;
  const Store::Claims& readers = target.waiting->readers;
  const uint64_t last = FirstArrival(target.waiting->overwriters);
  if (arrival_ < last) claims.insert(readers.upper_bound(arrival_), readers.upper_bound(last));
}

absl::Status Claim::CheckEntries() const {
  for (const auto* slots : {&reads_, &writes_}) {
    for (const Slot& slot : *slots) {
      const Use& use = slot.use;
      if (slot.entry->removed) return WithContext(use.field, UnknownHandle(use.handle));
      ABSL_RETURN_IF_ERROR(WithContext(use.field, CheckVersion(*slot.entry, use.if_version)));
    }
  }
  return absl::OkStatus();
}

void Claim::Settle(Store::Time now) {
  RenewLeases(now);
  status_ = cancellation_->cancelled() ? CallCancelled() : CheckEntries();
  if (!status_.ok()) return;
  granted_ = true;
  overwrite_ = overwrite_ && IsSoleOwner(writes_[0].entry->tensor);
  CountHolding(1);
  for (Slot& read : reads_) read.value = *read.entry;
  for (const auto* slots : {&reads_, &writes_}) {
    for (const Slot& slot : *slots) bytes_ += SizeBytes(slot.entry->tensor);
  }
}

void Claim::CountHolding(int change) {
  for (const Slot& read : reads_) read.entry->holding.readers += change;
  for (const Slot& write : writes_) write.entry->holding.writers += change;
  if (overwrite_) writes_[0].entry->holding.overwriters += change;
}

void Claim::RenewLeases(Store::Time now) {
  for (const auto* slots : {&reads_, &writes_}) {
    for (const Slot& slot : *slots) slot.entry->expiry = now + slot.entry->lease;
  }
}

absl::Status Claim::CheckWrites(std::span<const Tensor> values) const {
  if (values.size() != writes_.size()) {
    return Error(Reason::kInvalidArgument, "out names ", writes_.size(), " tensors, but there are ",
                 values.size(), " results; give one for each");
  }
  // Nobody else changes a target while it is claimed, so this needs no lock.
  for (size_t i = 0; i < values.size(); ++i) {
    ABSL_RETURN_IF_ERROR(WithContext(writes_[i].use.field,
                                     CheckReplaces(TypeOf(values[i]), writes_[i].entry->tensor)));
  }
  return absl::OkStatus();
}

void Claim::Commit(std::vector<Tensor> values, Store::Visitor written) {
  const std::scoped_lock lock(store_.mutex_);
  for (size_t i = 0; i < values.size(); ++i) {
    Store::Entry& entry = *writes_[i].entry;
    if (!entry.removed) {
      store_.CountBytes(entry.tensor, -1);
      store_.CountBytes(values[i], 1);
    }
    // The old value is freed with `values`, outside the lock.
    std::swap(entry.tensor, values[i]);
    store_.CountAgainstQuota(entry);
    ++entry.version;
    written(entry);
  }
}

}  // namespace tensord
