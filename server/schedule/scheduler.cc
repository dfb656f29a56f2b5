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

thread_local const Scheduler* current_scheduler = nullptr;
thread_local size_t current_lane = 0;

size_t LaneFor(int64_t cost) {
  if (cost <= kShortCost) return 0;
  return cost <= kMediumCost ? 1 : 2;
}

}  // namespace

Scheduler::Scheduler(Options options) : options_(options) {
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
    load.waiting += static_cast<int64_t>(lane.waiting);
  }
  return load;
}

int64_t Scheduler::EstimateWait(int64_t cost) const {
  if (cost <= options_.inline_cost) return 0;
  const std::scoped_lock lock(mutex_);
  return static_cast<int64_t>(
      std::clamp(lanes_[LaneFor(cost)].backlog / options_.runners, 0.0, 0x1p62));
}

bool Scheduler::Submit(Job job) {
  size_t lane_index = LaneFor(job.cost);
  {
    const std::scoped_lock lock(mutex_);
    if (job.cancellation->cancelled()) {
      lane_index = 0;
      job.priority = Priority::kHigh;
    } else if (!job.must_run && lanes_[lane_index].waiting >= options_.queue_limit) {
      return false;
    }
    Enqueue(lane_index, std::move(job));
  }
  lanes_[lane_index].wake.notify_one();
  return true;
}

void Scheduler::ExpediteCancelled() {
  const std::scoped_lock lock(mutex_);
  std::vector<Job> cancelled;
  for (Lane& lane : lanes_) {
    for (std::deque<Job>& queue : lane.queues) {
      for (Job& job : queue) {
        if (!job.cancellation->cancelled()) continue;
        lane.backlog -= static_cast<double>(std::exchange(job.cost, 0));
        cancelled.push_back(std::exchange(job, {}));
      }
      lane.waiting -= std::erase_if(queue, [](const Job& job) { return job.run == nullptr; });
    }
  }
  for (Job& job : cancelled) {
    job.priority = Priority::kHigh;
    Enqueue(0, std::move(job));
    lanes_[0].wake.notify_one();
  }
}

void Scheduler::Enqueue(size_t lane_index, Job job) {
  Lane& lane = lanes_[lane_index];
  lane.backlog += static_cast<double>(job.cost);
  lane.queues[static_cast<size_t>(job.priority)].push_back(std::move(job));
  ++lane.waiting;
  if (lane.waiting <= lane.idle_runners || std::ssize(lane.runners) >= options_.runners) return;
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
    lane.wake.wait(lock, [&] { return lane.waiting > 0 || stopping_; });
    if (lane.waiting == 0) return;
    std::deque<Job>& queue = *std::ranges::find_if_not(lane.queues, &std::deque<Job>::empty);
    absl::AnyInvocable<void()> run = std::move(queue.front().run);
    const auto cost = static_cast<double>(queue.front().cost);
    queue.pop_front();
    --lane.waiting;
    --lane.idle_runners;
    lock.unlock();
    std::exchange(run, nullptr)();
    lock.lock();
    lane.backlog -= cost;
    ++lane.idle_runners;
  }
}

}  // namespace tensord
