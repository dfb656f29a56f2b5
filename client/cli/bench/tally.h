#ifndef TENSORD_CLIENT_CLI_BENCH_TALLY_H_
#define TENSORD_CLIENT_CLI_BENCH_TALLY_H_

#include <cstdint>
#include <map>
#include <string>

#include "client/cli/bench/report.h"
#include "client/cli/bench/samples.h"

namespace tensord::cli::bench {

// How a request ended.
struct Outcome {
  // The reason; empty for an answer.
  std::string error;
  // What the server says that it spent.
  double queue_nanos = 0;
  double copy_nanos = 0;
  double compute_nanos = 0;
};

// A request's moments, from the start of the measurement.
struct Moments {
  double due_nanos = 0;
  // When the limit on outstanding requests let it go; not before `due_nanos`.
  double allowed_nanos = 0;
  double sent_nanos = 0;
  double ended_nanos = 0;
};

// Turns the requests of one load into its figures. It reads no clock.
class Tally {
 public:
  // A request that is not `paced` ended after the load had begun to wind down, so it counts for
  // latency but not for throughput.
  void Add(const Moments& moments, const Outcome& outcome, bool paced = true);
  // Requests that were never sent. Their waits so far lie evenly between these two, and count as
  // latencies, so that a server that stops answering does not look fast.
  void AddUnsent(int64_t count, double longest_nanos, double shortest_nanos);

  // At a rate, an overloaded server spends part of the measurement on these.
  void AddWarmupAnswer(double ended_nanos);

  int64_t ended() const { return ended_; }
  bool IsStable(const LoadLevel& level) const;

  // At a rate, `schedule_nanos` is the time over which the requests were due. `client_cores` is the
  // processor time of this process over the time that passed.
  LoadResult Summary(const LoadLevel& level, double schedule_nanos, double client_cores) const;

 private:
  Histogram latencies_;
  Batches batches_;
  Split sums_;
  double lateness_sum_ = 0;
  double quickest_nanos_ = 0;
  int64_t ended_ = 0;
  int64_t answered_ = 0;
  int64_t paced_answers_ = 0;
  int64_t warmup_answers_ = 0;
  double last_paced_nanos_ = 0;
  int64_t unsent_ = 0;
  std::map<std::string, int64_t> errors_;
};

}  // namespace tensord::cli::bench

#endif  // TENSORD_CLIENT_CLI_BENCH_TALLY_H_
