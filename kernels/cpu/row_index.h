#ifndef TENSORD_KERNELS_CPU_ROW_INDEX_H_
#define TENSORD_KERNELS_CPU_ROW_INDEX_H_

#include <optional>

#include "absl/status/statusor.h"
#include "kernels/core/dense.h"
#include "kernels/cpu/context.h"

namespace tensord::cpu {

// To address whole rows, callers expand an index along its last axis, which makes it larger than
// the rows. For such an index this returns an equal view with one number for each row, and
// remembers it with the index's buffer if the pool has room. Any other index comes back as it is.
absl::StatusOr<Dense> CollapseRows(const Context& context, const Dense& index, int indexed_axis);

// The first column of `index` in its whole shape, or nothing if CollapseRows would not even look at
// the values. Reads no memory.
std::optional<Dense> CollapsedView(const Dense& index, int indexed_axis);

}  // namespace tensord::cpu

#endif  // TENSORD_KERNELS_CPU_ROW_INDEX_H_
