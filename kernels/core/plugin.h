#ifndef TENSORD_KERNELS_CORE_PLUGIN_H_
#define TENSORD_KERNELS_CORE_PLUGIN_H_

// Back ends that are loaded at run time, so that one server binary starts on any machine. A plug-in
// shares C++ types with its loader, so both must come from one build.

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/core/backend.h"

namespace tensord {

struct DeviceOptions {
  // For each device. The limit is lowered to most of what the device has free.
  MemoryPool::Options memory;
};

struct FoundDevice {
  // Such as "cuda:0".
  std::string name;
  // Or why the device cannot be used.
  absl::StatusOr<std::unique_ptr<Backend>> backend;
};

// At least one device, or why there is none.
using FoundDevices = absl::StatusOr<std::vector<FoundDevice>>;

// Loads the plug-in for good. Errors are one line.
FoundDevices OpenPlugin(const std::string& path, const DeviceOptions& options);

}  // namespace tensord

// The one function that a plug-in exports.
extern "C" [[gnu::visibility("default")]] void TensordFindDevices(
    const tensord::DeviceOptions& options, tensord::FoundDevices& found);

#endif  // TENSORD_KERNELS_CORE_PLUGIN_H_
