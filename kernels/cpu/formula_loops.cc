// The compiler vectorizes the scalar formulas once for each Highway target.

#include "kernels/cpu/formula_loops.h"

#include <type_traits>

#include "kernels/core/element.h"
#include "kernels/core/formulas/all.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/formula_loops.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::cpu::HWY_NAMESPACE {
namespace {

template <typename T, typename Apply>
HWY_INLINE void Fill(const T* x, const T* y, void* out, int64_t count, const Apply& apply) {
  using Result = decltype(apply(*x, *y));
  auto* results =
      static_cast<std::conditional_t<std::is_same_v<Result, bool>, uint8_t, Result>*>(out);
#pragma GCC ivdep
#pragma GCC unroll 2
  for (int64_t i = 0; i < count; ++i) results[i] = apply(x[i], y[i]);
}

template <typename F, typename T>
HWY_FLATTEN void Loop(const void* a, const void* b, void* out, int64_t count) {
  const auto* x = static_cast<const T*>(a);
  const auto* y = formulas::Unary<F, T> ? x : static_cast<const T*>(b);
  if constexpr (formulas::HasRareCase<F, T>) {
    hwy::UnsignedFromSize<alignof(T)> rare = 0;
    for (int64_t i = 0; i < count; ++i) rare |= F::IsRare(x[i], y[i]) ? 1U : 0U;
    if (rare == 0) return Fill(x, y, out, count, [](T u, T v) HWY_ATTR { return F::Usual(u, v); });
  }
  Fill(x, y, out, count, [](T u, T v) HWY_ATTR { return formulas::Apply<F>(u, v); });
}

template <typename T>
void OrLoop(const void* a, const void* b, void* out, int64_t count) {
  Loop<formulas::BitwiseOr, uint8_t>(a, b, out, count * static_cast<int64_t>(sizeof(T)));
}

template <typename F, typename T>
FormulaLoop Choose() {
  if constexpr (!formulas::Accepts<F, T>) {
    return nullptr;
  } else if constexpr (std::is_same_v<F, formulas::BitwiseOr>) {
    return OrLoop<T>;
  } else if constexpr (std::is_same_v<T, bool>) {
    // Bools are the bytes 0 and 1, whose sum must stay 1.
    using OnBytes = std::conditional_t<std::is_same_v<F, formulas::Add>, formulas::Maximum, F>;
    return Loop<OnBytes, uint8_t>;
  } else if constexpr (std::is_base_of_v<formulas::SignBlind, F>) {
    return Loop<F, Signless<T>>;
  } else {
    return Loop<F, T>;
  }
}

FormulaLoop Find(Formula formula, DType operands) {
  return formulas::Visit(formula, [operands]<typename F>(F) {
    return VisitDType(operands, []<typename T>() { return Choose<F, T>(); });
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
