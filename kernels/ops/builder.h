#ifndef TENSORD_KERNELS_OPS_BUILDER_H_
#define TENSORD_KERNELS_OPS_BUILDER_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "kernels/ops/expr.h"
#include "kernels/ops/plan.h"

namespace tensord {

// Records the primitives of one op, and runs nothing.
//
// A lowering that needs a number from the data calls Measure, which fails the first time. The steps
// so far then run, and the lowering is called again from its start: this time those steps are
// skipped and Measure answers. So a lowering must be a pure function of its arguments and of what
// the Builder tells it, and should measure a fixed number of times.
class Builder {
 public:
  explicit Builder(Plan& plan) : plan_(plan) {}

  // A row-major tensor for later steps to write. A shape that overflows sets status().
  Dense New(DType dtype, Shape shape);
  void Add(Primitive step);

  // The elements of a contiguous int64 tensor, or the bits of a float64 one. Pass its error on.
  absl::StatusOr<std::span<const int64_t>> Measure(const Dense& x);

  Dense Map(Shape shape, const Expr& value);
  void MapInto(const Dense& out, const Expr& value);
  Dense Zeros(DType dtype, Shape shape);
  Dense Copy(const Dense& x);
  // `x` itself when it has that dtype.
  Dense Cast(const Dense& x, DType dtype);

  // Whether the result may be written over this operand, by the op's last step alone.
  bool CanOverwrite(const Dense& x) const { return x.buffer().get() == plan_.overwritable; }

  // The cache of a sparse tensor that is not canonical.
  std::optional<Sparse> CachedCanonical(const Sparse& x);
  void CacheCanonical(const Sparse& x, const Sparse& canonical);

  // The plan is made only to check the arguments and find the results' shapes. A lowering may then
  // skip a Measure that decides no shape.
  bool shapes_only() const { return plan_.shapes_only; }

  const absl::Status& status() const { return status_; }

 private:
  bool replaying() const { return next_measurement_ < plan_.measurements.size(); }

  Plan& plan_;
  absl::Status status_;
  size_t next_buffer_ = 0;
  size_t next_measurement_ = 0;
  size_t next_cache_lookup_ = 0;
};

}  // namespace tensord

#endif  // TENSORD_KERNELS_OPS_BUILDER_H_
