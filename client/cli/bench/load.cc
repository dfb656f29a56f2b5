#include "client/cli/bench/load.h"

#include <sys/prctl.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <condition_variable>
#include <ctime>
#include <mutex>
#include <optional>
#include <random>
#include <utility>
#include <vector>

namespace tensord::cli::bench {
namespace {

using Clock = std::chrono::steady_clock;

constexpr double kTickNanos = 2e8;
// How long after the last request was due a backlog may still be sent.
constexpr double kCatchUpNanos = 1e9;
constexpr int64_t kLeastRequests = 3;
constexpr double kStabilityCheckNanos = 1e8;

double ProcessSeconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

// The times at which an open loop's requests fall due. Nothing that the server does moves them.
class Schedule {
 public:
  explicit Schedule(const LoadPlan& plan)
      : gap_(1e9 / plan.level.rate),
        poisson_(plan.level.poisson),
        random_(plan.seed),
        warmups_(std::ceil(plan.level.rate * plan.warmup_seconds)),
        left_(warmups_ + std::max<int64_t>(std::llround(plan.level.rate * plan.seconds), 1)) {}

  double due() const { return due_; }
  int64_t left() const { return left_; }
  int64_t warmups_left() const { return warmups_; }
  // When the request after the last would be due; an estimate while random gaps remain.
  double end() const { return due_ + left_ * gap_; }
  double gap() const { return gap_; }

  // When the first request that counts is due.
  double start() const { return due_ + warmups_ * gap_; }

  void SkipWarmups() {
    due_ = start();
    left_ -= std::exchange(warmups_, 0);
  }

  void Advance() {
    due_ += poisson_ ? gap_ * std::exponential_distribution<>()(random_) : gap_;
    --left_;
    if (warmups_ > 0) --warmups_;
  }

 private:
  double gap_;
  bool poisson_;
  std::mt19937_64 random_;
  int64_t warmups_;
  int64_t left_;
  double due_ = 0;
};

// Requests are sent by whichever thread finds one ready, so an answer is followed by the next
// request without waking another thread. Times are nanoseconds since `origin_`.
class Driver {
 public:
  Driver(const LoadPlan& plan, const Send& send)
      : plan_(plan),
        send_(send),
        limit_(plan.level.rate > 0 ? plan.max_outstanding : plan.level.concurrency) {
    if (plan.level.rate > 0) schedule_.emplace(plan);
    for (int64_t slot = limit_; slot-- > 0;) free_slots_.push_back(slot);
  }

  LoadRun Run();

 private:
  using Lock = std::unique_lock<std::mutex>;

  double Now() const {
    return std::chrono::duration<double, std::nano>(Clock::now() - origin_).count();
  }
  bool IsOver() const { return winding_down_ && std::ssize(free_slots_) == limit_ && !sending_; }

  // These need the mutex.
  void SendWhatIsReady(Lock& lock);
  void SendOne(double now, Lock& lock);
  void PaceOpenLoop(double now);
  void PaceClosedLoop(double now);

  void OnEnd(int64_t slot, Moments moments, bool measured, const Outcome& outcome);

  const LoadPlan& plan_;
  const Send& send_;
  const int64_t limit_;
  const Clock::time_point origin_ = Clock::now();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<Schedule> schedule_;
  std::vector<int64_t> free_slots_;
  // When a slot last came free with all taken.
  double unblocked_at_ = 0;
  bool sending_ = false;
  bool winding_down_ = false;
  int64_t sent_ = 0;
  int64_t ended_ = 0;
  // Set when the warm-up ends.
  std::optional<double> start_;
  double check_at_ = 0;
  Tally tally_;
};

void Driver::SendWhatIsReady(Lock& lock) {
  if (sending_) return;
  sending_ = true;
  while (!winding_down_) {
    const double now = Now();
    winding_down_ = plan_.stop.stop_requested();
    if (schedule_) PaceOpenLoop(now);
    if (winding_down_ || free_slots_.empty() || (schedule_ && schedule_->due() > now)) break;
    SendOne(now, lock);
  }
  sending_ = false;
}

void Driver::SendOne(double now, Lock& lock) {
  Moments moments = {now, now, now};
  bool measured = true;
  if (schedule_) {
    moments.due_nanos = schedule_->due();
    moments.allowed_nanos = std::max(moments.due_nanos, unblocked_at_);
    measured = schedule_->warmups_left() == 0;

    schedule_->Advance();
    winding_down_ = schedule_->left() == 0;
  }
  const int64_t slot = free_slots_.back();
  free_slots_.pop_back();
  ++sent_;
  lock.unlock();
  send_(slot, [=, this](const Outcome& outcome) { OnEnd(slot, moments, measured, outcome); });
  lock.lock();
}

void Driver::PaceOpenLoop(double now) {
  // A backlog from the warm-up must not use up the measurement's time.
  if (!start_ && now >= schedule_->start()) {
    schedule_->SkipWarmups();
    start_ = schedule_->due();
  }
  const double last_due = schedule_->end() - schedule_->gap();
  if (now < last_due + kCatchUpNanos) return;
  tally_.AddUnsent(schedule_->left(), now - schedule_->due(), now - last_due);
  winding_down_ = true;
}

// The measurement starts and ends at the end of a request, so that it spans whole ones.
void Driver::PaceClosedLoop(double now) {
  if (!start_) {
    if (now >= plan_.warmup_seconds * 1e9 && ended_ >= limit_) start_ = now;
    return;
  }
  const double seconds = (now - *start_) / 1e9;
  if (seconds < plan_.seconds || tally_.ended() < std::max(kLeastRequests, limit_)) return;
  if (now < check_at_) return;
  check_at_ = now + kStabilityCheckNanos;
  winding_down_ |= seconds >= plan_.most_seconds || tally_.IsStable(plan_.level);
}

void Driver::OnEnd(int64_t slot, Moments moments, bool measured, const Outcome& outcome) {
  const double now = Now();
  Lock lock(mutex_);
  ++ended_;
  if (schedule_ && !winding_down_) PaceOpenLoop(now);
  if (measured && start_) {
    tally_.Add({moments.due_nanos - *start_, moments.allowed_nanos - *start_,
                moments.sent_nanos - *start_, now - *start_},
               outcome, /*paced=*/schedule_ || !winding_down_);
  } else if (start_ && outcome.error.empty()) {
    tally_.AddWarmupAnswer(now - *start_);
  }
  if (!schedule_) PaceClosedLoop(now);
  if (free_slots_.empty()) unblocked_at_ = now;
  // Run sleeps without a care for the schedule while it can send nothing.
  const bool was_blocked = free_slots_.empty();
  free_slots_.push_back(slot);
  SendWhatIsReady(lock);
  if (IsOver() || (schedule_ && was_blocked && !free_slots_.empty())) changed_.notify_one();
}

LoadRun Driver::Run() {
  const double processor_start = ProcessSeconds();
  double tick_at = kTickNanos;
  Lock lock(mutex_);
  for (SendWhatIsReady(lock); !IsOver(); SendWhatIsReady(lock)) {
    double wake_at = tick_at;
    if (schedule_ && !winding_down_ && !free_slots_.empty()) {
      // While another thread sends, it takes what is due; look again soon, but do not spin.
      wake_at = std::min(wake_at, std::max(schedule_->due(), sending_ ? Now() + 5e4 : 0));
    }
    changed_.wait_until(lock, origin_ + std::chrono::nanoseconds(std::llround(wake_at)));
    const double now = Now();
    if (now < tick_at) continue;
    tick_at = now + kTickNanos;
    lock.unlock();
    if (plan_.progress) {
      plan_.progress(std::min(now / 1e9 / (plan_.warmup_seconds + plan_.seconds), 1.0));
    }
    lock.lock();
  }
  const double client_seconds = ProcessSeconds() - processor_start;
  LoadResult result =
      tally_.Summary(plan_.level, schedule_ ? schedule_->end() - start_.value_or(0) : 0,
                     client_seconds * 1e9 / Now());
  result.max_outstanding = limit_;
  return {std::move(result), sent_, client_seconds};
}

}  // namespace

LoadRun RunLoad(const LoadPlan& plan, const Send& send) {
  // By default Linux wakes a sleeper 50 microseconds late, which would count as latency.
  prctl(PR_SET_TIMERSLACK, 1UL);
  return Driver(plan, send).Run();
}

}  // namespace tensord::cli::bench
