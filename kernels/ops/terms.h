#ifndef TENSORD_KERNELS_OPS_TERMS_H_
#define TENSORD_KERNELS_OPS_TERMS_H_

// The operands of an elementwise op, and the shape and dtype that they make together.

#include <string_view>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "kernels/core/tensor.h"
#include "kernels/ops/builder.h"
#include "kernels/ops/expr.h"

namespace tensord {

// A dense tensor or a scalar.
struct Term {
  const Dense* dense() const { return std::get_if<Dense>(operand); }
  const Scalar* scalar() const { return std::get_if<Scalar>(operand); }
  // What it has when it meets no other.
  DType dtype() const { return dense() != nullptr ? dense()->dtype() : DefaultDType(*scalar()); }
  Expr Own() const { return dense() != nullptr ? *dense() : Expr::Constant(*scalar(), dtype()); }
  // Fails for a scalar that `dtype` cannot hold.
  absl::StatusOr<Expr> As(DType dtype) const;
  bool IsScalarOutside(DType dtype) const;

  std::string_view name;
  const Operand* operand;
};

using Terms = absl::InlinedVector<Term, 3>;

// What an op makes of bools and integers.
enum class Typing : uint8_t { kPromoted, kNarrowestFloat, kFloat64 };

DType CommonType(const Terms& terms, Typing typing = Typing::kPromoted);

// By NumPy's rule.
absl::StatusOr<Shape> CommonShape(const Terms& terms);

// Records `value` in the terms' common shape, over the first of them where that is allowed.
absl::StatusOr<Dense> MapTerms(Builder& b, const Terms& terms, const Expr& value);

}  // namespace tensord

#endif  // TENSORD_KERNELS_OPS_TERMS_H_
