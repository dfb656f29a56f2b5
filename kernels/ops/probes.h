#ifndef TENSORD_KERNELS_OPS_PROBES_H_
#define TENSORD_KERNELS_OPS_PROBES_H_

// The ops whose speed is a device's ceiling. Their parameters are all tensors.

#include "kernels/ops/op.h"

namespace tensord {

// Copies a vector.
const Op& CopyProbe();
// Multiplies square matrices.
const Op& ProductProbe();

}  // namespace tensord

#endif  // TENSORD_KERNELS_OPS_PROBES_H_
