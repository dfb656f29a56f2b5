#include "server/devices/device.h"

#include <iostream>
#include <utility>

#include "absl/strings/str_cat.h"

namespace tensord {

Device::Device(std::unique_ptr<Backend> backend, Scheduler::Options workers,
               std::unique_ptr<Backend> serial)
    : backend_(std::move(backend)), serial_(std::move(serial)), scheduler_(workers) {}

absl::Status Device::health() const {
  if (is_cpu()) return absl::OkStatus();
  absl::Status status = pool().device()->health();
  if (!status.ok() && !loss_logged_.exchange(true)) {
    std::cerr << absl::StrCat("tensord: no longer using ", name(), ": ", status.message(), "\n");
  }
  return status;
}

}  // namespace tensord
