#include "server/benchmark/repeats.h"

#include <algorithm>
#include <cmath>
#include <span>

namespace tensord::benchmark {
namespace {

// These two shrink with a short `max_seconds`.
constexpr double kWarmupSeconds = 0.02;
// Runs that agree over a shorter time may all have met the same passing state of the machine.
constexpr double kLeastTimedSeconds = 0.1;
constexpr int64_t kLeastStableRuns = 10;

std::vector<double> Sorted(std::span<const double> times) {
  std::vector<double> sorted(times.begin(), times.end());
  std::ranges::sort(sorted);
  return sorted;
}

double Quantile(const std::vector<double>& sorted, double share) {
  const double position = std::clamp(share, 0.0, 1.0) * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<size_t>(position);
  return std::lerp(sorted[below], sorted[std::min(below + 1, sorted.size() - 1)],
                   position - static_cast<double>(below));
}

double Drift(std::span<const double> times) {
  const size_t half = times.size() / 2;
  return std::abs(Quantile(Sorted(times.first(half)), 0.5) -
                  Quantile(Sorted(times.subspan(half)), 0.5));
}

}  // namespace

int64_t Repeats::memory() const {
  // A vector that grows by doubling, and two sorted copies.
  return 4 * limits_.max_runs * int64_t{sizeof(double)};
}

void Repeats::Add(double nanos, double elapsed_seconds) {
  if (warmup_runs_ == 0) first_ = nanos;
  if (warm_ || elapsed_seconds >= kLongestSeconds) {
    times_.push_back(nanos);
    done_ = HasEnough(elapsed_seconds);
    return;
  }
  ++warmup_runs_;
  warm_ = elapsed_seconds >= std::min(kWarmupSeconds, limits_.max_seconds / 10);
  warm_at_seconds_ = elapsed_seconds;
}

bool Repeats::HasEnough(double elapsed_seconds) {
  const int64_t runs = std::ssize(times_);
  if (runs >= limits_.max_runs || elapsed_seconds >= kLongestSeconds) return true;
  if (runs < limits_.min_runs) return false;
  if (elapsed_seconds >= limits_.max_seconds) return true;
  const double least_seconds = std::min(kLeastTimedSeconds, limits_.max_seconds / 2);
  if (elapsed_seconds - warm_at_seconds_ < least_seconds || times_.size() < next_check_) {
    return false;
  }
  next_check_ = times_.size() + times_.size() / 4;
  return limits_.tolerance > 0 && Summarize().stable;
}

Timing Repeats::Summarize() const {
  const std::vector<double> sorted = Sorted(times_);
  const int64_t runs = std::ssize(sorted);
  const double median = Quantile(sorted, 0.5);
  // The number of runs below the true median is binomial, whatever their distribution.
  const double reach = 0.98 / std::sqrt(static_cast<double>(runs));
  const double interval = Quantile(sorted, 0.5 + reach) - Quantile(sorted, 0.5 - reach);
  const double uncertainty = runs < 2 ? 1 : std::max(interval, Drift(times_)) / 2 / median;
  return {.median = median,
          .min = sorted.front(),
          .p10 = Quantile(sorted, 0.1),
          .p90 = Quantile(sorted, 0.9),
          .max = sorted.back(),
          .first = first_,
          .runs = runs,
          .warmup_runs = warmup_runs_,
          .uncertainty = uncertainty,
          .stable = runs >= kLeastStableRuns && uncertainty <= limits_.tolerance};
}

}  // namespace tensord::benchmark
