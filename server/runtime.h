#ifndef TENSORD_SERVER_RUNTIME_H_
#define TENSORD_SERVER_RUNTIME_H_

#include <atomic>
#include <chrono>

#include "kernels/core/memory_pool.h"
#include "server/access/tenants.h"
#include "server/devices/devices.h"
#include "server/janitor.h"
#include "server/options.h"
#include "server/program/registry.h"
#include "server/schedule/admission.h"
#include "server/schedule/intake.h"
#include "server/schedule/merge_queues.h"
#include "server/schedule/scheduler.h"
#include "server/schedule/workload.h"
#include "server/store/stores.h"

namespace tensord {

// What the calls of one server share. Every member is thread-safe.
struct Runtime {
  explicit Runtime(ServerOptions server_options);

  const ServerOptions options;
  const std::chrono::steady_clock::time_point started = std::chrono::steady_clock::now();
  // The host's memory.
  MemoryPool pool;
  const Devices devices;
  Stores stores;
  program::Registry programs;
  Tenants tenants;
  // Set once, when calls start to drain.
  std::atomic<bool> stopping = false;
  Workload workload;
  Intake intake;
  Admission admission;
  MergeQueues merge_queues;
  Janitor janitor;
  // The CPU's.
  Scheduler& scheduler;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_RUNTIME_H_
