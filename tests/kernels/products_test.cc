// The Gemm and SparseMatmul primitives, at shapes that reach each kernel and each way of cutting.

#include <atomic>
#include <cstring>
#include <filesystem>
#include <limits>
#include <set>
#include <thread>

#include "gtest/gtest.h"
#include "kernels/cpu/products/tiling.h"
#include "tests/kernels/support/machine.h"
#include "tests/kernels/support/sampler.h"

namespace tensord::test {
namespace {

using enum DType;
using cpu::ProductShape;

// One for each instance of the kernels.
constexpr std::array kDTypes = {kInt8,    kUint16,  kInt32,     kUint64,
                                kFloat32, kFloat64, kComplex64, kComplex128};

// Runs `step`, which writes `out`, from the same start on each target and thread count. The results
// must have the same bits, and equal `expected` unless that is null.
void Check(const Primitive& step, const Dense& out, const Array* expected) {
  const std::vector<std::byte> start(out.bytes(), out.bytes() + out.size_bytes());
  ForEachTarget([&](std::string_view target) {
    SCOPED_TRACE(target);
    std::vector<std::byte> first;
    for (const CpuOptions& options : {kOneThread, kTinyGrain}) {
      std::ranges::copy(start, out.bytes());
      Machine(options).Run(step);
      if (options.threads == 1) first.assign(out.bytes(), out.bytes() + out.size_bytes());
    }
    ASSERT_TRUE(std::ranges::equal(first, std::span(out.bytes(), first.size())));
    if (expected != nullptr) {
      ASSERT_EQ(Difference(ToArray(out), *expected), "");
    }
  });
}

// All bits set is NaN in every float, so it shows if a kernel reads it.
Dense Dirty(DType dtype, const Shape& shape) {
  Dense dense = ToDense(Array::Zeros(dtype, shape), {.offset = 1});
  std::memset(dense.bytes(), 0xFF, dense.size_bytes());
  return dense;
}

struct GemmCase {
  ProductShape shape;
  Variation variation;
  // Of `a` and `b`, if not that of the result.
  std::optional<std::pair<DType, DType>> operands;
  bool sum = false;
  std::optional<Scalar> alpha;
};

void CheckGemm(const GemmCase& c) {
  const auto [batch, m, n, k] = c.shape;
  const DType dtype = c.variation.dtype;
  Variation variation = c.variation;
  variation.seed += batch + m + n + k;
  Sampler s(variation);
  const Array a = s.Dense({batch, m, k}, c.operands ? c.operands->first : dtype);
  const Array b = s.Dense({batch, k, n}, c.operands ? c.operands->second : dtype);
  const Scalar alpha = c.alpha.value_or(s.OneIn(2) ? Scalar(int64_t{1}) : s.Factor());
  const bool accumulate = s.OneIn(2);
  const Shape shape = c.sum ? Shape{m, n} : Shape{batch, m, n};
  SCOPED_TRACE(Describe(a) + " by " + Describe(b) + ", " + variation.ToString());
  Array expected = accumulate ? s.Dense(shape) : Array::Zeros(dtype, shape);
  const Dense out = accumulate ? ToDense(expected) : Dirty(dtype, shape);
  const bool exact = variation.values != Values::kRounding;
  for (int64_t row = 0; exact && row < batch * m; ++row) {
    std::vector<Number> sums(n);
    for (int64_t i = 0; i < k; ++i) {
      const Number* b_row = b.values.data() + (row / m * k + i) * n;
      for (int64_t j = 0; j < n; ++j) sums[j] += a.values[row * k + i] * b_row[j];
    }
    for (int64_t j = 0; j < n; ++j) {
      expected.values[(c.sum ? row % m : row) * n + j] += Number::Of(alpha) * sums[j];
    }
  }
  Check(primitive::Gemm{ToDense(a, {.offset = 1}), ToDense(b), alpha, accumulate, out}, out,
        exact ? &expected : nullptr);
}

// Each is cut into several blocks or parts, or takes another kernel.
constexpr ProductShape kLargeShapes[] = {
    {1, 150, 131, 37}, {1, 170, 131, 530}, {3, 17, 260, 261}, {1, 17, 130, 5000}, {1, 33, 70, 600},
    {2000, 3, 2, 3},   {70, 16, 16, 16},   {1, 67, 1, 5000},  {1, 1, 1, 140000},  {40, 19, 3, 70},
    {1, 17, 2, 9000},  {1, 1, 4200, 40},   {1, 2, 5, 30000},  {1, 9000, 7, 3},    {2, 20, 3000, 5}};

TEST(Gemm, IsTestedWithEveryKernelBothWholeAndInParts) {
  std::set<std::pair<cpu::Tiling::Kernel, bool>> reached;
  for (const ProductShape& shape : kLargeShapes) {
    const cpu::Tiling tiling = cpu::ChooseTiling(shape, kFloat32, false);
    reached.emplace(tiling.kernel, tiling.part_depth < shape.k);
  }
  EXPECT_EQ(reached.size(), 6);
}

TEST(Gemm, CoversEveryWidthAndNumberOfRows) {
  for (DType dtype : kDTypes) {
    for (int64_t n = 1; n <= 136; ++n) CheckGemm({{2, 1 + n % 15, n, 1 + n % 5}, {dtype}});
    for (int64_t k = 1; k <= 136; ++k) CheckGemm({{2, 1 + k % 17, 1, k}, {dtype}});
  }
}

TEST(Gemm, MatchesTheReferenceWhereItIsCut) {
  for (DType dtype : kDTypes) {
    for (const ProductShape& shape : kLargeShapes) CheckGemm({shape, {dtype}});
  }
}

TEST(Gemm, RoundsAlikeOnAnyNumberOfThreads) {
  for (DType dtype : {kFloat32, kComplex128}) {
    const Variation rounding = {.dtype = dtype, .values = Values::kRounding};
    for (const ProductShape& shape : kLargeShapes) CheckGemm({shape, rounding});
    CheckGemm({{1, 300, 300, 300}, rounding});
  }
}

TEST(Gemm, ConvertsItsOperands) {
  for (const ProductShape& shape : kLargeShapes) {
    CheckGemm({shape, {kFloat32}, {{kFloat16, kBfloat16}}});
    CheckGemm({shape, {kInt16}, {{kUint8, kInt8}}});
    CheckGemm({shape, {kComplex64}, {{kComplex64, kBool}}});
  }
}

TEST(Gemm, RoundsA16BitResultOnce) {
  for (DType dtype : {kFloat16, kBfloat16}) {
    // A sum of ones that is kept in 16 bits stops growing at 2048 or before.
    for (const auto [batch, m, n, k] :
         {ProductShape{1, 1, 1, 40960}, {3, 8, 16, 8192}, {1, 64, 64, 12288}, {2, 3, 4, 0}}) {
      const auto filled = [&](const Shape& shape, int64_t value) {
        return Array::Integers(shape, std::vector(ElementCount(shape), value), dtype);
      };
      const Dense out = Dirty(dtype, {batch, m, n});
      const Array expected = filled(out.shape(), k);
      Check(primitive::Gemm{ToDense(filled({batch, m, k}, 1)), ToDense(filled({batch, k, n}, 1)),
                            int64_t{1}, false, out},
            out, &expected);
    }
  }
}

TEST(Gemm, SumsOverTheBatch) {
  for (ProductShape shape : {ProductShape{50, 20, 130, 23},
                             {2, 20, 130, 700},
                             {30000, 2, 3, 1},
                             {700, 5, 1, 50},
                             {3, 1, 1, 50000}}) {
    CheckGemm({.shape = shape, .variation = {kFloat32}, .sum = true});
    CheckGemm({shape, {kInt64}, {{kInt8, kInt64}}, true});
  }
}

TEST(Gemm, GivesZerosWhenThereIsNothingToSum) {
  for (uint64_t seed = 0; seed < 8; ++seed) {
    CheckGemm({{2, 3, 4, 0}, {.seed = seed}});
    CheckGemm({.shape = {0, 3, 4, 5}, .variation = {.seed = seed}, .sum = true});
  }
}

TEST(Gemm, KeepsNanWhenAlphaIsZero) {
  for (DType dtype : {kFloat32, kComplex64}) {
    CheckGemm({.shape = {1, 17, 260, 260},
               .variation = {.dtype = dtype, .values = Values::kSpecial},
               .alpha = 0.0});
  }
}

TEST(Gemm, NeverGivesBlasASizePastAnInt) {
  constexpr int64_t kPast = int64_t{std::numeric_limits<int>::max()} + 1;
  const auto blas = [](const ProductShape& shape) {
    return cpu::ChooseTiling(shape, kFloat32, false).kernel == cpu::Tiling::Kernel::kBlas;
  };
  EXPECT_TRUE(blas({1, 500, kPast - 1, 500}));
  EXPECT_FALSE(blas({1, 500, kPast, 500}));
  EXPECT_FALSE(blas({1, 500, 500, kPast}));
  EXPECT_LT(cpu::ChooseTiling({1, kPast, 500, 500}, kFloat32, false).block.m, kPast);
}

primitive::Gemm SquareOfOnes(int64_t side) {
  const Shape shape = {1, side, side};
  const Dense ones =
      ToDense(Array::Integers(shape, std::vector<int64_t>(side * side, 1), kFloat32));
  return {ones, ones, 1.0, false, Dirty(kFloat32, shape)};
}

TEST(Gemm, ServesMoreCallersThanBlasHasBuffers) {
  if (TestDevice() != nullptr) GTEST_SKIP() << "about the CPU";
  const primitive::Gemm shared = SquareOfOnes(260);
  std::atomic<int> right = 0;
  std::vector<std::jthread> callers(300);
  for (std::jthread& caller : callers) {
    caller = std::jthread([&] {
      Machine machine;
      primitive::Gemm gemm = shared;
      gemm.out = machine.Allocate(kFloat32, shared.out.shape());
      machine.Run(gemm);
      right += std::ranges::count(gemm.out.span<float>(), 260.0F) == gemm.out.size() ? 1 : 0;
    });
  }
  callers.clear();
  EXPECT_EQ(right, 300);
}

TEST(GemmDeathTest, BlasStartsNoThreads) {
  if (TestDevice() != nullptr) GTEST_SKIP() << "about the CPU";
  // In a fresh process, which has none of the threads of other tests.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto threads_after_a_product = [] {
    Machine().Run(SquareOfOnes(300));
    return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
  };
  EXPECT_EXIT(std::_Exit(threads_after_a_product()), testing::ExitedWithCode(1), "");
}

void CheckSparse(const Shape& shape, int64_t n, Variation variation) {
  variation.layout = Layout::kCsr;
  variation.order = Order::kCanonical;
  Sampler s(variation);
  const Array a = s.Sparse(shape);
  const auto csr = std::get<Sparse>(ToTensor(a));
  for (int turn : {0, 1}) {
    const Array b = s.Dense({shape[1 - turn], n});
    SCOPED_TRACE(Describe(a) + (turn == 1 ? " transposed" : "") + " by " + Describe(b));
    Array expected = Array::Zeros(a.dtype, {shape[turn], n});
    for (int64_t i = 0; i < a.size(); ++i) {
      const Shape& at = a.coordinates[i];
      for (int64_t j = 0; j < n; ++j) {
        expected.values[at[turn] * n + j] += a.values[i] * b.values[at[1 - turn] * n + j];
      }
    }
    const Dense out = Dirty(a.dtype, expected.shape);
    const primitive::Entries entries = {csr.row_offsets(), csr.keys(), csr.values()};
    Check(primitive::SparseMatmul{entries, turn == 1, ToDense(b, {.offset = 1}), out}, out,
          variation.values == Values::kRounding ? nullptr : &expected);
  }
}

TEST(SparseMatmul, CoversEveryWidth) {
  for (DType dtype : kDTypes) {
    for (int64_t n = 0; n <= 70; ++n) CheckSparse({5, 7}, n, {dtype, 12, static_cast<uint64_t>(n)});
    for (int64_t n : {127, 128, 129, 257, 600, 1025, 2500}) CheckSparse({5, 7}, n, {dtype, 12});
  }
}

TEST(SparseMatmul, CutsLongRowsAndManyEmptyOnes) {
  for (Values values : {Values::kExact, Values::kRounding}) {
    for (uint64_t seed = 0; seed < 3; ++seed) {
      const DType dtype = std::array{kFloat32, kComplex64, kInt16}[seed];
      CheckSparse({3, 30000}, 1 + 2 * seed, {dtype, 40000, seed, values});
      CheckSparse({150000, 9}, 3 - seed, {dtype, 5000, seed, values});
      CheckSparse({100, 100}, 300, {dtype, 6000, seed, values});
    }
  }
}

TEST(SparseMatmul, TakesEmptyMatrices) {
  for (const Shape& shape : {Shape{0, 4}, Shape{4, 0}, Shape{5000, 4}}) {
    CheckSparse(shape, 3, {.size = 0});
  }
}

}  // namespace
}  // namespace tensord::test
