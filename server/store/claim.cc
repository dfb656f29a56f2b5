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

constexpr size_t kMostWaiting = 1024;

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
  Count(&Store::Entry::holding, -1);
  RenewLeases(store_.clock_());
  store_.SettleWaiting(std::move(lock));
}

bool Claim::Acquire(const Cancellation& cancellation, absl::AnyInvocable<void()> wake) {
  cancellation_ = &cancellation;
  const std::scoped_lock lock(store_.mutex_);
  const Store::Time now = store_.clock_();
  status_ = FindEntries(now);
  if (!status_.ok() || TrySettle(now)) return true;
  if (store_.waiting_.size() >= kMostWaiting) {
    status_ = Error(Reason::kBusy, "the server is busy: ", kMostWaiting,
                    " calls are waiting for resident tensors; retry");
    return true;
  }
  wake_ = std::move(wake);
  Count(&Store::Entry::waiting, 1);
  store_.waiting_.push_back(this);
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

bool Claim::ConflictsWith(Store::Entry::Users Store::Entry::* users) const {
  const auto others = [&](const Slot& slot) { return (*slot.entry).*users; };
  return std::ranges::any_of(reads_, [&](const Slot& s) { return others(s).overwriters > 0; }) ||
         std::ranges::any_of(writes_, [&](const Slot& s) { return others(s).writers > 0; }) ||
         (overwrite_ && others(writes_[0]).readers > 0);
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

bool Claim::TrySettle(Store::Time now) {
  const bool cancelled = cancellation_->cancelled();
  if (!cancelled &&
      (ConflictsWith(&Store::Entry::holding) || ConflictsWith(&Store::Entry::waiting))) {
    return false;
  }
  RenewLeases(now);
  status_ = cancelled ? CallCancelled() : CheckEntries();
  if (!status_.ok()) return true;
  granted_ = true;
  overwrite_ = overwrite_ && IsSoleOwner(writes_[0].entry->tensor);
  Count(&Store::Entry::holding, 1);
  for (Slot& read : reads_) read.value = *read.entry;
  return true;
}

void Claim::Count(Store::Entry::Users Store::Entry::* users, int change) {
  for (const Slot& read : reads_) ((*read.entry).*users).readers += change;
  for (const Slot& write : writes_) ((*write.entry).*users).writers += change;
  if (overwrite_) ((*writes_[0].entry).*users).overwriters += change;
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
    if (!entry.removed) store_.bytes_ += SizeBytes(values[i]) - SizeBytes(entry.tensor);
    // The old value is freed with `values`, outside the lock.
    std::swap(entry.tensor, values[i]);
    ++entry.version;
    written(entry);
  }
}

}  // namespace tensord
