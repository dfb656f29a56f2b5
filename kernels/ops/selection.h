#ifndef TENSORD_KERNELS_OPS_SELECTION_H_
#define TENSORD_KERNELS_OPS_SELECTION_H_

// Finding, picking and summing elements: the steps that dense and sparse ops share.

#include "absl/status/statusor.h"
#include "kernels/ops/builder.h"

namespace tensord {

// The coordinates of the nonzero elements of `x`: int64 [count, rank]. Measures once.
absl::StatusOr<Dense> Nonzero(Builder& b, const Dense& x);

// The same for a vector, as int64 [count].
absl::StatusOr<Dense> NonzeroPositions(Builder& b, const Dense& vector);

// The rows of a vector or matrix at `positions`, which are known to be in range.
Dense TakeRows(Builder& b, const Dense& x, const Dense& positions);

// For each ascending query, how many elements of `sorted` are less.
Dense Search(Builder& b, const Dense& sorted, const Dense& queries);

// The dtype that holds long sums of `dtype` well.
inline DType SumType(DType dtype) {
  return KindOf(dtype) < Kind::kFloat ? dtype : Promote(dtype, DType::kFloat64);
}

// The sum of the values between each offset and the next.
Dense SumSegments(Builder& b, const Dense& values, const Dense& offsets, DType dtype);

}  // namespace tensord

#endif  // TENSORD_KERNELS_OPS_SELECTION_H_
