// The elementwise ops: those of the Python array API standard, and a few for neural networks.

#include <optional>

#include "absl/status/status_macros.h"
#include "kernels/ops/operands/makers.h"
#include "kernels/ops/row.h"
#include "kernels/ops/rules.h"
#include "kernels/ops/terms.h"

namespace tensord {
namespace {

using enum Formula;
using UnaryRule = Expr (*)(const Expr& x);
using BinaryRule = Expr (*)(const Expr& a, const Expr& b);

Expr Like(const Expr& x, int64_t value) { return Expr::Constant(value, x.dtype()); }
Expr Truth(bool value) { return Expr::Constant(value, DType::kBool); }

template <Formula kFormula>
Expr Of(const Expr& x) {
  return Expr::Apply(kFormula, x);
}

template <Formula kFormula>
Expr Between(const Expr& a, const Expr& b) {
  return Expr::Apply(kFormula, a, b);
}

// For a formula that would change nothing below `kKind`.
template <Formula kFormula, Kind kKind = Kind::kFloat>
Expr From(const Expr& x) {
  return KindOf(x.dtype()) < kKind ? x : Of<kFormula>(x);
}

template <Formula kFormula, bool kOfIntegers>
Expr Classify(const Expr& x) {
  return KindOf(x.dtype()) < Kind::kFloat ? Truth(kOfIntegers) : Of<kFormula>(x);
}

Expr Same(const Expr& x) { return x; }
Expr Square(const Expr& x) { return x * x; }
Expr Reciprocal(const Expr& x) { return Like(x, 1) / x; }
Expr Rsqrt(const Expr& x) { return Reciprocal(Of<kSqrt>(x)); }
Expr Relu(const Expr& x) { return Between<kMaximum>(x, Like(x, 0)); }
Expr IsNan(const Expr& x) { return NotEqual(x, x); }
Expr Imag(const Expr& x) { return IsComplex(x.dtype()) ? Of<kImaginaryPart>(x) : Like(x, 0); }
Expr LogicalNot(const Expr& x) { return Not(x.As(DType::kBool)); }

Expr Invert(const Expr& x) {
  if (x.dtype() == DType::kBool) return Not(x);
  return Between<kBitwiseXor>(x, Expr::Index(-1).As(x.dtype()));
}

// Rules see 16-bit floats as float32, so that they round once.
absl::StatusOr<Dense> MapRule(Builder& b, const Terms& terms, Typing typing, UnaryRule unary,
                              BinaryRule binary) {
  const DType dtype = CommonType(terms, typing);
  const DType compute = unary == Same ? dtype : ComputeType(dtype);
  ABSL_ASSIGN_OR_RETURN(const Expr first, terms[0].As(dtype));
  ABSL_ASSIGN_OR_RETURN(const Expr second, unary != nullptr ? first : terms[1].As(dtype));
  const Expr value =
      unary != nullptr ? unary(first.As(compute)) : binary(first.As(compute), second.As(compute));
  return MapTerms(b, terms, value.dtype() == compute ? value.As(dtype) : value);
}

template <UnaryRule kRule, Typing kTyping>
absl::StatusOr<Dense> Unary(Builder& builder, const Operand& x) {
  return MapRule(builder, {{"x", &x}}, kTyping, kRule, nullptr);
}

template <BinaryRule kRule, Typing kTyping>
absl::StatusOr<Dense> Binary(Builder& builder, const Operand& a, const Operand& b) {
  return MapRule(builder, {{"a", &a}, {"b", &b}}, kTyping, nullptr, kRule);
}

template <Formula kFormula>
absl::StatusOr<Dense> Bitwise(Builder& builder, const Operand& a, const Operand& b) {
  const Terms terms = {{"a", &a}, {"b", &b}};
  if (CommonType(terms) == DType::kFloat64) {
    return Error(Reason::kUnsupportedDtype, "a is ", terms[0].dtype(), " and b is ",
                 terms[1].dtype(), "; no integer dtype holds both, so cast one");
  }
  return MapRule(builder, terms, Typing::kPromoted, nullptr, Between<kFormula>);
}

absl::StatusOr<Dense> Pow(Builder& builder, const Operand& a, const Operand& b) {
  const auto* exponent = std::get_if<Scalar>(&b);
  const bool squares = exponent != nullptr && ToComplex(*exponent) == 2.0;
  return MapRule(builder, {{"a", &a}, {"b", &b}}, Typing::kPromoted, squares ? Square : nullptr,
                 Between<kPower>);
}

template <Formula kFormula>
absl::StatusOr<Dense> Logical(Builder& builder, const Operand& a, const Operand& b) {
  const Terms terms = {{"a", &a}, {"b", &b}};
  const auto truth = [&](int i) { return terms[i].Own().As(DType::kBool); };
  return MapTerms(builder, terms, Between<kFormula>(truth(0), truth(1)));
}

// No dtype holds both int64 and uint64, but a negative number is less than any of the other side.
Expr CompareIntegers(Formula formula, const Expr& a, const Expr& b) {
  const DType common = Promote(a.dtype(), b.dtype());
  if (IsInteger(common)) return Expr::Apply(formula, a.As(common), b.As(common));
  const bool first_signed = b.dtype() == DType::kUint64;
  const Expr& with_sign = first_signed ? a : b;
  const Expr negative = Less(with_sign, Like(with_sign, 0));
  const Expr as_unsigned = Expr::Apply(formula, a.As(DType::kUint64), b.As(DType::kUint64));
  const bool if_negative = formula == kNotEqual || (formula != kEqual && first_signed);
  return if_negative ? negative | as_unsigned : Not(negative) & as_unsigned;
}

absl::StatusOr<Expr> Comparison(Formula formula, const Term& a, const Term& b) {
  const DType dtype = CommonType({a, b});
  const bool whole = KindOf(a.dtype()) < Kind::kFloat && KindOf(b.dtype()) < Kind::kFloat;
  if (whole &&
      (KindOf(dtype) == Kind::kFloat || a.IsScalarOutside(dtype) || b.IsScalarOutside(dtype))) {
    return CompareIntegers(formula, a.Own(), b.Own());
  }
  ABSL_ASSIGN_OR_RETURN(const Expr left, a.As(dtype));
  ABSL_ASSIGN_OR_RETURN(const Expr right, b.As(dtype));
  return Expr::Apply(formula, left, right);
}

template <Formula kFormula, bool kSwapped = false>
absl::StatusOr<Dense> Compare(Builder& builder, const Operand& a, const Operand& b) {
  const Terms terms = {{"a", &a}, {"b", &b}};
  ABSL_ASSIGN_OR_RETURN(const Expr value, Comparison(kFormula, terms[kSwapped], terms[!kSwapped]));
  return MapTerms(builder, terms, value);
}

absl::StatusOr<Dense> Clip(Builder& b, const Operand& x, const std::optional<Operand>& min,
                           const std::optional<Operand>& max) {
  Terms terms = {{"x", &x}};
  if (min) terms.push_back({"min", &*min});
  if (max) terms.push_back({"max", &*max});
  const DType dtype = CommonType(terms);
  ABSL_ASSIGN_OR_RETURN(Expr value, terms[0].As(dtype));
  for (const Term& bound : std::span(terms).subspan(1)) {
    const bool lower = bound.name == "min";
    if (bound.IsScalarOutside(dtype) && (ToComplex(*bound.scalar()).real() < 0) == lower) continue;
    ABSL_ASSIGN_OR_RETURN(const Expr limit, bound.As(dtype));
    value = Expr::Apply(lower ? kMaximum : kMinimum, value, limit);
  }
  return MapTerms(b, terms, value);
}

absl::StatusOr<Dense> Choose(Builder& builder, const Operand& condition, const Operand& a,
                             const Operand& b) {
  const Terms terms = {{"condition", &condition}, {"a", &a}, {"b", &b}};
  const DType dtype = CommonType({terms[1], terms[2]});
  ABSL_ASSIGN_OR_RETURN(const Expr chosen, terms[1].As(dtype));
  ABSL_ASSIGN_OR_RETURN(const Expr otherwise, terms[2].As(dtype));
  return MapTerms(builder, terms, Where(terms[0].Own().As(DType::kBool), chosen, otherwise));
}

Expr SaturateAs(const Expr& x, DType dtype) {
  if (dtype == DType::kInt32) return Of<kToInt32>(x);
  if (SizeOf(dtype) == 8) return IsUnsigned(dtype) ? Of<kToUint64>(x) : Of<kToInt64>(x);
  const Expr wide = SizeOf(dtype) == 4 ? Of<kToInt64>(x) : Of<kToInt32>(x);
  const int64_t values = int64_t{1} << (8 * SizeOf(dtype));
  const int64_t least = IsUnsigned(dtype) ? 0 : -values / 2;
  const Expr raised = Between<kMaximum>(wide, Like(wide, least));
  return Between<kMinimum>(raised, Like(wide, least + values - 1)).As(dtype);
}

absl::StatusOr<Dense> Cast(Builder& b, const Operand& x, DType dtype) {
  const Term term = {"x", &x};
  if (IsComplex(term.dtype()) && !IsComplex(dtype) && dtype != DType::kBool) {
    return Error(Reason::kUnsupportedDtype, "x is ", term.dtype(), ", and ", dtype,
                 " has no imaginary part; take its Real or its Abs first");
  }
  const bool truncates = KindOf(term.dtype()) == Kind::kFloat && IsInteger(dtype);
  return MapTerms(b, {term}, truncates ? SaturateAs(term.Own(), dtype) : term.Own().As(dtype));
}

// The ops below read floats as integers, so that a 16-bit one, or a NaN, keeps every bit.
DType BitsType(DType dtype) {
  if (SizeOf(dtype) == 2) return DType::kInt16;
  return SizeOf(dtype) == 4 ? DType::kInt32 : DType::kInt64;
}

absl::StatusOr<Dense> Signbit(Builder& b, const Dense& x) {
  const Expr bits = KindOf(x.dtype()) == Kind::kFloat ? x.Reinterpreted(BitsType(x.dtype())) : x;
  return b.Map(x.shape(), Less(bits, Like(bits, 0)));
}

absl::StatusOr<Dense> Nextafter(Builder& builder, const Operand& a, const Operand& b) {
  const Terms terms = {{"a", &a}, {"b", &b}};
  const DType dtype = CommonType(terms, Typing::kNarrowestFloat);
  ABSL_ASSIGN_OR_RETURN(const Shape shape, CommonShape(terms));
  const auto stored = [&](const Term& term) {
    return term.dense() != nullptr ? builder.Cast(*term.dense(), dtype)
                                   : builder.Map({}, Expr::Constant(*term.scalar(), dtype));
  };
  const Dense from = stored(terms[0]);
  const Dense to = stored(terms[1]);
  const DType integer = BitsType(dtype);
  const Expr from_bits = from.Reinterpreted(integer);
  const Expr to_bits = to.Reinterpreted(integer);
  const Expr stepped = Between<kStepTowards>(from_bits, to_bits);
  // All bits set are a NaN.
  const Expr unordered = (IsNan(from) | IsNan(to)).As(integer);
  return builder.Map(shape, stepped | Of<kNegate>(unordered)).Reinterpreted(dtype);
}

constexpr DTypeSet kBits = {Kind::kBool, Kind::kInteger};
constexpr DTypeSet kIntegers = {Kind::kInteger};
constexpr DTypeSet kReals = {Kind::kInteger, Kind::kFloat};
constexpr DTypeSet kInexact = {Kind::kFloat, Kind::kComplex};
constexpr Typing kInFloats = Typing::kNarrowestFloat;

template <UnaryRule kRule, Typing kTyping = Typing::kPromoted>
Op UnaryRow(std::string_view name, DTypeSet dtypes = kAnyDType) {
  return Row<Unary<kRule, kTyping>>(name, {Overwritable("x")}, dtypes, make::Alike<1>);
}

template <auto kLowering>
Op PairRow(std::string_view name, DTypeSet dtypes = kAnyDType) {
  return Row<kLowering>(name, {Overwritable("a"), "b"}, dtypes, make::Alike<2>);
}

template <Formula kFormula, Typing kTyping = Typing::kPromoted>
Op BinaryRow(std::string_view name, DTypeSet dtypes = kAnyDType) {
  return PairRow<Binary<Between<kFormula>, kTyping>>(name, dtypes);
}

}  // namespace

std::vector<Op> ElementwiseOps() {
  return {
      UnaryRow<Of<kMagnitude>>("Abs"),
      UnaryRow<Of<kAcos>, kInFloats>("Acos"),
      UnaryRow<Of<kAcosh>, kInFloats>("Acosh"),
      BinaryRow<kAdd>("Add"),
      UnaryRow<Of<kAsin>, kInFloats>("Asin"),
      UnaryRow<Of<kAsinh>, kInFloats>("Asinh"),
      UnaryRow<Of<kAtan>, kInFloats>("Atan"),
      BinaryRow<kAtan2, kInFloats>("Atan2", kOrdered),
      UnaryRow<Of<kAtanh>, kInFloats>("Atanh"),
      PairRow<Bitwise<kBitwiseAnd>>("BitwiseAnd", kBits),
      UnaryRow<Invert>("BitwiseInvert", kBits),
      PairRow<Bitwise<kShiftLeft>>("BitwiseLeftShift", kIntegers),
      PairRow<Bitwise<kBitwiseOr>>("BitwiseOr", kBits),
      PairRow<Bitwise<kShiftRight>>("BitwiseRightShift", kIntegers),
      PairRow<Bitwise<kBitwiseXor>>("BitwiseXor", kBits),
      Row<Cast>("Cast", {"x", "dtype"}, kAnyDType, make::Converted),
      UnaryRow<From<kCeil>>("Ceil", kOrdered),
      Row<Clip>("Clip", {Overwritable("x"), "min", "max"}, kOrdered, make::Bounded),
      UnaryRow<From<kConjugate, Kind::kComplex>>("Conj", kNumbers),
      BinaryRow<kCopySign, kInFloats>("Copysign", kOrdered),
      UnaryRow<Of<kCos>, kInFloats>("Cos"),
      UnaryRow<Of<kCosh>, kInFloats>("Cosh"),
      BinaryRow<kDivide, Typing::kFloat64>("Divide"),
      PairRow<Compare<kEqual>>("Equal"),
      UnaryRow<Of<kErf>, kInFloats>("Erf", kOrdered),
      UnaryRow<Of<kExp>, kInFloats>("Exp"),
      UnaryRow<Of<kExpm1>, kInFloats>("Expm1"),
      UnaryRow<From<kFloor>>("Floor", kOrdered),
      BinaryRow<kFloorDivide>("FloorDivide", kReals),
      UnaryRow<Of<kGelu>, kInFloats>("Gelu", kOrdered),
      PairRow<Compare<kLess, true>>("Greater", kOrdered),
      PairRow<Compare<kLessEqual, true>>("GreaterEqual", kOrdered),
      BinaryRow<kHypot, kInFloats>("Hypot", kOrdered),
      UnaryRow<Imag>("Imag"),
      UnaryRow<Classify<kIsFinite, true>>("Isfinite"),
      UnaryRow<Classify<kIsInfinite, false>>("Isinf"),
      UnaryRow<IsNan>("Isnan"),
      PairRow<Compare<kLess>>("Less", kOrdered),
      PairRow<Compare<kLessEqual>>("LessEqual", kOrdered),
      UnaryRow<Of<kLog>, kInFloats>("Log"),
      UnaryRow<Of<kLog10>, kInFloats>("Log10"),
      UnaryRow<Of<kLog1p>, kInFloats>("Log1p"),
      UnaryRow<Of<kLog2>, kInFloats>("Log2"),
      BinaryRow<kLogAddExp, kInFloats>("Logaddexp", kOrdered),
      PairRow<Logical<kBitwiseAnd>>("LogicalAnd"),
      UnaryRow<LogicalNot>("LogicalNot"),
      PairRow<Logical<kBitwiseOr>>("LogicalOr"),
      PairRow<Logical<kBitwiseXor>>("LogicalXor"),
      BinaryRow<kMaximum>("Maximum", kOrdered),
      BinaryRow<kMinimum>("Minimum", kOrdered),
      BinaryRow<kMultiply>("Multiply"),
      UnaryRow<Of<kNegate>>("Negative", kNumbers),
      Row<Nextafter>("Nextafter", {"a", "b"}, kOrdered, make::Alike<2>),
      PairRow<Compare<kNotEqual>>("NotEqual"),
      UnaryRow<Same>("Positive", kNumbers),
      PairRow<Pow>("Pow", kNumbers),
      UnaryRow<From<kRealPart, Kind::kComplex>>("Real"),
      UnaryRow<Reciprocal>("Reciprocal", kInexact),
      UnaryRow<Relu>("Relu", kOrdered),
      BinaryRow<kRemainder>("Remainder", kReals),
      UnaryRow<From<kRound>>("Round", kNumbers),
      UnaryRow<Rsqrt, kInFloats>("Rsqrt", kOrdered),
      UnaryRow<Of<kSigmoid>, kInFloats>("Sigmoid", kOrdered),
      UnaryRow<Of<kSign>>("Sign", kNumbers),
      Row<Signbit>("Signbit", {"x"}, kOrdered, make::Alike<1>),
      UnaryRow<Of<kSilu>, kInFloats>("Silu", kOrdered),
      UnaryRow<Of<kSin>, kInFloats>("Sin"),
      UnaryRow<Of<kSinh>, kInFloats>("Sinh"),
      UnaryRow<Of<kSqrt>, kInFloats>("Sqrt"),
      UnaryRow<Square>("Square", kNumbers),
      BinaryRow<kSubtract>("Subtract", kNumbers),
      UnaryRow<Of<kTan>, kInFloats>("Tan"),
      UnaryRow<Of<kTanh>, kInFloats>("Tanh"),
      UnaryRow<From<kTrunc>>("Trunc", kOrdered),
      Row<Choose>("Where", {Apart("condition"), "a", "b"}, kAnyDType, make::Chosen),
  };
}

}  // namespace tensord
