#ifndef TENSORD_SERVER_OPTIONS_H_
#define TENSORD_SERVER_OPTIONS_H_

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "kernels/core/memory_pool.h"
#include "kernels/core/plugin.h"
#include "kernels/cpu/cpu_backend.h"
#include "server/access/options.h"

namespace tensord {

// About 30 years: long enough to mean "never", and safe to add to a time.
inline constexpr double kLongestLeaseSeconds = 1e9;

struct ServerOptions {
  // Each is HOST:PORT, where port 0 picks a free one, or unix:PATH.
  std::vector<std::string> listen = {"localhost:50051"};
  AccessOptions access;
  CpuOptions cpu;
  MemoryPool::Options memory;
  // Called once, at the start. Without it the server has only the CPU.
  std::function<FoundDevices()> find_gpus;
  // Fails to start unless a GPU can be used.
  bool require_device = false;
  double lease_seconds = 3600;
  // Gives the memory of the process, if the server has that to itself. Calls are then shed when
  // their messages take too much.
  std::function<int64_t()> measure_memory;
  // The places in each queue for workers or for memory. One caller gets half of them at most.
  size_t queue_limit = 2048;
  // How long an RPC thread with nothing to do polls for the next call before it sleeps.
  std::chrono::microseconds spin{0};
  // How long free memory is kept for reuse.
  std::chrono::milliseconds keep_free = std::chrono::seconds(10);
  // How long running calls get to finish when the server stops. Docker waits 10 seconds.
  std::chrono::milliseconds grace = std::chrono::seconds(8);
};

}  // namespace tensord

#endif  // TENSORD_SERVER_OPTIONS_H_
