#ifndef TENSORD_KERNELS_OPS_EXPR_H_
#define TENSORD_KERNELS_OPS_EXPR_H_

#include <memory>
#include <span>

#include "kernels/core/primitives.h"

namespace tensord {

// An elementwise formula over tensors, which Builder::Map computes in one pass. Tensors broadcast
// to the shape of the result. Each step rounds to its own dtype, as it would alone.
class Expr {
 public:
  // NOLINTNEXTLINE(google-explicit-constructor): a tensor is the simplest formula.
  Expr(const Dense& tensor);

  // `dtype` must hold the value; see StoreScalar.
  static Expr Constant(const Scalar& value, DType dtype);
  static Expr Index(int64_t value) { return Constant(value, DType::kInt64); }
  // Each element's row-major position.
  static Expr Position();

  // `a` and `b` have one dtype.
  static Expr Apply(Formula formula, const Expr& a, const Expr& b);
  static Expr Apply(Formula formula, const Expr& a) { return Apply(formula, a, a); }

  Expr As(DType dtype) const;
  DType dtype() const;

  // The program that stores each of `values` in the output at the same place.
  static primitive::Map Compile(std::span<const Dense> outputs, std::span<const Expr> values);

 private:
  struct Node;
  class Compiler;

  explicit Expr(Node node);

  std::shared_ptr<const Node> node_;
};

inline Expr operator+(const Expr& a, const Expr& b) { return Expr::Apply(Formula::kAdd, a, b); }
inline Expr operator-(const Expr& a, const Expr& b) {
  return Expr::Apply(Formula::kSubtract, a, b);
}
inline Expr operator*(const Expr& a, const Expr& b) {
  return Expr::Apply(Formula::kMultiply, a, b);
}
inline Expr operator|(const Expr& a, const Expr& b) {
  return Expr::Apply(Formula::kBitwiseOr, a, b);
}
inline Expr operator&(const Expr& a, const Expr& b) {
  return Expr::Apply(Formula::kBitwiseAnd, a, b);
}
inline Expr operator/(const Expr& a, const Expr& b) { return Expr::Apply(Formula::kDivide, a, b); }
inline Expr Equal(const Expr& a, const Expr& b) { return Expr::Apply(Formula::kEqual, a, b); }
inline Expr NotEqual(const Expr& a, const Expr& b) { return Expr::Apply(Formula::kNotEqual, a, b); }
inline Expr Less(const Expr& a, const Expr& b) { return Expr::Apply(Formula::kLess, a, b); }
inline Expr Not(const Expr& a) { return Equal(a, Expr::Constant(false, DType::kBool)); }

// `condition` is bool, and the others have one dtype.
inline Expr Where(const Expr& condition, const Expr& a, const Expr& b) {
  const DType dtype = ComputeType(a.dtype());
  const Expr gate = condition.As(dtype);
  return (Expr::Apply(Formula::kOnlyIf, gate, a.As(dtype)) |
          Expr::Apply(Formula::kUnless, gate, b.As(dtype)))
      .As(a.dtype());
}

}  // namespace tensord

#endif  // TENSORD_KERNELS_OPS_EXPR_H_
