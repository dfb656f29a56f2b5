#ifndef TENSORD_CLIENT_CPP_BENCHMARK_RESULT_H_
#define TENSORD_CLIENT_CPP_BENCHMARK_RESULT_H_

// What a server measures; proto/tensord/v1/benchmark_service.proto describes each field.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace tensord::inline client {

struct BenchmarkResult {
  struct Platform {
    std::string device;
    std::string hardware;
    int64_t threads = 0;
    std::string version;
    std::string build;
  };

  struct TensorSummary {
    std::string name;
    std::string dtype;
    std::vector<int64_t> shape;
    // "dense", "coo" or "csr".
    std::string layout;
    int64_t nnz = 0;
    bool unsorted = false;
    int64_t size_bytes = 0;

    bool operator==(const TensorSummary&) const = default;
  };

  struct Timing {
    double median_nanos = 0;
    double min_nanos = 0;
    double p10_nanos = 0;
    double p90_nanos = 0;
    double max_nanos = 0;
    double first_nanos = 0;
    int64_t runs = 0;
    double uncertainty = 0;
    bool stable = false;
    bool operands_cached = false;
  };

  struct Ceilings {
    double copy_gigabytes_per_second = 0;
    double copy_at_size_gigabytes_per_second = 0;
    double fma_gigaflops_per_second = 0;
    std::string fma_dtype;
    bool disturbed = false;
  };

  struct Interference {
    bool disturbed = false;
    int64_t other_calls = 0;
    std::optional<double> other_process_share;
  };

  Platform platform;
  std::vector<TensorSummary> operands;
  std::vector<TensorSummary> results;
  // Each value as JSON.
  std::map<std::string, std::string> parameters;
  Timing timing;
  int64_t bytes = 0;
  double flops = 0;
  double gigabytes_per_second = 0;
  double gigaflops_per_second = 0;
  std::optional<Ceilings> ceilings;
  std::optional<double> copy_share;
  std::optional<double> fma_share;
  Interference interference;
};

}  // namespace tensord::inline client

#endif  // TENSORD_CLIENT_CPP_BENCHMARK_RESULT_H_
