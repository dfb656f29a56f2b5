// The scratch that the CPU back end declares, and the paths that bound its scratch and its pieces.

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "kernels/core/error.h"
#include "kernels/cpu/context.h"
#include "kernels/cpu/cpu_backend.h"
#include "tests/kernels/cpu/large_steps.h"
#include "tests/kernels/support/machine.h"

namespace tensord::test {
namespace {

using enum DType;

constexpr Maker kReal;
constexpr Maker kPlanned = {.with_memory = false};
constexpr std::array kThreadings = {kOneThread, CpuOptions{.threads = 2}, kManyThreads};

int64_t Declared(const Primitive& step, CpuOptions options) {
  return MakeCpuBackend(MemoryPool::Unlimited(), options)->ScratchBytes(step);
}

// Runs with a workspace of `bytes`, in a pool that has no room for anything else.
absl::Status RunWithin(const Primitive& step, CpuOptions options, int64_t bytes,
                       const Cancellation& cancellation = Cancellation::Never()) {
  MemoryPool pool(
      {.limit = MemoryPool::Unlimited().Footprint(bytes), .poison = true, .strict_scratch = true});
  Workspace workspace(pool, pool.Allocate(bytes).value());
  return MakeCpuBackend(pool, options)->Enqueue(step, {cancellation, workspace});
}

void RunAsDeclared(const Primitive& step, CpuOptions options) {
  ASSERT_EQ(RunWithin(step, options, Declared(step, options)), absl::OkStatus());
}

std::vector<int64_t> Values(const Dense& x) {
  return {x.data<int64_t>(), x.data<int64_t>() + x.size()};
}

class Large : public testing::TestWithParam<LargeStep> {};

TEST_P(Large, TakesExactlyTheScratchThatItDeclares) {
  const Primitive step = GetParam().make(kReal, kLarge);
  EXPECT_EQ(Declared(step, kManyThreads) > 0, GetParam().takes_scratch);
  for (const CpuOptions& options : kThreadings) {
    SCOPED_TRACE(options.threads);
    const int64_t bytes = Declared(GetParam().make(kPlanned, kLarge), options);
    EXPECT_EQ(RunWithin(step, options, bytes), absl::OkStatus());
    if (bytes == 0) continue;
    EXPECT_EQ(RunWithin(step, options, bytes - 1).code(), absl::StatusCode::kInternal);
  }
}

TEST_P(Large, NeverNeedsLessForMoreThreadsOrAVastSize) {
  const Primitive large = GetParam().make(kPlanned, kLarge);
  for (int shift = 18; shift <= 48; shift += 3) {
    const Primitive step = GetParam().make(kPlanned, int64_t{1} << shift);
    int64_t before = Declared(large, kOneThread);
    for (int threads : {1, 2, 3, 8, 61, 4096}) {
      const int64_t bytes = Declared(step, {.threads = threads});
      EXPECT_GE(bytes, before) << "2^" << shift << " on " << threads;
      before = bytes;
    }
  }
}

TEST_P(Large, ReportsACancel) {
  const Primitive step = GetParam().make(kReal, kLarge);
  Cancellation cancellation;
  cancellation.Cancel();
  for (const CpuOptions& options : kThreadings) {
    EXPECT_EQ(ReasonOf(RunWithin(step, options, Declared(step, options), cancellation)),
              "CANCELLED");
  }
}

INSTANTIATE_TEST_SUITE_P(, Large, testing::ValuesIn(LargeSteps().begin(), LargeSteps().end()),
                         [](const auto& info) { return std::string(info.param.name); });

TEST(Scratch, SaturatesPast64Bits) {
  constexpr int64_t kVast = int64_t{1} << 61;
  const auto vast = [](DType dtype, const Shape& shape) {
    return kPlanned.Zeros(dtype, {}).BroadcastTo(shape);
  };
  const Dense index = vast(kInt64, {2 * kVast});
  const Dense keys = vast(kInt64, {kVast, 4});
  const std::vector<Primitive> steps = {
      primitive::SortRows{keys, Shape(4, kVast), keys, vast(kInt64, {kVast})},
      primitive::CountValues{index, vast(kInt64, {kVast - 1}), kPlanned.Range()},
      primitive::Scatter{vast(kFloat16, {2 * kVast}), 0, index, true, vast(kFloat16, {kVast}),
                         kPlanned.Range()}};
  for (const Primitive& step : steps) EXPECT_EQ(Declared(step, kManyThreads), kMaxInt64);
}

TEST(Scratch, OfAnUpdateFollowsItsRowsAndNotTheTable) {
  for (DType dtype : {kFloat16, kFloat32}) {
    for (bool add : {false, true}) {
      for (int64_t rows : {1, 100, 10'000}) {
        const Dense src = kPlanned.Zeros(dtype, {rows, 64});
        const primitive::Scatter update = {src,
                                           0,
                                           kPlanned.Zeros(kInt64, src.shape()),
                                           add,
                                           kPlanned.Zeros(dtype, {int64_t{1} << 32, 64}),
                                           kPlanned.Range()};
        EXPECT_LE(Declared(update, {.threads = 64}), 4096 + 48 * src.size());
      }
    }
  }
}

TEST(Scratch, IsNoneForASmallMapAndSmallForAUnionOfOneLongRow) {
  const Dense x = kPlanned.Zeros(kFloat64, {1000});
  EXPECT_EQ(Declared(primitive::Copy{x, x}, {.threads = 64}), 0);
  const auto one_row = std::ranges::find(LargeSteps(), "UnionOfOneRow", &LargeStep::name);
  EXPECT_LT(Declared(one_row->make(kPlanned, 1 << 26), {.threads = 2}), 4 << 20);
}

TEST(CollapsedIndex, GivesTheSameBitsWhenThereIsNoRoomToRememberIt) {
  const Shape shape = {256, 1024};
  const Dense src = kReal.Zeros(kFloat32, shape);
  int64_t i = 0;
  for (float& term : src.span<float>()) term = 1.0F / static_cast<float>(1 + Scrambled(i++, 999));
  MemoryPool pool({});
  const Dense index = kReal.Generate(shape, [](int64_t at) { return Scrambled(at / 1024, 16); });
  const primitive::Scatter cramped = {
      src, 0, index, true, kReal.Zeros(kFloat32, {16, 1024}), kReal.Range()};
  RunAsDeclared(cramped, kManyThreads);
  EXPECT_EQ(index.buffer()->memo(), nullptr);

  const primitive::Scatter roomy = {src,          0, index, true, kReal.Zeros(kFloat32, {16, 1024}),
                                    kReal.Range()};
  Workspace workspace(pool, nullptr);
  ASSERT_EQ(MakeCpuBackend(pool, kManyThreads)->Enqueue(roomy, {Cancellation::Never(), workspace}),
            absl::OkStatus());
  EXPECT_EQ(pool.stats().used, 256 * 8);
  EXPECT_TRUE(SameBits({cramped.out}, {roomy.out}));
}

// Outliers leave nearly all rows in one bucket, once for each.
TEST(SortRows, SplitsCrowdedBucketsAgain) {
  constexpr int64_t kCount = (1 << 20) + 100;
  for (const auto& [bits, outliers] : {std::pair{40, 1}, {40, 2}, {62, 3}}) {
    const Dense keys = kReal.Generate({kCount, 1}, [&](int64_t i) {
      return i < outliers ? int64_t{1} << (bits - 1 - 10 * i) : Scrambled(i, 1000);
    });
    const int64_t* key = keys.data<int64_t>();
    std::vector<int64_t> order(kCount);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [key](int64_t i) { return key[i]; });
    const primitive::SortRows sort = {keys,
                                      {int64_t{1} << bits},
                                      kReal.Zeros(kInt64, {kCount, 1}),
                                      kReal.Zeros(kInt64, {kCount})};
    RunAsDeclared(sort, kManyThreads);
    EXPECT_TRUE(Values(sort.order) == order);
    for (int64_t& position : order) position = key[position];
    EXPECT_TRUE(Values(sort.sorted) == order);
  }
}

TEST(Union, CutsInsideLongRows) {
  const std::vector<std::array<int64_t, 2>> lengths = {
      {0, 0}, {30'000, 25'000}, {1, 0},    {4096, 4096}, {4096, 4095}, {0, 0},      {0, 20'000},
      {3, 2}, {9000, 5},        {8191, 0}, {8192, 0},    {1, 1},       {5000, 5000}};
  const auto rows = std::ssize(lengths);
  const auto tensor = [](const std::vector<int64_t>& v) {
    return kReal.Generate({std::ssize(v)}, [&](int64_t i) { return v[i]; });
  };
  std::vector<std::map<int64_t, int64_t>> sums(rows);
  const auto make_side = [&](int side) {
    std::vector<int64_t> offsets = {0};
    std::vector<int64_t> columns;
    std::vector<int64_t> values;
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t i = 0; i < lengths[row][side]; ++i) {
        columns.push_back(i * (3 + side) + Scrambled(i, 3));
        values.push_back(Scrambled(std::ssize(columns), 1000));
        sums[row][columns.back()] += values.back();
      }
      offsets.push_back(std::ssize(columns));
    }
    return primitive::Entries{tensor(offsets), tensor(columns).Unsqueezed(1), tensor(values)};
  };
  primitive::Union p = {make_side(0), make_side(1), Formula::kAdd};
  std::vector<int64_t> offsets = {0};
  std::vector<int64_t> columns;
  std::vector<int64_t> values;
  for (const auto& row : sums) {
    for (const auto& [column, sum] : row) {
      columns.push_back(column);
      values.push_back(sum);
    }
    offsets.push_back(std::ssize(columns));
  }
  const int64_t room = p.a.values.size() + p.b.values.size();
  for (const CpuOptions& options : kThreadings) {
    p.out = {kReal.Zeros(kInt64, {rows + 1}), kReal.Zeros(kInt64, {room, 1}),
             kReal.Zeros(kInt64, {room})};
    p.count = kReal.Zeros(kInt64, {1});
    RunAsDeclared(p, options);
    ASSERT_EQ(*p.count.data<int64_t>(), offsets.back());
    EXPECT_EQ(Values(p.out.row_offsets), offsets);
    EXPECT_TRUE(Values(p.out.keys.Sliced(0, 0, offsets.back())) == columns);
    EXPECT_TRUE(Values(p.out.values.Sliced(0, 0, offsets.back())) == values);
  }
}

// Such rows move in stretches, between which a cancel is noticed.
TEST(WideRows, AreGatheredScatteredAndPartitionedWhole) {
  constexpr int64_t kWidth = cpu::kStretchBytes / 8 + 1001;
  const Shape shape = {3, kWidth};
  const Dense x = kReal.Random(shape, 1000);
  const int64_t* in = x.data<int64_t>();
  const Dense ids = kReal.Generate({3}, [](int64_t i) { return i == 1 ? 0 : 2; });
  const Dense index = ids.Unsqueezed(1).BroadcastTo(shape);
  const Dense out = kReal.Zeros(kInt64, shape);
  // Whether each row is the sum of the rows of x that are listed for it.
  const auto holds = [&](const std::vector<std::vector<int64_t>>& rows) {
    const int64_t* actual = out.data<int64_t>();
    for (const auto& terms : rows) {
      for (int64_t column = 0; column < kWidth; ++column) {
        int64_t sum = 0;
        for (int64_t row : terms) sum += in[row * kWidth + column];
        if (*actual++ != sum) return false;
      }
    }
    return true;
  };
  const Dense range = kReal.Range();
  RunAsDeclared(primitive::Scatter{x, 0, index, true, out, range}, kManyThreads);
  EXPECT_TRUE(holds({{1}, {}, {0, 2}}));
  RunAsDeclared(primitive::Gather{x, 0, index, out, range}, kManyThreads);
  EXPECT_TRUE(holds({{2}, {0}, {2}}));
  RunAsDeclared(primitive::Stitch{{{ids, x}}, out}, kManyThreads);
  EXPECT_TRUE(holds({{1}, {}, {2}}));
  const primitive::CountKeys counted = {ids, 2, kReal.Zeros(kInt64, {3, 3}), range};
  RunAsDeclared(counted, kManyThreads);
  const std::vector<Dense> outs = {out.Sliced(0, 0, 1), out.Sliced(0, 1, 0), out.Sliced(0, 1, 2)};
  RunAsDeclared(primitive::Partition{x, counted, outs}, kManyThreads);
  EXPECT_TRUE(holds({{1}, {0}, {2}}));
}

TEST(Scatter, AddsAFewHalvesIntoAReversedAndTransposedTable) {
  constexpr int64_t kRows = 500;
  const Shape shape = {12, 3};
  const Array index = Array::Generate(
      kInt64, shape, [](const Shape& at) { return Number::Integer((at[0] + at[1]) % 4 * 166); });
  const Array src = Array::Generate(
      kFloat16, shape, [](const Shape& at) { return Number::Integer(at[0] * 3 + at[1]); });
  Array expected = Array::Zeros(kFloat16, {kRows, 3});
  ForEachPosition(shape,
                  [&](const Shape& at) { expected[{index[at].integer(), at[1]}] += src[at]; });
  const Dense table = kReal.Zeros(kFloat16, {3, kRows}).Transposed(0, 1).Reversed(0).Reversed(1);
  RunAsDeclared(primitive::Scatter{ToDense(src), 0, ToDense(index), true, table, kReal.Range()},
                kOneThread);
  EXPECT_EQ(Difference(ToArray(table), expected), "");
}

}  // namespace
}  // namespace tensord::test
