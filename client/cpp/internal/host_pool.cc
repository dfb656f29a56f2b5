#include "client/cpp/internal/host_pool.h"

#include <chrono>
#include <thread>

namespace tensord::inline client {

MemoryPool& HostPool() {
  // Never destroyed, since results may outlive everything else.
  static MemoryPool* const kPool = [] {
    auto* pool = new MemoryPool({});
    std::thread([pool] {
      constexpr std::chrono::seconds kIdle(2);
      while (true) {
        std::this_thread::sleep_for(kIdle);
        pool->Trim(kIdle);
      }
    }).detach();
    return pool;
  }();
  return *kPool;
}

}  // namespace tensord::inline client
