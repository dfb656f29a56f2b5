#ifndef TENSORD_KERNELS_CORE_ROW_GATHER_H_
#define TENSORD_KERNELS_CORE_ROW_GATHER_H_

#include <utility>

#include "kernels/core/primitives.h"

namespace tensord {

// out[i] = x[positions[i]], for a vector or matrix `x` and positions that are in range.
inline primitive::Gather RowGather(const Dense& x, const Dense& positions, const Dense& out) {
  Dense index = x.rank() == 1 ? positions : positions.Unsqueezed(1).BroadcastTo(out.shape());
  return {.x = x, .axis = 0, .index = std::move(index), .out = out};
}

}  // namespace tensord

#endif  // TENSORD_KERNELS_CORE_ROW_GATHER_H_
