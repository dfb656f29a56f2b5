#include "server/runtime.h"

#include <algorithm>
#include <utility>

namespace tensord {
namespace {

// Waking a runner and being woken by it take about this many nanoseconds.
constexpr int64_t kHandOffCost = 30'000;

// Runners split their calls over the shared pool, so a few fill any machine; and OpenBLAS serves a
// limited number of callers at once.
constexpr int kMostRunners = 16;

}  // namespace

Runtime::Runtime(ServerOptions server_options)
    : options(std::move(server_options)),
      pool(options.memory),
      cpu(MakeCpuBackend(pool, options.cpu)),
      serial_cpu(MakeCpuBackend(pool, {.threads = 1})),
      store(pool),
      janitor(store, pool, options.keep_free),
      // An element takes about a nanosecond, and work over the grain must go where it can be split.
      scheduler({.runners = std::min(options.cpu.threads, kMostRunners),
                 .queue_limit = options.queue_limit,
                 .inline_cost = std::min(kHandOffCost, options.cpu.grain)}) {}

}  // namespace tensord
