// A device against the CPU, on the paths that the records' samples do not reach: skew, many blocks,
// many bins and many parts. The numbers are small integers, so sums are exact in any order.

#include <algorithm>
#include <cmath>
#include <random>
#include <set>

#include "gtest/gtest.h"
#include "kernels/core/error.h"
#include "kernels/ops/execution.h"
#include "tests/kernels/support/machine.h"

namespace tensord::test {
namespace {

using enum DType;
using Arguments = std::vector<Argument>;
using Generator = absl::FunctionRef<int64_t(int64_t position)>;

Dense Blank(DType dtype, const Shape& shape) {
  return Dense::Allocate(MemoryPool::Unlimited(), dtype, shape).value();
}

Dense Generate(DType dtype, const Shape& shape, Generator element) {
  Dense x = Blank(dtype, shape);
  for (int64_t i = 0, size = x.size(); i < size; ++i) {
    Number::Integer(element(i)).Store(dtype, x.bytes() + i * SizeOf(dtype));
  }
  return x;
}

Dense Listed(const std::vector<int64_t>& values) {
  return Generate(kInt64, {std::ssize(values)}, [&](int64_t i) { return values[i]; });
}

class DevicePaths : public testing::Test {
 protected:
  void SetUp() override {
    if (TestDevice() == nullptr) GTEST_SKIP() << "TENSORD_TEST_PLUGIN is not set";
  }

  int64_t Below(int64_t bound) { return static_cast<int64_t>(random_() % bound); }
  // Most of the time the same number.
  int64_t Skewed(int64_t bound) { return Below(4) == 0 ? Below(bound) : bound / 2; }

  Dense Values(DType dtype, const Shape& shape) {
    return Generate(dtype, shape, [&](int64_t) { return 1 + Below(3); });
  }
  Dense Indices(const Shape& shape, int64_t bound, bool skewed = false) {
    return Generate(kInt64, shape, [&](int64_t) { return skewed ? Skewed(bound) : Below(bound); });
  }

  // CSR. One row is long, and long stretches of rows are empty.
  Sparse Lopsided(DType dtype, int64_t rows, int64_t columns, int64_t entries) {
    std::set<std::pair<int64_t, int64_t>> cells;
    while (std::ssize(cells) < entries) {
      const int64_t row = Skewed(rows);
      if (row == rows / 2 || row / 1000 % 3 == 1 || rows < 2000) {
        cells.emplace(row, Below(columns));
      }
    }
    std::vector<int64_t> offsets(rows + 1);
    std::vector<int64_t> keys;
    for (const auto& [row, column] : cells) {
      ++offsets[row + 1];
      keys.push_back(column);
    }
    for (int64_t row = 0; row < rows; ++row) offsets[row + 1] += offsets[row];
    return Sparse::Csr(MemoryPool::Unlimited(), {rows, columns}, Listed(offsets), Listed(keys),
                       Values(dtype, {entries}))
        .value();
  }

  // Gives the CPU's results.
  std::vector<Tensor> ExpectAgrees(std::string_view op, const Arguments& arguments) {
    const auto actual = Execute(*FindOp(op), arguments, *TestDevice());
    auto expected = Execute(*FindOp(op), arguments, *cpu_);
    EXPECT_EQ(expected.status(), absl::OkStatus());
    EXPECT_EQ(actual.status(), absl::OkStatus());
    if (!actual.ok() || !expected.ok()) return {};
    EXPECT_TRUE(SameBits(*actual, *expected)) << op;
    return *std::move(expected);
  }

  // `make` builds the step on a [40, 60] table and a range, and both are compared afterwards.
  void ExpectStepAgrees(DType dtype,
                        absl::FunctionRef<Primitive(const Dense&, const Dense&)> make) {
    const auto tensors = [&] {
      return std::array{Generate(dtype, {40, 60}, [](int64_t i) { return i % 7; }), Listed({0, 0})};
    };
    const auto [actual, actual_range] = tensors();
    const auto [expected, expected_range] = tensors();
    Machine().Run(make(actual, actual_range));
    const Primitive step = make(expected, expected_range);
    Workspace workspace(pool_, pool_.Allocate(cpu_->ScratchBytes(step)).value());
    ASSERT_EQ(cpu_->Enqueue(step, {Cancellation::Never(), workspace}), absl::OkStatus());
    EXPECT_TRUE(SameBits({actual, actual_range}, {expected, expected_range}));
  }

 private:
  std::mt19937_64 random_;
  MemoryPool pool_{{}};
  std::unique_ptr<Backend> cpu_ = MakeCpuBackend(pool_, kOneThread);
};

constexpr int64_t kFirstAxis = 0;

TEST_F(DevicePaths, CountsInMoreBinsThanSharedMemoryHolds) {
  for (int64_t bins : {4096, 4097, 300000}) {
    for (bool skewed : {false, true}) {
      SCOPED_TRACE(testing::Message() << bins << " bins, skewed " << skewed);
      const Dense x = Indices({150001}, bins, skewed);
      ExpectAgrees("Bincount", {x, {}, bins});
      ExpectAgrees("Histc", {x, bins, 0.0, 0.0});
    }
  }
}

TEST_F(DevicePaths, BinsValuesAtAndBesideEveryEdge) {
  constexpr int64_t kBins = 49;
  for (const auto& [low, high] : {std::pair(0.0, 49.0), std::pair(-0.1, 0.7),
                                  std::pair(0.0, 1e-310), std::pair(-8e307, 8e307)}) {
    const Dense x = Blank(kFloat64, {kBins + 1, 3});
    for (int64_t i = 0; i <= kBins; ++i) {
      const double edge = low + (high - low) / kBins * static_cast<double>(i);
      std::ranges::copy(
          std::array{std::nextafter(edge, -HUGE_VAL), edge, std::nextafter(edge, HUGE_VAL)},
          x.data<double>() + 3 * i);
    }
    ExpectAgrees("Histc", {x, kBins, low, high});
  }
}

TEST_F(DevicePaths, ListsNonzerosOfWholeBlocks) {
  for (DType dtype : {kBool, kInt8, kFloat32}) {
    for (const Shape& shape : {Shape{70001}, Shape{257, 256}, Shape{7, 100, 101}}) {
      // A full block, an empty one, and then some of each.
      const auto element = [&](int64_t i) { return i < 16384 ? -128 : i < 32768 ? 0 : Below(3); };
      ExpectAgrees("ToSparse", {Generate(dtype, shape, element), std::string()});
    }
  }
}

TEST_F(DevicePaths, ScattersWithSkewIntoSmallAndLargeTables) {
  for (int64_t cells : {1, 1000, 400000}) {
    for (DType dtype : {kUint8, kBfloat16, kFloat32, kComplex128}) {
      SCOPED_TRACE(testing::Message() << cells << " cells of " << DTypeName(dtype));
      const Arguments arguments = {Values(dtype, {cells}), kFirstAxis,
                                   Indices({20011}, cells, /*skewed=*/true),
                                   Values(dtype, {20011})};
      ExpectAgrees("Scatter", arguments);
      ExpectAgrees("ScatterAdd", arguments);
    }
  }
}

TEST_F(DevicePaths, AddsTermsOfAnyRangeOfSizes) {
  constexpr int64_t kTerms = 9001;
  for (DType dtype : {kFloat32, kFloat64}) {
    // Each cell's terms are alike, so its sum is exact, but the last spread fits no fixed point.
    for (int spread : {0, 20, 50, 80, 120}) {
      for (int64_t cells : {7, 2000}) {
        SCOPED_TRACE(testing::Message() << DTypeName(dtype) << ", " << spread << ", " << cells);
        const Dense index = Indices({kTerms}, cells, /*skewed=*/true);
        const Dense src = Blank(dtype, {kTerms});
        for (int64_t i = 0; i < kTerms; ++i) {
          const auto exponent = static_cast<int>(index.data<int64_t>()[i] % 7 - 4) * spread / 4;
          ASSERT_TRUE(StoreScalar(std::ldexp(Below(2001) - 1000, exponent), dtype,
                                  src.bytes() + i * SizeOf(dtype)));
        }
        const Dense zeros = Generate(dtype, {cells}, [](int64_t) { return 0; });
        ExpectAgrees("ScatterAdd", {zeros, kFirstAxis, index, src});
      }
    }
  }
}

TEST_F(DevicePaths, AddsInfinitiesAndSignedZeros) {
  const auto floats = [](const std::vector<float>& values) {
    const Dense x = Blank(kFloat32, {std::ssize(values)});
    std::ranges::copy(values, x.data<float>());
    return x;
  };
  const Dense index = Listed({0, 0, 1, 1, 2, 2, 2, 2});
  for (float start : {0.0F, -0.0F}) {
    for (float odd : {1.0F, HUGE_VALF, 0x1p-149F}) {
      ExpectAgrees("ScatterAdd", {floats({start, start, start, start}), kFirstAxis, index,
                                  floats({3, -3, -0.0F, -0.0F, odd, odd, 0, 0})});
    }
  }
}

TEST_F(DevicePaths, FindsOutWhetherAnIndexIsConstantAlongRows) {
  for (int64_t width : {5, 64}) {
    const int64_t rows = (1 << 18) / width + 1;
    const Dense column = Indices({rows}, 300, /*skewed=*/true);
    const Dense index = Generate(kInt32, {rows, width},
                                 [&](int64_t i) { return column.data<int64_t>()[i / width]; });
    const Arguments arguments = {Values(kFloat32, {301, width + 4}), kFirstAxis, index,
                                 Values(kFloat32, {rows, width})};
    ExpectAgrees("Scatter", arguments);
    ExpectAgrees("ScatterAdd", arguments);
    index.span<int32_t>().back() = 300;
    index.buffer()->set_memo(nullptr);
    ExpectAgrees("ScatterAdd", arguments);
  }
}

TEST_F(DevicePaths, ScattersAndGathersThroughViews) {
  const Dense by_rows = Indices({500, 1}, 40).BroadcastTo({500, 60});
  const Dense by_elements = Indices({60, 500}, 40).Transposed(0, 1).Reversed(0);
  for (const Dense& index : {by_rows, by_elements}) {
    for (DType dtype : {kInt16, kFloat32, kComplex64}) {
      for (const Dense& src :
           {Values(dtype, {500, 60}), Values(kInt8, {60, 500}).Transposed(0, 1)}) {
        for (bool add : {false, true}) {
          ExpectStepAgrees(dtype, [&](const Dense& table, const Dense& range) {
            return primitive::Scatter{src, 0, index, add, table.Reversed(0), range};
          });
        }
      }
      const Dense x = Values(dtype, {60, 40}).Transposed(0, 1).Reversed(1);
      ExpectStepAgrees(dtype, [&](const Dense& out, const Dense& range) {
        return primitive::Gather{x, 0, index.Sliced(0, 3, 40), out, range};
      });
    }
  }
}

TEST_F(DevicePaths, ScattersIntoATableOfMoreThan32BitsOfCells) {
  // All cells are one element, and only the last cell is written.
  constexpr int64_t kCells = int64_t{1} << 40;
  const Dense index = Listed({kCells - 1}).BroadcastTo({3000});
  for (DType dtype : {kFloat32, kFloat64}) {
    for (bool add : {false, true}) {
      const Dense cell = Generate(dtype, {1}, [](int64_t) { return 5; });
      const Dense src = Generate(dtype, {3000}, [](int64_t i) { return i; });
      Machine().Run(
          primitive::Scatter{src, 0, index, add, cell.BroadcastTo({kCells}), Listed({0, 0})});
      EXPECT_EQ(Number::Load(dtype, cell.bytes()).z.real(), add ? 5 + 2999 * 1500 : 2999);
    }
  }
}

TEST_F(DevicePaths, RefusesABadIndexAmongMany) {
  const Dense x = Values(kFloat32, {100});
  const Dense src = Values(kFloat32, {30000});
  for (int64_t bad : {INT64_MIN, int64_t{-1}, int64_t{100}, int64_t{1} << 32, INT64_MAX}) {
    const Dense index = Indices({30000}, 100);
    index.data<int64_t>()[17001] = bad;
    const std::pair<std::string_view, Arguments> calls[] = {
        {"Gather", {x, kFirstAxis, index}},
        {"Scatter", {x, kFirstAxis, index, src}},
        {"ScatterAdd", {x, kFirstAxis, index, src}},
        {"DynamicPartition", {src, index, int64_t{100}}}};
    for (const auto& [op, arguments] : calls) {
      EXPECT_EQ(ReasonOf(Execute(*FindOp(op), arguments, *TestDevice()).status()),
                "INDEX_OUT_OF_RANGE")
          << op << " " << bad;
    }
  }
}

TEST_F(DevicePaths, PartitionsIntoFewAndManyParts) {
  for (int64_t parts : {1, 8, 256, 257, 5000}) {
    for (const Shape& shape : {Shape{140003}, Shape{50001, 2}, Shape{9001, 33}}) {
      SCOPED_TRACE(testing::Message() << parts << " parts of " << FormatShape(shape));
      ExpectAgrees("DynamicPartition", {Generate(kInt32, shape, [](int64_t i) { return i; }),
                                        Indices({shape[0]}, parts, parts % 2 == 1), parts});
    }
  }
}

TEST_F(DevicePaths, StitchesManyPartsWithRepeatsAndGaps) {
  for (int64_t parts : {3, 700}) {
    for (int64_t rows : {50, 30000, 900000}) {
      for (DType other : {kInt32, kUint8}) {
        std::vector<Operand> indices;
        std::vector<Operand> data;
        for (int64_t i = 0; i < parts; ++i) {
          const int64_t size = Below(40000 / parts);
          indices.emplace_back(Indices({size}, rows, i % 2 == 0));
          data.emplace_back(Generate(i % 2 == 0 ? kInt32 : other, {size, 2},
                                     [&](int64_t) { return Below(250); }));
        }
        ExpectAgrees("DynamicStitch", {indices, data});
      }
    }
  }
}

TEST_F(DevicePaths, SortsRowsOfAnyNumberOfBits) {
  constexpr int64_t kHuge = int64_t{1} << 62;
  for (const Shape& shape :
       {Shape{65536, 65536}, Shape{65537, 65536}, Shape{4, kHuge}, Shape{kHuge, 1, 5, kHuge}}) {
    const auto coordinate = [&](int64_t i) { return Skewed(shape[i % shape.size()]); };
    const Dense keys = Generate(kInt64, {5000, std::ssize(shape)}, coordinate);
    const Dense order = Generate(kInt32, {5000}, [](int64_t i) { return i; });
    ExpectAgrees("SparseReorder",
                 {Sparse::Coo(MemoryPool::Unlimited(), shape, keys, order).value()});
  }
}

TEST_F(DevicePaths, MergesAndSumsLopsidedRows) {
  const Sparse a = Lopsided(kFloat32, 30000, 70000, 60000);
  const Sparse b = Lopsided(kFloat32, 30000, 70000, 40000);
  ExpectAgrees("SparseMaximum", {a, b});
  ExpectAgrees("SparseAdd", {a, a, 0.0});
  const std::vector<Tensor> coo = ExpectAgrees("ToSparse", {a, std::string("coo")});
  ASSERT_EQ(coo.size(), 1);
  ExpectAgrees("SparseMinimum", {b, ToOperand(coo[0])});
  for (int64_t axis : {0, 1}) ExpectAgrees("SparseReduceSum", {a, std::vector{axis}, false});
}

TEST_F(DevicePaths, MultipliesLopsidedRows) {
  for (int64_t width : {1, 3, 64, 67}) {
    const Sparse a = Lopsided(kFloat32, 5000, 9000, 9000);
    ExpectAgrees("SparseDenseMatmul", {a, Values(kFloat32, {9000, width}), false, false});
    ExpectAgrees("SparseDenseMatmul", {a, Values(kFloat32, {5000, width}), true, false});
  }
}

TEST_F(DevicePaths, MultipliesInSeveralSlabsOfColumns) {
  constexpr int64_t kWidth = 32 * 8192 + 5;
  const Sparse a = Lopsided(kInt8, 8, 9, 65);
  ExpectAgrees("SparseDenseMatmul", {a, Values(kInt8, {9, kWidth}), false, false});
}

}  // namespace
}  // namespace tensord::test
