// Shapes, dense views and sparse validation.

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "kernels/core/error.h"
#include "tests/kernels/support/machine.h"

namespace tensord::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Dense Integers(const std::vector<int64_t>& values, DType dtype = DType::kInt64) {
  return ToDense(Array::Integers({std::ssize(values)}, values, dtype));
}

std::vector<int64_t> Elements(const Dense& view) {
  std::vector<int64_t> elements;
  for (const Number& value : ToArray(view).values) elements.push_back(value.integer());
  return elements;
}

TEST(Shapes, AreCheckedForRankSignAndOverflow) {
  EXPECT_TRUE(CheckShape(Shape(kMaxRank, 1)).ok());
  EXPECT_FALSE(CheckShape(Shape(kMaxRank + 1, 1)).ok());
  EXPECT_FALSE(CheckShape(Shape{2, -1}).ok());
  const Shape vast = {int64_t{1} << 32, int64_t{1} << 32};
  EXPECT_TRUE(CheckShape(vast).ok());
  EXPECT_FALSE(CheckDenseShape(DType::kInt8, vast).ok());
  EXPECT_FALSE(CheckDenseShape(DType::kComplex128, Shape{int64_t{1} << 60}).ok());
  EXPECT_EQ(ElementCount(vast), kMaxInt64);
  EXPECT_EQ(ElementCount(Shape{kMaxInt64, kMaxInt64, 0}), 0);
}

TEST(Views, SeeTheRightElements) {
  const Dense x = Integers({0, 1, 2, 3, 4, 5}).Reshaped({2, 3});
  EXPECT_THAT(Elements(x.Sliced(1, 1, 2)), ElementsAre(1, 2, 4, 5));
  EXPECT_THAT(Elements(x.Cropped({2, 1})), ElementsAre(0, 3));
  EXPECT_THAT(Elements(x.Selected(0, 1)), ElementsAre(3, 4, 5));
  EXPECT_THAT(Elements(x.Reversed(1)), ElementsAre(2, 1, 0, 5, 4, 3));
  EXPECT_THAT(Elements(x.Transposed(0, 1)), ElementsAre(0, 3, 1, 4, 2, 5));
  EXPECT_THAT(Elements(x.Selected(1, 2).Unsqueezed(1).BroadcastTo({1, 2, 2})),
              ElementsAre(2, 2, 5, 5));
  EXPECT_THAT(Elements(x.Restrided({2}, {4}, 1)), ElementsAre(1, 5));
  EXPECT_THAT(Elements(x.Reversed(0).Transposed(0, 1).Sliced(0, 1, 2)), ElementsAre(4, 1, 5, 2));
}

TEST(Views, KnowWhenTheyAreContiguous) {
  const Dense x = Integers({0, 1, 2, 3, 4, 5}).Reshaped({2, 3});
  EXPECT_TRUE(x.Sliced(0, 1, 1).Reversed(0).Unsqueezed(1).contiguous());
  EXPECT_TRUE(x.Transposed(0, 1).Sliced(0, 3, 0).contiguous());
  EXPECT_FALSE(x.Transposed(0, 1).contiguous());
  EXPECT_FALSE(x.Cropped({2, 2}).contiguous());
  EXPECT_FALSE(x.BroadcastTo({2, 2, 3}).contiguous());
  EXPECT_EQ(x.Sliced(1, 0, 0).Reversed(1).bytes(), x.bytes());
}

absl::StatusOr<Sparse> Coo(const Dense& indices, int64_t count = 2) {
  return Sparse::Coo(MemoryPool::Unlimited(), {2, 3}, indices,
                     Integers(std::vector<int64_t>(count)));
}

absl::StatusOr<Sparse> Csr(const std::vector<int64_t>& offsets, const std::vector<int64_t>& columns,
                           const Shape& shape = {2, 3}) {
  return Sparse::Csr(MemoryPool::Unlimited(), shape, Integers(offsets), Integers(columns),
                     Integers({7, 8}));
}

TEST(SparseTensors, KeepTheirEntriesAndKnowWhenTheyAreCanonical) {
  EXPECT_TRUE(Coo(Integers({0, 2, 1, 0}))->canonical());
  EXPECT_FALSE(Coo(Integers({1, 1, 1, 1}))->canonical());
  const Sparse unsorted = *Coo(Integers({1, 0, 0, 2}, DType::kUint8));
  EXPECT_FALSE(unsorted.canonical());
  EXPECT_EQ(unsorted.keys().dtype(), DType::kInt64);
  EXPECT_THAT(Elements(unsorted.keys()), ElementsAre(1, 0, 0, 2));
  EXPECT_TRUE(Csr({0, 1, 2}, {2, 0})->canonical());
  EXPECT_FALSE(Csr({0, 2, 2}, {2, 0})->canonical());
  EXPECT_FALSE(Csr({0, 0, 2}, {1, 1})->canonical());
}

TEST(SparseTensors, AreRefusedWithTheCause) {
  const auto expect = [](const absl::StatusOr<Sparse>& sparse, Reason reason, const char* cause) {
    EXPECT_EQ(ReasonOf(sparse.status()), ReasonName(reason)) << cause;
    EXPECT_THAT(sparse.status().message(), HasSubstr(cause));
  };
  using enum Reason;
  expect(Coo(Integers({0, 0, 1, 3})), kIndexOutOfRange, "[1,3]");
  expect(Coo(Integers({-1, 0, 1, 1}, DType::kInt8)), kIndexOutOfRange, "[-1,0]");
  expect(Coo(Integers({-1, 0, 1, 1}, DType::kUint64)), kIndexOutOfRange, "18446744073709551615");
  expect(Coo(Integers({0, 0, 1, 1}), 3), kMalformedTensor, "indices");
  expect(Coo(Integers({0, 0, 1, 1}, DType::kFloat32)), kUnsupportedDtype, "indices");
  expect(Csr({0, 2}, {0, 1}), kMalformedTensor, "row_offsets");
  expect(Csr({1, 1, 2}, {0, 1}), kMalformedTensor, "start at 0");
  expect(Csr({0, 9, 2}, {0, 1}), kMalformedTensor, "decrease");
  expect(Csr({0, 1, 3}, {0, 1}), kMalformedTensor, "end at");
  expect(Csr({0, 1, 2}, {0}), kMalformedTensor, "columns");
  expect(Csr({0, 1, 2}, {0, 3}), kIndexOutOfRange, "column 3");
  expect(Csr({0, 1, 2}, {-1, 0}), kIndexOutOfRange, "column -1");
  expect(Csr({0, 1, 2}, {0, 1}, {2, 3, 1}), kMalformedTensor, "rank 2");
}

}  // namespace
}  // namespace tensord::test
