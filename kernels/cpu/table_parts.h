#ifndef TENSORD_KERNELS_CPU_TABLE_PARTS_H_
#define TENSORD_KERNELS_CPU_TABLE_PARTS_H_

#include <span>

#include "absl/status/status.h"
#include "kernels/cpu/indexed_access.h"

namespace tensord::cpu {

// Runs scatters into one table by giving each piece a part of the table, which gives the result of
// running them in order. The table is not empty. With `clear`, the table is contiguous, indexed on
// axis 0, and zeroed first.
absl::Status ScatterByTableParts(const Context& context, std::span<const IndexedOperands> scatters,
                                 IndexedAccess::Mode mode, bool clear, SharedRange& seen);

// The scratch for that is TablePartsBytes of the sum of CountTiles over the scatters.
int64_t CountTiles(const IndexedOperands& scatter);
int64_t TablePartsBytes(int64_t tiles);

}  // namespace tensord::cpu

#endif  // TENSORD_KERNELS_CPU_TABLE_PARTS_H_
