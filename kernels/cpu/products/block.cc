#include "kernels/cpu/products/block.h"

#include "hwy/cache_control.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/products/block.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "kernels/cpu/products/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::cpu::HWY_NAMESPACE {
namespace {

// A block, counted in lanes.
template <typename T, int kParts>
struct Operands {
  explicit Operands(const Block& block)
      : a(reinterpret_cast<const T*>(block.a)),
        b(reinterpret_cast<const T*>(block.b)),
        c(reinterpret_cast<T*>(block.c)),
        alpha(reinterpret_cast<const T*>(block.alpha)),
        a_stride(block.a_stride * kParts),
        b_stride(block.b_stride * kParts),
        c_stride(block.c_stride * kParts),
        depth(block.k * kParts),
        width(block.n * kParts),
        accumulate(block.accumulate) {}

  // What is to be stored at `to`, given the product.
  template <typename D>
  HWY_INLINE hn::Vec<D> Finish(D d, hn::Vec<D> product, const T* to) const {
    if (alpha != nullptr) product = AddScaled<kParts>(d, alpha, product, hn::Zero(d));
    return accumulate ? hn::Add(product, hn::LoadU(d, to)) : product;
  }

  const T* a;
  const T* b;
  T* c;
  const T* alpha;
  int64_t a_stride;
  int64_t b_stride;
  int64_t c_stride;
  int64_t depth;
  int64_t width;
  bool accumulate;
};

// Each of these kernels computes the first kRows rows of c.
struct Panels {
  // Real floats need twelve sums in registers to keep the multipliers busy.
  template <typename T, int kParts>
  static constexpr int kMostRows = hwy::IsFloat<T>() && kParts == 1 ? 6 : 4;

  template <int kRows, typename T, int kParts>
  static HWY_INLINE void Run(const Operands<T, kParts>& x) {
    // One row of floats takes turns between two sums, or each would wait for its last result.
    constexpr int kSums = kRows == 1 && hwy::IsFloat<T>() ? 2 : kRows;
    const auto panel = [&]<int kHalf>(int64_t first, int64_t second) HWY_ATTR {
      const hn::CappedTag<T, kHalf> d;
      hn::Vec<decltype(d)> left[kSums];
      hn::Vec<decltype(d)> right[kSums];
      HWY_UNROLL(8)
      for (int r = 0; r < kSums; ++r) left[r] = right[r] = hn::Zero(d);
      const T* a = x.a;
      const T* b = x.b + first;
      const auto add = [&](int sum) HWY_ATTR {
        const auto b_left = hn::LoadU(d, b);
        const auto b_right = hn::LoadU(d, b + second);
        HWY_UNROLL(8)
        for (int r = 0; r < kRows; ++r) {
          left[sum + r] = AddScaled<kParts>(d, a + r * x.a_stride, b_left, left[sum + r]);
          right[sum + r] = AddScaled<kParts>(d, a + r * x.a_stride, b_right, right[sum + r]);
        }
        a += kParts;
        b += x.b_stride;
      };
      const T* end = a + x.depth;
      if constexpr (kSums > kRows) {
        while (a + kParts < end) {
          add(0);
          add(1);
        }
        if (a != end) add(0);
        left[0] = hn::Add(left[0], left[1]);
        right[0] = hn::Add(right[0], right[1]);
      } else {
        do add(0);
        while (a != end);
      }
      HWY_UNROLL(8)
      for (int r = 0; r < kRows; ++r) {
        T* c = x.c + r * x.c_stride + first;
        const auto c_right = x.Finish(d, right[r], c + second);
        hn::StoreU(x.Finish(d, left[r], c), d, c);
        hn::StoreU(c_right, d, c + second);
      }
    };
    ForEachPanel<kLanes<T>, kParts>(x.width, panel);
  }
};

// Short rows go an element at a time, which saves summing across the lanes.
template <bool kShortRows>
struct Dots {
  // More rows keep more reads from memory in flight.
  template <typename T, int kParts>
  static constexpr int kMostRows = hwy::IsFloat<T>() && kParts == 1 && !kShortRows ? 8 : 4;

  template <int kRows, typename T, int kParts>
  static HWY_INLINE void Run(const Operands<T, kParts>& x) {
    constexpr int kStep = kShortRows ? kParts : kLanes<T>;
    const hn::CappedTag<T, kStep> d;
    // The hardware follows long rows by itself, but not several short ones that share a page.
    const int64_t ahead =
        x.depth * sizeof(T) > 2048 ? 512 / sizeof(T) : kRows * x.a_stride + 2048 / sizeof(T);
    for (int64_t column = 0; column < x.width; column += kParts) {
      const T* b = x.b + column / kParts * x.b_stride;
      // Each part of the result is the sum of the lanes of one vector.
      hn::Vec<decltype(d)> sums[kRows * kParts];
      HWY_UNROLL(8)
      for (auto& sum : sums) sum = hn::Zero(d);
      const auto add = [&](int64_t i, const auto& load) HWY_ATTR {
        const auto from_b = load(b + i);
        HWY_UNROLL(8)
        for (int r = 0; r < kRows; ++r) {
          if constexpr (!kShortRows) hwy::Prefetch(x.a + r * x.a_stride + i + ahead);
          const auto from_a = load(x.a + r * x.a_stride + i);
          if constexpr (kParts == 1) {
            sums[r] = hn::MulAdd(from_a, from_b, sums[r]);
          } else {
            sums[2 * r] = hn::MulAdd(from_a, hn::OddEven(hn::Neg(from_b), from_b), sums[2 * r]);
            sums[2 * r + 1] = hn::MulAdd(from_a, hn::Reverse2(d, from_b), sums[2 * r + 1]);
          }
        }
      };
      int64_t i = 0;
      for (; i + kStep <= x.depth; i += kStep) {
        add(i, [&](const T* from) HWY_ATTR { return hn::LoadU(d, from); });
      }
      if (!kShortRows && i < x.depth) {
        add(i, [&](const T* from) HWY_ATTR { return hn::LoadN(d, from, x.depth - i); });
      }
      HWY_UNROLL(8)
      for (int r = 0; r < kRows; ++r) {
        const hn::CappedTag<T, kParts> one;
        auto product = hn::Set(one, hn::ReduceSum(d, sums[r * kParts]));
        if constexpr (kParts == 2) {
          product = hn::OddEven(hn::Set(one, hn::ReduceSum(d, sums[2 * r + 1])), product);
        }
        T* c = x.c + r * x.c_stride + column;
        hn::StoreU(x.Finish(one, product, c), one, c);
      }
    }
  }
};

// Takes rows kRows at a time while there are that many, and returns how many are left.
template <typename Kernel, int kRows, typename T, int kParts>
HWY_INLINE int64_t TakeRows(Operands<T, kParts>& x, int64_t rows) {
  for (; rows >= kRows; rows -= kRows) {
    Kernel::template Run<kRows>(x);
    x.a += kRows * x.a_stride;
    x.c += kRows * x.c_stride;
  }
  return rows;
}

template <typename Kernel, typename T, int kParts>
HWY_FLATTEN HWY_NOINLINE void MultiplyAs(const Block& block) {
  Operands<T, kParts> x(block);
  constexpr int kMostRows = Kernel::template kMostRows<T, kParts>;
  const int64_t m = block.m;
  for (int64_t i = block.count; i > 0; --i, x.b += x.depth / kParts * x.width) {
    int64_t rows = m;
    if constexpr (kMostRows > 4) {
      // Two rows left over would be slow, so they join those before them, to go as fours.
      const int64_t spare = kMostRows == 6 && m % 6 == 2 && m > 2 ? 8 : 0;
      rows = TakeRows<Kernel, kMostRows>(x, m - spare) + spare;
    }
    rows = TakeRows<Kernel, 4>(x, rows);
    // Integers, whose peers are all slow, do without this case to compile sooner.
    if constexpr (hwy::IsFloat<T>()) rows = TakeRows<Kernel, 2>(x, rows);
    TakeRows<Kernel, 1>(x, rows);
  }
}

template <typename Kernel>
void Multiply(const Block& block) {
  VisitLanes(block.dtype, [&]<typename T, int kParts>() { MultiplyAs<Kernel, T, kParts>(block); });
}

void ByPanels(const Block& block) { Multiply<Panels>(block); }
void ByDots(const Block& block) {
  block.k < 8 ? Multiply<Dots<true>>(block) : Multiply<Dots<false>>(block);
}

}  // namespace
}  // namespace tensord::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::cpu {

HWY_EXPORT(ByPanels);
HWY_EXPORT(ByDots);

void MultiplyByPanels(const Block& block) { HWY_DYNAMIC_DISPATCH(ByPanels)(block); }
void MultiplyByDots(const Block& block) { HWY_DYNAMIC_DISPATCH(ByDots)(block); }

}  // namespace tensord::cpu
#endif  // HWY_ONCE
