#include "kernels/ops/sparse_product.h"

#include "absl/status/status_macros.h"
#include "kernels/ops/rules.h"
#include "kernels/ops/selection.h"
#include "kernels/ops/sparse_forms.h"

namespace tensord {
namespace {

// The matrix in `dtype`, conjugated if it is to be an adjoint, and contiguous.
Dense Factor(Builder& b, const Dense& x, DType dtype, bool adjoint) {
  const Dense packed = x.contiguous() ? x : b.Copy(x);
  if (!adjoint || !IsComplex(x.dtype())) return b.Cast(packed, dtype);
  return b.Map(x.shape(), Expr::Apply(Formula::kConjugate, packed).As(dtype));
}

// A loop over rows that are mostly empty or of one entry would mispredict at each.
Dense MultiplyByEntries(Builder& b, const Sparse& a, bool adjoint, const Dense& vector,
                        const Shape& shape) {
  const Dense rows = EntryOffsets(b, a, {1, 0});
  const Dense columns = EntryOffsets(b, a, {0, 1});
  const Dense terms = b.New(vector.dtype(), {a.nnz()});
  b.Add(primitive::Gather{.x = vector, .axis = 0, .index = adjoint ? rows : columns, .out = terms});
  b.MapInto(terms, Expr(Factor(b, a.values(), vector.dtype(), adjoint)) * Expr(terms));
  Dense out = b.Zeros(vector.dtype(), shape);
  b.Add(primitive::Scatter{.src = terms,
                           .axis = 0,
                           .index = adjoint ? columns : rows,
                           .add = true,
                           .out = out.Flattened()});
  return out;
}

}  // namespace

absl::StatusOr<Dense> SparseDenseMatmul(Builder& builder, const Sparse& a, const Dense& b,
                                        bool adjoint_a, bool adjoint_b) {
  ABSL_RETURN_IF_ERROR(CheckRank({"a", a.shape()}, 2));
  ABSL_RETURN_IF_ERROR(CheckRank({"b", b.shape()}, 2));
  Dense right = adjoint_b ? b.Transposed(0, 1) : b;
  const int64_t inner = a.dim(adjoint_a ? 0 : 1);
  if (inner != right.dim(0)) {
    return Mismatch({"a", a.shape()}, {"b", b.shape()}, "a's ", adjoint_a ? "rows" : "columns",
                    " (", inner, ") must equal b's ", adjoint_b ? "columns" : "rows", " (",
                    right.dim(0), ")");
  }
  const DType dtype = Promote(a.dtype(), b.dtype());
  const DType compute = ComputeType(dtype);
  const Shape shape = {a.dim(adjoint_a ? 1 : 0), right.dim(1)};
  if (a.nnz() == 0 || right.size() == 0) return builder.Zeros(dtype, shape);
  ABSL_ASSIGN_OR_RETURN(const Sparse canonical, Canonical(builder, a));
  const bool as_it_is =
      right.contiguous() && b.dtype() == compute && !(adjoint_b && IsComplex(compute));
  if (as_it_is && right.dim(1) == 1 && canonical.nnz() / 2 < a.dim(0)) {
    return builder.Cast(MultiplyByEntries(builder, canonical, adjoint_a, right.Flattened(), shape),
                        dtype);
  }
  const Sparse left = ToCsr(builder, canonical);
  Dense keys = left.keys();
  if (!as_it_is && !adjoint_a && left.nnz() < inner) {
    // Convert only the rows of b that the entries touch.
    right = TakeRows(builder, right, left.columns());
    keys = builder.Map(keys.shape(), Expr::Position());
  }
  const Dense out = builder.New(compute, shape);
  builder.Add(primitive::SparseMatmul{
      {left.row_offsets(), keys, Factor(builder, left.values(), compute, adjoint_a)},
      adjoint_a,
      Factor(builder, right, compute, adjoint_b),
      out});
  return builder.Cast(out, dtype);
}

}  // namespace tensord
