#include "server/schedule/admission.h"

#include <algorithm>
#include <chrono>
#include <string>
#include <thread>
#include <utility>

namespace tensord {
namespace {

using Clock = std::chrono::steady_clock;

// For the rules that depend on time.
constexpr std::chrono::milliseconds kReviewPeriod(50);

// Reviews of a long queue take the lock for a while, so each is followed by a rest.
constexpr std::chrono::microseconds kRestPerWaiter(2);
constexpr size_t kFewWaiters = 32;

std::vector<MemoryPolicy::Pool> Describe(const std::vector<MemoryPool*>& pools, Stores& stores) {
  std::vector<MemoryPolicy::Pool> described;
  described.reserve(pools.size());
  for (const MemoryPool* pool : pools) {
    described.push_back({.device = pool->device() ? std::string(pool->device()->name()) : "",
                         .limit = pool->limit(),
                         .used = [pool] { return pool->stats().used; },
                         .resident = [pool, &stores] { return stores.BytesOn(pool->device()); }});
  }
  return described;
}

}  // namespace

Admission::Admission(std::vector<MemoryPool*> pools, Stores& stores, size_t queue_limit)
    : pools_(std::move(pools)),
      stores_(stores),
      policy_(Describe(pools_, stores), queue_limit),
      ticker_("tensord-memory", [this] { return Review(); }) {
  for (MemoryPool* pool : pools_) pool->set_release_listener([this] { NoteChange(); });
}

Admission::~Admission() {
  for (MemoryPool* pool : pools_) pool->set_release_listener(nullptr);
}

size_t Admission::IndexOf(const MemoryPool& pool) const {
  return std::ranges::find(pools_, &pool) - pools_.begin();
}

absl::Status Admission::CheckRoom(const Account& account, size_t pool, int64_t bytes) const {
  const std::scoped_lock lock(mutex_);
  return policy_.CheckRoom(account, pool, bytes);
}

bool Admission::Ask(Account& account, const MemoryPolicy::Request& request,
                    const Cancellation& cancellation) {
  const std::scoped_lock lock(mutex_);
  if (policy_.Ask(account, request, Clock::now())) return true;
  if (cancellation.cancelled()) return policy_.Withdraw(account);
  anyone_waits_ = true;
  ticker_.Wake();
  return false;
}

void Admission::Taken(Account& account) {
  const std::scoped_lock lock(mutex_);
  policy_.Taken(account);
  NoteChange();
}

void Admission::Withdraw(Account& account) {
  std::unique_lock lock(mutex_);
  if (!policy_.Withdraw(account)) return;
  NoteChange();
  auto wake = std::move(account.wake);
  lock.unlock();
  wake();
}

void Admission::Adjust(Account& account, size_t pool, int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  policy_.Adjust(account, pool, bytes);
  NoteChange();
}

void Admission::Pin(Account& account, int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  policy_.Pin(account, bytes);
}

void Admission::Close(Account& account) {
  if (!account.open()) return;
  const std::scoped_lock lock(mutex_);
  policy_.Close(account);
}

void Admission::Park(Account& account, bool on_client, MemoryPolicy::Duration grace) {
  if (!account.open()) return;
  const std::scoped_lock lock(mutex_);
  MemoryPolicy::Park(account, on_client, grace, Clock::now());
}

void Admission::Unpark(Account& account) {
  if (!account.open()) return;
  const std::scoped_lock lock(mutex_);
  MemoryPolicy::Unpark(account, Clock::now());
}

int64_t Admission::waiting(const MemoryPool& pool) const {
  const std::scoped_lock lock(mutex_);
  return static_cast<int64_t>(policy_.waiting(IndexOf(pool)));
}

size_t Admission::open_accounts() const {
  const std::scoped_lock lock(mutex_);
  return policy_.open_accounts();
}

void Admission::NoteChange() {
  if (anyone_waits_) ticker_.Wake();
}

Ticker::Pause Admission::Review() {
  for (const MemoryPool* pool : pools_) {
    if (waiting(*pool) > 0) stores_.DropCaches(pool->device());
  }
  std::vector<absl::AnyInvocable<void()>> wakes;
  size_t left = 0;
  {
    const std::scoped_lock lock(mutex_);
    const MemoryPolicy::Decisions decisions = policy_.Review(Clock::now());
    for (auto* account : decisions.evicted) static_cast<Account*>(account)->evict();
    for (auto* account : decisions.woken) {
      wakes.push_back(std::move(static_cast<Account*>(account)->wake));
    }
    for (size_t pool = 0; pool < pools_.size(); ++pool) left += policy_.waiting(pool);
    anyone_waits_ = left > 0;
  }
  for (auto& wake : wakes) wake();
  if (left == 0) return std::nullopt;
  if (left > kFewWaiters) std::this_thread::sleep_for(left * kRestPerWaiter);
  return kReviewPeriod;
}

}  // namespace tensord
