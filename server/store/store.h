#ifndef TENSORD_SERVER_STORE_STORE_H_
#define TENSORD_SERVER_STORE_STORE_H_

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "kernels/core/cancellation.h"
#include "kernels/core/memory_pool.h"
#include "kernels/core/tensor.h"
#include "server/schedule/caller.h"
#include "server/store/quota.h"
#include "server/store/resident_bytes.h"

namespace tensord {

class Claim;

// One tenant's resident tensors. Every use of one renews its lease. Thread-safe, and no method
// waits for another call. Calls read and write tensors through a Claim.
class Store {
 public:
  using Time = std::chrono::steady_clock::time_point;
  using Duration = std::chrono::steady_clock::duration;
  using Clock = std::function<Time()>;

  struct Record {
    std::string handle;
    Tensor tensor;
    int64_t version = 1;
    Duration lease;
    // Counts the tensor against the quota, for as long as any copy of the record lives.
    std::shared_ptr<const void> counted;
  };
  // Runs under the store's lock. It must not keep a copy of the tensor, because a buffer with a
  // second owner is not updated in place.
  using Visitor = absl::FunctionRef<void(const Record&)>;

  struct Entry;
  // Names what one Insert stored, and never a later tensor with the same handle.
  using Receipt = std::vector<std::weak_ptr<Entry>>;

  // About what an entry and its index nodes take, so that a flood of empty tensors meets the limit.
  static constexpr int64_t kEntryBytes = 768;

  // Each tensor's bookkeeping counts against `pool`'s limit.
  Store(MemoryPool& pool, ResidentBytes& bytes, Clock clock = std::chrono::steady_clock::now);
  ~Store();

  // Calls check it as they reserve memory, so Insert does not.
  Quota& quota() { return quota_; }

  // Counts host memory that the tenant keeps beside its tensors, while the result lives.
  std::shared_ptr<const void> CountOther(int64_t bytes);

  // Fails unless the handles are well-formed, distinct and not in use.
  absl::Status CheckFree(std::span<const std::string> handles);

  // Stores all or none. `handles` has one for each tensor, or is empty for random ones.
  absl::StatusOr<Receipt> Insert(std::vector<Tensor> tensors, std::span<const std::string> handles,
                                 Duration lease, Visitor stored);
  void Discard(const Receipt& receipt);
  // A suspended lease does not run out, and starts afresh when it is resumed.
  void SuspendLeases(const Receipt& receipt, bool suspended);

  // Looks at a tensor's description; its elements may be changing.
  absl::Status Describe(std::string_view handle, Visitor visit);
  // Visits up to `count` tensors with handles above `after`, and tells whether more follow.
  bool List(std::string_view after, int count, Visitor visit);
  std::vector<std::string> HandlesStartingWith(std::string_view prefix);

  // These return false for an unknown handle.
  bool Renew(std::string_view handle, std::optional<Duration> lease);
  bool Release(std::string_view handle);

  // Frees the tensors whose leases have run out, and returns the time until the next may.
  std::optional<Duration> Sweep();
  int64_t CountTensors();

  // Frees what ops have worked out and kept with the tensors on a device.
  void DropCaches(const DeviceMemory* device);

  // Call after cancelling a claim that may be waiting.
  void Withdraw(const Cancellation& cancellation);

 private:
  friend class Claim;

  using Deadlines = std::multimap<Time, Entry*>;
  // By order of arrival.
  using Claims = std::map<uint64_t, Claim*>;

  // These need the lock.
  std::shared_ptr<Entry> Find(std::string_view handle, Time now);
  absl::Status CheckFree(std::span<const std::string> handles, Time now);
  void Remove(Entry& entry);
  void Schedule(Entry& entry, Time deadline);
  std::optional<Duration> Sweep(Time now);

  void CountBytes(const Tensor& tensor, int sign);
  void CountAgainstQuota(Record& record);

  // Settles those of the waiting `claims` that can be, and any that this frees in turn. Then it
  // unlocks and wakes them.
  void Settle(Claims claims, std::unique_lock<std::mutex> lock);

  MemoryPool& pool_;
  ResidentBytes& bytes_;
  const Clock clock_;
  Quota quota_;
  std::mutex mutex_;
  // The keys point into the entries.
  std::map<std::string_view, std::shared_ptr<Entry>> entries_;
  // When to look at each entry again. A renewal leaves this early, which keeps renewals cheap.
  Deadlines deadlines_;
  // Those that may have a cache.
  absl::flat_hash_set<Entry*> cached_;
  Places places_;
  uint64_t arrivals_ = 0;
  absl::flat_hash_map<const Cancellation*, Claim*> waiting_;
};

struct Store::Entry : Record {
  // How many claims use an entry in each way.
  struct Users {
    int readers = 0;
    int writers = 0;
    // The writers that write in place.
    int overwriters = 0;

    bool any() const { return readers > 0 || writers > 0; }
  };

  struct Waiters {
    Claims readers;
    Claims writers;
    Claims overwriters;
  };

  Time expiry;
  Deadlines::iterator deadline;
  std::shared_ptr<Buffer> charge;
  bool removed = false;
  bool lease_suspended = false;
  Users holding;
  // Null while no claim waits.
  std::unique_ptr<Waiters> waiting;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_STORE_STORE_H_
