#include "server/schedule/scheduler.h"

#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <system_error>
#include <utility>

namespace tensord {
namespace {

constexpr int64_t kShortCost = 2'000'000;
constexpr int64_t kMediumCost = 100'000'000;

// So that RPC threads preempt runners, and the oneTBB workers that inherit this from them.
constexpr int kNiceness = 10;

thread_local Scheduler* current_scheduler = nullptr;
thread_local size_t current_lane = 0;
// What the job on this thread adds to the backlog.
thread_local int64_t current_cost = 0;

size_t LaneFor(int64_t cost) {
  if (cost <= kShortCost) return 0;
  return cost <= kMediumCost ? 1 : 2;
}

// A caller pays up front, and one wild estimate that it then cancels must not bar it for hours.
double Price(int64_t cost) { return std::min(static_cast<double>(cost), 60e9); }

}  // namespace

Scheduler::Scheduler(Options options)
    : options_(options),
      lanes_{Lane(options.queue_limit), Lane(options.queue_limit), Lane(options.queue_limit)} {
  const std::scoped_lock lock(mutex_);
  for (size_t lane_index = 0; lane_index < kLanes; ++lane_index) AddRunner(lane_index);
}

Scheduler::~Scheduler() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  for (Lane& lane : lanes_) {
    lane.wake.notify_all();
    for (std::thread& runner : lane.runners) runner.join();
  }
}

bool Scheduler::MayRunHere(int64_t cost) const {
  return OnRunner() ? LaneFor(cost) <= current_lane : cost <= options_.inline_cost;
}

bool Scheduler::OnRunner() const { return current_scheduler == this; }

Scheduler::Load Scheduler::load() const {
  const std::scoped_lock lock(mutex_);
  Load load;
  for (const Lane& lane : lanes_) {
    load.running += static_cast<int64_t>(lane.runners.size() - lane.idle_runners);
    load.waiting += static_cast<int64_t>(lane.waiting());
  }
  return load;
}

int64_t Scheduler::EstimateWait(int64_t cost) const {
  if (cost <= options_.inline_cost) return 0;
  const std::scoped_lock lock(mutex_);
  return static_cast<int64_t>(
      std::min<absl::int128>(lanes_[LaneFor(cost)].backlog / options_.runners, INT64_MAX / 2));
}

bool Scheduler::Submit(Job job) {
  const size_t lane_index = LaneFor(job.cost);
  Lane& lane = lanes_[lane_index];
  std::unique_lock lock(mutex_);
  if (job.cancellation->cancelled()) {
    lock.unlock();
    Expedite(std::move(job.run));
    return true;
  }
  if (!job.must_run && !lane.places.Take(job.caller)) return false;
  lane.backlog += job.cost;
  const Caller caller = job.caller;
  const Cancellation* cancellation = job.cancellation;
  const Priority priority = job.resumed ? Priority::kHigh : job.priority;
  const double price = job.resumed ? 0 : Price(job.cost);
  const auto position = lane.queue.Push(caller, priority, price, std::move(job));
  if (cancellation != &Cancellation::Never()) cancellable_[cancellation] = {lane_index, position};
  AddRunnerIfShort(lane_index);
  lock.unlock();
  lane.wake.notify_one();
  return true;
}

void Scheduler::Expedite(absl::AnyInvocable<void()> run) {
  {
    const std::scoped_lock lock(mutex_);
    lanes_[0].urgent.push_back(std::move(run));
    AddRunnerIfShort(0);
  }
  lanes_[0].wake.notify_one();
}

void Scheduler::Withdraw(const Cancellation& cancellation) {
  std::unique_lock lock(mutex_);
  const auto found = cancellable_.find(&cancellation);
  if (found == cancellable_.end()) return;
  Lane& lane = lanes_[found->second.lane_index];
  Job job = lane.queue.Remove(found->second.position);
  NoteLeft(lane, job);
  lane.backlog -= job.cost;
  lock.unlock();
  Expedite(std::move(job.run));
}

void Scheduler::ChargeHere(const Caller& caller, Priority priority, int64_t cost) {
  if (!OnRunner()) return;
  const std::scoped_lock lock(mutex_);
  lanes_[current_lane].queue.Charge(caller, priority, Price(cost));
}

void Scheduler::NoteLeft(Lane& lane, const Job& job) {
  cancellable_.erase(job.cancellation);
  if (!job.must_run) lane.places.Return(job.caller);
}

void Scheduler::NoteWorkDone() {
  if (current_cost == 0) return;
  const std::scoped_lock lock(current_scheduler->mutex_);
  current_scheduler->lanes_[current_lane].backlog -= std::exchange(current_cost, 0);
}

Scheduler::Job Scheduler::TakeNext(Lane& lane) {
  Job job;
  if (lane.urgent.empty()) {
    job = lane.queue.Pop();
    NoteLeft(lane, job);
  } else {
    job.run = std::move(lane.urgent.front());
    lane.urgent.pop_front();
  }
  return job;
}

void Scheduler::AddRunnerIfShort(size_t lane_index) {
  const Lane& lane = lanes_[lane_index];
  if (lane.waiting() <= lane.idle_runners || std::ssize(lane.runners) >= options_.runners) return;
  try {
    AddRunner(lane_index);
  } catch (const std::system_error&) {
    // The system has no thread to spare, so the job waits for a runner that the lane has.
    return;
  }
}

void Scheduler::AddRunner(size_t lane_index) {
  lanes_[lane_index].runners.emplace_back(&Scheduler::RunJobs, this, lane_index);
  ++lanes_[lane_index].idle_runners;
}

void Scheduler::RunJobs(size_t lane_index) {
  current_scheduler = this;
  current_lane = lane_index;
  pthread_setname_np(pthread_self(), "tensord-runner");
  // On Linux, niceness belongs to the thread. A runner may have inherited it from another.
  setpriority(PRIO_PROCESS, gettid(), getpriority(PRIO_PROCESS, getpid()) + kNiceness);
  Lane& lane = lanes_[lane_index];
  std::unique_lock lock(mutex_);
  while (true) {
    lane.wake.wait(lock, [&] { return lane.waiting() > 0 || stopping_; });
    if (lane.waiting() == 0) return;
    Job job = TakeNext(lane);
    --lane.idle_runners;
    current_cost = job.cost;
    lock.unlock();
    std::exchange(job.run, nullptr)();
    lock.lock();
    ++lane.idle_runners;
    lane.backlog -= std::exchange(current_cost, 0);
  }
}

}  // namespace tensord
