#ifndef TENSORD_CLIENT_CPP_INTERNAL_HOST_POOL_H_
#define TENSORD_CLIENT_CPP_INTERNAL_HOST_POOL_H_

#include "kernels/core/memory_pool.h"

namespace tensord::inline client {

// The memory of results. Faulting in fresh pages is slower than the wire, so freed blocks wait a
// few seconds for the next result before they go back to the system.
MemoryPool& HostPool();

}  // namespace tensord::inline client

#endif  // TENSORD_CLIENT_CPP_INTERNAL_HOST_POOL_H_
