// The compiler vectorizes the scalar formulas once for each Highway target.

#include "kernels/cpu/formula_loops.h"

#include <type_traits>

#include "kernels/core/element.h"
#include "kernels/core/formulas.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/formula_loops.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::cpu::HWY_NAMESPACE {
namespace {

template <typename F, typename T>
void Loop(const void* a, const void* b, void* out, int64_t count) {
  const auto* x = static_cast<const T*>(a);
  const auto* y = static_cast<const T*>(b);
  const auto apply = [&](int64_t i) HWY_ATTR {
    if constexpr (std::is_invocable_v<F, T>) {
      return F()(x[i]);
    } else {
      return F()(x[i], y[i]);
    }
  };
  using Result = decltype(apply(0));
  auto* results =
      static_cast<std::conditional_t<std::is_same_v<Result, bool>, uint8_t, Result>*>(out);
#pragma GCC ivdep
#pragma GCC unroll 2
  for (int64_t i = 0; i < count; ++i) results[i] = apply(i);
}

template <typename T>
void OrLoop(const void* a, const void* b, void* out, int64_t count) {
  Loop<formulas::BitwiseOr, uint8_t>(a, b, out, count * static_cast<int64_t>(sizeof(T)));
}

template <typename T>
FormulaLoop FindForNumbers(Formula formula) {
  constexpr Kind kKind = KindOf(DTypeOf<T>());
  if (formula == Formula::kAdd) return Loop<formulas::Add, Signless<T>>;
  if (formula == Formula::kSubtract) return Loop<formulas::Subtract, Signless<T>>;
  if (formula == Formula::kMultiply) return Loop<formulas::Multiply, Signless<T>>;
  if (formula == Formula::kEqual) return Loop<formulas::Equal, Signless<T>>;
  if (formula == Formula::kNotEqual) return Loop<formulas::NotEqual, Signless<T>>;
  if constexpr (kKind >= Kind::kFloat) {
    if (formula == Formula::kDivide) return Loop<formulas::Divide, T>;
    if (formula == Formula::kMagnitude) return Loop<formulas::Magnitude, T>;
  }
  if constexpr (kKind == Kind::kComplex) {
    if (formula == Formula::kConjugate) return Loop<formulas::Conjugate, T>;
  } else {
    if (formula == Formula::kMinimum) return Loop<formulas::Minimum, T>;
    if (formula == Formula::kMaximum) return Loop<formulas::Maximum, T>;
    if (formula == Formula::kLess) return Loop<formulas::Less, T>;
  }
  return nullptr;
}

FormulaLoop Find(Formula formula, DType operands) {
  return VisitDType(operands, [formula]<typename T>() -> FormulaLoop {
    if (formula == Formula::kBitwiseOr) return OrLoop<T>;
    if constexpr (std::is_same_v<T, bool>) {
      // Bools are the bytes 0 and 1, whose sum must stay 1.
      return FindForNumbers<uint8_t>(formula == Formula::kAdd ? Formula::kMaximum : formula);
    } else if constexpr (IsHalf(DTypeOf<T>())) {
      return nullptr;
    } else {
      return FindForNumbers<T>(formula);
    }
  });
}

}  // namespace
}  // namespace tensord::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::cpu {

HWY_EXPORT(Find);

FormulaLoop FindFormulaLoop(Formula formula, DType operands) {
  return HWY_DYNAMIC_DISPATCH(Find)(formula, operands);
}

}  // namespace tensord::cpu
#endif
