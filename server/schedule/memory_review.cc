// MemoryPolicy::Review: grants what fits, guards a waiter, and ends waits that nothing else would.

#include <algorithm>
#include <iterator>
#include <ranges>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "kernels/core/error.h"
#include "kernels/core/shape.h"
#include "server/schedule/memory_policy.h"

namespace tensord {

class MemoryPolicy::Reviewer {
 public:
  Reviewer(MemoryPolicy& policy, Time now) : policy_(policy), now_(now) {
    for (Account* account : policy_.accounts_) {
      if (account->wait_) waiters_.push_back(account);
    }
  }

  Decisions Run() && {
    if (waiters_.empty()) return {};
    for (size_t pool = 0; pool < policy_.ledgers_.size(); ++pool) outlooks_.push_back(Survey(pool));
    SortByTurn();
    for (Account* waiter : waiters_) Consider(*waiter);
    DropViable();
    ResolveDeadEnds();
    return std::move(decisions_);
  }

 private:
  struct Outlook {
    int64_t used = 0;
    // What will be free once the running calls have ended.
    int64_t room = 0;
    // In use, but by no resident tensor and in no account: mostly released tensors that calls pin.
    int64_t strays = 0;
    // Of the running calls in order: since when each holds memory, and the total up to it.
    std::vector<std::pair<uint64_t, int64_t>> holders;
  };

  bool IsRunning(const Account& account) const {
    return !account.wait_ && (!account.parking_ || now_ < account.parking_->stalls_at);
  }
  Outlook& OutlookOf(const Account& waiter) { return outlooks_[waiter.request_.pool]; }
  Ledger& LedgerOf(const Account& waiter) { return policy_.ledgers_[waiter.request_.pool]; }

  Outlook Survey(size_t pool) const {
    const Ledger& ledger = policy_.ledgers_[pool];
    Outlook outlook;
    if (ledger.shares.waiting() == 0) return outlook;
    outlook.used = ledger.pool.used();
    int64_t held = 0;
    int64_t pinned = 0;
    for (const Account* account : policy_.accounts_) {
      const Account::Share& share = account->shares_[pool];
      held += share.held;
      if (!IsRunning(*account)) continue;
      pinned = SaturatingAdd(pinned, account->pinned_);
      if (share.held > 0) outlook.holders.emplace_back(share.since, share.held);
    }
    std::ranges::sort(outlook.holders);
    int64_t running = 0;
    for (auto& [since, bytes] : outlook.holders) bytes = running += bytes;
    outlook.strays = std::max<int64_t>(outlook.used - ledger.pool.resident() - held, 0);
    // A reused block may be larger than its buffer, so running calls hold strays as well.
    const int64_t freed = running + std::min(outlook.strays, SaturatingAdd(pinned, running));
    outlook.room = SaturatingAdd(ledger.pool.limit - outlook.used, freed);
    return outlook;
  }

  static int64_t HeldSinceBefore(const Outlook& outlook, uint64_t event) {
    const auto after = std::ranges::lower_bound(outlook.holders, std::pair(event, int64_t{0}));
    return after == outlook.holders.begin() ? 0 : std::prev(after)->second;
  }

  void SortByTurn() {
    using Key = std::tuple<bool, FairShares::Turn, Time, uint64_t>;
    std::vector<std::pair<Key, Account*>> keyed;
    keyed.reserve(waiters_.size());
    for (Account* waiter : waiters_) {
      const Ledger& ledger = LedgerOf(*waiter);
      keyed.emplace_back(Key(ledger.guarded != waiter, ledger.shares.TurnOf(waiter->caller_),
                             waiter->wait_->rank, waiter->wait_->arrival),
                         waiter);
    }
    std::ranges::sort(keyed);
    std::ranges::copy(std::views::values(keyed), waiters_.begin());
  }

  void Consider(Account& waiter) {
    const Request& request = waiter.request_;
    if (policy_.MayGrant(waiter, OutlookOf(waiter).used)) {
      CountAsRunning(waiter);
      policy_.Grant(waiter);
      served_.insert(waiter.caller_.key);
      Wake(waiter, absl::OkStatus());
      return;
    }
    if (absl::Status status = policy_.CheckRoom(waiter, request.pool, request.bytes);
        !status.ok()) {
      Refuse(waiter, std::move(status));
      return;
    }
    UpdateGuard(waiter);
  }

  void UpdateGuard(Account& waiter) {
    Ledger& ledger = LedgerOf(waiter);
    const Outlook& outlook = OutlookOf(waiter);
    const int64_t surplus = outlook.room - waiter.request_.bytes;
    if (ledger.guarded == nullptr && !served_.contains(waiter.caller_.key) &&
        !policy_.WaitsForLead(waiter) &&
        surplus >= HeldSinceBefore(outlook, waiter.wait_->arrival)) {
      ledger.guarded = &waiter;
      ledger.guarded_since = ++policy_.events_;
      policy_.TakeLeadIfNeeded(waiter);
    }
    if (ledger.guarded != &waiter) return;
    // Holding others back would not help it, and it may need them to finish.
    if (surplus < 0 || policy_.WaitsForLead(waiter)) {
      policy_.Unguard(waiter);
      return;
    }
    const int64_t late =
        HeldSinceBefore(outlook, UINT64_MAX) - HeldSinceBefore(outlook, ledger.guarded_since);
    ledger.spare = surplus - late - ledger.promised;
  }

  void CountAsRunning(const Account& account) {
    for (size_t pool = 0; pool < outlooks_.size(); ++pool) {
      outlooks_[pool].room = SaturatingAdd(outlooks_[pool].room, account.held(pool));
      if (policy_.ledgers_[pool].lead == &account) moving_leads_.push_back(&account);
    }
  }

  void Wake(Account& waiter, absl::Status verdict) {
    policy_.EndWait(waiter, std::move(verdict));
    decisions_.woken.push_back(&waiter);
  }

  void Refuse(Account& waiter, absl::Status status) {
    CountAsRunning(waiter);
    Wake(waiter, std::move(status));
  }

  bool WaitsForStuckLead(const Account& waiter) {
    const Account* lead = LedgerOf(waiter).lead;
    return lead != nullptr && !IsRunning(*lead) && std::ranges::count(moving_leads_, lead) == 0 &&
           policy_.WaitsForLead(waiter);
  }

  // Leaves in `waiters_` those whose turn would never come.
  void DropViable() {
    const auto leaves = [&](Account* waiter) {
      if (!waiter->wait_) return true;
      if (waiter->request_.bytes > OutlookOf(*waiter).room || WaitsForStuckLead(*waiter)) {
        return false;
      }
      waiter->wait_->stuck_since.reset();
      CountAsRunning(*waiter);
      return true;
    };
    while (std::erase_if(waiters_, leaves) > 0) {
    }
  }

  void ResolveDeadEnds() {
    std::vector<Account*> overdue;
    bool excused = false;
    for (Account* waiter : waiters_) {
      Account::Wait& wait = *waiter->wait_;
      if (WaitsForStuckLead(*waiter)) excused = wait.excused = true;
      wait.stuck_since = wait.stuck_since.value_or(now_);
      if (now_ - *wait.stuck_since >= kDoubt) overdue.push_back(waiter);
    }
    if (excused || overdue.empty() || EvictStalled()) return;
    std::ranges::sort(overdue, std::greater(), [](const Account* a) { return a->wait_->arrival; });
    RefuseHopeless(overdue);
    // The rest wait for each other, and the youngest make way.
    for (Account* waiter : overdue) {
      const auto holds = [](const Account::Share& share) { return share.held > 0; };
      if (!waiter->wait_ || std::ranges::none_of(waiter->shares_, holds)) continue;
      DropViable();
      if (waiter->wait_->stuck_since) Refuse(*waiter, Busy(*waiter));
    }
  }

  bool IsInTheWay(const Account& account, size_t pool) const {
    return account.held(pool) > 0 ||
           (account.pinned_ > 0 && outlooks_[pool].strays >= account.pinned_);
  }

  bool EvictStalled() {
    std::vector<size_t> short_pools;
    for (const Account* waiter : waiters_) {
      const size_t pool = waiter->request_.pool;
      if (std::ranges::count(short_pools, pool) == 0) short_pools.push_back(pool);
    }
    for (Account* account : policy_.accounts_) {
      const auto in_the_way = [&](size_t pool) { return IsInTheWay(*account, pool); };
      if (!account->parking_ || now_ < account->parking_->evictable_at.value_or(Time::max()) ||
          std::ranges::none_of(short_pools, in_the_way)) {
        continue;
      }
      account->parking_ = {now_ + kPatience};
      decisions_.evicted.push_back(account);
    }
    return !decisions_.evicted.empty();
  }

  // Refuses those that would not fit even if all the other waiters left.
  void RefuseHopeless(const std::vector<Account*>& overdue) {
    for (size_t pool = 0; pool < outlooks_.size(); ++pool) {
      int64_t room = outlooks_[pool].room;
      for (const Account* waiter : waiters_) room += waiter->wait_ ? waiter->held(pool) : 0;
      const bool stalls = std::ranges::any_of(policy_.accounts_, [&](const Account* account) {
        return account->parking_ && !IsRunning(*account) && IsInTheWay(*account, pool);
      });
      const int64_t resident = policy_.ledgers_[pool].pool.resident();
      for (Account* waiter : overdue) {
        if (!waiter->wait_ || waiter->request_.pool != pool) continue;
        const int64_t needed = waiter->held(pool) + waiter->request_.bytes;
        if (needed <= room) continue;
        Refuse(*waiter,
               stalls || resident == 0
                   ? Busy(*waiter)
                   : policy_.ResidentsInTheWay(pool, needed, resident + outlooks_[pool].strays));
      }
    }
  }

  static absl::Status Busy(const Account& waiter) {
    return Error(Reason::kBusy, "the server is busy: the call needs ",
                 FormatBytes(waiter.request_.bytes),
                 " more memory, which waiting calls or slow transfers hold; retry");
  }

  MemoryPolicy& policy_;
  const Time now_;
  std::vector<Account*> waiters_;
  std::vector<Outlook> outlooks_;
  // Leads that wait, but whose turn will come.
  std::vector<const Account*> moving_leads_;
  // Callers that have just had their turn.
  absl::flat_hash_set<Caller::Key> served_;
  Decisions decisions_;
};

MemoryPolicy::Decisions MemoryPolicy::Review(Time now) { return Reviewer(*this, now).Run(); }

}  // namespace tensord
