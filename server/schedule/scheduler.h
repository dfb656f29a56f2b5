#ifndef TENSORD_SERVER_SCHEDULE_SCHEDULER_H_
#define TENSORD_SERVER_SCHEDULE_SCHEDULER_H_

#include <array>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "kernels/core/cancellation.h"

namespace tensord {

enum class Priority : uint8_t { kHigh, kNormal, kLow };

// Runs work that is too long for an RPC thread, on threads of lower OS priority. Jobs go by cost
// into lanes, each with its own queue and threads, so a short job never waits for a long one.
// Costs are estimated nanoseconds on one core. Thread-safe.
class Scheduler {
 public:
  struct Options {
    // For each lane. All but the first start when they are needed.
    int runners = 1;
    // The most jobs that wait in one lane.
    size_t queue_limit = 1024;
    // A job up to this cost takes less than handing it to another thread.
    int64_t inline_cost = 0;
  };

  struct Job {
    int64_t cost = 0;
    Priority priority = Priority::kNormal;
    const Cancellation* cancellation = &Cancellation::Never();
    // Exempt from the queue limit: the job continues something that cannot be retried cheaply.
    bool must_run = false;
    absl::AnyInvocable<void()> run;
  };

  explicit Scheduler(Options options);
  // Runs the jobs that are left.
  ~Scheduler();

  // Whether the calling thread may do work of this cost without holding up shorter work.
  bool MayRunHere(int64_t cost) const;
  bool OnRunner() const;
  // The least cost that an RPC thread hands over.
  int64_t least_queued_cost() const { return options_.inline_cost + 1; }

  struct Load {
    int64_t running = 0;
    int64_t waiting = 0;
  };
  Load load() const;
  // How much later a job of this cost would end than on an idle device.
  int64_t EstimateWait(int64_t cost) const;

  // Returns false, dropping the job, if its lane is full. An accepted job always runs: a cancelled
  // one runs without waiting its turn, and must then only clean up.
  [[nodiscard]] bool Submit(Job job);

  // Call after cancelling a job that may be waiting.
  void ExpediteCancelled();

 private:
  static constexpr size_t kLanes = 3;
  static constexpr size_t kPriorities = 3;

  struct Lane {
    std::array<std::deque<Job>, kPriorities> queues;
    size_t waiting = 0;
    size_t idle_runners = 0;
    // The cost of the waiting and running jobs.
    double backlog = 0;
    std::vector<std::thread> runners;
    std::condition_variable wake;
  };

  void AddRunner(size_t lane_index);
  void Enqueue(size_t lane_index, Job job);
  void RunJobs(size_t lane_index);

  const Options options_;
  mutable std::mutex mutex_;
  std::array<Lane, kLanes> lanes_;
  bool stopping_ = false;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_SCHEDULE_SCHEDULER_H_
