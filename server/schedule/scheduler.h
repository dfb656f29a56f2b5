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

#include "absl/container/flat_hash_map.h"
#include "absl/functional/any_invocable.h"
#include "absl/numeric/int128.h"
#include "kernels/core/cancellation.h"
#include "server/schedule/caller.h"
#include "server/schedule/fair_queue.h"

namespace tensord {

// Runs work that is too long for an RPC thread, on threads of lower OS priority. Jobs go by cost
// into lanes, each with its own FairQueue and threads, so a short job never waits for a long one.
// Costs are estimated nanoseconds on one core. Thread-safe.
class Scheduler {
 public:
  struct Options {
    // For each lane. All but the first start when they are needed.
    int runners = 1;
    // The Places of one lane.
    size_t queue_limit = 2048;
    // A job up to this cost takes less than handing it to another thread.
    int64_t inline_cost = 0;
  };

  struct Job {
    int64_t cost = 0;
    Caller caller;
    Priority priority = Priority::kNormal;
    // No two waiting jobs may share one, other than Never().
    const Cancellation* cancellation = &Cancellation::Never();
    // Exempt from the queue limit: the job continues something that cannot be retried cheaply.
    bool must_run = false;
    // It has had its turn and paid for it, but then had to wait for something else.
    bool resumed = false;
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

  // Returns false, dropping the job, if its caller gets no place. An accepted job always runs: a
  // cancelled one runs without waiting its turn, and must then only clean up.
  [[nodiscard]] bool Submit(Job job);
  // Runs something brief, such as the end of a failed call, ahead of all jobs.
  void Expedite(absl::AnyInvocable<void()> run);
  // Call after cancelling a job that may be waiting.
  void Withdraw(const Cancellation& cancellation);

  // Counts work that a job goes on to do, where MayRunHere allows it, against its caller's share.
  void ChargeHere(const Caller& caller, Priority priority, int64_t cost);

  // Says that the job on this thread, if any, has done its work. A response can reach its client
  // before the job returns, and the client's next call must not find it in the backlog.
  static void NoteWorkDone();

 private:
  static constexpr size_t kLanes = 3;

  struct Lane {
    explicit Lane(size_t queue_limit) : places(queue_limit) {}
    size_t waiting() const { return urgent.size() + queue.size(); }

    std::deque<absl::AnyInvocable<void()>> urgent;
    FairQueue<Job> queue;
    Places places;
    size_t idle_runners = 0;
    // The cost of the waiting and running jobs.
    absl::int128 backlog = 0;
    std::vector<std::thread> runners;
    std::condition_variable wake;
  };

  struct Queued {
    size_t lane_index;
    FairQueue<Job>::Position position;
  };

  // These need the lock.
  void AddRunner(size_t lane_index);
  void AddRunnerIfShort(size_t lane_index);
  void NoteLeft(Lane& lane, const Job& job);
  Job TakeNext(Lane& lane);

  void RunJobs(size_t lane_index);

  const Options options_;
  mutable std::mutex mutex_;
  std::array<Lane, kLanes> lanes_;
  absl::flat_hash_map<const Cancellation*, Queued> cancellable_;
  bool stopping_ = false;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_SCHEDULE_SCHEDULER_H_
