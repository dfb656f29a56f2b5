#ifndef TENSORD_CLIENT_CLI_BENCH_SAMPLES_H_
#define TENSORD_CLIENT_CLI_BENCH_SAMPLES_H_

// Statistics of a run of any length, in bounded memory.

#include <cstdint>
#include <limits>
#include <vector>

namespace tensord::cli::bench {

// Durations, in buckets that are about 1% wide.
class Histogram {
 public:
  void Add(double nanos, int64_t times = 1);
  void Merge(const Histogram& other);

  int64_t count() const { return count_; }
  double max() const { return max_; }
  // The least duration that this share of all does not exceed; 0 if there are none.
  double Quantile(double share) const;

 private:
  std::vector<int64_t> buckets_;
  int64_t count_ = 0;
  double min_ = std::numeric_limits<double>::infinity();
  double max_ = 0;
};

// Cuts a run's answers into 8 to 16 consecutive batches of one size, to tell how far its figures
// wander. A spread is half the range of the batches' figures, without the two extremes, as a share
// of the middle one. It is 1 while there are too few answers to tell.
class Batches {
 public:
  // `at_nanos` counts from the start of the run.
  void Add(double latency_nanos, double at_nanos);

  double LatencySpread() const;
  double ThroughputSpread() const;

 private:
  struct Batch {
    Histogram latencies;
    double end_nanos = 0;
  };

  std::vector<Batch> full_;
  Batch open_;
  int64_t batch_size_ = 1;
};

}  // namespace tensord::cli::bench

#endif  // TENSORD_CLIENT_CLI_BENCH_SAMPLES_H_
