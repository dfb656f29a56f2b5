#include "kernels/ops/terms.h"

#include <optional>

#include "absl/status/status_macros.h"
#include "kernels/ops/rules.h"

namespace tensord {

absl::StatusOr<Expr> Term::As(DType dtype) const {
  if (dense() != nullptr) return Expr(*dense()).As(dtype);
  return ScalarAs(name, *scalar(), dtype);
}

bool Term::IsScalarOutside(DType dtype) const {
  ElementBits element;
  return scalar() != nullptr && !StoreScalar(*scalar(), dtype, element.data());
}

DType CommonType(const Terms& terms, Typing typing) {
  std::optional<DType> strong;
  for (const Term& term : terms) {
    if (term.dense() != nullptr) strong = Promote(strong.value_or(term.dtype()), term.dtype());
  }
  DType dtype = strong.value_or(DType::kBool);
  for (const Term& term : terms) {
    if (term.scalar() == nullptr) continue;
    dtype = strong ? Promote(dtype, *term.scalar()) : Promote(dtype, term.dtype());
  }
  if (KindOf(dtype) >= Kind::kFloat || typing == Typing::kPromoted) return dtype;
  if (typing == Typing::kFloat64) return DType::kFloat64;
  // Each tensor finds its own float: int8 with uint8 needs only float16.
  DType narrowest = Promote(dtype == strong ? DType::kBool : dtype, DType::kFloat16);
  for (const Term& term : terms) {
    if (term.dense() != nullptr) narrowest = Promote(narrowest, term.dtype());
  }
  return narrowest;
}

absl::StatusOr<Shape> CommonShape(const Terms& terms) {
  Shape shape;
  for (const Term& term : terms) {
    if (term.dense() != nullptr) StretchToCover(term.dense()->shape(), shape);
  }
  for (const Term& term : terms) {
    if (term.dense() == nullptr || BroadcastsTo(term.dense()->shape(), shape)) continue;
    std::string operands;
    for (const auto& [name, operand] : terms) {
      const auto* dense = std::get_if<Dense>(operand);
      if (dense == nullptr) continue;
      absl::StrAppend(&operands, operands.empty() ? "" : " and ", Shaped{name, dense->shape()});
    }
    return Error(Reason::kShapeMismatch, operands,
                 "; from the last axis on, the sizes must be equal or 1");
  }
  return shape;
}

absl::StatusOr<Dense> MapTerms(Builder& b, const Terms& terms, const Expr& value) {
  ABSL_ASSIGN_OR_RETURN(Shape shape, CommonShape(terms));
  const Dense* x = terms.front().dense();
  const bool in_place =
      x != nullptr && b.CanOverwrite(*x) && x->dtype() == value.dtype() && x->shape() == shape;
  Dense out = in_place ? *x : b.New(value.dtype(), std::move(shape));
  b.MapInto(out, value);
  return out;
}

}  // namespace tensord
