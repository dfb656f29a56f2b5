// The rules for one request. memory_review.cc applies them to all waiters.

#include "server/schedule/memory_policy.h"

#include <algorithm>
#include <utility>

#include "kernels/core/error.h"
#include "kernels/core/shape.h"

namespace tensord {
namespace {

// How much earlier a call of high priority seems to have come, and how much later one of low.
constexpr std::chrono::seconds kPriorityStep(2);

// The part of the room that growing calls share beside the lead.
constexpr int64_t kFollowersPart = 8;

std::string LimitOf(const MemoryPolicy::Pool& pool) {
  return absl::StrCat("the limit of ", FormatBytes(pool.limit), pool.device.empty() ? "" : " on ",
                      pool.device);
}

std::string_view OtherRemedy(const MemoryPolicy::Pool& pool) {
  return pool.device.empty() ? "raise the server's --memory-limit" : "use the CPU";
}

}  // namespace

MemoryPolicy::MemoryPolicy(std::vector<Pool> pools, size_t queue_limit) {
  for (Pool& pool : pools) ledgers_.push_back({std::move(pool), Places(queue_limit)});
}

absl::Status MemoryPolicy::CheckRoom(const Account& account, size_t pool, int64_t bytes) const {
  const Pool& source = ledgers_[pool].pool;
  const int64_t used = source.used();
  if (bytes <= source.limit - used && bytes <= kMaxInt64 / 2) return absl::OkStatus();
  const int64_t held = std::min(account.held(pool), used);
  const int64_t needed = SaturatingAdd(held, bytes);
  if (needed > std::min(source.limit, kMaxInt64 / 2)) {
    return Error(Reason::kTooLarge, "needs ", FormatBytes(needed),
                 " of memory, which can never fit ", LimitOf(source), "; use smaller tensors, or ",
                 OtherRemedy(source));
  }
  const int64_t resident = std::min(source.resident(), used - held);
  return needed <= source.limit - resident ? absl::OkStatus()
                                           : ResidentsInTheWay(pool, needed, resident);
}

absl::Status MemoryPolicy::ResidentsInTheWay(size_t pool, int64_t needed, int64_t resident) const {
  const Pool& source = ledgers_[pool].pool;
  return Error(Reason::kMemoryFull, "needs at least ", FormatBytes(needed),
               " of memory, but resident tensors hold ", FormatBytes(resident), " of ",
               LimitOf(source), "; release some, or ", OtherRemedy(source));
}

bool MemoryPolicy::Ask(Account& account, const Request& request, Time now) {
  Open(account);
  account.request_ = request;
  Ledger& ledger = ledgers_[request.pool];
  // When others wait, the next Review says whose turn it is to lead.
  if (MayGrant(account, ledger.pool.used()) &&
      (ledger.shares.waiting() == 0 || !NeedsLead(account))) {
    Grant(account);
    account.verdict_ = absl::OkStatus();
    return true;
  }
  account.verdict_ = CheckRoom(account, request.pool, request.bytes);
  if (!account.verdict_.ok()) return true;
  if (!ledger.places.Take(account.caller_)) {
    account.verdict_ =
        Error(Reason::kBusy, "the server is busy: too many calls are waiting for memory; retry");
    return true;
  }
  ledger.shares.Enter(account.caller_);
  account.wait_ = {++events_, now + kPriorityStep * static_cast<int>(request.priority)};
  return false;
}

void MemoryPolicy::Taken(Account& account) {
  ledgers_[account.request_.pool].promised -= account.request_.bytes;
}

bool MemoryPolicy::Withdraw(Account& account) {
  if (!account.wait_) return false;
  EndWait(account, CallCancelled());
  return true;
}

void MemoryPolicy::Adjust(Account& account, size_t pool, int64_t bytes) {
  Open(account);
  const int64_t held = account.held(pool) + bytes;
  SetShare(account, pool, held, account.shares_[pool].growing);
}

void MemoryPolicy::Pin(Account& account, int64_t bytes) {
  Open(account);
  account.pinned_ = SaturatingAdd(account.pinned_, bytes);
}

void MemoryPolicy::Open(Account& account) {
  if (account.open()) return;
  account.shares_.resize(ledgers_.size());
  account.index_ = accounts_.size();
  accounts_.push_back(&account);
}

void MemoryPolicy::Close(Account& account) {
  if (!account.open()) return;
  for (size_t pool = 0; pool < ledgers_.size(); ++pool) SetShare(account, pool, 0, false);
  accounts_.back()->index_ = account.index_;
  accounts_[account.index_] = accounts_.back();
  accounts_.pop_back();
  account.shares_.clear();
  account.pinned_ = 0;
}

void MemoryPolicy::Park(Account& account, bool on_client, Duration grace, Time now) {
  account.parking_ = {now + grace + (on_client ? account.patience_ : kPatience)};
  if (on_client) account.parking_->evictable_at = now + grace + kLongestStall;
}

void MemoryPolicy::Unpark(Account& account, Time now) {
  // Patience is for the whole call, or a client could keep others waiting with a trickle.
  if (account.parking_->evictable_at) {
    account.patience_ =
        std::clamp(account.parking_->stalls_at - now, Duration::zero(), account.patience_);
  }
  account.parking_.reset();
}

int64_t MemoryPolicy::Following(const Account& account, size_t pool) const {
  const Account::Share& share = account.shares_[pool];
  const bool follows = share.growing && share.held > kTinyBytes && ledgers_[pool].lead != &account;
  return follows ? share.held : 0;
}

bool MemoryPolicy::IsLatecomer(const Account& account, size_t pool) const {
  const Ledger& ledger = ledgers_[pool];
  const Account::Share& share = account.shares_[pool];
  return ledger.guarded != nullptr && ledger.guarded != &account &&
         (share.held <= kTinyBytes || share.since > ledger.guarded_since);
}

void MemoryPolicy::SetShare(Account& account, size_t pool, int64_t held, bool growing) {
  Ledger& ledger = ledgers_[pool];
  Account::Share& share = account.shares_[pool];
  if (IsLatecomer(account, pool)) ledger.spare -= held - share.held;
  ledger.followers -= Following(account, pool);
  if (share.held <= kTinyBytes) share.since = ++events_;
  share.held = held;
  share.growing = growing && held > 0;
  if (ledger.lead == &account && !share.growing) ledger.lead = nullptr;
  ledger.followers += Following(account, pool);
}

bool MemoryPolicy::NeedsLead(const Account& account) const {
  const Request& request = account.request_;
  const Ledger& ledger = ledgers_[request.pool];
  const int64_t total = SaturatingAdd(account.held(request.pool), request.bytes);
  if (!request.growing || total <= kTinyBytes || ledger.lead == &account) return false;
  const int64_t others = ledger.followers - Following(account, request.pool);
  return total > (ledger.pool.limit - ledger.pool.resident()) / kFollowersPart - others;
}

bool MemoryPolicy::WaitsForLead(const Account& account) const {
  const bool excused = account.wait_ && account.wait_->excused;
  return ledgers_[account.request_.pool].lead != nullptr && !excused && NeedsLead(account);
}

void MemoryPolicy::TakeLeadIfNeeded(const Account& account) {
  Ledger& ledger = ledgers_[account.request_.pool];
  if (ledger.lead != nullptr || !NeedsLead(account)) return;
  ledger.followers -= Following(account, account.request_.pool);
  ledger.lead = &account;
}

bool MemoryPolicy::MayGrant(const Account& account, int64_t used) const {
  const Request& request = account.request_;
  const Ledger& ledger = ledgers_[request.pool];
  if (request.bytes == 0) return true;
  if (request.bytes > std::min(ledger.pool.limit, kMaxInt64 / 2) - used - ledger.promised) {
    return false;
  }
  if (IsLatecomer(account, request.pool) && request.bytes > ledger.spare) return false;
  return !WaitsForLead(account);
}

void MemoryPolicy::Grant(Account& account) {
  const Request& request = account.request_;
  Ledger& ledger = ledgers_[request.pool];
  TakeLeadIfNeeded(account);
  SetShare(account, request.pool, account.held(request.pool) + request.bytes, request.growing);
  ledger.promised += request.bytes;
  ledger.shares.Charge(account.caller_,
                       ShareCost(static_cast<double>(request.bytes), request.priority));
}

void MemoryPolicy::Unguard(Account& account) {
  const size_t pool = account.request_.pool;
  Ledger& ledger = ledgers_[pool];
  if (ledger.guarded != &account) return;
  ledger.guarded = nullptr;
  // It may have been made the lead ahead of time.
  if (ledger.lead == &account && !account.shares_[pool].growing) ledger.lead = nullptr;
}

void MemoryPolicy::EndWait(Account& account, absl::Status verdict) {
  Ledger& ledger = ledgers_[account.request_.pool];
  Unguard(account);
  ledger.shares.Exit(account.caller_);
  ledger.places.Return(account.caller_);
  account.wait_.reset();
  account.verdict_ = std::move(verdict);
}

}  // namespace tensord
