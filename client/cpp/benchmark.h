#ifndef TENSORD_CLIENT_CPP_BENCHMARK_H_
#define TENSORD_CLIENT_CPP_BENCHMARK_H_

// The types of Connection's MakeOperands, Benchmark and ReadActivity;
// proto/tensord/v1/benchmark_service.proto describes each field.

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "absl/time/time.h"
#include "client/cpp/benchmark_result.h"
#include "client/cpp/schema.h"

namespace tensord::inline client {

struct OperandRecipe {
  std::optional<int64_t> size;
  std::map<std::string, Shape> shapes;
  std::optional<DType> dtype;
  std::optional<DType> index_dtype;
  std::optional<double> density;
  std::optional<Storage> layout;
  std::optional<bool> unsorted;
  double skew = 0;
  bool whole_slices = false;
  std::optional<int64_t> list_length;
  uint64_t seed = 0;
  // They take the place of what the server would choose. It makes the operands to suit those that
  // are not tensors; to suit a tensor, add its shape to `shapes`.
  Arguments arguments;
};

struct BenchmarkLimits {
  std::optional<absl::Duration> max_time;
  std::optional<int64_t> min_runs;
  std::optional<int64_t> max_runs;
  std::optional<double> tolerance;
  bool skip_ceilings = false;
};

// Totals since the server started.
struct ServerActivity {
  int64_t calls = 0;
  std::optional<double> other_process_seconds;
  std::optional<double> processor_seconds;
  int64_t running_calls = 0;
};

}  // namespace tensord::inline client

#endif  // TENSORD_CLIENT_CPP_BENCHMARK_H_
