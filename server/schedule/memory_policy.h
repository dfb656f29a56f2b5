#ifndef TENSORD_SERVER_SCHEDULE_MEMORY_POLICY_H_
#define TENSORD_SERVER_SCHEDULE_MEMORY_POLICY_H_

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "server/schedule/caller.h"
#include "server/schedule/fair_shares.h"

namespace tensord {

// Decides which calls get memory now, which wait, and which are refused. It has no threads and no
// clock of its own, and is not thread-safe.
//
// - What fits goes ahead. Once only calls that overtook a waiter are in its way, it is *guarded*:
//   further calls get no more than it can spare.
// - A call that holds memory and will ask for more is *growing*. One such call, the *lead*, may be
//   of any size, and the others share an eighth of the room, so that they do not wait for each
//   other.
// - A call waits only for memory that running calls will free, directly or by letting other waiters
//   run. A call whose client has kept it waiting for a while no longer counts as running.
class MemoryPolicy {
 public:
  using Time = std::chrono::steady_clock::time_point;
  using Duration = std::chrono::steady_clock::duration;

  // How long a parked call still counts as running.
  static constexpr Duration kPatience = std::chrono::seconds(2);
  // How long a client may keep its call waiting at a stretch, while others need its memory.
  static constexpr Duration kLongestStall = std::chrono::seconds(10);
  // Memory is freed a moment before or after it is reported, so a dead end must last this long.
  static constexpr Duration kDoubt = std::chrono::milliseconds(250);
  // Holdings up to this size are not worth holding back any call for.
  static constexpr int64_t kTinyBytes = int64_t{64} << 10;

  struct Pool {
    // Empty for the host.
    std::string device;
    int64_t limit;
    std::function<int64_t()> used;
    // The part of `used` that resident tensors take, near enough.
    std::function<int64_t()> resident;
  };

  struct Request {
    size_t pool = 0;
    int64_t bytes = 0;
    // Whether the call may ask this pool for more before it lets go of what it has.
    bool growing = false;
    Priority priority = Priority::kNormal;
  };

  // One call. It must be closed before it is destroyed.
  class Account {
   public:
    void set_caller(const Caller& caller) { caller_ = caller; }
    // The call's own thread may read these two without the policy's lock.
    int64_t held(size_t pool) const { return pool < shares_.size() ? shares_[pool].held : 0; }
    bool open() const { return !shares_.empty(); }
    // Of the latest request.
    const absl::Status& verdict() const { return verdict_; }

   private:
    friend class MemoryPolicy;

    struct Share {
      int64_t held = 0;
      bool growing = false;
      // When it last asked while it held next to nothing.
      uint64_t since = 0;
    };
    struct Wait {
      uint64_t arrival;
      // Its arrival, moved by its priority.
      Time rank;
      std::optional<Time> stuck_since;
      // The lead is stuck too, so this call need not be the lead to grow.
      bool excused = false;
    };
    struct Parking {
      Time stalls_at;
      // Never, unless it waits for its client.
      std::optional<Time> evictable_at;
    };

    Caller caller_;
    size_t index_ = 0;
    absl::InlinedVector<Share, 2> shares_;
    int64_t pinned_ = 0;
    Request request_;
    absl::Status verdict_;
    std::optional<Wait> wait_;
    std::optional<Parking> parking_;
    Duration patience_ = kPatience;
  };

  struct Decisions {
    // Each has its verdict.
    std::vector<Account*> woken;
    // Stalled calls that must be ended.
    std::vector<Account*> evicted;
  };

  // `queue_limit` is the Places for each pool.
  MemoryPolicy(std::vector<Pool> pools, size_t queue_limit);

  // Fails with kTooLarge or kMemoryFull if no wait could get the call this much more.
  absl::Status CheckRoom(const Account& account, size_t pool, int64_t bytes) const;

  // Returns true if the account has its verdict, and false if it waits for a Review to give one.
  // Granted bytes count as held, and are kept from others until Taken.
  bool Ask(Account& account, const Request& request, Time now);
  // The call has allocated what it was granted, or has failed to.
  void Taken(Account& account);
  // Ends a wait, with kCancelled. Returns whether there was one.
  bool Withdraw(Account& account);

  // Records that the call has let go of memory, or has taken some over.
  void Adjust(Account& account, size_t pool, int64_t bytes);
  // The call uses resident tensors, which outlive their release until it ends.
  void Pin(Account& account, int64_t bytes);
  void Close(Account& account);

  // The call waits for other calls, or for its client, who has `grace` more time than usual.
  static void Park(Account& account, bool on_client, Duration grace, Time now);
  static void Unpark(Account& account, Time now);

  // Call when memory was freed, when a call started to wait, and every so often while any waits.
  Decisions Review(Time now);

  size_t waiting(size_t pool) const { return ledgers_[pool].shares.waiting(); }
  size_t open_accounts() const { return accounts_.size(); }

 private:
  class Reviewer;

  struct Ledger {
    Pool pool;
    Places places;
    FairShares shares;
    // Granted, and not yet allocated.
    int64_t promised = 0;
    const Account* lead = nullptr;
    // What the growing calls hold, apart from the lead.
    int64_t followers = 0;
    Account* guarded = nullptr;
    uint64_t guarded_since = 0;
    // How much more the calls that came after that may take.
    int64_t spare = 0;
  };

  void Open(Account& account);
  // What the account adds to `followers`.
  int64_t Following(const Account& account, size_t pool) const;
  bool IsLatecomer(const Account& account, size_t pool) const;
  void SetShare(Account& account, size_t pool, int64_t held, bool growing);

  // These are about the account's request.
  bool NeedsLead(const Account& account) const;
  bool WaitsForLead(const Account& account) const;
  void TakeLeadIfNeeded(const Account& account);
  bool MayGrant(const Account& account, int64_t used) const;
  void Grant(Account& account);
  void Unguard(Account& account);
  void EndWait(Account& account, absl::Status verdict);
  absl::Status ResidentsInTheWay(size_t pool, int64_t needed, int64_t resident) const;

  std::vector<Ledger> ledgers_;
  std::vector<Account*> accounts_;
  // Orders arrivals and grants.
  uint64_t events_ = 0;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_SCHEDULE_MEMORY_POLICY_H_
