// Counting and indexing.

#include <algorithm>
#include <bit>
#include <cmath>

#include "absl/status/status_macros.h"
#include "kernels/ops/row.h"
#include "kernels/ops/rules.h"
#include "kernels/ops/sparse_forms.h"

namespace tensord {
namespace {

// As in PyTorch, these ops address a tensor of rank 0 as if it had one axis.
Dense AtLeastVector(const Dense& x) { return x.rank() == 0 ? x.Unsqueezed(0) : x; }

absl::StatusOr<Dense> Flip(Builder& b, const Dense& x, const OptionalInts& axes) {
  Dense view = AtLeastVector(x);
  ABSL_ASSIGN_OR_RETURN(const Shape reversed, ResolveAxes(axes, view.rank()));
  for (int64_t axis : reversed) view = view.Reversed(static_cast<int>(axis));
  return b.Copy(view).Reshaped(x.shape());
}

struct Interval {
  double low;
  double high;
};

absl::StatusOr<Interval> DataInterval(Builder& b, const Dense& x) {
  if (x.size() == 0 || b.shapes_only()) return Interval{0, 1};
  const Dense range = b.New(DType::kFloat64, {2});
  b.Add(primitive::Range{x, range});
  ABSL_ASSIGN_OR_RETURN(const auto bits, b.Measure(range));
  const auto low = std::bit_cast<double>(bits[0]);
  const auto high = std::bit_cast<double>(bits[1]);
  if (low != high) return Interval{low, high};
  // Adding 1 would change nothing in a huge number.
  const double margin = std::max(1.0, std::abs(low) * 0x1p-52);
  return Interval{low - margin, high + margin};
}

absl::StatusOr<Dense> Histc(Builder& b, const Dense& x, std::optional<int64_t> bins, double min,
                            double max) {
  if (bins && *bins < 1) {
    return Error(Reason::kInvalidArgument, "bins is ", *bins, "; it must be at least 1");
  }
  if (min > max) {
    return Error(Reason::kInvalidArgument, "min (", FormatScalar(min), ") must not exceed max (",
                 FormatScalar(max), ")");
  }
  Interval range = {min, max};
  if (min == max) {
    ABSL_ASSIGN_OR_RETURN(range, DataInterval(b, x));
  }
  if (!std::isfinite(range.high - range.low)) {
    const bool finite = std::isfinite(range.low) && std::isfinite(range.high);
    return Error(Reason::kInvalidArgument, min == max ? "the range of x" : "the range", ", [",
                 FormatScalar(range.low), ", ", FormatScalar(range.high), "], ",
                 finite ? "is wider than any finite float64; give a closer min and max"
                        : "is not finite; give a finite min and max");
  }
  Dense counts = b.New(DType::kInt64, {bins.value_or(100)});
  b.Add(primitive::Histogram{x, range.low, range.high, counts});
  return counts;
}

absl::StatusOr<int64_t> BincountLength(Builder& b, const Dense& x, const Dense& range,
                                       int64_t minlength) {
  ABSL_ASSIGN_OR_RETURN(const auto measured, b.Measure(range));
  ABSL_ASSIGN_OR_RETURN(const int64_t greatest, CheckIndexRange("x", x.dtype(), measured, {}));
  return greatest < minlength ? minlength : SaturatingAdd(greatest, 1);
}

absl::StatusOr<Dense> SumWeights(Builder& b, const Dense& x, const Dense& weights,
                                 int64_t minlength) {
  ABSL_RETURN_IF_ERROR(CheckSameShape({"x", x.shape()}, {"weights", weights.shape()}));
  ABSL_ASSIGN_OR_RETURN(const int64_t length, BincountLength(b, x, RangeOf(b, x), minlength));
  const DType dtype = weights.dtype() == DType::kFloat32 ? DType::kFloat32 : DType::kFloat64;
  return SumAt(b, x, weights, dtype, {length});
}

absl::StatusOr<Dense> Bincount(Builder& b, const Dense& x, const std::optional<Dense>& weights,
                               int64_t minlength) {
  ABSL_RETURN_IF_ERROR(CheckRank({"x", x.shape()}, 1));
  ABSL_RETURN_IF_ERROR(CheckNotNegative("minlength", minlength));
  if (weights) return SumWeights(b, x, *weights, minlength);

  // Counting into a generous guess finds the true length too, and mostly saves a second pass.
  const int64_t guess = std::max(minlength, std::clamp<int64_t>(x.size() / 16, 256, 1 << 16));
  Dense counts = b.New(DType::kInt64, {guess});
  const Dense range = NewRange(b);
  b.Add(primitive::CountValues{x, counts, range});
  ABSL_ASSIGN_OR_RETURN(const int64_t length, BincountLength(b, x, range, minlength));
  if (length < guess) return b.Copy(counts.Sliced(0, 0, length));
  if (length > guess) {
    counts = b.New(DType::kInt64, {length});
    b.Add(primitive::CountValues{x, counts, range});
  }
  return counts;
}

absl::StatusOr<std::vector<Tensor>> Meshgrid(Builder& b, const std::vector<Operand>& operands,
                                             const std::string& indexing) {
  if (!indexing.empty() && indexing != "ij" && indexing != "xy") {
    return Error(Reason::kInvalidArgument, R"(indexing must be "ij" or "xy")");
  }
  if (operands.size() > kMaxRank) {
    return Error(Reason::kInvalidArgument, "tensors has ", operands.size(),
                 " items, over the limit of ", kMaxRank, " on the rank of the results");
  }
  // The vectors do not promote together, so a scalar keeps its own dtype too.
  std::vector<Dense> tensors;
  for (const Operand& operand : operands) {
    const auto* scalar = std::get_if<Scalar>(&operand);
    tensors.push_back(scalar != nullptr ? b.Map({}, Expr::Constant(*scalar, DefaultDType(*scalar)))
                                        : std::get<Dense>(operand));
  }
  const bool swap = indexing == "xy" && tensors.size() > 1;
  const auto axis_of = [swap](size_t i) { return swap && i < 2 ? 1 - i : i; };
  Shape shape(tensors.size());
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (tensors[i].rank() > 1) {
      return Error(Reason::kShapeMismatch, Shaped{ItemName("tensors", i), tensors[i].shape()},
                   "; it must have rank 0 or 1");
    }
    shape[axis_of(i)] = tensors[i].size();
  }
  std::vector<Tensor> grids;
  for (size_t i = 0; i < tensors.size(); ++i) {
    Shape strides(shape.size(), 0);
    strides[axis_of(i)] = 1;
    grids.emplace_back(b.Copy(tensors[i].Restrided(shape, strides)));
  }
  return grids;
}

// Checks that `index` fits inside `other`, except on `free_axis`.
absl::Status CheckIndexFits(const Dense& index, const Shaped& other, int free_axis) {
  const Shaped named = {"index", index.shape()};
  if (index.shape().size() != other.shape.size()) {
    return Mismatch(named, other, "the ranks must be equal");
  }
  for (int axis = 0; axis < index.rank(); ++axis) {
    if (axis == free_axis || index.dim(axis) <= other.shape[axis]) continue;
    return Mismatch(named, other, "index must not be larger on axis ", axis);
  }
  return absl::OkStatus();
}

// The part of `x` that `index` can reach along `axis`.
Dense Reachable(const Dense& x, int axis, const Dense& index) {
  const Dense vector = AtLeastVector(x);
  Shape shape = AtLeastVector(index).shape();
  shape[axis] = vector.dim(axis);
  return vector.Cropped(std::move(shape));
}

// The value for each element of `index`.
absl::StatusOr<Dense> ScatterSource(Builder& b, const Operand& src, const Dense& index,
                                    DType dtype) {
  if (const auto* scalar = std::get_if<Scalar>(&src)) {
    ABSL_ASSIGN_OR_RETURN(const Expr value, ScalarAs("src", *scalar, dtype));
    return b.Map({}, value).BroadcastTo(index.shape());
  }
  const auto& values = std::get<Dense>(src);
  if (values.dtype() != dtype) {
    return Error(Reason::kUnsupportedDtype, "x is ", dtype, " and src is ", values.dtype(),
                 "; src must have the dtype of x, or be a scalar");
  }
  if (values.rank() == 0) return values.BroadcastTo(index.shape());
  ABSL_RETURN_IF_ERROR(CheckIndexFits(index, {"src", values.shape()}, /*free_axis=*/-1));
  return values.Cropped(index.shape());
}

template <bool kAdd>
absl::StatusOr<Dense> Scatter(Builder& b, const Dense& x, int64_t listed_axis, const Dense& index,
                              const Operand& src) {
  ABSL_ASSIGN_OR_RETURN(const int axis, ResolveAxis(listed_axis, std::max(x.rank(), 1)));
  ABSL_RETURN_IF_ERROR(CheckIndexFits(index, {"x", x.shape()}, axis));
  ABSL_ASSIGN_OR_RETURN(const Dense values, ScatterSource(b, src, index, x.dtype()));
  const auto scatter = [&](const Dense& out, const Dense& range) {
    b.Add(primitive::Scatter{AtLeastVector(values), axis, AtLeastVector(index), kAdd,
                             Reachable(out, axis, index), range});
  };
  const auto check = [&](const Dense& range) {
    return CheckIndices(b, "index", index.dtype(), range, AtLeastVector(x).dim(axis));
  };
  if (b.CanOverwrite(x)) {
    ABSL_RETURN_IF_ERROR(check(RangeOf(b, index)));
    scatter(x, {});
    return x;
  }
  // A copy can be thrown away, so one pass both writes and checks.
  Dense out = b.Copy(x);
  const Dense range = NewRange(b);
  scatter(out, range);
  ABSL_RETURN_IF_ERROR(check(range));
  return out;
}

absl::StatusOr<Dense> Gather(Builder& b, const Dense& x, int64_t listed_axis, const Dense& index) {
  ABSL_ASSIGN_OR_RETURN(const int axis, ResolveAxis(listed_axis, std::max(x.rank(), 1)));
  ABSL_RETURN_IF_ERROR(CheckIndexFits(index, {"x", x.shape()}, axis));
  const Dense source = Reachable(x, axis, index);
  Dense out = b.New(x.dtype(), index.shape());
  const Dense range = NewRange(b);
  b.Add(primitive::Gather{source, axis, AtLeastVector(index), AtLeastVector(out), range});
  ABSL_RETURN_IF_ERROR(CheckIndices(b, "index", index.dtype(), range, source.dim(axis)));
  return out;
}

}  // namespace

std::vector<Op> IndexingOps() {
  const std::vector<Parameter> scatter = {Overwritable("x"), "axis", Indices("index"), "src"};
  return {
      Row<Flip>("Flip", {"x", "axes"}, kAnyDType, make::Unary),
      Row<Histc>("Histc", {"x", "bins", "min", "max"}, kOrdered, make::Samples),
      Row<Bincount>("Bincount", {Indices("x"), "weights", "minlength"}, kOrdered, make::Bins),
      Row<Meshgrid>("Meshgrid", {"tensors", "indexing"}, kAnyDType, make::GridVectors),
      Row<Scatter<false>>("Scatter", scatter, kAnyDType, make::Scattered),
      Row<Scatter<true>>("ScatterAdd", scatter, kAnyDType, make::Scattered),
      Row<Gather>("Gather", {"x", "axis", Indices("index")}, kAnyDType, make::Gathered),
  };
}

}  // namespace tensord
