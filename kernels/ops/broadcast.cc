// Arithmetic with `y` broadcast along chosen axes of `x`.

#include "absl/status/status_macros.h"
#include "kernels/ops/row.h"
#include "kernels/ops/rules.h"

namespace tensord {
namespace {

// A view of `y` with the shape of `x`.
absl::StatusOr<Dense> SpanAxes(const Dense& y, const Dense& x, const Shape& axes) {
  Shape listed_sizes;
  Shape kept_sizes(x.rank(), 1);
  for (int64_t axis : axes) {
    listed_sizes.push_back(x.shape()[axis]);
    kept_sizes[axis] = x.shape()[axis];
  }
  if (y.shape() == listed_sizes) {
    Shape strides(x.rank(), 0);
    for (int i = 0; i < y.rank(); ++i) strides[axes[i]] = y.stride(i);
    return y.Restrided(x.shape(), strides);
  }
  if (y.shape() == kept_sizes) return y.BroadcastTo(x.shape());
  if (axes.size() == 1 &&
      (y.shape() == Shape{1, listed_sizes[0]} || y.shape() == Shape{listed_sizes[0], 1})) {
    return SpanAxes(y.Flattened(), x, axes);
  }
  return Mismatch({"x", x.shape()}, {"y", y.shape()}, "to span axes ", FormatShape(axes),
                  ", y must be ", FormatShape(listed_sizes),
                  kept_sizes == listed_sizes ? "" : " or " + FormatShape(kept_sizes),
                  y.rank() == 0 ? "; a y of rank 0 spans the empty list of axes" : "");
}

using Combine = Expr (*)(const Expr& x, const Expr& y);

Expr ReverseDivide(const Expr& x, const Expr& y) { return y / x; }
Expr ReverseSubtract(const Expr& x, const Expr& y) { return y - x; }
Expr Second(const Expr& /*x*/, const Expr& y) { return y; }

// The result's dtype is at least of `kLeastKind`.
template <Combine kCombine, Kind kLeastKind = Kind::kBool>
absl::StatusOr<Dense> Broadcast(Builder& b, const Dense& x, const Operand& y,
                                const OptionalInts& listed_axes) {
  ABSL_ASSIGN_OR_RETURN(const Shape axes, ResolveAxes(listed_axes, x.rank()));
  const auto* scalar = std::get_if<Scalar>(&y);
  DType dtype = scalar != nullptr ? Promote(x.dtype(), *scalar)
                                  : Promote(x.dtype(), std::get<Dense>(y).dtype());
  if (KindOf(dtype) < kLeastKind) dtype = DType::kFloat64;
  ABSL_ASSIGN_OR_RETURN(const Expr spanned, scalar != nullptr ? ScalarAs("y", *scalar, dtype)
                                                              : absl::StatusOr<Expr>(SpanAxes(
                                                                    std::get<Dense>(y), x, axes)));
  Dense out = b.CanOverwrite(x) && dtype == x.dtype() ? x : b.New(dtype, x.shape());
  b.MapInto(out, kCombine(Expr(x).As(dtype), spanned.As(dtype)));
  return out;
}

}  // namespace

std::vector<Op> BroadcastOps() {
  const std::vector<Parameter> parameters = {Overwritable("x"), "y", "axes"};
  return {
      Row<Broadcast<(operator+)>>("BroadcastAdd", parameters, kAnyDType, make::Spanning),
      Row<Broadcast<(operator-)>>("BroadcastSub", parameters, kNumbers, make::Spanning),
      Row<Broadcast<(operator*)>>("BroadcastMul", parameters, kAnyDType, make::Spanning),
      Row<Broadcast<(operator/), Kind::kFloat>>("BroadcastDiv", parameters, kAnyDType,
                                                make::Spanning),
      Row<Broadcast<ReverseSubtract>>("BroadcastRsub", parameters, kNumbers, make::Spanning),
      Row<Broadcast<ReverseDivide, Kind::kFloat>>("BroadcastRdiv", parameters, kAnyDType,
                                                  make::Spanning),
      Row<Broadcast<Second>>("BroadcastCopy", parameters, kAnyDType, make::Spanning),
  };
}

}  // namespace tensord
