#ifndef TENSORD_SERVER_DEVICES_DEVICE_H_
#define TENSORD_SERVER_DEVICES_DEVICE_H_

#include <atomic>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "kernels/core/backend.h"
#include "server/schedule/scheduler.h"

namespace tensord {

// The CPU or one GPU, with the workers that run calls on it. Thread-safe.
class Device {
 public:
  // `serial` is for threads other than the workers, and only the CPU has one.
  Device(std::unique_ptr<Backend> backend, Scheduler::Options workers,
         std::unique_ptr<Backend> serial = nullptr);

  const std::string& name() const { return backend_->description().name; }
  bool is_cpu() const { return serial_ != nullptr; }
  MemoryPool& pool() const { return backend_->pool(); }
  Scheduler& scheduler() { return scheduler_; }

  // For estimates, and for the workers.
  Backend& backend() const { return *backend_; }
  // RPC threads must never wait for a worker, nor pass their priority on to one.
  Backend& backend_for_this_thread() const {
    return is_cpu() && !scheduler_.OnRunner() ? *serial_ : *backend_;
  }

  // Fails with kDeviceLost once a GPU has failed, and logs that the first time.
  absl::Status health() const;

 private:
  const std::unique_ptr<Backend> backend_;
  const std::unique_ptr<Backend> serial_;
  mutable std::atomic<bool> loss_logged_ = false;
  Scheduler scheduler_;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_DEVICES_DEVICE_H_
