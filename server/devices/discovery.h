#ifndef TENSORD_SERVER_DEVICES_DISCOVERY_H_
#define TENSORD_SERVER_DEVICES_DISCOVERY_H_

#include <string>

#include "kernels/core/plugin.h"

namespace tensord {

// The devices of the plug-in at this path or, if it is empty, of the CUDA plug-in that was built or
// installed with this program. That one is not even loaded on a machine without NVIDIA's driver.
FoundDevices FindGpus(const std::string& plugin, const DeviceOptions& options);

}  // namespace tensord

#endif  // TENSORD_SERVER_DEVICES_DISCOVERY_H_
