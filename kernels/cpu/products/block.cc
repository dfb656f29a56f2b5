#include "kernels/cpu/products/block.h"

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

// Each of these two computes the first kRows rows of c.
struct Panels {
  template <int kRows, typename T, int kParts>
  static HWY_INLINE void Run(const Operands<T, kParts>& x) {
    const auto panel = [&]<int kHalf>(int64_t first, int64_t second) HWY_ATTR {
      const hn::CappedTag<T, kHalf> d;
      hn::Vec<decltype(d)> left[kRows];
      hn::Vec<decltype(d)> right[kRows];
      HWY_UNROLL(8)
      for (int r = 0; r < kRows; ++r) left[r] = right[r] = hn::Zero(d);
      const T* b = x.b + first;
      for (const T *a = x.a, *end = a + x.depth; a != end; a += kParts, b += x.b_stride) {
        const auto b_left = hn::LoadU(d, b);
        const auto b_right = hn::LoadU(d, b + second);
        HWY_UNROLL(8)
        for (int r = 0; r < kRows; ++r) {
          left[r] = AddScaled<kParts>(d, a + r * x.a_stride, b_left, left[r]);
          right[r] = AddScaled<kParts>(d, a + r * x.a_stride, b_right, right[r]);
        }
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

struct Dots {
  template <int kRows, typename T, int kParts>
  static HWY_INLINE void Run(const Operands<T, kParts>& x) {
    const hn::ScalableTag<T> d;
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
      for (; i + kLanes<T> <= x.depth; i += kLanes<T>) {
        add(i, [&](const T* from) HWY_ATTR { return hn::LoadU(d, from); });
      }
      if (i < x.depth) {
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
  const int64_t m = block.m;
  for (int64_t i = block.count; i > 0; --i, x.b += x.depth / kParts * x.width) {
    int64_t rows = TakeRows<Kernel, 4>(x, m);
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
void ByDots(const Block& block) { Multiply<Dots>(block); }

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
