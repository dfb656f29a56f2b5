#ifndef TENSORD_KERNELS_OPS_SPARSE_CONCAT_H_
#define TENSORD_KERNELS_OPS_SPARSE_CONCAT_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/ops/builder.h"

namespace tensord {

absl::StatusOr<Sparse> SparseConcat(Builder& b, const std::vector<Sparse>& tensors, int64_t axis,
                                    bool expand_other_axes);

}  // namespace tensord

#endif  // TENSORD_KERNELS_OPS_SPARSE_CONCAT_H_
