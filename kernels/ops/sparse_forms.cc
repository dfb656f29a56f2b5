#include "kernels/ops/sparse_forms.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/status/status_macros.h"
#include "kernels/ops/selection.h"

namespace tensord {
namespace {

// The first entry of each run of equal coordinates in sorted COO `x`, and then `nnz`.
absl::StatusOr<Dense> RunStarts(Builder& b, const Sparse& x) {
  const int64_t pairs = x.nnz() - 1;
  Expr differs = Expr::Constant(false, DType::kBool);
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Dense coordinate = x.keys().Selected(1, axis);
    differs = differs | NotEqual(coordinate.Sliced(0, 0, pairs), coordinate.Sliced(0, 1, pairs));
  }
  const Dense is_start = b.New(DType::kBool, {x.nnz() + 1});
  b.MapInto(is_start.Sliced(0, 1, pairs), differs);
  b.MapInto(is_start.Restrided({2}, {x.nnz()}), Expr::Constant(true, DType::kBool));
  return NonzeroPositions(b, is_start);
}

absl::StatusOr<Sparse> SumRepeats(Builder& b, const Sparse& sorted) {
  ABSL_ASSIGN_OR_RETURN(const Dense starts, RunStarts(b, sorted));
  const int64_t count = starts.size() - 1;
  Dense keys = sorted.keys();
  Dense values = sorted.values();
  if (count < sorted.nnz()) {
    keys = TakeRows(b, keys, starts.Sliced(0, 0, count));
    values = SumSegments(b, values, starts, values.dtype());
  }
  return Sparse::Unchecked(sorted.shape(), {}, keys, values, /*canonical=*/true);
}

// The first `count` rows, without holding on to much unused memory.
Dense Truncate(Builder& b, const Dense& x, int64_t count) {
  Dense used = x.Sliced(0, 0, count);
  return count < x.dim(0) - x.dim(0) / 4 ? b.Copy(used) : used;
}

}  // namespace

Sparse WithShape(Builder& b, const Sparse& x, Shape shape) {
  Dense offsets = x.row_offsets();
  if (x.is_csr() && shape[0] != x.dim(0)) {
    const int64_t shared = std::min(shape[0], x.dim(0)) + 1;
    offsets = b.Map({SaturatingAdd(shape[0], 1)}, Expr::Index(x.nnz()));
    b.Add(primitive::Copy{x.row_offsets().Sliced(0, 0, shared), offsets.Sliced(0, 0, shared)});
  }
  return Sparse::Unchecked(std::move(shape), offsets, x.keys(), x.values(), x.canonical());
}

Sparse ToCoo(Builder& b, const Sparse& x) {
  if (!x.is_csr()) return x;
  const Dense keys = b.New(DType::kInt64, {x.nnz(), 2});
  b.Add(primitive::SegmentIds{x.row_offsets(), keys.Selected(1, 0)});
  b.Add(primitive::Copy{x.columns(), keys.Selected(1, 1)});
  return Sparse::Unchecked(x.shape(), {}, keys, x.values(), x.canonical());
}

Dense RowOffsets(Builder& b, const Sparse& x) {
  if (x.is_csr()) return x.row_offsets();
  Dense offsets = b.New(DType::kInt64, {SaturatingAdd(x.dim(0), 1)});
  b.Add(primitive::Search{.sorted = x.keys().Selected(1, 0), .out = offsets});
  return offsets;
}

Sparse ToCsr(Builder& b, const Sparse& x) {
  if (x.is_csr()) return x;
  Dense offsets = RowOffsets(b, x);
  return Sparse::Unchecked(x.shape(), std::move(offsets), b.Copy(x.keys().Sliced(1, 1, 1)),
                           x.values(), x.canonical());
}

Sparse SortEntries(Builder& b, const Sparse& x) {
  const Dense keys = ToCoo(b, x).keys();
  const Dense sorted = b.New(DType::kInt64, keys.shape());
  const Dense order = b.New(DType::kInt64, {x.nnz()});
  b.Add(primitive::SortRows{keys, x.shape(), sorted, order});
  return Sparse::Unchecked(x.shape(), {}, sorted, TakeRows(b, x.values(), order),
                           /*canonical=*/false);
}

absl::StatusOr<Sparse> Canonical(Builder& b, const Sparse& x) {
  if (x.canonical()) return x;
  if (b.shapes_only()) {
    return Sparse::Unchecked(x.shape(), x.row_offsets(), x.keys(), x.values(), /*canonical=*/true);
  }
  if (std::optional<Sparse> cached = b.CachedCanonical(x)) return *std::move(cached);
  ABSL_ASSIGN_OR_RETURN(const Sparse summed, SumRepeats(b, SortEntries(b, x)));
  Sparse canonical = ToLayout(b, summed, x.is_csr());
  b.CacheCanonical(x, canonical);
  return canonical;
}

absl::StatusOr<Sparse> KeepEntries(Builder& b, const Sparse& x, const Expr& keep) {
  ABSL_ASSIGN_OR_RETURN(const Dense kept, NonzeroPositions(b, b.Map({x.nnz()}, keep)));
  if (kept.size() == x.nnz()) return x;
  const Dense offsets = x.is_csr() ? Search(b, kept, x.row_offsets()) : Dense();
  const Dense keys = TakeRows(b, x.keys(), kept);
  return Sparse::Unchecked(x.shape(), offsets, keys, TakeRows(b, x.values(), kept),
                           /*canonical=*/true);
}

absl::StatusOr<Sparse> Unite(Builder& b, const Sparse& x, const Sparse& y, Formula formula) {
  const bool csr = x.is_csr() && y.is_csr();
  const DType dtype = Promote(x.dtype(), y.dtype());
  const DType compute = formula == Formula::kBitwiseOr ? dtype : ComputeType(dtype);
  const auto prepare = [&](const Sparse& side) {
    const Sparse entries = ToLayout(b, side, csr);
    return primitive::Entries{entries.row_offsets(), entries.keys(),
                              b.Cast(side.values(), compute)};
  };
  const int64_t room = x.nnz() + y.nnz();
  const primitive::Entries out = {csr ? b.New(DType::kInt64, x.row_offsets().shape()) : Dense(),
                                  b.New(DType::kInt64, {room, csr ? 1 : x.rank()}),
                                  b.New(compute, {room})};
  const Dense count = b.New(DType::kInt64, {1});
  b.Add(primitive::Union{prepare(x), prepare(y), formula, out, count});
  int64_t nnz = room;
  if (!b.shapes_only()) {
    ABSL_ASSIGN_OR_RETURN(const auto measured, b.Measure(count));
    nnz = measured[0];
  }
  const Dense values =
      compute == dtype ? Truncate(b, out.values, nnz) : b.Cast(out.values.Sliced(0, 0, nnz), dtype);
  return Sparse::Unchecked(x.shape(), out.row_offsets, Truncate(b, out.keys, nnz), values,
                           /*canonical=*/true);
}

Dense EntryOffsets(Builder& b, const Sparse& x, const Shape& strides) {
  const auto coordinate = [&](int axis) {
    if (!x.is_csr()) return x.keys().Selected(1, axis);
    if (axis == 1) return x.columns();
    Dense rows = b.New(DType::kInt64, {x.nnz()});
    b.Add(primitive::SegmentIds{x.row_offsets(), rows});
    return rows;
  };
  std::optional<Expr> offset;
  Dense lone_coordinate;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (strides[axis] == 0) continue;
    const Dense along = coordinate(axis);
    lone_coordinate = !offset && strides[axis] == 1 ? along : Dense();
    const Expr term = strides[axis] == 1 ? along : along * Expr::Index(strides[axis]);
    offset = offset ? *offset + term : term;
  }
  return lone_coordinate ? lone_coordinate : b.Map({x.nnz()}, offset.value_or(Expr::Index(0)));
}

absl::StatusOr<Dense> Densify(Builder& b, const Sparse& x) {
  ABSL_ASSIGN_OR_RETURN(const Sparse entries, Canonical(b, x));
  Dense out = b.New(x.dtype(), x.shape());
  b.Add(
      primitive::Stitch{{{EntryOffsets(b, entries, out.strides()), entries.values().Unsqueezed(1)}},
                        out.Reshaped({out.size(), 1})});
  return out;
}

absl::StatusOr<Dense> SumAt(Builder& b, const Dense& positions, const Dense& values, DType dtype,
                            const Shape& shape) {
  const int64_t cells = ElementCount(shape);
  if (SumType(dtype) != dtype && cells / 16 > values.size() && IsAddressable(dtype, shape)) {
    // Wide totals would dwarf the terms, so sort the terms instead.
    const Dense wide = b.Cast(positions, DType::kInt64);
    const Dense keys = (wide.contiguous() ? wide : b.Copy(wide)).Reshaped({values.size(), 1});
    ABSL_ASSIGN_OR_RETURN(const Dense sums,
                          Densify(b, Sparse::Unchecked({cells}, {}, keys, b.Cast(values, dtype),
                                                       /*canonical=*/false)));
    return sums.Reshaped(shape);
  }
  const Dense sums = b.Zeros(SumType(dtype), shape);
  b.Add(primitive::Scatter{
      .src = values, .axis = 0, .index = positions, .add = true, .out = sums.Flattened()});
  return b.Cast(sums, dtype);
}

}  // namespace tensord
