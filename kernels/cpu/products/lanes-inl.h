// What the dense and sparse product kernels share. Highway includes it once for each target.

#if defined(TENSORD_KERNELS_CPU_PRODUCTS_LANES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORD_KERNELS_CPU_PRODUCTS_LANES_INL_H_
#undef TENSORD_KERNELS_CPU_PRODUCTS_LANES_INL_H_
#else
#define TENSORD_KERNELS_CPU_PRODUCTS_LANES_INL_H_
#endif

#include <cstdint>

#include "hwy/highway.h"
#include "kernels/core/dtype.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// An element is kParts lanes of T: one, or the two of a complex number.
// Calls `visit.template operator()<T, kParts>()`. Integers wrap, so their sign does not matter.
template <typename Visitor>
void VisitLanes(DType dtype, const Visitor& visit) {
  if (dtype == DType::kFloat32) return visit.template operator()<float, 1>();
  if (dtype == DType::kFloat64) return visit.template operator()<double, 1>();
  if (dtype == DType::kComplex64) return visit.template operator()<float, 2>();
  if (dtype == DType::kComplex128) return visit.template operator()<double, 2>();
  if (SizeOf(dtype) == 1) return visit.template operator()<uint8_t, 1>();
  if (SizeOf(dtype) == 2) return visit.template operator()<uint16_t, 1>();
  if (SizeOf(dtype) == 4) return visit.template operator()<uint32_t, 1>();
  return visit.template operator()<uint64_t, 1>();
}

template <typename T>
inline constexpr int kLanes = hn::MaxLanes(hn::ScalableTag<T>());

// Multiplies complex elements by i.
template <typename D>
HWY_INLINE hn::Vec<D> TimesI(D d, hn::Vec<D> x) {
  return hn::Xor(hn::Reverse2(d, x), hn::OddEven(hn::Zero(d), hn::SignBit(d)));
}

// Returns sum + factor * x, for the one element at `factor`.
template <int kParts, typename D>
HWY_INLINE hn::Vec<D> AddScaled(D d, const hn::TFromD<D>* factor, hn::Vec<D> x, hn::Vec<D> sum) {
  sum = hn::MulAdd(hn::Set(d, factor[0]), x, sum);
  if constexpr (kParts == 2) sum = hn::MulAdd(hn::Set(d, factor[1]), TimesI(d, x), sum);
  return sum;
}

// Covers `width` lanes with panels of two halves, by `visit.template operator()<kHalf>(first,
// second)`. One half has kHalf lanes from `first`, and the other starts `second` lanes later. In
// the last panel the halves may overlap, which avoids masked stores (slow on AMD) and scalar
// tails; so a panel must load both halves before it stores either.
template <int kMostHalf, int kParts, typename Visitor>
HWY_INLINE void ForEachPanel(int64_t width, const Visitor& visit, int64_t first = 0) {
  constexpr int64_t kLeast = kMostHalf > kParts ? kMostHalf + 1 : 1;
  for (; width - first >= kLeast; first += int64_t{2} * kMostHalf) {
    const int64_t second = HWY_MIN(width - first - kMostHalf, kMostHalf);
    visit.template operator()<kMostHalf>(first, second);
  }
  if constexpr (kMostHalf > kParts) {
    if (first < width) ForEachPanel<kMostHalf / 2, kParts>(width, visit, first);
  }
}

}  // namespace tensord::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // TENSORD_KERNELS_CPU_PRODUCTS_LANES_INL_H_
