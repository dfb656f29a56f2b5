#include "client/cli/bench/samples.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace tensord::cli::bench {
namespace {

constexpr double kBucketsPerOctave = 64;
constexpr size_t kMostBatches = 16;

double SpreadOf(std::vector<double> figures) {
  if (figures.size() < 3) return 1;
  std::sort(figures.begin(), figures.end());
  const size_t extremes = figures.size() >= kMostBatches / 2 ? 1 : 0;
  const double range = figures[figures.size() - 1 - extremes] - figures[extremes];
  return range / 2 / std::max(figures[figures.size() / 2], 1.0);
}

}  // namespace

void Histogram::Add(double nanos, int64_t times) {
  nanos = std::max(nanos, 1.0);
  const auto bucket = static_cast<size_t>(std::log2(nanos) * kBucketsPerOctave);
  if (bucket >= buckets_.size()) buckets_.resize(bucket + 1);
  buckets_[bucket] += times;
  count_ += times;
  min_ = std::min(min_, nanos);
  max_ = std::max(max_, nanos);
}

void Histogram::Merge(const Histogram& other) {
  buckets_.resize(std::max(buckets_.size(), other.buckets_.size()));
  for (size_t i = 0; i < other.buckets_.size(); ++i) buckets_[i] += other.buckets_[i];
  count_ += other.count_;
  min_ = std::min(min_, other.min_);
  max_ = std::max(max_, other.max_);
}

double Histogram::Quantile(double share) const {
  auto rank = std::max<int64_t>(static_cast<int64_t>(std::ceil(share * count_)), 1);
  if (rank >= count_) return max_;
  size_t bucket = 0;
  while (rank > buckets_[bucket]) rank -= buckets_[bucket++];
  const double position = bucket + (rank - 0.5) / buckets_[bucket];
  return std::clamp(std::exp2(position / kBucketsPerOctave), min_, max_);
}

void Batches::Add(double latency_nanos, double at_nanos) {
  open_.latencies.Add(latency_nanos);
  open_.end_nanos = at_nanos;
  if (open_.latencies.count() < batch_size_) return;
  full_.push_back(std::exchange(open_, {}));
  if (full_.size() < kMostBatches) return;
  for (size_t i = 0; i < kMostBatches / 2; ++i) {
    full_[2 * i + 1].latencies.Merge(full_[2 * i].latencies);
    full_[i] = std::move(full_[2 * i + 1]);
  }
  full_.resize(kMostBatches / 2);
  batch_size_ *= 2;
}

double Batches::LatencySpread() const {
  std::vector<double> medians;
  medians.reserve(full_.size());
  for (const Batch& batch : full_) medians.push_back(batch.latencies.Quantile(0.5));
  return SpreadOf(std::move(medians));
}

double Batches::ThroughputSpread() const {
  std::vector<double> lengths;
  lengths.reserve(full_.size());
  double start = 0;
  for (const Batch& batch : full_) {
    lengths.push_back(batch.end_nanos - std::exchange(start, batch.end_nanos));
  }
  return SpreadOf(std::move(lengths));
}

}  // namespace tensord::cli::bench
