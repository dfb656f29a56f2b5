#include "client/cpp/internal/lease_keeper.h"

#include <algorithm>
#include <utility>

#include "absl/time/clock.h"

namespace tensord::inline client {
namespace {

// How long a small tensor's release waits for others to share its RPC.
constexpr std::chrono::milliseconds kBatchDelay(20);
constexpr absl::Duration kLongestWait = absl::Seconds(2);

}  // namespace

LeaseKeeper::LeaseKeeper(Rpc renew, Rpc release)
    : renew_(std::move(renew)), release_(std::move(release)) {}

LeaseKeeper::~LeaseKeeper() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  if (thread_.joinable()) thread_.join();
}

LeaseKeeper::Ticket LeaseKeeper::Hold(const std::string& handle, absl::Duration lease) {
  const std::scoped_lock lock(mutex_);
  Held& held = held_[handle];
  if (held.owners++ == 0) held.ticket = ++last_ticket_;
  Schedule(held, lease);
  return held.ticket;
}

void LeaseKeeper::Drop(const std::string& handle, Ticket ticket, int64_t size_bytes) {
  const std::scoped_lock lock(mutex_);
  const auto found = held_.find(handle);
  if (found == held_.end() || found->second.ticket != ticket || --found->second.owners > 0) return;
  held_.erase(found);
  Enqueue(handle, size_bytes);
}

void LeaseKeeper::Forget(const std::string& handle) {
  const std::scoped_lock lock(mutex_);
  held_.erase(handle);
}

void LeaseKeeper::SetLease(const std::string& handle, absl::Duration lease) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = held_.find(handle); found != held_.end()) Schedule(found->second, lease);
}

void LeaseKeeper::Discard(std::string handle) {
  const std::scoped_lock lock(mutex_);
  Enqueue(std::move(handle), 0);
}

void LeaseKeeper::AwaitReleases(int64_t least_bytes, absl::Time deadline) {
  std::unique_lock lock(mutex_);
  if (released_count_ == dropped_count_ || unreleased_bytes_ < least_bytes) return;
  WakeBy(release_at_, Clock::now());
  const int64_t awaited = dropped_count_;
  const absl::Duration wait = std::clamp(deadline - absl::Now(), {}, kLongestWait);
  released_.wait_for(lock, absl::ToChronoNanoseconds(wait),
                     [&] { return released_count_ >= awaited; });
}

void LeaseKeeper::Schedule(Held& held, absl::Duration lease) {
  // A quarter leaves room for renewals that fail.
  const absl::Duration period = std::clamp(lease / 4, absl::Milliseconds(10), absl::Hours(1));
  held.period = absl::ToChronoNanoseconds(period);
  held.renew_at = Clock::now() + held.period;
  WakeBy(renew_at_, held.renew_at);
}

void LeaseKeeper::Enqueue(std::string handle, int64_t size_bytes) {
  dropped_.push_back(std::move(handle));
  ++dropped_count_;
  unreleased_bytes_ += size_bytes;
  WakeBy(release_at_, unreleased_bytes_ < kUrgentBytes ? Clock::now() + kBatchDelay : Clock::now());
}

void LeaseKeeper::WakeBy(Clock::time_point& alarm, Clock::time_point time) {
  if (time >= alarm) return;
  alarm = time;
  if (!thread_.joinable()) thread_ = std::thread(&LeaseKeeper::Work, this);
  wake_.notify_one();
}

void LeaseKeeper::SendReleases(std::unique_lock<std::mutex>& lock) {
  release_at_ = Clock::time_point::max();
  const std::vector<std::string> handles = std::exchange(dropped_, {});
  const int64_t bytes = unreleased_bytes_;
  if (handles.empty()) return;
  lock.unlock();
  release_(handles);
  lock.lock();
  unreleased_bytes_ -= bytes;
  released_count_ += std::ssize(handles);
  released_.notify_all();
}

void LeaseKeeper::SendRenewals(std::unique_lock<std::mutex>& lock) {
  const Clock::time_point now = Clock::now();
  std::vector<std::string> handles;
  renew_at_ = Clock::time_point::max();
  for (auto& [handle, held] : held_) {
    // Renewing early gathers tensors of all ages into few batches.
    if (held.renew_at - held.period / 2 <= now) {
      handles.push_back(handle);
      held.renew_at = now + held.period;
    }
    renew_at_ = std::min(renew_at_, held.renew_at);
  }
  if (handles.empty()) return;
  lock.unlock();
  renew_(handles);
  lock.lock();
}

void LeaseKeeper::Work() {
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    const Clock::time_point alarm = std::min(renew_at_, release_at_);
    if (alarm > Clock::now()) {
      // With an old glibc, a wait until time_point::max() overflows and returns at once.
      wake_.wait_until(lock, std::min(alarm, Clock::now() + std::chrono::hours(1)));
    } else if (alarm == renew_at_) {
      SendRenewals(lock);
    } else {
      SendReleases(lock);
    }
  }
  SendReleases(lock);
}

}  // namespace tensord::inline client
