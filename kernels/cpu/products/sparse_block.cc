#include "kernels/cpu/products/sparse_block.h"

#include <algorithm>

#include "hwy/cache_control.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/products/sparse_block.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "kernels/cpu/products/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::cpu::HWY_NAMESPACE {
namespace {

// The vectors of one panel of a dense row; see ForEachPanel.
template <typename T, int kHalf>
struct Panel {
  using D = hn::CappedTag<T, kHalf>;
  static constexpr int kStep = hn::MaxLanes(D());
  static constexpr int kVectors = 2 * kHalf / kStep;

  static HWY_INLINE int64_t Offset(int64_t vector, int64_t second) {
    return vector < kVectors / 2 ? vector * kStep : second + vector * kStep - kHalf;
  }

  HWY_INLINE void Clear() {
    HWY_UNROLL(8)
    for (auto& vector : vectors) vector = hn::Zero(D());
  }
  HWY_INLINE void Load(const T* from, int64_t second) {
    HWY_UNROLL(8)
    for (int i = 0; i < kVectors; ++i) vectors[i] = hn::LoadU(D(), from + Offset(i, second));
  }
  template <int kParts>
  HWY_INLINE void Add(const T* factor, const T* from, int64_t second) {
    HWY_UNROLL(8)
    for (int i = 0; i < kVectors; ++i) {
      const auto x = hn::LoadU(D(), from + Offset(i, second));
      vectors[i] = AddScaled<kParts>(D(), factor, x, vectors[i]);
    }
  }
  HWY_INLINE void Add(const Panel& other) {
    HWY_UNROLL(8)
    for (int i = 0; i < kVectors; ++i) vectors[i] = hn::Add(vectors[i], other.vectors[i]);
  }
  HWY_INLINE void Store(T* to, int64_t second) const {
    HWY_UNROLL(8)
    for (int i = 0; i < kVectors; ++i) hn::StoreU(vectors[i], D(), to + Offset(i, second));
  }

  hn::Vec<D> vectors[kVectors];
};

// A block, counted in lanes.
template <typename T, int kParts>
struct Rows {
  explicit Rows(const SparseBlock& block)
      : block(block),
        values(reinterpret_cast<const T*>(block.values)),
        b(reinterpret_cast<const T*>(block.b)),
        out(reinterpret_cast<T*>(block.out)),
        stride(block.stride * kParts) {}

  int64_t Begin(int64_t row) const { return std::max(block.row_offsets[row], block.entry_begin); }
  int64_t End(int64_t row) const { return std::min(block.row_offsets[row + 1], block.entry_end); }

  // Asks for the dense row of a later entry. With its first line, the hardware fetches the rest
  // sooner than asking for each would. Narrow rows are quick enough without.
  template <int kHalf>
  HWY_INLINE void LookAhead(const T* dense, int64_t entry) const {
    constexpr int64_t kEntriesAhead = 20;
    if (kHalf < kLanes<T>) return;
    const int64_t later = std::min(entry + kEntriesAhead, block.entry_end - 1);
    hwy::Prefetch(dense + block.columns[later] * stride);
  }

  // Narrow rows fill few vectors, so they take turns among kSums sums to hide their latency.
  template <int kHalf, int kSums>
  HWY_INLINE void GatherPanel(int64_t row, int64_t first, int64_t second, int64_t b_stride,
                              T* to) const {
    Panel<T, kHalf> sums[kSums];
    const auto add = [&](int sum, int64_t entry) HWY_ATTR {
      LookAhead<kHalf>(b + first, entry);
      const T* from = b + block.columns[entry] * b_stride + first;
      sums[sum].template Add<kParts>(values + entry * kParts, from, second);
    };
    HWY_UNROLL(8)
    for (auto& sum : sums) sum.Clear();
    int64_t entry = Begin(row);
    const int64_t end = End(row);
    for (; entry + kSums <= end; entry += kSums) {
      HWY_UNROLL(8)
      for (int sum = 0; sum < kSums; ++sum) add(sum, entry + sum);
    }
    for (; kSums > 1 && entry < end; ++entry) add(0, entry);
    HWY_UNROLL(8)
    for (int sum = 1; sum < kSums; ++sum) sums[0].Add(sums[sum]);
    sums[0].Store(to + first, second);
  }

  HWY_INLINE void Gather(int64_t row, T* to) const {
    // For a vector, the compiler sees that the halves are the same and that no stride is needed.
    if (stride == kParts) return GatherPanel<kParts, 4>(row, 0, 0, kParts, to);
    const auto run = [&]<int kHalf>(int64_t first, int64_t second) HWY_ATTR {
      constexpr int kSums = hwy::IsFloat<T>() && kHalf < kLanes<T> ? 2 : 1;
      GatherPanel<kHalf, kSums>(row, first, second, stride, to);
    };
    ForEachPanel<4 * kLanes<T>, kParts>(block.n * kParts, run);
  }

  HWY_INLINE void Scatter(int64_t row, int64_t begin, int64_t end) const {
    const int64_t* columns = block.columns;
    int64_t start = Begin(row);
    const int64_t stop = End(row);
    if (start >= stop) return;
    // Rows outside the range belong to other threads, which would lose them from their caches.
    const bool whole = columns[start] >= begin && columns[stop - 1] < end;
    if (columns[start] < begin) {
      start = std::lower_bound(columns + start, columns + stop, begin) - columns;
    }
    const auto run = [&]<int kHalf>(int64_t first, int64_t second) HWY_ATTR {
      for (int64_t entry = start; entry < stop && columns[entry] < end; ++entry) {
        if (whole) LookAhead<kHalf>(out + first, entry);
        T* to = out + columns[entry] * stride + first;
        Panel<T, kHalf> sum;
        sum.Load(to, second);
        sum.template Add<kParts>(values + entry * kParts, b + row * stride + first, second);
        sum.Store(to, second);
      }
    };
    ForEachPanel<4 * kLanes<T>, kParts>(block.n * kParts, run);
  }

  const SparseBlock block;
  const T* values;
  const T* b;
  T* out;
  int64_t stride;
};

template <typename T, int kParts>
HWY_FLATTEN HWY_NOINLINE void GatherAs(const SparseBlock& block) {
  const Rows<T, kParts> rows(block);
  T* to = rows.out;
  for (int64_t row = block.row_begin; row < rows.block.row_end; ++row, to += rows.stride) {
    rows.Gather(row, to);
  }
}

template <typename T, int kParts>
HWY_FLATTEN HWY_NOINLINE void ScatterAs(const SparseBlock& block, int64_t begin, int64_t end) {
  const Rows<T, kParts> rows(block);
  for (int64_t row = block.row_begin; row < rows.block.row_end; ++row) {
    rows.Scatter(row, begin, end);
  }
}

void Gather(const SparseBlock& block) {
  VisitLanes(block.dtype, [&]<typename T, int kParts>() { GatherAs<T, kParts>(block); });
}

void Scatter(const SparseBlock& block, int64_t begin, int64_t end) {
  VisitLanes(block.dtype,
             [&]<typename T, int kParts>() { ScatterAs<T, kParts>(block, begin, end); });
}

}  // namespace
}  // namespace tensord::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::cpu {

HWY_EXPORT(Gather);
HWY_EXPORT(Scatter);

void GatherRows(const SparseBlock& block) { HWY_DYNAMIC_DISPATCH(Gather)(block); }

void ScatterRows(const SparseBlock& block, int64_t begin, int64_t end) {
  HWY_DYNAMIC_DISPATCH(Scatter)(block, begin, end);
}

}  // namespace tensord::cpu
#endif  // HWY_ONCE
