#ifndef TENSORD_KERNELS_CPU_CPU_BACKEND_H_
#define TENSORD_KERNELS_CPU_CPU_BACKEND_H_

#include <cstdint>
#include <memory>

#include "kernels/core/backend.h"

namespace tensord {

struct CpuOptions {
  // The most threads that one primitive uses, the calling thread included. The others come from
  // one process-wide oneTBB pool, and inherit the niceness of the first thread that needs them.
  int threads = 1;
  // The least work worth a piece of its own, in elements. It never changes a result.
  int64_t grain = int64_t{1} << 16;
};

// Runs each step before Enqueue returns. `pool` must outlive it.
std::unique_ptr<Backend> MakeCpuBackend(MemoryPool& pool, CpuOptions options);

}  // namespace tensord

#endif  // TENSORD_KERNELS_CPU_CPU_BACKEND_H_
