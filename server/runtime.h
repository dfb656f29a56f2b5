#ifndef TENSORD_SERVER_RUNTIME_H_
#define TENSORD_SERVER_RUNTIME_H_

#include <chrono>
#include <memory>

#include "kernels/core/backend.h"
#include "kernels/core/memory_pool.h"
#include "server/janitor.h"
#include "server/options.h"
#include "server/schedule/scheduler.h"
#include "server/schedule/workload.h"
#include "server/store/store.h"

namespace tensord {

// What the calls of one server share. Every member is thread-safe.
struct Runtime {
  explicit Runtime(ServerOptions server_options);

  // The back end for work on the calling thread.
  Backend& backend() const { return Scheduler::OnRunner() ? *cpu : *serial_cpu; }

  const ServerOptions options;
  const std::chrono::steady_clock::time_point started = std::chrono::steady_clock::now();
  MemoryPool pool;
  const std::unique_ptr<Backend> cpu;
  // For RPC threads, which must never wait for a worker, nor pass their priority on to one.
  const std::unique_ptr<Backend> serial_cpu;
  Store store;
  Workload workload;
  Janitor janitor;
  Scheduler scheduler;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_RUNTIME_H_
