#include "server/benchmark/activity.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <fstream>
#include <sstream>
#include <string>

#include "absl/strings/numbers.h"

namespace tensord::benchmark {
namespace {

double SecondsOn(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) * 1e-9;
}

}  // namespace

// Linux samples busy time at its ticks but measures idle time, so this works from the latter.
std::optional<ProcessorTime> ReadProcessorTime() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) != 0) return std::nullopt;
  std::ifstream stat("/proc/stat");
  int processors = 0;
  double idle_ticks = 0;
  for (std::string line; std::getline(stat, line) && line.starts_with("cpu");) {
    std::istringstream words(line);
    std::string name;
    double busy = 0;
    double idle = 0;
    double io_wait = 0;
    words >> name >> busy >> busy >> busy >> idle >> io_wait;
    unsigned number = 0;
    if (!absl::SimpleAtoi(name.substr(3), &number) || !CPU_ISSET(number, &allowed)) continue;
    ++processors;
    idle_ticks += idle + io_wait;
  }
  // Sandboxes renumber the processors, or report zeros.
  if (processors != CPU_COUNT(&allowed) || idle_ticks == 0) return std::nullopt;
  const double tick = 1 / static_cast<double>(sysconf(_SC_CLK_TCK));
  const double total = processors * SecondsOn(CLOCK_MONOTONIC);
  return ProcessorTime{total, total - idle_ticks * tick - SecondsOn(CLOCK_PROCESS_CPUTIME_ID),
                       processors * tick};
}

Watch::Watch(const Workload& workload)
    : workload_(workload),
      arrivals_(workload.arrivals()),
      others_at_start_(workload.active() - 1),
      start_(ReadProcessorTime()) {}

Interference Watch::SoFar() const {
  Interference seen = {others_at_start_ + static_cast<int64_t>(workload_.arrivals() - arrivals_)};
  const std::optional<ProcessorTime> now = ReadProcessorTime();
  if (!start_ || !now) return seen;
  const double total = now->total_seconds - start_->total_seconds;
  const double others = now->other_process_seconds - start_->other_process_seconds;
  // Less the resolution, so that rounding alone never looks like a disturbance.
  if (total > 4 * now->resolution_seconds) {
    seen.other_process_share = std::clamp((others - now->resolution_seconds) / total, 0.0, 1.0);
  }
  return seen;
}

}  // namespace tensord::benchmark
