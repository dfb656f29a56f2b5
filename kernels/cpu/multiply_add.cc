#include "kernels/cpu/multiply_add.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/multiply_add.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::cpu::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

template <typename T>
int64_t SpinIn(int64_t steps) {
  // Independent chains: enough to hide the latency, and few enough to stay in registers.
  constexpr int kChains = HWY_ARCH_ARM_A64 ? 24 : 12;
  const hn::ScalableTag<T> d;
  // The compiler can neither predict nor drop what passes through this.
  volatile T opaque = 0.5;
  const auto scale = hn::Set(d, T{opaque});
  hn::Vec<decltype(d)> chains[kChains];
#pragma GCC unroll 24
  for (auto& chain : chains) chain = hn::Iota(d, T{opaque});
  for (int64_t step = 0; step < steps; ++step) {
#pragma GCC unroll 24
    for (auto& chain : chains) chain = hn::MulAdd(chain, scale, scale);
  }
#pragma GCC unroll 24
  for (const auto& chain : chains) opaque = hn::ReduceSum(d, chain);
  return steps * 2 * kChains * static_cast<int64_t>(hn::Lanes(d));
}

int64_t Spin(DType dtype, int64_t steps) {
  return dtype == DType::kFloat64 ? SpinIn<double>(steps) : SpinIn<float>(steps);
}

}  // namespace tensord::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::cpu {

HWY_EXPORT(Spin);

int64_t SpinMultiplyAdds(DType dtype, int64_t steps) {
  return HWY_DYNAMIC_DISPATCH(Spin)(dtype, steps);
}

}  // namespace tensord::cpu
#endif  // HWY_ONCE
