#ifndef TENSORD_SERVER_STORE_CLAIM_H_
#define TENSORD_SERVER_STORE_CLAIM_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "kernels/core/cancellation.h"
#include "server/store/store.h"

namespace tensord {

// What a write must keep.
struct TensorType {
  DType dtype;
  Shape shape;
  bool sparse;

  bool operator==(const TensorType&) const = default;
};

TensorType TypeOf(const Tensor& tensor);
absl::Status CheckReplaces(const TensorType& value, const Tensor& target);
absl::Status CheckVersion(const Store::Record& record, std::optional<int64_t> expected);

// One call's hold on the resident tensors that it reads and writes, until it is destroyed.
//
// A claim is granted whole or waits whole, and never overtakes an earlier one that it conflicts
// with, so claims neither deadlock nor starve. Writers of a tensor take turns. Readers go on beside
// a writer and see the old value, unless it writes in place: then it excludes them.
//
// Not thread-safe, and it must not be destroyed while it waits.
class Claim {
 public:
  struct Use {
    // What errors call it, such as "tensors[2]".
    std::string field;
    std::string handle;
    std::optional<int64_t> if_version;
  };

  explicit Claim(Store& store) : store_(store) {}
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;
  ~Claim();

  void AddRead(Use use) { reads_.push_back({std::move(use)}); }
  void AddWrite(Use use) { writes_.push_back({std::move(use)}); }
  // Asks to write the first target in place.
  void RequestOverwrite() { overwrite_ = true; }
  bool empty() const { return reads_.empty() && writes_.empty(); }
  size_t write_count() const { return writes_.size(); }

  // Returns true if the claim was granted or refused at once. Otherwise `wake` runs when it is,
  // on any thread and perhaps before this returns.
  bool Acquire(const Cancellation& cancellation, absl::AnyInvocable<void()> wake,
               const Caller& caller = {});
  // Why it was refused, if it was.
  const absl::Status& status() const { return status_; }

  // The rest needs a granted claim.

  // Of the tensors that it reads and writes.
  int64_t bytes() const { return bytes_; }

  const Store::Record& PeekRead(size_t i) const { return reads_[i].value; }
  // Hands over the value of the i-th read.
  Store::Record TakeRead(size_t i) { return std::move(reads_[i].value); }

  // The value of the i-th target, which nobody else changes meanwhile.
  const Tensor& Target(size_t i) const { return writes_[i].entry->tensor; }

  // Whether the first target's buffer has no other owner, nor any reader until the claim ends.
  bool may_overwrite() const { return overwrite_; }

  // Fails unless `values` can replace the targets, one each.
  absl::Status CheckWrites(std::span<const Tensor> values) const;
  // Replaces all targets at once, with values that passed CheckWrites.
  void Commit(std::vector<Tensor> values, Store::Visitor written);

  // Names the tensor of the i-th read, for Store::Discard.
  Store::Receipt ReceiptOfRead(size_t i) const { return {reads_[i].entry}; }

 private:
  friend class Store;

  struct Slot {
    Use use;
    std::shared_ptr<Store::Entry> entry;
    Store::Record value;
  };

  // These need the store's lock.
  absl::Status FindEntries(Store::Time now);
  bool IsBlocked() const;
  absl::Status CheckEntries() const;
  void Settle(Store::Time now);
  void CountHolding(int change);
  void Enqueue();
  void Dequeue();
  // Adds the waiting claims that may have been blocked by this one alone.
  void FindSuccessors(Store::Claims& claims) const;
  void RenewLeases(Store::Time now);

  Store& store_;
  std::vector<Slot> reads_;
  std::vector<Slot> writes_;
  bool overwrite_ = false;
  bool granted_ = false;
  int64_t bytes_ = 0;
  absl::Status status_;
  Caller caller_;
  uint64_t arrival_ = 0;
  const Cancellation* cancellation_ = nullptr;
  absl::AnyInvocable<void()> wake_;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_STORE_CLAIM_H_
