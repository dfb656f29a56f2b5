#ifndef TENSORD_CLIENT_CLI_BENCH_LOAD_H_
#define TENSORD_CLIENT_CLI_BENCH_LOAD_H_

// Sends requests at a concurrency or at a rate, and times them.

#include <cstdint>
#include <functional>
#include <stop_token>

#include "client/cli/bench/report.h"
#include "client/cli/bench/tally.h"

namespace tensord::cli::bench {

struct LoadPlan {
  LoadLevel level;
  // At a rate. Requests that fall due beyond it wait their turn, with their clocks running.
  int64_t max_outstanding = 1;
  double warmup_seconds = 0;
  double seconds = 1;
  // At a concurrency, the run goes on for up to this long in all while it is not stable.
  double most_seconds = 0;
  uint64_t seed = 0;
  std::stop_token stop;
  // Called a few times a second with the share of the run that has passed.
  std::function<void(double)> progress;
};

// Starts a request without waiting for it. It must call `done` once, from any thread or at once.
// No two outstanding requests have the same `slot`, which counts from 0 and is as low as can be.
using Send = std::function<void(int64_t slot, std::function<void(const Outcome&)> done)>;

struct LoadRun {
  LoadResult result;
  // These two cover the warm-up too.
  int64_t requests_sent = 0;
  double client_seconds = 0;
};

// Returns once no request is outstanding.
LoadRun RunLoad(const LoadPlan& plan, const Send& send);

}  // namespace tensord::cli::bench

#endif  // TENSORD_CLIENT_CLI_BENCH_LOAD_H_
