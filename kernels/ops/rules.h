#ifndef TENSORD_KERNELS_OPS_RULES_H_
#define TENSORD_KERNELS_OPS_RULES_H_

// Checks that several ops share, worded for the caller.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "kernels/core/error.h"
#include "kernels/ops/builder.h"

namespace tensord {

// An operand in a message: "a is [8,64]".
struct Shaped {
  std::string_view name;
  const Shape& shape;

  template <typename Sink>
  friend void AbslStringify(Sink& sink, const Shaped& operand) {
    sink.Append(absl::StrCat(operand.name, " is ", FormatShape(operand.shape)));
  }
};

// "a is [8,64] and b is [32,10]; ", and then the rule that they break.
template <typename... Parts>
absl::Status Mismatch(const Shaped& a, const Shaped& b, const Parts&... rule) {
  return Error(Reason::kShapeMismatch, a, " and ", b, "; ", rule...);
}

// "tensors[2]"
std::string ItemName(std::string_view list, size_t position);

absl::Status CheckRank(const Shaped& operand, int rank);
absl::Status CheckSameShape(const Shaped& a, const Shaped& b);
absl::Status CheckNotNegative(std::string_view name, int64_t value);

// Whether `shape` stretches to `target` by NumPy's rule.
bool BroadcastsTo(const Shape& shape, const Shape& target);

// Adds axes to `shape`, and grows those of size 1, to match `other`.
void StretchToCover(const Shape& other, Shape& shape);

// Counts a negative axis from the end.
absl::StatusOr<int> ResolveAxis(int64_t axis, int rank);
// In the order given, and none repeated; every axis when left out.
absl::StatusOr<Shape> ResolveAxes(const std::optional<std::vector<int64_t>>& axes, int rank);

absl::StatusOr<Expr> ScalarAs(std::string_view name, const Scalar& scalar, DType dtype);

// For the `range` output of a primitive.
inline Dense NewRange(Builder& b) { return b.New(DType::kInt64, {2}); }
// Records a step that finds the range of integer `x`.
Dense RangeOf(Builder& b, const Dense& x);

// Checks a measured range against [0, limit), and returns the greatest index, or -1 if there is
// none.
absl::StatusOr<int64_t> CheckIndexRange(std::string_view name, DType dtype,
                                        std::span<const int64_t> range,
                                        std::optional<int64_t> limit);
// Measures `range`, and checks it as above.
absl::Status CheckIndices(Builder& b, std::string_view name, DType dtype, const Dense& range,
                          int64_t limit);

}  // namespace tensord

#endif  // TENSORD_KERNELS_OPS_RULES_H_
