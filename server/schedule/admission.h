#ifndef TENSORD_SERVER_SCHEDULE_ADMISSION_H_
#define TENSORD_SERVER_SCHEDULE_ADMISSION_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <span>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "kernels/core/cancellation.h"
#include "kernels/core/memory_pool.h"
#include "server/schedule/memory_policy.h"
#include "server/schedule/ticker.h"
#include "server/store/stores.h"

namespace tensord {

// Applies MemoryPolicy, whose methods these mirror, to real pools and the real clock. Thread-safe.
class Admission {
 public:
  struct Account : MemoryPolicy::Account {
    // Ends a wait. It runs on any thread.
    absl::AnyInvocable<void()> wake;
    // Ends a call that waits for its client. It runs under the lock.
    absl::AnyInvocable<void()> evict;
  };

  // It is the release listener of `pools` for as long as it lives.
  Admission(std::vector<MemoryPool*> pools, Stores& stores, size_t queue_limit);
  ~Admission();

  size_t IndexOf(const MemoryPool& pool) const;

  absl::Status CheckRoom(const Account& account, size_t pool, int64_t bytes) const;
  // If it returns false, `wake` runs, perhaps before it returns.
  bool Ask(Account& account, const MemoryPolicy::Request& request,
           const Cancellation& cancellation);
  void Taken(Account& account);
  // Call after cancelling.
  void Withdraw(Account& account);

  void Adjust(Account& account, size_t pool, int64_t bytes);
  void Pin(Account& account, int64_t bytes);
  void Close(Account& account);
  void Park(Account& account, bool on_client, MemoryPolicy::Duration grace = {});
  void Unpark(Account& account);

  bool anyone_waits() const { return anyone_waits_; }
  int64_t waiting(const MemoryPool& pool) const;
  size_t open_accounts() const;

 private:
  void NoteChange();
  Ticker::Pause Review();

  const std::vector<MemoryPool*> pools_;
  Stores& stores_;
  mutable std::mutex mutex_;
  MemoryPolicy policy_;
  std::atomic<bool> anyone_waits_ = false;
  // A listener may run under any lock, so it leaves the work to this thread.
  Ticker ticker_;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_SCHEDULE_ADMISSION_H_
