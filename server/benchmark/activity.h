#ifndef TENSORD_SERVER_BENCHMARK_ACTIVITY_H_
#define TENSORD_SERVER_BENCHMARK_ACTIVITY_H_

#include <cstdint>
#include <optional>

#include "server/schedule/workload.h"

namespace tensord::benchmark {

// Counters for the processors that this process may run on. Only differences mean anything.
struct ProcessorTime {
  double total_seconds;
  double other_process_seconds;
  // How far a difference in `other_process_seconds` may be off.
  double resolution_seconds;
};

// Nothing where the system does not tell.
std::optional<ProcessorTime> ReadProcessorTime();

// As in the schema.
struct Interference {
  int64_t other_calls = 0;
  std::optional<double> other_process_share;

  bool disturbed() const { return other_calls > 0 || other_process_share > 0.1; }
};

// Watches what runs beside the call that makes it.
class Watch {
 public:
  explicit Watch(const Workload& workload);

  Interference SoFar() const;

 private:
  const Workload& workload_;
  const uint64_t arrivals_;
  const int64_t others_at_start_;
  const std::optional<ProcessorTime> start_;
};

}  // namespace tensord::benchmark

#endif  // TENSORD_SERVER_BENCHMARK_ACTIVITY_H_
