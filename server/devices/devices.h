#ifndef TENSORD_SERVER_DEVICES_DEVICES_H_
#define TENSORD_SERVER_DEVICES_DEVICES_H_

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/core/tensor.h"
#include "server/devices/device.h"
#include "server/options.h"

namespace tensord {

// The devices of one server. Thread-safe.
class Devices {
 public:
  struct Unusable {
    // "cuda" when no GPU was found at all.
    std::string name;
    std::string reason;
  };

  // Finds the GPUs, and keeps those that agree with the CPU. `host` must outlive this.
  Devices(const ServerOptions& options, MemoryPool& host);

  Device& cpu() const { return *all_.front(); }
  // The CPU comes first. Lost GPUs stay, since handles may still refer to them.
  std::span<const std::unique_ptr<Device>> all() const { return all_; }
  // The GPUs that were refused at the start, and those lost since.
  std::vector<Unusable> unusable() const;

  // The working device that a caller names, or null for "auto".
  absl::StatusOr<Device*> Find(std::string_view name) const;
  Device& Holding(const Tensor& tensor) const;
  // Fails with kDeviceLost if the tensor has gone with its device.
  absl::Status CheckAlive(const Tensor& tensor) const;

 private:
  void AddGpus(const ServerOptions& options);

  std::vector<std::unique_ptr<Device>> all_;
  std::vector<Unusable> refused_;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_DEVICES_DEVICES_H_
