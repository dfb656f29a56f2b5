#ifndef TENSORD_KERNELS_CORE_CANCELLATION_H_
#define TENSORD_KERNELS_CORE_CANCELLATION_H_

#include <atomic>

namespace tensord {

// Asks running work to stop at its next piece. Thread-safe.
class Cancellation {
 public:
  // For work that must run to its end.
  static const Cancellation& Never() {
    static constinit const Cancellation kNever;
    return kNever;
  }

  void Cancel() { cancelled_.store(true, std::memory_order_relaxed); }
  bool cancelled() const { return cancelled_.load(std::memory_order_relaxed); }

 private:
  std::atomic<bool> cancelled_ = false;
};

}  // namespace tensord

#endif  // TENSORD_KERNELS_CORE_CANCELLATION_H_
