#include "kernels/ops/selection.h"

#include "absl/status/status_macros.h"
#include "kernels/core/row_gather.h"

namespace tensord {

absl::StatusOr<Dense> Nonzero(Builder& b, const Dense& x) {
  const int64_t blocks = CeilDiv(x.size(), primitive::kNonzeroBlock);
  const Dense starts = b.New(DType::kInt64, {blocks + 1});
  b.Add(primitive::CountNonzero{x, starts});
  ABSL_ASSIGN_OR_RETURN(const auto total, b.Measure(starts.Selected(0, blocks)));
  Dense coordinates = b.New(DType::kInt64, {total[0], x.rank()});
  b.Add(primitive::Nonzero{x, starts, coordinates});
  return coordinates;
}

absl::StatusOr<Dense> NonzeroPositions(Builder& b, const Dense& vector) {
  ABSL_ASSIGN_OR_RETURN(const Dense coordinates, Nonzero(b, vector));
  return coordinates.Flattened();
}

Dense TakeRows(Builder& b, const Dense& x, const Dense& positions) {
  Shape shape = x.shape();
  shape[0] = positions.size();
  Dense out = b.New(x.dtype(), shape);
  b.Add(RowGather(x, positions, out));
  return out;
}

Dense Search(Builder& b, const Dense& sorted, const Dense& queries) {
  Dense out = b.New(DType::kInt64, queries.shape());
  b.Add(primitive::Search{sorted, queries, out});
  return out;
}

Dense SumSegments(Builder& b, const Dense& values, const Dense& offsets, DType dtype) {
  Dense sums = b.New(dtype, {offsets.size() - 1});
  b.Add(primitive::SegmentSum{values, offsets, sums});
  return sums;
}

}  // namespace tensord
