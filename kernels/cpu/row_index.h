#ifndef TENSORD_KERNELS_CPU_ROW_INDEX_H_
#define TENSORD_KERNELS_CPU_ROW_INDEX_H_

#include "absl/status/statusor.h"
#include "kernels/core/dense.h"
#include "kernels/cpu/context.h"

namespace tensord::cpu {

// To address whole rows, callers expand an index along its last axis, which makes it larger than
// the rows. For such an index this returns an equal view with one number for each row, and
// remembers it with the index's buffer. Any other index comes back as it is.
absl::StatusOr<Dense> CollapseRows(const Context& context, const Dense& index, int indexed_axis);

}  // namespace tensord::cpu

#endif  // TENSORD_KERNELS_CPU_ROW_INDEX_H_
