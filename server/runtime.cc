#include "server/runtime.h"

#include <utility>
#include <vector>

namespace tensord {
namespace {

std::vector<MemoryPool*> PoolsOf(const Devices& devices) {
  std::vector<MemoryPool*> pools;
  for (const auto& device : devices.all()) pools.push_back(&device->pool());
  return pools;
}

}  // namespace

Runtime::Runtime(ServerOptions server_options)
    : options(std::move(server_options)),
      pool(options.memory),
      devices(options, pool),
      stores(pool),
      programs(
          std::chrono::ceil<Store::Duration>(std::chrono::duration<double>(options.lease_seconds))),
      tenants(stores),
      intake(pool.limit(), options.measure_memory),
      admission(PoolsOf(devices), stores, options.queue_limit),
      merge_queues(options.queue_limit / 2),
      janitor(stores, programs, PoolsOf(devices), options.keep_free),
      scheduler(devices.cpu().scheduler()) {}

}  // namespace tensord
