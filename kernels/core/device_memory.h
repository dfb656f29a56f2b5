#ifndef TENSORD_KERNELS_CORE_DEVICE_MEMORY_H_
#define TENSORD_KERNELS_CORE_DEVICE_MEMORY_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace tensord {

// The memory of one accelerator, which the host cannot address. Thread-safe.
class DeviceMemory {
 public:
  static constexpr int64_t kAlignment = 256;

  virtual ~DeviceMemory() = default;

  // The device, as callers write it, such as "cuda:0".
  virtual const std::string& name() const = 0;

  // Fails with kDeviceLost, for good, once the device has failed and its contents are gone. Quick.
  virtual absl::Status health() const = 0;

  // The block is ready for any thread's steps. Fails with kMemoryFull if the device has no room.
  virtual absl::StatusOr<std::byte*> Allocate(int64_t bytes) = 0;
  // No step may still use the block. Does not wait for the device, and works when that is lost.
  virtual void Free(std::byte* block, int64_t bytes) = 0;

  // Freed memory that is kept for reuse, until Trim.
  virtual int64_t pooled_bytes() const = 0;
  virtual void Trim() = 0;

  // These come after the steps that this thread has enqueued, and return when the copy is done.
  virtual absl::Status Read(const std::byte* from, std::span<std::byte> host) = 0;
  virtual absl::Status Write(std::span<const std::byte> host, std::byte* to) = 0;
};

}  // namespace tensord

#endif  // TENSORD_KERNELS_CORE_DEVICE_MEMORY_H_
