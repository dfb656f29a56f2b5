#ifndef TENSORD_CLIENT_CPP_INTERNAL_LEASE_KEEPER_H_
#define TENSORD_CLIENT_CPP_INTERNAL_LEASE_KEEPER_H_

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

#include "absl/time/time.h"

namespace tensord::inline client {

// Renews the tensors that a client owns and releases those it drops, in batches on a thread of its
// own, so that no destructor waits for the network. Thread-safe.
class LeaseKeeper {
 public:
  // Tells apart tensors that have had the same handle.
  using Ticket = uint64_t;
  // Failures are not reported: a renewal is tried again, and a lease ends by itself.
  using Rpc = std::function<void(const std::vector<std::string>& handles)>;

  // Tensors of this size in all are released at once, and calls wait for their memory.
  static constexpr int64_t kUrgentBytes = int64_t{1} << 20;
  // The length of a handle prefix, which names all the results of one call.
  static constexpr size_t kPrefixDigits = 28;

  LeaseKeeper(Rpc renew, Rpc release);
  // Sends the releases that are still due.
  ~LeaseKeeper();

  // Adds an owner of the tensor. When each has called Drop, the tensor is released.
  Ticket Hold(const std::string& handle, absl::Duration lease);
  void Drop(const std::string& handle, Ticket ticket, int64_t size_bytes);

  // Stops looking after a tensor, without releasing it.
  void Forget(const std::string& handle);
  void SetLease(const std::string& handle, absl::Duration lease);

  // Releases what a broken-off call may have made under a handle, or a handle prefix.
  void Discard(std::string handle);

  // Waits for the releases of dropped tensors, if they free at least `least_bytes`. Gives up at
  // `deadline`, or after a few seconds.
  void AwaitReleases(int64_t least_bytes, absl::Time deadline);

 private:
  using Clock = std::chrono::steady_clock;

  struct Held {
    Ticket ticket = 0;
    int owners = 0;
    Clock::duration period;
    Clock::time_point renew_at;
  };

  // These need the mutex.
  void Schedule(Held& held, absl::Duration lease);
  void Enqueue(std::string handle, int64_t size_bytes);
  void WakeBy(Clock::time_point& alarm, Clock::time_point time);
  void SendReleases(std::unique_lock<std::mutex>& lock);
  void SendRenewals(std::unique_lock<std::mutex>& lock);

  void Work();

  const Rpc renew_;
  const Rpc release_;

  std::mutex mutex_;
  std::condition_variable wake_;
  std::condition_variable released_;
  std::unordered_map<std::string, Held> held_;
  std::vector<std::string> dropped_;
  // Of the tensors in `dropped_` and those whose release is on its way.
  int64_t unreleased_bytes_ = 0;
  int64_t dropped_count_ = 0;
  int64_t released_count_ = 0;
  Ticket last_ticket_ = 0;
  Clock::time_point renew_at_ = Clock::time_point::max();
  Clock::time_point release_at_ = Clock::time_point::max();
  bool stopping_ = false;
  // Starts when first needed.
  std::thread thread_;
};

}  // namespace tensord::inline client

#endif  // TENSORD_CLIENT_CPP_INTERNAL_LEASE_KEEPER_H_
