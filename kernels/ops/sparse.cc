// The sparse ops. None multiplies out a sparse shape, which may exceed 64 bits.

#include <algorithm>
#include <cmath>
#include <tuple>

#include "absl/status/status_macros.h"
#include "kernels/ops/row.h"
#include "kernels/ops/rules.h"
#include "kernels/ops/selection.h"
#include "kernels/ops/sparse_concat.h"
#include "kernels/ops/sparse_forms.h"
#include "kernels/ops/sparse_product.h"

namespace tensord {
namespace {

constexpr int64_t kLongRow = 8;

template <Formula kFormula>
absl::StatusOr<Sparse> Elementwise(Builder& builder, const Sparse& a, const Sparse& b) {
  ABSL_RETURN_IF_ERROR(CheckSameShape({"a", a.shape()}, {"b", b.shape()}));
  ABSL_ASSIGN_OR_RETURN(const Sparse left, Canonical(builder, a));
  ABSL_ASSIGN_OR_RETURN(const Sparse right, Canonical(builder, b));
  return Unite(builder, left, right, kFormula);
}

absl::StatusOr<Dense> AddToDense(Builder& b, const Sparse& sparse, const Dense& dense) {
  ABSL_ASSIGN_OR_RETURN(const Sparse entries, Canonical(b, sparse));
  Dense out = b.Map(dense.shape(), Expr(dense).As(Promote(sparse.dtype(), dense.dtype())));
  b.Add(primitive::Scatter{.src = entries.values(),
                           .axis = 0,
                           .index = EntryOffsets(b, entries, out.strides()),
                           .add = true,
                           .out = out.Flattened()});
  return out;
}

// Compares in the integers' own dtype, since float64 would round large ones.
Expr IntegersReach(const Expr& values, double threshold) {
  const double bound = std::ceil(threshold);
  ElementBits element;
  Expr reach = Expr::Constant(false, DType::kBool);
  if (StoreScalar(bound, values.dtype(), element.data())) {
    reach = Not(Less(values, Expr::Constant(bound, values.dtype())));
  }
  if (StoreScalar(-bound, values.dtype(), element.data())) {
    reach = reach | Not(Less(Expr::Constant(-bound, values.dtype()), values));
  }
  return reach;
}

Expr FloatsReach(const Expr& values, double threshold) {
  const Expr magnitude = Expr::Apply(Formula::kMagnitude, values);
  // Rounded like the values, so that a float32 0.7 is not below 0.7, unless nothing is left of it.
  ElementBits element;
  std::ignore = StoreScalar(threshold, magnitude.dtype(), element.data());
  const double rounded = std::get<double>(LoadScalar(magnitude.dtype(), element.data()));
  const Expr limit = Expr::Constant(rounded == 0 ? threshold : rounded, DType::kFloat64);
  return Not(Less(magnitude.As(DType::kFloat64), limit));
}

absl::StatusOr<Sparse> DropBelow(Builder& b, const Sparse& x, double threshold) {
  if (threshold <= 0) return x;
  const auto reach = KindOf(x.dtype()) < Kind::kFloat ? IntegersReach : FloatsReach;
  return KeepEntries(b, x, reach(x.values(), threshold));
}

absl::StatusOr<Tensor> SparseAdd(Builder& builder, const Tensor& a, const Tensor& b,
                                 double threshold) {
  ABSL_RETURN_IF_ERROR(CheckSameShape({"a", ShapeOf(a)}, {"b", ShapeOf(b)}));
  if (std::isnan(threshold)) return Error(Reason::kInvalidArgument, "threshold must not be NaN");
  const auto* sparse_a = std::get_if<Sparse>(&a);
  const auto* sparse_b = std::get_if<Sparse>(&b);
  if (sparse_a == nullptr && sparse_b == nullptr) {
    return Error(Reason::kInvalidArgument, "a and b are both dense; use BroadcastAdd");
  }
  if (sparse_a == nullptr) return AddToDense(builder, *sparse_b, std::get<Dense>(a));
  if (sparse_b == nullptr) return AddToDense(builder, *sparse_a, std::get<Dense>(b));
  ABSL_ASSIGN_OR_RETURN(const Sparse sum,
                        Elementwise<Formula::kAdd>(builder, *sparse_a, *sparse_b));
  return DropBelow(builder, sum, threshold);
}

absl::StatusOr<std::vector<Tensor>> SparseFillEmptyRows(Builder& b, const Sparse& x,
                                                        const Scalar& default_value) {
  ABSL_RETURN_IF_ERROR(CheckRank({"x", x.shape()}, 2));
  const int64_t rows = x.dim(0);
  if (rows > 0 && x.dim(1) == 0) {
    return Error(Reason::kShapeMismatch, Shaped{"x", x.shape()},
                 "; its empty rows have no column 0 to fill");
  }
  ABSL_ASSIGN_OR_RETURN(const Expr value, ScalarAs("default_value", default_value, x.dtype()));
  ABSL_ASSIGN_OR_RETURN(Sparse filled, Canonical(b, x));
  const Dense offsets = RowOffsets(b, filled);
  const Dense is_empty =
      b.Map({rows}, Equal(offsets.Sliced(0, 0, rows), offsets.Sliced(0, 1, rows)));
  // As coordinates in a matrix of one column, the empty rows are the entries to add.
  ABSL_ASSIGN_OR_RETURN(const Dense keys, Nonzero(b, is_empty.Reshaped({rows, 1})));
  if (keys.dim(0) > 0) {
    const Sparse fill =
        Sparse::Unchecked(x.shape(), {}, keys, b.Map({keys.dim(0)}, value), /*canonical=*/true);
    ABSL_ASSIGN_OR_RETURN(filled,
                          Unite(b, filled, ToLayout(b, fill, x.is_csr()), Formula::kBitwiseOr));
  }
  return std::vector<Tensor>{filled, is_empty};
}

// The canonical form of `x`, as COO.
absl::StatusOr<Sparse> WithoutRepeats(Builder& b, std::string_view name, const Sparse& x) {
  ABSL_ASSIGN_OR_RETURN(const Sparse canonical, Canonical(b, x));
  if (canonical.nnz() == x.nnz()) return ToCoo(b, canonical);
  return Error(Reason::kInvalidArgument, name, " repeats a coordinate; each must appear once");
}

absl::Status CheckSameCoordinates(Builder& b, const Sparse& ids, const Sparse& values) {
  if (b.shapes_only()) return absl::OkStatus();
  if (ids.nnz() == values.nnz()) {
    const Dense differs = b.Map(ids.keys().shape(), NotEqual(ids.keys(), values.keys()));
    ABSL_ASSIGN_OR_RETURN(const auto range, b.Measure(RangeOf(b, differs)));
    if (range[1] <= 0) return absl::OkStatus();
  }
  return Error(Reason::kShapeMismatch, "ids (", ids.nnz(), " entries) and values (", values.nnz(),
               " entries) must have the same coordinates");
}

absl::StatusOr<Sparse> SparseMerge(Builder& b, const Sparse& ids, const Sparse& values,
                                   int64_t vocab_size) {
  ABSL_RETURN_IF_ERROR(CheckSameShape({"ids", ids.shape()}, {"values", values.shape()}));
  if (ids.rank() == 0) return Error(Reason::kShapeMismatch, "ids must have rank 1 or more, not 0");
  ABSL_RETURN_IF_ERROR(CheckNotNegative("vocab_size", vocab_size));
  ABSL_RETURN_IF_ERROR(CheckIndices(b, "ids", ids.dtype(), RangeOf(b, ids.values()), vocab_size));
  ABSL_ASSIGN_OR_RETURN(const Sparse sorted_ids, WithoutRepeats(b, "ids", ids));
  ABSL_ASSIGN_OR_RETURN(const Sparse sorted_values, WithoutRepeats(b, "values", values));
  ABSL_RETURN_IF_ERROR(CheckSameCoordinates(b, sorted_ids, sorted_values));

  const Dense keys = b.Copy(sorted_ids.keys());
  b.MapInto(keys.Selected(1, ids.rank() - 1), Expr(sorted_ids.values()).As(DType::kInt64));
  Shape shape = ids.shape();
  shape.back() = vocab_size;
  ABSL_ASSIGN_OR_RETURN(const Sparse merged,
                        Canonical(b, Sparse::Unchecked(shape, {}, keys, sorted_values.values(),
                                                       /*canonical=*/false)));
  return ToLayout(b, merged, ids.is_csr() && values.is_csr());
}

// The sum of a vector, as [1]. Summing blocks first spreads the work over the device.
Dense Total(Builder& b, const Dense& values) {
  const auto sum_blocks = [&](const Dense& terms, int64_t blocks, DType dtype) {
    const Expr start = Expr::Position() * Expr::Index(CeilDiv(terms.size(), blocks));
    const Expr offset = Expr::Apply(Formula::kMinimum, start, Expr::Index(terms.size()));
    return SumSegments(b, terms, b.Map({blocks + 1}, offset), dtype);
  };
  const Dense partial = sum_blocks(values, 1 + values.size() / 16384, SumType(values.dtype()));
  return sum_blocks(partial, 1, values.dtype());
}

absl::StatusOr<Dense> SparseReduceSum(Builder& b, const Sparse& x, const OptionalInts& listed_axes,
                                      bool keep_dims) {
  ABSL_ASSIGN_OR_RETURN(const Shape axes, ResolveAxes(listed_axes, x.rank()));
  Shape kept = x.shape();
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const bool summed = std::ranges::find(axes, axis) != axes.end();
    if (summed) kept[axis] = 1;
    if (!summed || keep_dims) shape.push_back(kept[axis]);
  }
  const int64_t cells = ElementCount(kept);
  if (cells == 1) return Total(b, x.values()).Reshaped(shape);
  // Finding where sorted rows start pays if they are long.
  const bool in_rows = x.is_csr() || (x.canonical() && x.dim(0) <= x.nnz() / kLongRow);
  if (in_rows && cells == x.dim(0) && kept[0] == cells) {
    return SumSegments(b, x.values(), RowOffsets(b, x), x.dtype()).Reshaped(shape);
  }
  Shape strides = RowMajorStrides(kept);
  for (int64_t axis : axes) strides[axis] = 0;
  return SumAt(b, EntryOffsets(b, x, strides), x.values(), x.dtype(), shape);
}

absl::StatusOr<Sparse> SparseReorder(Builder& b, const Sparse& x) {
  return x.canonical() ? x : ToLayout(b, SortEntries(b, x), x.is_csr());
}

absl::StatusOr<Shape> BoundingBox(Builder& b, const Sparse& x) {
  if (x.nnz() == 0) return Shape(x.rank(), 0);
  const Dense ranges = b.New(DType::kInt64, {x.rank(), 2});
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.is_csr() && axis == 0) {
      // The first offset that reaches nnz is one past the last row with entries.
      const Dense extent = Search(b, x.row_offsets(), b.Map({1}, Expr::Index(x.nnz())));
      b.MapInto(ranges.Selected(0, 0), extent - Expr::Index(1));
    } else {
      b.Add(primitive::Range{x.is_csr() ? x.columns() : x.keys().Selected(1, axis),
                             ranges.Selected(0, axis)});
    }
  }
  ABSL_ASSIGN_OR_RETURN(const auto measured, b.Measure(ranges));
  Shape box;
  for (int axis = 0; axis < x.rank(); ++axis) box.push_back(measured[2 * axis + 1] + 1);
  return box;
}

absl::StatusOr<Sparse> SparseResetShape(Builder& b, const Sparse& x, const OptionalInts& listed) {
  Shape shape;
  if (listed) {
    if (std::ssize(*listed) != x.rank()) {
      return Error(Reason::kShapeMismatch, Shaped{"x", x.shape()}, " and shape has ",
                   listed->size(), " sizes; the ranks must be equal");
    }
    shape.assign(listed->begin(), listed->end());
    if (!std::ranges::equal(shape, x.shape(), std::greater_equal())) {
      return Mismatch({"x", x.shape()}, {"shape", shape}, "no size may shrink");
    }
  } else {
    ABSL_ASSIGN_OR_RETURN(shape, BoundingBox(b, x));
  }
  ABSL_ASSIGN_OR_RETURN(const Sparse entries, Canonical(b, x));
  return WithShape(b, entries, shape);
}

absl::StatusOr<Dense> ToDense(Builder& b, const Tensor& x) {
  if (const auto* dense = std::get_if<Dense>(&x)) return *dense;
  return Densify(b, std::get<Sparse>(x));
}

absl::StatusOr<Sparse> NonzeroEntries(Builder& b, const Dense& x) {
  ABSL_ASSIGN_OR_RETURN(const Dense keys, Nonzero(b, x));
  Sparse pattern = Sparse::Unchecked(x.shape(), {}, keys, b.New(x.dtype(), {keys.dim(0)}),
                                     /*canonical=*/true);
  b.Add(primitive::Gather{.x = x.Flattened(),
                          .axis = 0,
                          .index = EntryOffsets(b, pattern, x.strides()),
                          .out = pattern.values()});
  return pattern;
}

absl::StatusOr<Sparse> ToSparse(Builder& b, const Tensor& x, const std::string& layout) {
  if (!layout.empty() && layout != "coo" && layout != "csr") {
    return Error(Reason::kInvalidArgument, R"(layout must be "coo" or "csr")");
  }
  if (layout == "csr" && ShapeOf(x).size() != 2) {
    return Error(Reason::kShapeMismatch, Shaped{"x", ShapeOf(x)}, "; CSR needs rank 2");
  }
  const auto* sparse = std::get_if<Sparse>(&x);
  ABSL_ASSIGN_OR_RETURN(const Sparse entries, sparse != nullptr
                                                  ? Canonical(b, *sparse)
                                                  : NonzeroEntries(b, std::get<Dense>(x)));
  return layout.empty() ? entries : ToLayout(b, entries, layout == "csr");
}

}  // namespace

std::vector<Op> SparseOps() {
  return {
      Row<Elementwise<Formula::kMinimum>>("SparseMinimum", {"a", "b"}, kOrdered, make::SparsePair),
      Row<Elementwise<Formula::kMaximum>>("SparseMaximum", {"a", "b"}, kOrdered, make::SparsePair),
      Row<SparseAdd>("SparseAdd", {"a", "b", "threshold"}, kAnyDType, make::SparseAndAny),
      Row<SparseConcat>("SparseConcat", {"tensors", "axis", "expand_other_axes"}, kAnyDType,
                        make::SparseList),
      Row<SparseFillEmptyRows>("SparseFillEmptyRows", {"x", "default_value"}, kAnyDType,
                               make::SparseThinRows),
      Row<SparseMerge>("SparseMerge", {Indices("ids"), "values", "vocab_size"}, kAnyDType,
                       make::SparseIds),
      Row<SparseReduceSum>("SparseReduceSum", {"x", "axes", "keep_dims"}, kNumbers,
                           make::SparseReduced),
      Row<SparseReorder>("SparseReorder", {"x"}, kAnyDType, make::SparseUnsorted),
      Row<SparseResetShape>("SparseResetShape", {"x", "shape"}, kAnyDType, make::SparseResized),
      Row<SparseDenseMatmul>("SparseDenseMatmul", {"a", "b", "adjoint_a", "adjoint_b"}, kNumbers,
                             make::SparseByDense),
      Row<ToDense>("ToDense", {"x"}, kAnyDType, make::SparseDensified),
      Row<ToSparse>("ToSparse", {"x", "layout"}, kAnyDType, make::MaskOrSparse),
  };
}

}  // namespace tensord
