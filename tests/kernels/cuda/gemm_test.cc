// What is particular to products on a GPU: pieces, cancelling, and TF32.

#include "kernels/cuda/runtime/gemm.h"

#include <limits>

#include "kernels/core/error.h"
#include "tests/kernels/cuda/rig.h"
#include "tests/kernels/support/sampler.h"

namespace tensord::test {
namespace {

namespace emulator = cuda::emulator;
using cuda::GemmLimits;
using cuda::ProductShape;
using enum DType;

using CudaGemm = EmulatedTest;

constexpr std::pair<DType, DType> kFactors[] = {
    {kFloat32, kFloat32},       {kFloat16, kFloat16}, {kBfloat16, kBfloat16},
    {kFloat16, kBfloat16},      {kInt8, kFloat64},    {kComplex64, kBool},
    {kComplex128, kComplex128}, {kInt64, kInt64},     {kUint8, kInt8}};

void CheckProducts(Backend& gpu, const ProductShape& shape) {
  const auto [batch, m, n, k] = shape;
  for (const auto& [a, b] : kFactors) {
    for (int64_t alpha : {0, 1, 3}) {
      Sampler s({.dtype = a,
                 .seed = static_cast<uint64_t>(alpha),
                 .values = alpha == 0 ? Values::kSpecial : Values::kExact,
                 .other_dtype = b});
      const Call call = {{"x", s.Dense({m, n})},
                         {"a", s.Dense({batch, m, k})},
                         {"b", s.Dense({batch, k, n}, b)},
                         {"beta", Scalar(s.OneOf({0, 1}))},
                         {"alpha", Scalar(alpha)}};
      for (std::string_view op : {"Baddbmm", "Addbmm"}) {
        ASSERT_EQ(DifferenceFromCpu(gpu, op, call), "") << op << " " << call.ToString();
      }
      const Call plain = {{"a", s.Dense({batch, m, k})}, {"b", s.Dense({batch, k, n}, b)}};
      ASSERT_EQ(DifferenceFromCpu(gpu, "Bmm", plain), "") << plain.ToString();
    }
  }
}

TEST_F(CudaGemm, MatchesTheCpuUnderEachLimitOnPieces) {
  for (const GemmLimits& limits : {GemmLimits{.multiply_adds = 256},
                                   {.scratch_bytes = 100},
                                   {.batch = 2, .side = 3},
                                   {.multiply_adds = 3200}}) {
    const auto gpu = OpenGpu(0, limits);
    for (const ProductShape& shape :
         {ProductShape{7, 5, 7, 3}, {2, 11, 13, 9}, {3, 9, 1, 70}, {1, 1, 1, 1500}}) {
      CheckProducts(*gpu, shape);
    }
  }
}

TEST_F(CudaGemm, KeepsStridesWithinWhatBlasTakes) {
  const auto gpu = OpenGpu(0, {.side = 6, .stride = 6});
  for (const ProductShape& shape :
       {ProductShape{3, 3, 7, 2}, {3, 3, 2, 7}, {2, 2, 13, 13}, {5, 7, 6, 3}, {2, 3, 6, 6}}) {
    CheckProducts(*gpu, shape);
  }
  EXPECT_EQ(emulator::TakeCensus().largest_leading_dimension, 6);
}

primitive::Gemm WithoutMemory(const ProductShape& shape, DType factors, DType dtype, bool sums) {
  const auto tensor = [](DType of, const Shape& sizes) {
    return Dense(std::make_shared<Buffer>(0), of, sizes);
  };
  const auto [batch, m, n, k] = shape;
  return {tensor(factors, {batch, m, k}), tensor(factors, {batch, k, n}), 1.0, false,
          tensor(dtype, sums ? Shape{m, n} : Shape{batch, m, n})};
}

TEST_F(CudaGemm, BoundsThePiecesAndScratchOfHugeProducts) {
  constexpr int64_t kInt = std::numeric_limits<int>::max();
  for (const ProductShape& shape : {ProductShape{4 * kInt, 1, 1, 2},
                                    {1, 4 * kInt, 2, 2},
                                    {1, 2, 4 * kInt, 2},
                                    {2, 2, 2, 4 * kInt},
                                    {3, 100000, 100000, 100000}}) {
    for (DType factors : {kFloat32, kInt8}) {
      for (bool sums : {false, true}) {
        const primitive::Gemm gemm = WithoutMemory(shape, factors, kFloat32, sums);
        const auto [batch, m, n, k] = CutGemm(gemm, GemmLimits{}).most;
        EXPECT_LE(std::max({batch, m, n, sums ? batch * k : k}), kInt);
        EXPECT_LE(batch * m * n * k, GemmLimits{}.multiply_adds);
        EXPECT_LE(GemmScratchBytes(gemm, GemmLimits{}), 2 * GemmLimits{}.scratch_bytes);
      }
    }
  }
}

TEST_F(CudaGemm, GivesCommonProductsToBlasWholeAndUnconverted) {
  for (const auto& [factors, side] : {std::pair{kFloat32, 4096}, {kFloat16, 8192}}) {
    const primitive::Gemm gemm = WithoutMemory({1, side, side, side}, factors, factors, false);
    const ProductShape most = CutGemm(gemm, GemmLimits{}).most;
    EXPECT_EQ(std::min({most.m, most.n, most.k}), side);
    EXPECT_EQ(GemmScratchBytes(gemm, GemmLimits{}), 0);
  }
}

TEST_F(CudaGemm, StopsAtThePieceAfterACancel) {
  const auto gpu = OpenGpu(0, {.multiply_adds = 512});
  Sampler s({});
  const Call call = {{"a", s.Dense({64, 64})}, {"b", s.Dense({64, 64})}};
  Cancellation cancellation;
  int pieces = 0;
  emulator::Intercept([&](std::string_view name) {
    if (name == "cublasGemm" && ++pieces == 10) cancellation.Cancel();
    return 0;
  });
  EXPECT_EQ(ReasonOf(RunOn(*gpu, "Mm", call, cancellation).status()), "CANCELLED");
  EXPECT_EQ(pieces, 10);
  EXPECT_EQ(emulator::TakeCensus().most_running_kernels, 2);
  EXPECT_EQ(emulator::TakeCensus().running_kernels, 0);
  EXPECT_EQ(gpu->pool().stats().used, 0);
  EXPECT_EQ(DifferenceFromCpu(*gpu, "Mm", call), "");
  EXPECT_EQ(pieces, 10 + 512);
}

TEST_F(CudaGemm, UsesTf32OnlyInSinglePrecisionForACallThatAllowsIt) {
  const auto gpu = OpenGpu();
  const auto product = [&](DType dtype, bool allow_tf32) {
    // 4097 needs 12 bits after the leading one, and TF32 has 10.
    const Call call = {{"a", Array::Integers({1, 2}, {4097, 0}, dtype)},
                       {"b", Array::Integers({2, 1}, {1, 0}, dtype)}};
    return RunOn(*gpu, "Mm", call, Cancellation::Never(), {.allow_tf32 = allow_tf32})
        .value()
        .values[0]
        .z.real();
  };
  for (DType dtype : {kFloat32, kComplex64}) {
    EXPECT_EQ(product(dtype, true), 4096);
    EXPECT_EQ(product(dtype, false), 4097);
  }
  for (DType dtype : {kFloat64, kComplex128, kInt32}) EXPECT_EQ(product(dtype, true), 4097);
}

}  // namespace
}  // namespace tensord::test
