// The references are the C++ library's functions, in double.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "absl/strings/str_cat.h"
#include "tests/kernels/records/record.h"

namespace tensord::test {
namespace {

using Complex = std::complex<double>;
using Names = std::vector<std::string_view>;
// Its operands have been converted to `dtype`.
using Rule = Number (*)(const Number& a, const Number& b, DType dtype);

enum class Gives : uint8_t { kSame, kNarrowestFloat, kQuotient, kRealPart, kTruth };

// The reference's own error counts too.
constexpr Tolerance kMath = {.complex_ulps = 8, .real_ulps = 4};

Call Sample(Sampler& s, const Names& names, bool avoids_complex_zero = false) {
  const Shape shape = s.size() > 2000 ? Shape{s.size()} : s.Dims(s.Rank());
  Call call = {};
  for (size_t i = 0; i < names.size(); ++i) {
    Shape own = shape;
    if (names.size() > 1 && s.OneIn(3)) {
      own.erase(own.begin(), own.begin() + s.Below(std::ssize(own) + 1));
      for (int64_t& size : own) size = s.OneIn(3) ? 1 : size;
    }
    Array x = s.Dense(own, i == 0 ? s.dtype() : s.other_dtype());
    if (i > 0 && s.OneIn(6)) x = Array::FromScalar(s.Factor());
    // Libraries disagree about dividing by a complex zero.
    if (avoids_complex_zero && (IsComplex(s.dtype()) || IsComplex(s.other_dtype()))) {
      for (Number& value : x.values)
        value = value.is_zero() || value.is_nan() ? Number::Integer(1) : value;
    }
    call.Set({names[i], x});
  }
  return call;
}

DType OperandType(DType promoted, Gives gives) {
  if (KindOf(promoted) >= Kind::kFloat) return promoted;
  if (gives == Gives::kQuotient) return DType::kFloat64;
  return gives == Gives::kNarrowestFloat ? Promote(promoted, DType::kFloat16) : promoted;
}

Arrays Apply(const Array& a, const Array& b, Gives gives, Rule rule) {
  DType dtype = OperandType(ResultType({&a, &b}), gives);
  if (gives == Gives::kNarrowestFloat && b.layout == Layout::kDense &&
      IsInteger(ResultType({&a, &b}))) {
    // Each goes to a float by itself, so int8 and uint8 do not become int16 first.
    dtype = Promote(OperandType(a.dtype, gives), OperandType(b.dtype, gives));
  }
  const DType result = gives == Gives::kTruth      ? DType::kBool
                       : gives == Gives::kRealPart ? RealType(dtype)
                                                   : dtype;
  return {Array::Generate(result, BroadcastShape({a.shape, b.shape}), [&](const Shape& at) {
    return rule(a[at].As(dtype), b[at].As(dtype), dtype).As(result);
  })};
}

Record Unary(std::string_view op, Gives gives, Rule rule, Tolerance tolerance = {}) {
  return {op, [=](Sampler& s) { return Sample(s, {"x"}, op == "Reciprocal"); },
          [=](const Call& call) { return Apply(call.Get("x"), call.Get("x"), gives, rule); },
          tolerance};
}

Record Binary(std::string_view op, Gives gives, Rule rule, Tolerance tolerance = {}) {
  return {op, [=](Sampler& s) { return Sample(s, {"a", "b"}, op == "Divide" || op == "Pow"); },
          [=](const Call& call) { return Apply(call.Get("a"), call.Get("b"), gives, rule); },
          tolerance};
}

// No integer dtype holds both uint64 and a signed one, and these ops refuse that pair.
Record Bitwise(std::string_view op, Rule rule) {
  Record record = Binary(op, Gives::kSame, rule);
  record.sample = [](Sampler& s) {
    Call call = Sample(s, {"a", "b"});
    const Array& a = call.Get("a");
    const bool refused = KindOf(ResultType({&a, &call.Get("b")})) >= Kind::kFloat;
    Array b = refused ? a : call.Get("b");
    // Shifts need counts below the width too.
    for (Number& value : b.values) {
      if (b.layout == Layout::kDense && IsInteger(b.dtype) && s.OneIn(2))
        value = Number::Integer(s.Below(66));
    }
    return call.Set({"b", b});
  };
  return record;
}

double Real(const Number& x) { return x.z.real(); }
Number Truth(bool value) { return Number::Integer(value ? 1 : 0); }
Number Bits(uint64_t bits) { return {bits == 0 ? 0.0 : 1.0, bits}; }
bool IsWhole(DType dtype) { return KindOf(dtype) < Kind::kFloat; }
bool Same(const Number& a, const Number& b) { return a.z == b.z && a.bits == b.bits; }

Number Greater(const Number& a, const Number& b) { return a.is_nan() || b < a ? a : b; }
Number Lesser(const Number& a, const Number& b) { return a.is_nan() || a < b ? a : b; }

Number Abs(const Number& x, const Number&, DType dtype) {
  if (!IsWhole(dtype)) return {std::abs(x.z)};
  return Real(x) < 0 ? Number() - x : x;
}

Number Sign(const Number& x, const Number&, DType dtype) {
  if (x.is_nan() || x.is_zero()) return x;
  return IsComplex(dtype) ? Number{x.z / std::abs(x.z)} : Number::Integer(Real(x) < 0 ? -1 : 1);
}

Number Shift(const Number& a, const Number& count, DType dtype, bool left) {
  Number result = a;
  const auto width = static_cast<uint64_t>(8 * SizeOf(dtype));
  for (uint64_t i = 0; i < std::min(count.bits, width); ++i) {
    result.bits =
        left ? result.bits << 1U : (result.bits >> 1U) | (Real(a) < 0 ? uint64_t{1} << 63U : 0);
  }
  return result;
}

// Python's divmod.
std::pair<Number, Number> Floored(const Number& a, const Number& b, DType dtype) {
  if (!IsWhole(dtype)) {
    const double rest = std::fmod(Real(a), Real(b));
    if (rest != 0 && (rest < 0) != (Real(b) < 0)) {
      return {{std::round((Real(a) - rest) / Real(b)) - 1}, {rest + Real(b)}};
    }
    return {{b.is_zero() ? Real(a) / Real(b) : std::round((Real(a) - rest) / Real(b))}, {rest}};
  }
  if (b.is_zero()) return {};
  const auto wide = [&](const Number& x) {
    return IsUnsigned(dtype) ? __int128_t{x.bits} : __int128_t{x.integer()};
  };
  const __int128_t rest = (wide(a) % wide(b) + wide(b)) % wide(b);
  return {Bits(static_cast<uint64_t>((wide(a) - rest) / wide(b))),
          Bits(static_cast<uint64_t>(rest))};
}

Number Pow(const Number& a, const Number& b, DType dtype) {
  if (IsComplex(dtype))
    return {Complex(std::pow(std::complex<long double>(a.z), std::complex<long double>(b.z)))};
  if (!IsWhole(dtype)) return {std::pow(Real(a), Real(b))};
  if (Real(b) < 0 && std::abs(Real(a)) != 1) return {};
  uint64_t result = 1;
  for (unsigned bit = 64; bit-- > 0;) result *= result * ((b.bits >> bit & 1U) != 0 ? a.bits : 1);
  return Bits(result);
}

Number Nextafter(const Number& a, const Number& b, DType dtype) {
  if (a.is_nan() || b.is_nan() || a.z == b.z) return a.is_nan() ? a : b;
  // The least step that shows in the dtype reaches the neighbour.
  const double direction = Real(b) > Real(a) ? 1 : -1;
  if (std::isinf(Real(a))) {
    uint64_t bits = 0;
    a.Store(dtype, &bits);
    return Number::Load(dtype, &--bits);
  }
  for (int exponent = a.is_zero() ? -1074 : std::ilogb(Real(a)) - 53;; ++exponent) {
    const Number moved = Number{Real(a) + std::ldexp(direction, exponent)}.As(dtype);
    if (moved.z != a.z) return moved;
  }
}

Number LogAddExp(const Number& a, const Number& b, DType) {
  if (a.z == b.z) return {Real(a) + std::numbers::ln2};
  return {Real(Greater(a, b)) + std::log1p(std::exp(-std::abs(Real(a) - Real(b))))};
}

Number Gated(const Number& x, double gate) {
  return {std::isinf(Real(x)) && gate == 0 ? 0 : Real(x) * gate};
}
double Sigmoid(double x) {
  return x < 0 ? std::exp(x) / (1 + std::exp(x)) : 1 / (1 + std::exp(-x));
}
double NormalCdf(long double x) { return static_cast<double>(std::erfc(-x / std::sqrt(2.0L)) / 2); }

Call SampleCast(Sampler& s) {
  Call call = Sample(s, {"x"});
  DType to = kAllDTypes[s.Below(std::ssize(kAllDTypes))];
  if (IsComplex(s.dtype()) && !IsComplex(to)) to = DType::kBool;
  return call.Set({"dtype", absl::StrCat(to)});
}

Arrays Cast(const Call& call) {
  Array x = call.Get("x");
  const DType to = *std::ranges::find(kAllDTypes, call.Get<std::string>("dtype"),
                                      [](DType dtype) { return absl::StrCat(dtype); });
  for (Number& value : x.values) {
    if (IsInteger(to) && !IsWhole(x.dtype)) {
      const uint64_t greatest = to == DType::kUint64 ? UINT64_MAX : Greatest(to);
      const double whole = value.is_nan() || (IsUnsigned(to) && Real(value) < 0) ? 0 : Real(value);
      value = std::isinf(whole) ? Bits(whole > 0 ? greatest : ~greatest)
                                : Number::Integer(static_cast<int64_t>(whole));
    }
    value =
        (IsInteger(x.dtype) && to == DType::kBfloat16 ? value.As(DType::kFloat32) : value).As(to);
  }
  x.dtype = to;
  return {x};
}

Arrays Clip(const Call& call) {
  const Array& x = call.Get("x");
  const Array& min = call.Get("min");
  const Array& max = call.Get("max");
  const DType dtype = ResultType({&x, &min, &max});
  return {
      Array::Generate(dtype, BroadcastShape({x.shape, min.shape, max.shape}), [&](const Shape& at) {
        return Lesser(Greater(x[at].As(dtype), min[at].As(dtype)), max[at].As(dtype));
      })};
}

Arrays Where(const Call& call) {
  const Array& condition = call.Get("condition");
  const Array& a = call.Get("a");
  const Array& b = call.Get("b");
  return {
      Array::Generate(ResultType({&a, &b}), BroadcastShape({condition.shape, a.shape, b.shape}),
                      [&](const Shape& at) { return condition[at].is_zero() ? b[at] : a[at]; })};
}

}  // namespace

#define RULE(value)                                                      \
  []([[maybe_unused]] const Number& a, [[maybe_unused]] const Number& b, \
     [[maybe_unused]] DType dtype) -> Number { return value; }
#define MATH(op, real, complex)                                                                 \
  Unary(op, kNarrowestFloat, RULE(Number{IsComplex(dtype) ? Complex(complex) : Complex(real)}), \
        kMath)
#define LIBRARY(op, name) MATH(op, std::name(Real(a)), std::name(a.z))
#define REAL(op, value) Unary(op, kNarrowestFloat, RULE(value), kMath)
#define ROUNDING(op, name) \
  Unary(op, kSame, RULE(IsWhole(dtype) ? a : (Number{{std::name(Real(a)), std::name(a.z.imag())}})))

std::vector<Record> ElementwiseRecords() {
  using enum Gives;
  return {
      LIBRARY("Acos", acos),
      LIBRARY("Acosh", acosh),
      LIBRARY("Asin", asin),
      LIBRARY("Asinh", asinh),
      LIBRARY("Atan", atan),
      LIBRARY("Atanh", atanh),
      LIBRARY("Cos", cos),
      LIBRARY("Cosh", cosh),
      LIBRARY("Exp", exp),
      LIBRARY("Log", log),
      LIBRARY("Log10", log10),
      LIBRARY("Sin", sin),
      LIBRARY("Sinh", sinh),
      LIBRARY("Sqrt", sqrt),
      LIBRARY("Tan", tan),
      LIBRARY("Tanh", tanh),
      MATH("Expm1", std::expm1(Real(a)), std::exp(a.z) - 1.0),
      MATH("Log1p", std::log1p(Real(a)), std::log(a.z + 1.0)),
      MATH("Log2", std::log2(Real(a)), std::log(a.z) / std::numbers::ln2),
      REAL("Erf", {std::erf(Real(a))}),
      REAL("Gelu", Gated(a, NormalCdf(Real(a)))),
      REAL("Rsqrt", {1 / std::sqrt(Real(a))}),
      REAL("Sigmoid", {Sigmoid(Real(a))}),
      REAL("Silu", Gated(a, Sigmoid(Real(a)))),
      ROUNDING("Ceil", ceil),
      ROUNDING("Floor", floor),
      ROUNDING("Round", nearbyint),
      ROUNDING("Trunc", trunc),
      Unary("Abs", kRealPart, Abs, {.real_ulps = 1}),
      Unary("BitwiseInvert", kSame,
            RULE(dtype == DType::kBool ? Truth(a.is_zero()) : Bits(~a.bits))),
      Unary("Conj", kSame, RULE((Number{std::conj(a.z), a.bits}))),
      Unary("Imag", kRealPart, RULE({a.z.imag()})),
      Unary("Isfinite", kTruth, RULE(Truth(std::isfinite(std::abs(a.z))))),
      Unary("Isinf", kTruth, RULE(Truth(std::isinf(std::abs(a.z))))),
      Unary("Isnan", kTruth, RULE(Truth(a.is_nan()))),
      Unary("LogicalNot", kTruth, RULE(Truth(a.is_zero()))),
      Unary("Negative", kSame, RULE(Number() - a)),
      Unary("Positive", kSame, RULE(a)),
      Unary("Real", kRealPart, RULE((Number{Real(a), a.bits}))),
      Unary("Reciprocal", kSame, RULE(Number::Integer(1) / a), {4}),
      Unary("Relu", kSame, RULE(Greater(a, {}))),
      Unary("Sign", kSame, Sign, {4}),
      Unary("Signbit", kTruth, RULE(Truth(std::signbit(Real(a))))),
      Unary("Square", kSame, RULE(a * a)),
      Binary("Add", kSame, RULE(a + b)),
      Binary("Atan2", kNarrowestFloat, RULE({std::atan2(Real(a), Real(b))}), kMath),
      Binary("Copysign", kNarrowestFloat, RULE({std::copysign(Real(a), Real(b))})),
      Binary("Divide", kQuotient, RULE(a / b), {4}),
      Binary("Equal", kTruth, RULE(Truth(Same(a, b)))),
      Binary("FloorDivide", kSame, RULE(Floored(a, b, dtype).first)),
      Binary("Greater", kTruth, RULE(Truth(b < a))),
      Binary("GreaterEqual", kTruth, RULE(Truth(b < a || Same(a, b)))),
      Binary("Hypot", kNarrowestFloat, RULE({std::hypot(Real(a), Real(b))}), kMath),
      Binary("Less", kTruth, RULE(Truth(a < b))),
      Binary("LessEqual", kTruth, RULE(Truth(a < b || Same(a, b)))),
      // Its terms may cancel.
      Binary("Logaddexp", kNarrowestFloat, LogAddExp, {.real_ulps = 64}),
      Binary("LogicalAnd", kTruth, RULE(Truth(!a.is_zero() && !b.is_zero()))),
      Binary("LogicalOr", kTruth, RULE(Truth(!a.is_zero() || !b.is_zero()))),
      Binary("LogicalXor", kTruth, RULE(Truth(a.is_zero() != b.is_zero()))),
      Binary("Maximum", kSame, RULE(Greater(a, b))),
      Binary("Minimum", kSame, RULE(Lesser(a, b))),
      Binary("Multiply", kSame, RULE(a * b)),
      Binary("Nextafter", kNarrowestFloat, Nextafter),
      Binary("NotEqual", kTruth, RULE(Truth(!Same(a, b)))),
      Binary("Pow", kSame, Pow, {.complex_ulps = 256, .real_ulps = 2}),
      Binary("Remainder", kSame, RULE(Floored(a, b, dtype).second)),
      Binary("Subtract", kSame, RULE(a - b)),
      Bitwise("BitwiseAnd", RULE(Bits(a.bits & b.bits))),
      Bitwise("BitwiseLeftShift", RULE(Shift(a, b, dtype, true))),
      Bitwise("BitwiseOr", RULE(Bits(a.bits | b.bits))),
      Bitwise("BitwiseRightShift", RULE(Shift(a, b, dtype, false))),
      Bitwise("BitwiseXor", RULE(Bits(a.bits ^ b.bits))),
      {"Cast", SampleCast, Cast},
      {"Clip", [](Sampler& s) { return Sample(s, {"x", "min", "max"}); }, Clip},
      {"Where", [](Sampler& s) { return Sample(s, {"condition", "a", "b"}); }, Where},
  };
}

}  // namespace tensord::test
