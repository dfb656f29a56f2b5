#include "kernels/ops/sparse_concat.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/status/status_macros.h"
#include "kernels/ops/rules.h"
#include "kernels/ops/sparse_forms.h"

namespace tensord {
namespace {

// Up to here, merging the tensors one by one beats sorting all their entries.
constexpr size_t kMostMerged = 4;

struct Joined {
  int axis;
  Shape shape;
  DType dtype;
  bool csr;
};

absl::StatusOr<Joined> Join(const std::vector<Sparse>& tensors, int64_t listed_axis, bool expand) {
  const Sparse& first = tensors.front();
  ABSL_ASSIGN_OR_RETURN(const int axis, ResolveAxis(listed_axis, first.rank()));
  Joined joined = {axis, first.shape(), first.dtype(), /*csr=*/true};
  joined.shape[axis] = 0;
  for (size_t i = 0; i < tensors.size(); ++i) {
    const Sparse& x = tensors[i];
    const auto mismatch = [&](const auto&... rule) {
      return Mismatch({"tensors[0]", first.shape()}, {ItemName("tensors", i), x.shape()}, rule...);
    };
    if (x.rank() != first.rank()) return mismatch("the ranks must be equal");
    for (int other = 0; other < x.rank(); ++other) {
      if (other == axis || x.dim(other) == joined.shape[other]) continue;
      if (!expand) return mismatch("axis ", other, " must be equal, or set expand_other_axes");
      joined.shape[other] = std::max(joined.shape[other], x.dim(other));
    }
    if (__builtin_add_overflow(joined.shape[axis], x.dim(axis), &joined.shape[axis])) {
      return Error(Reason::kShapeMismatch, "the sizes of tensors on axis ", axis,
                   " add up to more than 64 bits hold");
    }
    joined.dtype = Promote(joined.dtype, x.dtype());
    joined.csr = joined.csr && x.is_csr();
  }
  return joined;
}

// Writes `keys` to `out`, with `shift` added to one column.
void ShiftKeys(Builder& b, const Dense& keys, int column, int64_t shift, const Dense& out) {
  if (shift == 0) return b.Add(primitive::Copy{keys, out});
  const Dense shifts =
      b.Map({keys.dim(1)},
            Equal(Expr::Position(), Expr::Index(column)).As(DType::kInt64) * Expr::Index(shift));
  b.MapInto(out, keys + shifts);
}

// The entries of the tensors of one dtype, one tensor after the other. Along axis 0, canonical
// tensors stay canonical.
Sparse Append(Builder& b, const std::vector<Sparse>& tensors, const Joined& joined, DType dtype) {
  int64_t nnz = 0;
  bool csr = joined.csr && joined.axis == 0;
  for (const Sparse& x : tensors) {
    nnz += x.dtype() == dtype ? x.nnz() : 0;
    csr = csr && x.dtype() == dtype;
  }
  const Dense offsets = csr ? b.New(DType::kInt64, {joined.shape[0] + 1}) : Dense();
  const Dense keys = b.New(DType::kInt64, {nnz, csr ? 1 : std::ssize(joined.shape)});
  const Dense values = b.New(dtype, {nnz});
  int64_t entry = 0;
  int64_t end = 0;
  for (const Sparse& x : tensors) {
    const int64_t shift = std::exchange(end, end + x.dim(joined.axis));
    if (x.dtype() != dtype) continue;
    b.Add(primitive::Copy{x.values(), values.Sliced(0, entry, x.nnz())});
    if (csr) {
      b.MapInto(offsets.Sliced(0, shift, x.dim(0) + 1), x.row_offsets() + Expr::Index(entry));
      b.Add(primitive::Copy{x.keys(), keys.Sliced(0, entry, x.nnz())});
    } else {
      ShiftKeys(b, ToCoo(b, x).keys(), joined.axis, shift, keys.Sliced(0, entry, x.nnz()));
    }
    entry += x.nnz();
  }
  const bool canonical = joined.axis == 0 && std::ranges::all_of(tensors, &Sparse::canonical);
  return Sparse::Unchecked(joined.shape, offsets, keys, values, canonical);
}

// Adds canonical entries, promoted, to `all`, which has none of their coordinates.
absl::Status Include(Builder& b, const Joined& joined, const primitive::Entries& entries,
                     std::optional<Sparse>& all) {
  Sparse promoted = Sparse::Unchecked(joined.shape, entries.row_offsets, entries.keys,
                                      b.Cast(entries.values, joined.dtype), /*canonical=*/true);
  if (all) {
    ABSL_ASSIGN_OR_RETURN(promoted, Unite(b, *all, promoted, Formula::kBitwiseOr));
  }
  all = std::move(promoted);
  return absl::OkStatus();
}

// Interleaves canonical tensors along an axis other than 0.
absl::StatusOr<Sparse> Merge(Builder& b, const std::vector<Sparse>& tensors, const Joined& joined) {
  std::optional<Sparse> merged;
  int64_t shift = 0;
  for (const Sparse& tensor : tensors) {
    const Sparse x = WithShape(b, ToLayout(b, tensor, joined.csr), joined.shape);
    Dense keys = x.keys();
    if (shift != 0) {
      keys = b.New(DType::kInt64, keys.shape());
      ShiftKeys(b, x.keys(), joined.csr ? 0 : joined.axis, shift, keys);
    }
    ABSL_RETURN_IF_ERROR(Include(b, joined, {x.row_offsets(), keys, x.values()}, merged));
    shift += tensor.dim(joined.axis);
  }
  return *merged;
}

}  // namespace

absl::StatusOr<Sparse> SparseConcat(Builder& b, const std::vector<Sparse>& tensors, int64_t axis,
                                    bool expand_other_axes) {
  ABSL_ASSIGN_OR_RETURN(const Joined joined, Join(tensors, axis, expand_other_axes));
  std::vector<Sparse> parts = tensors;
  if (parts.size() <= kMostMerged) {
    for (Sparse& part : parts) {
      ABSL_ASSIGN_OR_RETURN(part, Canonical(b, part));
    }
    if (joined.axis != 0) return Merge(b, parts, joined);
  }
  // Repeats add up in their own dtype, before any promotion.
  std::optional<Sparse> all;
  for (DType dtype : kAllDTypes) {
    if (std::ranges::count(parts, dtype, &Sparse::dtype) == 0) continue;
    ABSL_ASSIGN_OR_RETURN(const Sparse group, Canonical(b, Append(b, parts, joined, dtype)));
    ABSL_RETURN_IF_ERROR(
        Include(b, joined, {group.row_offsets(), group.keys(), group.values()}, all));
  }
  return ToLayout(b, *all, joined.csr);
}

}  // namespace tensord
