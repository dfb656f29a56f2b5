#ifndef TENSORD_KERNELS_OPS_SPARSE_PRODUCT_H_
#define TENSORD_KERNELS_OPS_SPARSE_PRODUCT_H_

#include "absl/status/statusor.h"
#include "kernels/ops/builder.h"

namespace tensord {

absl::StatusOr<Dense> SparseDenseMatmul(Builder& builder, const Sparse& a, const Dense& b,
                                        bool adjoint_a, bool adjoint_b);

}  // namespace tensord

#endif  // TENSORD_KERNELS_OPS_SPARSE_PRODUCT_H_
