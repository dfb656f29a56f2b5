#include "kernels/cpu/indexed_loops.h"

#include <algorithm>
#include <type_traits>

#include "kernels/core/element.h"
#include "kernels/core/formulas/arithmetic.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/indexed_loops.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// An access moves one element of `bytes` bytes between the table and the values.
struct Load {
  template <int64_t kSize>
  static HWY_INLINE void Apply(const std::byte* table, std::byte* value, int64_t bytes) {
    CopyRow<kSize>(value, table, bytes);
  }
};

struct Store {
  template <int64_t kSize>
  static HWY_INLINE void Apply(std::byte* table, const std::byte* value, int64_t bytes) {
    CopyRow<kSize>(table, value, bytes);
  }
};

template <typename T, typename Combine = formulas::Add>
struct Accumulate {
  template <int64_t kSize>
  static HWY_INLINE void Apply(std::byte* table, const std::byte* value, int64_t bytes) {
    auto* HWY_RESTRICT sums = reinterpret_cast<T*>(table);
    const auto* HWY_RESTRICT terms = reinterpret_cast<const T*>(value);
    for (size_t i = 0; i < bytes / sizeof(T); ++i) sums[i] = Combine()(sums[i], terms[i]);
  }
};

// kSize is the size of an element, or 0 where only the run knows it.
template <typename Access, int64_t kSize, bool kPicked>
HWY_INLINE void AccessRun(const IndexedRun run) {
  constexpr int64_t kAhead = kSize != 0 ? 32 : 8;
  constexpr int64_t kGroup = kSize != 0 ? 8 : 1;
  const int64_t size = kSize != 0 ? kSize : run.element_size;
  const auto pair = [&](int64_t i) HWY_ATTR { return kPicked ? int64_t{run.picks[i]} : i; };
  const auto place = [&](int64_t i)
                         HWY_ATTR { return run.table + run.offsets[pair(i)] * run.scale; };
  const auto access = [&](int64_t i) HWY_ATTR {
    Access::template Apply<kSize>(place(i), run.values + pair(i) * size, size);
  };
  const auto prefetch = [&](int64_t i) HWY_ATTR {
    for (int64_t byte = 0; byte < std::min<int64_t>(size, 512); byte += 64)
      __builtin_prefetch(place(i) + byte);
  };
  const auto prefetch_streams = [&](int64_t i) HWY_ATTR {
    if constexpr (kSize == 0) {
      if (!kPicked && !std::is_same_v<Access, Load> && size <= 512) {
        for (int64_t byte = 0; byte < size; byte += 64)
          __builtin_prefetch(run.values + (i + kAhead) * size + byte);
      }
      return;
    }
    for (int64_t j = i; j < i + kGroup; j += kPicked ? kGroup / 2 : kGroup) {
      run.next_indices.Prefetch(pair(j));
      run.next_values.Prefetch(pair(j));
    }
  };
  int64_t i = 0;
  if (run.distant && run.count > kAhead) {
    for (int64_t j = 0; j < kAhead; ++j) prefetch(j);
    for (; i + kGroup + kAhead <= run.count; i += kGroup) {
      prefetch_streams(i);
      for (int64_t j = i; j < i + kGroup; ++j) {
        prefetch(j + kAhead);
        access(j);
      }
    }
  }
  for (; i + kGroup <= run.count; i += kGroup) {
    prefetch_streams(i);
    for (int64_t j = i; j < i + kGroup; ++j) access(j);
  }
  for (; i < run.count; ++i) access(i);
}

template <typename Access, int64_t kSize>
void Loop(const IndexedRun& run) {
  if constexpr (!std::is_same_v<Access, Load>) {
    if (run.picks != nullptr) return AccessRun<Access, kSize, true>(run);
  }
  AccessRun<Access, kSize, false>(run);
}

template <typename Access>
IndexedLoop FindBySize(int64_t size) {
  return VisitRowSize(size, []<int64_t kSize>() -> IndexedLoop { return Loop<Access, kSize>; });
}

IndexedLoop FindGather(int64_t size) { return FindBySize<Load>(size); }
IndexedLoop FindStore(int64_t size) { return FindBySize<Store>(size); }

IndexedLoop FindAdd(DType dtype, int64_t size) {
  return VisitDType(dtype, [size]<typename T>() -> IndexedLoop {
    if constexpr (IsHalf(DTypeOf<T>())) {
      return nullptr;
    } else if constexpr (std::is_same_v<T, bool>) {
      using Access = Accumulate<uint8_t, formulas::BitwiseOr>;
      return size == 1 ? Loop<Access, 1> : Loop<Access, 0>;
    } else {
      using Access = Accumulate<Signless<T>>;
      return size == sizeof(T) ? Loop<Access, sizeof(T)> : Loop<Access, 0>;
    }
  });
}

int64_t Pick(const int64_t* indices, int64_t count, int64_t begin, int64_t end, uint32_t* picks) {
  const hn::ScalableTag<uint32_t> d;
  const hn::Repartition<int64_t, decltype(d)> wide;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  const auto within = [&](int64_t i) HWY_ATTR {
    const auto v = hn::LoadU(wide, indices + i);
    return hn::AndNot(hn::Lt(v, hn::Set(wide, begin)), hn::Lt(v, hn::Set(wide, end)));
  };
  const hn::RebindToSigned<decltype(d)> di;
  int64_t found = 0;
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) {
    const auto wanted = hn::OrderedDemote2MasksTo(di, wide, within(i), within(i + lanes / 2));
    found += static_cast<int64_t>(
        hn::CompressStore(hn::Iota(d, i), hn::RebindMask(d, wanted), d, picks + found));
  }
  for (; i < count; ++i) {
    if (indices[i] >= begin && indices[i] < end) picks[found++] = i;
  }
  return found;
}

}  // namespace
}  // namespace tensord::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::cpu {

HWY_EXPORT(FindGather);
HWY_EXPORT(FindStore);
HWY_EXPORT(FindAdd);
HWY_EXPORT(Pick);

IndexedLoop FindGatherLoop(int64_t element_size) {
  return HWY_DYNAMIC_DISPATCH(FindGather)(element_size);
}
IndexedLoop FindStoreLoop(int64_t element_size) {
  return HWY_DYNAMIC_DISPATCH(FindStore)(element_size);
}
IndexedLoop FindAddLoop(DType dtype, int64_t element_size) {
  return HWY_DYNAMIC_DISPATCH(FindAdd)(dtype, element_size);
}
int64_t PickWithin(const int64_t* indices, int64_t count, int64_t begin, int64_t end,
                   uint32_t* picks) {
  return HWY_DYNAMIC_DISPATCH(Pick)(indices, count, begin, end, picks);
}

}  // namespace tensord::cpu
#endif
