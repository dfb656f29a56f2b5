#ifndef TENSORD_KERNELS_OPS_SELF_CHECK_H_
#define TENSORD_KERNELS_OPS_SELF_CHECK_H_

#include "absl/status/status.h"
#include "kernels/core/backend.h"

namespace tensord {

// Runs a few calls, which between them use every primitive, on both back ends. Their arithmetic is
// exact, so any difference is a fault. The error names the first call that fails or differs.
// The reference's memory must be the host's.
absl::Status CheckAgreement(Backend& device, Backend& reference);

}  // namespace tensord

#endif  // TENSORD_KERNELS_OPS_SELF_CHECK_H_
