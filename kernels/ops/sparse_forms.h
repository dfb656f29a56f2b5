#ifndef TENSORD_KERNELS_OPS_SPARSE_FORMS_H_
#define TENSORD_KERNELS_OPS_SPARSE_FORMS_H_

// Moving a sparse tensor between layouts and orders: the steps that the sparse ops share.

#include <cstdint>

#include "absl/status/statusor.h"
#include "kernels/ops/builder.h"

namespace tensord {

// The same entries, in another shape that holds them.
Sparse WithShape(Builder& b, const Sparse& x, Shape shape);

// Keeps the order of the entries.
Sparse ToCoo(Builder& b, const Sparse& x);
// Of a matrix whose entries are in order of row.
Sparse ToCsr(Builder& b, const Sparse& x);
inline Sparse ToLayout(Builder& b, const Sparse& x, bool csr) {
  return csr ? ToCsr(b, x) : ToCoo(b, x);
}

// The row offsets of a matrix whose entries are in order of row.
Dense RowOffsets(Builder& b, const Sparse& x);

// The entries in row-major order, as COO, with repeats kept apart and in their order.
Sparse SortEntries(Builder& b, const Sparse& x);

// In the layout of `x`. Measures once, unless `x` is canonical or has been made so before.
absl::StatusOr<Sparse> Canonical(Builder& b, const Sparse& x);

// The entries of canonical `x` for which `keep` is true.
absl::StatusOr<Sparse> KeepEntries(Builder& b, const Sparse& x, const Expr& keep);

// Combines canonical tensors of one shape over the union of their coordinates, in the dtype that
// they promote to.
absl::StatusOr<Sparse> Unite(Builder& b, const Sparse& x, const Sparse& y, Formula formula);

// For each entry, the sum of its coordinates times `strides`.
Dense EntryOffsets(Builder& b, const Sparse& x, const Shape& strides);

// The dense form of `x`. Measures as Canonical does.
absl::StatusOr<Dense> Densify(Builder& b, const Sparse& x);

// A tensor of zeros with each of `values` added at its row-major position, which is in range.
// Floats add up in float64, because float32 stops counting at 2^24. May measure once.
absl::StatusOr<Dense> SumAt(Builder& b, const Dense& positions, const Dense& values, DType dtype,
                            const Shape& shape);

}  // namespace tensord

#endif  // TENSORD_KERNELS_OPS_SPARSE_FORMS_H_
