#ifndef TENSORD_SERVER_BENCHMARK_REPEATS_H_
#define TENSORD_SERVER_BENCHMARK_REPEATS_H_

#include <cstddef>
#include <cstdint>
#include <vector>

namespace tensord::benchmark {

// No run starts after this long, and none that is expected to take longer.
inline constexpr double kLongestSeconds = 60;
inline constexpr int64_t kMostRuns = 100'000;

struct RepeatLimits {
  double max_seconds = 1;
  int64_t min_runs = 3;
  int64_t max_runs = kMostRuns;
  double tolerance = 0.02;
};

// As in the schema, in nanoseconds.
struct Timing {
  double median;
  double min;
  double p10;
  double p90;
  double max;
  double first;
  int64_t runs;
  int64_t warmup_runs;
  double uncertainty;
  bool stable;
};

// Decides when warm-up ends and when there have been enough runs. It reads no clock.
class Repeats {
 public:
  explicit Repeats(RepeatLimits limits) : limits_(limits) {}

  // The most memory that it takes.
  int64_t memory() const;

  // `elapsed_seconds` counts from the start of the first run, waits included.
  void Add(double nanos, double elapsed_seconds);

  bool warming_up() const { return !warm_; }
  bool done() const { return done_; }
  // Once done.
  Timing Summarize() const;

 private:
  bool HasEnough(double elapsed_seconds);

  RepeatLimits limits_;
  double first_ = 0;
  int64_t warmup_runs_ = 0;
  double warm_at_seconds_ = 0;
  std::vector<double> times_;
  size_t next_check_ = 0;
  bool warm_ = false;
  bool done_ = false;
};

}  // namespace tensord::benchmark

#endif  // TENSORD_SERVER_BENCHMARK_REPEATS_H_
