#ifndef TENSORD_SERVER_STORE_RESIDENT_BYTES_H_
#define TENSORD_SERVER_STORE_RESIDENT_BYTES_H_

#include <cstdint>
#include <mutex>

#include "absl/container/flat_hash_map.h"
#include "kernels/core/device_memory.h"

namespace tensord {

// What the resident tensors of all tenants take on each device; null is the host. Thread-safe.
class ResidentBytes {
 public:
  void Add(const DeviceMemory* device, int64_t bytes) {
    const std::scoped_lock lock(mutex_);
    bytes_[device] += bytes;
  }

  int64_t On(const DeviceMemory* device) const {
    const std::scoped_lock lock(mutex_);
    const auto found = bytes_.find(device);
    return found == bytes_.end() ? 0 : found->second;
  }

 private:
  mutable std::mutex mutex_;
  absl::flat_hash_map<const DeviceMemory*, int64_t> bytes_;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_STORE_RESIDENT_BYTES_H_
