#ifndef TENSORD_CLIENT_CLI_BENCH_REPORT_H_
#define TENSORD_CLIENT_CLI_BENCH_REPORT_H_

// Everything that a run found. The names are the keys of --json; docs/benchmarking.md explains
// them.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "client/cpp/benchmark_result.h"

namespace tensord::cli::bench {

// One device of one server.
struct Host {
  std::string address;
  BenchmarkResult::Platform platform;
  int64_t memory_limit_bytes = 0;
};

// How requests are sent. Exactly one of `concurrency` and `rate` is above 0.
struct LoadLevel {
  // "resident" or "inline".
  std::string operands;
  int64_t concurrency = 0;
  double rate = 0;
  bool poisson = false;

  bool operator==(const LoadLevel&) const = default;
};

struct Latency {
  double p50_nanos = 0;
  double p90_nanos = 0;
  double p99_nanos = 0;
  double max_nanos = 0;
};

// Means over the answered requests, which add up to their mean latency.
struct Split {
  // From the time that a request was due until it was sent.
  double backlog_nanos = 0;
  double wire_nanos = 0;
  double queue_nanos = 0;
  double copy_nanos = 0;
  double compute_nanos = 0;

  double total() const {
    return backlog_nanos + wire_nanos + queue_nanos + copy_nanos + compute_nanos;
  }
};

struct LoadResult {
  LoadLevel level;
  int64_t max_outstanding = 0;
  double seconds = 0;
  int64_t answered = 0;
  // By reason.
  std::map<std::string, int64_t> errors;
  // Requests that were due, and still waiting to be sent when the run ended.
  int64_t unsent = 0;
  double requests_per_second = 0;
  Latency latency;
  Split split;
  // How far the median latency, and the throughput, of parts of the run were apart, as a share.
  double latency_spread = 0;
  double throughput_spread = 0;
  bool stable = false;
  // Fewer requests were answered than the rate asked for.
  bool overloaded = false;
  double client_cores = 0;
  bool client_bound = false;
  BenchmarkResult::Interference interference;

  int64_t error_count() const {
    int64_t count = 0;
    for (const auto& [reason, times] : errors) count += times;
    return count;
  }
};

// What was asked for, beyond what the operands' shapes and dtypes show.
struct Variant {
  std::optional<int64_t> size;
  std::optional<std::string> dtype;
  std::optional<double> density;
  double skew = 0;
  bool whole_slices = false;
  bool allow_tf32 = false;

  bool operator==(const Variant&) const = default;
};

// One op on one set of operands on one host.
struct Case {
  std::string op;
  Variant variant;
  // An index of Report::hosts.
  int64_t host = 0;
  // Its platform is left out of files, since the host has it.
  std::optional<BenchmarkResult> device;
  std::vector<LoadResult> loads;
  // Why something was left out, without being a failure.
  std::string note;
  std::string error;
};

// One figure beside the same figure of an older report.
struct Change {
  // Indices of Report::cases, and of its loads; no load for the time on the device.
  int64_t case_index = 0;
  std::optional<int64_t> load_index;
  // "time", "p50", "throughput" or "errors".
  std::string figure;
  double before = 0;
  double after = 0;
  // The loss that the threshold and both runs' spread excuse, as a share.
  double noise = 0;
  // "same", "better", "worse", or "unclear" when other work may explain the change.
  std::string verdict;
};

struct Comparison {
  std::string file;
  std::vector<Change> changes;
  // Measurements that the older report lacks.
  int64_t unmatched = 0;
  // Measurements that only the older report has.
  int64_t left_out = 0;
  bool hardware_differs = false;
};

struct Report {
  struct Client {
    std::string version;
    std::string build;
    int64_t processors = 0;
  };
  struct Settings {
    std::string command;
    uint64_t seed = 0;
    double device_seconds = 0;
    double load_seconds = 0;
    double warmup_seconds = 0;
  };

  // RFC 3339.
  std::string started;
  Client client;
  Settings settings;
  std::vector<Host> hosts;
  std::vector<Case> cases;
  std::optional<Comparison> comparison;
};

}  // namespace tensord::cli::bench

#endif  // TENSORD_CLIENT_CLI_BENCH_REPORT_H_
