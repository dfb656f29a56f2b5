#ifndef TENSORD_KERNELS_CPU_FORK_JOIN_H_
#define TENSORD_KERNELS_CPU_FORK_JOIN_H_

#include "absl/functional/function_ref.h"

namespace tensord::cpu {

// Calls run(0) to run(tasks - 1), on this thread and on up to `threads` - 1 idle threads of the
// shared pool. It never waits for another caller's work: when the pool is busy, this thread runs
// every task itself.
void ForkJoin(int threads, int tasks, absl::FunctionRef<void(int task)> run);

}  // namespace tensord::cpu

#endif  // TENSORD_KERNELS_CPU_FORK_JOIN_H_
