// The one file that sees oneTBB.

#include "kernels/cpu/fork_join.h"

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/partitioner.h>
#include <oneapi/tbb/task_arena.h>

#include <memory>

namespace tensord::cpu {

void ForkJoin(int threads, int tasks, absl::FunctionRef<void(int)> run) {
  // In a shared arena, a caller would wait for a slot or be handed another caller's long task.
  thread_local std::unique_ptr<tbb::task_arena> arena;
  if (arena == nullptr || arena->max_concurrency() != threads) {
    arena = std::make_unique<tbb::task_arena>(threads);
  }
  arena->execute([&] { tbb::parallel_for(0, tasks, run, tbb::simple_partitioner()); });
}

}  // namespace tensord::cpu
