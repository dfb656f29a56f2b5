#include "client/cli/bench/compare.h"

#include <algorithm>
#include <optional>
#include <set>

namespace tensord::cli::bench {
namespace {

// So that a run in which everything varied cannot excuse any loss at all.
constexpr double kMostSpread = 0.5;
// Where the system puts the threads of both ends holds for a whole run, so its spread misses that.
constexpr double kLeastLoadSpread = 0.1;
// Runs of a few microseconds differ by this much with the state of the processor.
constexpr double kNegligibleNanos = 2000;
// The most that other work may explain, as a factor.
constexpr double kMostExplained = 10;
constexpr double kExplainedByCalls = 4;
// A rise in the share of requests that fail.
constexpr double kMoreErrors = 0.01;

// Ports and sockets change from run to run, so a host that has no namesake is paired by its place
// among the hosts with the same device, or else with the last of them.
std::optional<int64_t> PairedHost(const Report& old, const Report& now, int64_t index) {
  const Host& host = now.hosts[index];
  const auto same_device = [&](const Host& other) {
    return other.platform.device == host.platform.device;
  };
  int64_t place = std::count_if(now.hosts.begin(), now.hosts.begin() + index, same_device);
  std::optional<int64_t> paired;
  for (int64_t i = 0; i < std::ssize(old.hosts); ++i) {
    if (!same_device(old.hosts[i])) continue;
    if (old.hosts[i].address == host.address) return i;
    if (place-- >= 0) paired = i;
  }
  return paired;
}

// The operands say what size and dtype came to.
bool IsSameWork(const Case& a, const Case& b) {
  const auto rest = [](Variant variant) {
    variant.size.reset();
    variant.dtype.reset();
    return variant;
  };
  return a.op == b.op && rest(a.variant) == rest(b.variant) &&
         a.device->operands == b.device->operands && a.device->parameters == b.device->parameters;
}

const LoadResult* FindLoad(const Case& result, const LoadLevel& level) {
  const auto found = std::ranges::find(result.loads, level, &LoadResult::level);
  return found == result.loads.end() ? nullptr : &*found;
}

struct Figure {
  double value = 0;
  double spread = 0;
  BenchmarkResult::Interference others;
};

Figure DeviceTime(const BenchmarkResult& device) {
  const BenchmarkResult::Timing& timing = device.timing;
  const double middle_half_width = (timing.p90_nanos - timing.p10_nanos) / 2;
  return {timing.median_nanos,
          std::max(timing.uncertainty, middle_half_width / std::max(timing.median_nanos, 1.0)),
          device.interference};
}

Figure MedianLatency(const LoadResult& load) {
  return {load.latency.p50_nanos, std::max(load.latency_spread, kLeastLoadSpread),
          load.interference};
}

Figure Throughput(const LoadResult& load) {
  return {load.requests_per_second, std::max(load.throughput_spread, kLeastLoadSpread),
          load.interference};
}

double ErrorShare(const LoadResult& load) {
  return load.error_count() / std::max<double>(load.error_count() + load.answered, 1);
}

// How many times slower other work can have made a run.
double Explained(const BenchmarkResult::Interference& others) {
  if (!others.disturbed) return 1;
  // An op on all processors is as slow as its slowest thread, which doubles the harm.
  const double left = std::max(1 - others.other_process_share.value_or(0), 1 / kMostExplained);
  return std::min((others.other_calls > 0 ? kExplainedByCalls : 2) / left, kMostExplained);
}

class Judge {
 public:
  Judge(double threshold, Comparison& comparison)
      : threshold_(threshold), comparison_(comparison) {}

  void CompareCase(int64_t index, const Case& old, const Case& now) {
    Add({index, std::nullopt, "time"}, DeviceTime(*old.device), DeviceTime(*now.device));
    for (int64_t i = 0; i < std::ssize(now.loads); ++i) {
      if (const LoadResult* before = FindLoad(old, now.loads[i].level)) {
        CompareLoad(index, i, *before, now.loads[i]);
      } else {
        ++comparison_.unmatched;
      }
    }
  }

 private:
  void CompareLoad(int64_t case_index, int64_t index, const LoadResult& old,
                   const LoadResult& now) {
    Add({case_index, index, "p50"}, MedianLatency(old), MedianLatency(now));
    // With one request at a time, or a fixed rate, throughput says nothing new.
    if (now.level.concurrency > 1) {
      Add({case_index, index, "throughput"}, Throughput(old), Throughput(now));
    }
    const double before = ErrorShare(old);
    const double after = ErrorShare(now);
    if (before == 0 && after == 0) return;
    const double noise = kMoreErrors + before / 2;
    comparison_.changes.push_back({case_index, index, "errors", before, after, noise,
                                   after > before + noise   ? "worse"
                                   : after < before - noise ? "better"
                                                            : "same"});
  }

  void Add(Change change, const Figure& old, const Figure& now) {
    if (!(old.value > 0 && now.value > 0)) {
      ++comparison_.unmatched;
      return;
    }
    change.before = old.value;
    change.after = now.value;
    change.noise = threshold_ + std::clamp(old.spread, 0.0, kMostSpread) +
                   std::clamp(now.spread, 0.0, kMostSpread);
    if (change.figure == "time") change.noise += kNegligibleNanos / std::min(old.value, now.value);
    const double slowdown =
        change.figure == "throughput" ? old.value / now.value : now.value / old.value;
    const double limit = 1 + change.noise;
    if (slowdown > limit) {
      change.verdict = slowdown > limit * Explained(now.others) ? "worse" : "unclear";
    } else {
      change.verdict = 1 / slowdown > limit * Explained(old.others) ? "better" : "same";
    }
    comparison_.changes.push_back(std::move(change));
  }

  const double threshold_;
  Comparison& comparison_;
};

bool IsSuspect(const Change& change) {
  return change.verdict == "worse" || change.verdict == "unclear";
}

bool IsBetter(const Change& change, const LoadResult& again) {
  if (change.figure == "errors") return ErrorShare(again) < change.after;
  if (change.figure == "throughput") return again.requests_per_second > change.after;
  return again.latency.p50_nanos < change.after;
}

}  // namespace

Comparison Compare(const Report& old, const Report& now, double threshold) {
  Comparison comparison;
  Judge judge(threshold, comparison);
  std::set<const void*> repeated;
  for (int64_t i = 0; i < std::ssize(now.cases); ++i) {
    const Case& result = now.cases[i];
    if (!result.device) continue;
    const std::optional<int64_t> host = PairedHost(old, now, result.host);
    const auto before = std::ranges::find_if(old.cases, [&](const Case& other) {
      return other.host == host && other.device && IsSameWork(other, result);
    });
    if (before == old.cases.end()) {
      comparison.unmatched += 1 + std::ssize(result.loads);
      continue;
    }
    const BenchmarkResult::Platform& was = old.hosts[*host].platform;
    const BenchmarkResult::Platform& is = now.hosts[result.host].platform;
    comparison.hardware_differs |= was.hardware != is.hardware || was.threads != is.threads;
    judge.CompareCase(i, *before, result);
    repeated.insert(&*before->device);
    for (const LoadResult& load : result.loads) repeated.insert(FindLoad(*before, load.level));
  }
  for (const Case& result : old.cases) {
    if (result.device && !repeated.contains(&*result.device)) ++comparison.left_out;
    for (const LoadResult& load : result.loads)
      comparison.left_out += repeated.contains(&load) ? 0 : 1;
  }
  return comparison;
}

std::vector<int64_t> SuspectCases(const Comparison& comparison) {
  std::vector<int64_t> cases;
  for (const Change& change : comparison.changes) {
    if (IsSuspect(change) && (cases.empty() || cases.back() != change.case_index)) {
      cases.push_back(change.case_index);
    }
  }
  return cases;
}

void KeepBetter(const Comparison& comparison, int64_t case_index, const Case& again, Case& first) {
  for (const Change& change : comparison.changes) {
    if (change.case_index != case_index || !IsSuspect(change) || !again.device) continue;
    if (!change.load_index) {
      if (again.device->timing.median_nanos < change.after) first.device = again.device;
      continue;
    }
    LoadResult& load = first.loads[*change.load_index];
    const LoadResult* repeated = FindLoad(again, load.level);
    if (repeated != nullptr && IsBetter(change, *repeated)) load = *repeated;
  }
}

int64_t CountVerdicts(const Comparison& comparison, std::string_view verdict) {
  return std::ranges::count(comparison.changes, verdict, &Change::verdict);
}

}  // namespace tensord::cli::bench
