#include "kernels/cpu/cast.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <type_traits>

#include "kernels/core/element.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/cast.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <typename T>
constexpr bool kIsComplex = IsComplex(DTypeOf<T>());
template <typename T>
constexpr bool kIsHalf = IsHalf(DTypeOf<T>());

template <typename To, typename From>
To Convert(From value) {
  if constexpr (std::is_same_v<To, Bfloat16>) {
    return Bfloat16::FromFloat(value);
  } else if constexpr (kIsComplex<To> && !kIsComplex<From>) {
    return To(static_cast<typename To::value_type>(value));
  } else {
    return static_cast<To>(value);
  }
}

template <typename From, typename To>
void Loop(const void* from, void* to, int64_t count) {
  const auto* HWY_RESTRICT in = static_cast<const From*>(from);
  auto* HWY_RESTRICT out = static_cast<To*>(to);
#pragma GCC unroll 2
  for (int64_t i = 0; i < count; ++i) out[i] = Convert<To>(in[i]);
}

template <typename From>
void IsNonzero(const void* from, void* to, int64_t count) {
  const auto* HWY_RESTRICT in = static_cast<const From*>(from);
  auto* HWY_RESTRICT out = static_cast<uint8_t*>(to);
  for (int64_t i = 0; i < count; ++i) {
    if constexpr (kIsHalf<From>) {
      out[i] = (in[i].bits & 0x7FFF) != 0;
    } else if constexpr (kIsComplex<From>) {
      out[i] = (in[i].real() != 0) | (in[i].imag() != 0);
    } else {
      out[i] = in[i] != 0;
    }
  }
}

// Where there is no instruction for it, Highway's conversion loses infinities and NaN.
constexpr bool kConvertsHalves = (HWY_TARGET & (HWY_AVX3 | HWY_AVX2 | HWY_ALL_NEON)) != 0;

template <>
void Loop<Float16, float>(const void* from, void* to, int64_t count) {
  const hn::ScalableTag<float> d;
  const hn::Rebind<hwy::float16_t, decltype(d)> dh;
  const auto* in = static_cast<const hwy::float16_t*>(from);
  auto* out = static_cast<float*>(to);
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  int64_t i = 0;
#pragma GCC unroll 4
  for (; kConvertsHalves && i + lanes <= count; i += lanes)
    hn::StoreU(hn::PromoteTo(d, hn::LoadU(dh, in + i)), d, out + i);
  for (; i < count; ++i) out[i] = static_cast<float>(static_cast<const Float16*>(from)[i]);
}

template <>
void Loop<float, Float16>(const void* from, void* to, int64_t count) {
  const hn::ScalableTag<float> d;
  const hn::Rebind<hwy::float16_t, decltype(d)> dh;
  const auto* in = static_cast<const float*>(from);
  auto* out = static_cast<hwy::float16_t*>(to);
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  int64_t i = 0;
#pragma GCC unroll 4
  for (; kConvertsHalves && i + lanes <= count; i += lanes)
    hn::StoreU(hn::DemoteTo(dh, hn::LoadU(d, in + i)), dh, out + i);
  for (; i < count; ++i) static_cast<Float16*>(to)[i] = Float16::From(in[i]);
}

void NarrowToOdd(const void* from, void* to, int64_t count) {
  const auto* in = static_cast<const double*>(from);
  std::transform(in, in + count, static_cast<float*>(to), RoundToOdd);
}

// Goes through float32, in chunks that stay in the cache.
template <typename From, typename To>
void ThroughFloat(const void* from, void* to, int64_t count) {
  constexpr CastLoop kFirst = std::is_same_v<From, double> ? NarrowToOdd : Loop<From, float>;
  std::array<float, 512> chunk;
  for (int64_t done = 0; done < count; done += std::ssize(chunk)) {
    const int64_t length = std::min(std::ssize(chunk), count - done);
    kFirst(static_cast<const From*>(from) + done, chunk.data(), length);
    Loop<float, To>(chunk.data(), static_cast<To*>(to) + done, length);
  }
}

template <size_t kSize>
void Same(const void* from, void* to, int64_t count) {
  std::memcpy(to, from, count * kSize);
}

template <typename From, typename To>
CastLoop Choose() {
  if constexpr (std::is_same_v<From, To>) {
    return Same<sizeof(To)>;
  } else if constexpr (std::is_same_v<From, bool>) {
    return Choose<uint8_t, To>();
  } else if constexpr (std::is_same_v<To, bool>) {
    return IsNonzero<From>;
  } else if constexpr (KindOf(DTypeOf<To>()) < KindOf(DTypeOf<From>())) {
    return nullptr;
  } else if constexpr (std::is_integral_v<To> && std::is_signed_v<To>) {
    return Choose<From, std::make_unsigned_t<To>>();
  } else if constexpr (std::is_integral_v<To> && std::is_signed_v<From> &&
                       sizeof(To) <= sizeof(From)) {
    return Choose<std::make_unsigned_t<From>, To>();
  } else if constexpr ((kIsHalf<From> && !std::is_same_v<To, float>) ||
                       (kIsHalf<To> && !std::is_same_v<From, float>)) {
    return ThroughFloat<From, To>;
  } else {
    return Loop<From, To>;
  }
}

CastLoop Find(DType from, DType to) {
  return VisitDType(from, [to]<typename From>() {
    return VisitDType(to, []<typename To>() { return Choose<From, To>(); });
  });
}

}  // namespace
}  // namespace tensord::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::cpu {

HWY_EXPORT(Find);

CastLoop FindCastLoop(DType from, DType to) { return HWY_DYNAMIC_DISPATCH(Find)(from, to); }

}  // namespace tensord::cpu
#endif
