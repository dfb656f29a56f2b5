#ifndef TENSORD_KERNELS_CORE_BACKEND_H_
#define TENSORD_KERNELS_CORE_BACKEND_H_

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "kernels/core/cancellation.h"
#include "kernels/core/memory_pool.h"
#include "kernels/core/primitives.h"
#include "kernels/core/workspace.h"

namespace tensord {

// What a step gets from the call that it belongs to.
struct StepContext {
  const Cancellation& cancellation;
  // Lives until Synchronize, and serves one thread's steps in turn.
  Workspace& workspace;
  // Lets float32 products round their factors to 10 bits, where that is faster.
  bool allow_tf32 = false;
};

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
  // Holds every tensor of a step.
  virtual MemoryPool& pool() = 0;

  // These two are quick, and look only at shapes, strides and dtypes: there is no memory yet.

  // The most that the step takes from its workspace; see Workspace::Padded.
  virtual int64_t ScratchBytes(const Primitive& step) const = 0;
  // A rough time with the device otherwise idle.
  virtual int64_t EstimateNanoseconds(const Primitive& step) const = 0;

  // May return before the step has run, and then keeps its buffers alive until Synchronize.
  virtual absl::Status Enqueue(const Primitive& step, const StepContext& context) = 0;

  // Waits for the steps that this thread enqueued. It must follow them even after an error.
  virtual absl::Status Synchronize() = 0;
};

}  // namespace tensord

#endif  // TENSORD_KERNELS_CORE_BACKEND_H_
