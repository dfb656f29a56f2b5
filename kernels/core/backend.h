#ifndef TENSORD_KERNELS_CORE_BACKEND_H_
#define TENSORD_KERNELS_CORE_BACKEND_H_

#include <cstdint>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "kernels/core/cancellation.h"
#include "kernels/core/memory_pool.h"
#include "kernels/core/primitives.h"

namespace tensord {

// One device. Thread-safe; the steps that one thread enqueues run in order.
class Backend {
 public:
  struct Description {
    std::string name;  // As callers write it, such as "cpu".
    std::string hardware;
    int threads;
  };

  virtual ~Backend() = default;

  virtual const Description& description() const = 0;
  virtual MemoryPool& pool() = 0;

  // May return before the step has run, and then keeps its buffers alive until it has.
  virtual absl::Status Enqueue(const Primitive& step, const Cancellation& cancellation) = 0;

  // Waits for the steps that this thread enqueued.
  virtual absl::Status Synchronize() = 0;

  // Copies a contiguous tensor that finished steps wrote to the host.
  virtual absl::Status Read(const Dense& tensor, std::span<std::byte> host) = 0;
};

}  // namespace tensord

#endif  // TENSORD_KERNELS_CORE_BACKEND_H_
