#include "kernels/ops/rules.h"

#include <algorithm>
#include <numeric>

#include "absl/status/status_macros.h"

namespace tensord {

std::string ItemName(std::string_view list, size_t position) {
  return absl::StrCat(list, "[", position, "]");
}

absl::Status CheckRank(const Shaped& operand, int rank) {
  if (std::ssize(operand.shape) == rank) return absl::OkStatus();
  return Error(Reason::kShapeMismatch, operand, "; it must have rank ", rank);
}

absl::Status CheckSameShape(const Shaped& a, const Shaped& b) {
  return a.shape == b.shape ? absl::OkStatus() : Mismatch(a, b, "the shapes must be equal");
}

absl::Status CheckNotNegative(std::string_view name, int64_t value) {
  if (value >= 0) return absl::OkStatus();
  return Error(Reason::kInvalidArgument, name, " is ", value, "; it must not be negative");
}

bool BroadcastsTo(const Shape& shape, const Shape& target) {
  return shape.size() <= target.size() &&
         std::equal(shape.rbegin(), shape.rend(), target.rbegin(),
                    [](int64_t size, int64_t wanted) { return size == wanted || size == 1; });
}

void StretchToCover(const Shape& other, Shape& shape) {
  if (other.size() > shape.size()) shape.insert(shape.begin(), other.size() - shape.size(), 1);
  for (size_t axis = 0; axis < other.size(); ++axis) {
    int64_t& size = shape[shape.size() - other.size() + axis];
    if (size == 1) size = other[axis];
  }
}

absl::StatusOr<int> ResolveAxis(int64_t axis, int rank) {
  if (axis >= -rank && axis < rank) return static_cast<int>(axis < 0 ? axis + rank : axis);
  if (rank == 0) {
    return Error(Reason::kInvalidArgument, "axis ", axis, " does not exist: rank 0 has no axes");
  }
  return Error(Reason::kInvalidArgument, "axis ", axis, " is out of range for rank ", rank,
               "; use ", -rank, " to ", rank - 1);
}

absl::StatusOr<Shape> ResolveAxes(const std::optional<std::vector<int64_t>>& axes, int rank) {
  Shape resolved;
  if (!axes) {
    resolved.resize(rank);
    std::iota(resolved.begin(), resolved.end(), 0);
    return resolved;
  }
  for (int64_t listed : *axes) {
    const absl::StatusOr<int> axis = ResolveAxis(listed, rank);
    if (!axis.ok()) return WithContext("axes", axis.status());
    if (std::ranges::find(resolved, *axis) != resolved.end()) {
      return Error(Reason::kInvalidArgument, "axes lists axis ", *axis, " more than once");
    }
    resolved.push_back(*axis);
  }
  return resolved;
}

absl::StatusOr<Expr> ScalarAs(std::string_view name, const Scalar& scalar, DType dtype) {
  ElementBits element;
  if (StoreScalar(scalar, dtype, element.data())) return Expr::Constant(scalar, dtype);
  return Error(Reason::kInvalidArgument, name, " is ", FormatScalar(scalar), ", which ", dtype,
               " cannot hold; use operands of a wider dtype");
}

Dense RangeOf(Builder& b, const Dense& x) {
  Dense range = NewRange(b);
  b.Add(primitive::Range{x, range});
  return range;
}

absl::StatusOr<int64_t> CheckIndexRange(std::string_view name, DType dtype,
                                        std::span<const int64_t> range,
                                        std::optional<int64_t> limit) {
  const int64_t least = range[0];
  const int64_t greatest = range[1];
  if (least >= 0 && (!limit || greatest < *limit)) return std::max<int64_t>(greatest, -1);
  if (least < 0 && dtype != DType::kUint64) {
    return Error(Reason::kIndexOutOfRange, name, " holds ", least, "; it must not be negative");
  }
  return Error(Reason::kIndexOutOfRange, name, " holds ",
               static_cast<uint64_t>(least < 0 ? least : greatest), "; it must be less than ",
               limit.value_or(kMaxInt64));
}

absl::Status CheckIndices(Builder& b, std::string_view name, DType dtype, const Dense& range,
                          int64_t limit) {
  if (b.shapes_only()) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(const auto measured, b.Measure(range));
  return CheckIndexRange(name, dtype, measured, limit).status();
}

}  // namespace tensord
