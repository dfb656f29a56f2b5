#ifndef TENSORD_SERVER_DEVICES_AUTO_DEVICE_H_
#define TENSORD_SERVER_DEVICES_AUTO_DEVICE_H_

// Gathers what placement.h needs to know from the real devices.

#include <cstdint>

#include "kernels/ops/execution.h"
#include "server/devices/devices.h"

namespace tensord {

// The time to bring the operands of a planned execution to `device`.
int64_t EstimateOperandCopies(const Execution& execution, const Device& device);

// For a planned execution that is not yet placed. Its results must end up on `destination`, or may
// stay where they are made if that is null.
Device& DeviceForCall(const Devices& devices, const Execution& execution,
                      const Device* destination);

Device& DeviceForTensor(const Devices& devices, int64_t bytes);

}  // namespace tensord

#endif  // TENSORD_SERVER_DEVICES_AUTO_DEVICE_H_
