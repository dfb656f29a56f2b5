#include "kernels/cpu/indexed_loops.h"

#include <array>
#include <bit>
#include <cstring>
#include <type_traits>

#include "kernels/core/element.h"
#include "kernels/core/formulas.h"
#include "kernels/cpu/tiles.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/indexed_loops.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// An access moves `bytes` bytes of elements between the table and the values. kSize is the size of
// an element, or 0 where only the block knows it.
template <int64_t kElementSize>
struct Load {
  static constexpr int64_t kSize = kElementSize;
  static constexpr bool kWritesTable = false;
  static HWY_INLINE void Apply(const std::byte* table, std::byte* values, int64_t bytes) {
    std::memcpy(values, table, bytes);
  }
};

template <int64_t kElementSize>
struct Store {
  static constexpr int64_t kSize = kElementSize;
  static constexpr bool kWritesTable = true;
  static HWY_INLINE void Apply(std::byte* table, const std::byte* values, int64_t bytes) {
    std::memcpy(table, values, bytes);
  }
};

template <typename T, typename Combine = formulas::Add>
struct Accumulate {
  static constexpr int64_t kSize = sizeof(T);
  static constexpr bool kWritesTable = true;
  static HWY_INLINE void Apply(std::byte* table, const std::byte* values, int64_t bytes) {
    auto* HWY_RESTRICT sums = reinterpret_cast<T*>(table);
    const auto* HWY_RESTRICT terms = reinterpret_cast<const T*>(values);
    for (int64_t i = 0; i < bytes / kSize; ++i) sums[i] = Combine()(sums[i], terms[i]);
  }
};

// Needs at least one vector of indices.
HWY_INLINE bool AllEqual(const int64_t* indices, int64_t count) {
  if (indices[0] != indices[count - 1]) return false;
  const hn::CappedTag<int64_t, 8> d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  const auto first = hn::Set(d, indices[0]);
  auto differences = hn::Xor(first, hn::LoadU(d, indices + count - lanes));
  for (int64_t i = 0; i + lanes < count; i += lanes) {
    PrefetchAhead(indices + i, kTileSize * 8);
    differences = hn::Or(differences, hn::Xor(first, hn::LoadU(d, indices + i)));
  }
  return hn::AllTrue(d, hn::Eq(differences, hn::Zero(d)));
}

template <typename Access, bool kMasked>
HWY_INLINE void AccessBlock(const IndexedBlock b) {
  const int64_t size = Access::kSize != 0 ? Access::kSize : b.element_size;
  const auto wanted = [&](int64_t index) HWY_ATTR {
    return !kMasked || static_cast<uint64_t>(index - b.mask_begin) <
                           static_cast<uint64_t>(b.mask_end - b.mask_begin);
  };
  // Writing unwanted elements here costs less than a branch that is taken at random.
  alignas(64) std::array<std::byte, kMasked ? 8 * 16 : 1> sink = {};
  const int64_t* indices = b.indices;
  std::byte* values = b.values;
  for (int64_t row = 0; row < b.rows; ++row, indices += b.length, values += b.length * size) {
    std::byte* start = b.grid.start + row * b.grid.row_stride;
    // An index that was expanded along the row addresses a whole row of the table.
    if (b.grid.step == size && b.length >= 8 && AllEqual(indices, b.length)) {
      if (wanted(*indices))
        Access::Apply(start + *indices * b.index_stride, values, b.length * size);
      continue;
    }
    const auto access = [&](int64_t i, int64_t lane) HWY_ATTR {
      std::byte* place = start + i * b.grid.step + indices[i] * b.index_stride;
      if constexpr (kMasked && Access::kSize == 0) {
        if (!wanted(indices[i])) return;
      } else if constexpr (kMasked) {
        const std::array places = {sink.data() + lane * size, place};
        place = places[wanted(indices[i])];
      }
      Access::Apply(place, values + i * size, size);
    };
    int64_t i = 0;
    for (; Access::kSize != 0 && i + 8 <= b.length; i += 8) {
      PrefetchAhead(indices + i, kTileSize * 8);
#pragma GCC unroll 8
      for (int64_t lane = 0; lane < 8; ++lane) access(i + lane, lane);
    }
    for (; i < b.length; ++i) access(i, 0);
  }
}

template <typename Access>
void Loop(const IndexedBlock& block) {
  if constexpr (Access::kWritesTable) {
    if (block.masked) return AccessBlock<Access, true>(block);
  }
  AccessBlock<Access, false>(block);
}

template <template <int64_t> typename Access>
IndexedLoop FindBySize(int64_t size) {
  if (size > 16 || !std::has_single_bit(static_cast<uint64_t>(size))) return Loop<Access<0>>;
  return VisitSize(size, []<typename T>() -> IndexedLoop { return Loop<Access<sizeof(T)>>; });
}

IndexedLoop FindGather(int64_t size) { return FindBySize<Load>(size); }
IndexedLoop FindStore(int64_t size) { return FindBySize<Store>(size); }

IndexedLoop FindAdd(DType dtype) {
  return VisitDType(dtype, []<typename T>() -> IndexedLoop {
    if constexpr (std::is_same_v<T, bool>) {
      return Loop<Accumulate<uint8_t, formulas::BitwiseOr>>;
    } else if constexpr (IsHalf(DTypeOf<T>())) {
      return nullptr;
    } else {
      return Loop<Accumulate<Signless<T>>>;
    }
  });
}

}  // namespace
}  // namespace tensord::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::cpu {

HWY_EXPORT(FindGather);
HWY_EXPORT(FindStore);
HWY_EXPORT(FindAdd);

IndexedLoop FindGatherLoop(int64_t element_size) {
  return HWY_DYNAMIC_DISPATCH(FindGather)(element_size);
}
IndexedLoop FindStoreLoop(int64_t element_size) {
  return HWY_DYNAMIC_DISPATCH(FindStore)(element_size);
}
IndexedLoop FindAddLoop(DType dtype) { return HWY_DYNAMIC_DISPATCH(FindAdd)(dtype); }

}  // namespace tensord::cpu
#endif
