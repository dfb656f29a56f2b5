#include "client/cpp/tensors.h"

#include <array>
#include <memory>

#include "tests/client/cpp/client_fixture.h"

namespace tensord {
namespace {

using testing::ElementsAre;
constexpr auto kInvalid = absl::StatusCode::kInvalidArgument;

TEST(TensorsTest, MovedAndBorrowedElementsAreNotCopied) {
  std::vector<float> elements = {1, 2, 3, 4, 5, 6};
  const float* address = elements.data();
  EXPECT_EQ(Ok(Borrow(elements, {2, 3})).data<float>(), address);
  const Dense owner = Ok(MakeDense(std::move(elements), {3, 2}));
  EXPECT_EQ(Ok(ToSpan<float>(owner)).data(), address);
}

TEST(TensorsTest, BorrowKeepsItsOwnerAlive) {
  auto elements = std::make_shared<std::array<int16_t, 2>>();
  const std::weak_ptr<void> watch = elements;
  {
    const Dense dense = Ok(Borrow(*elements, {2}, elements));
    elements.reset();
    EXPECT_FALSE(watch.expired());
  }
  EXPECT_TRUE(watch.expired());
}

TEST(TensorsTest, BoolVectorsAreUnpacked) {
  EXPECT_THAT(Ok(ToVector<bool>(MakeDense<bool>({true, false, true}))),
              ElementsAre(true, false, true));
}

TEST(TensorsTest, WrongSizesAndTypesAreErrors) {
  const Ints four = Count(4);
  EXPECT_THAT(Borrow(four, {5}), FailsWith(kInvalid, "needs 5 int64 elements"));
  EXPECT_THAT(MakeDense(four, {-2, -2}), FailsWith(kInvalid, "negative"));
  EXPECT_THAT(MakeDense(four, {int64_t{1} << 62, 4}), FailsWith(kInvalid, "overflows"));
  EXPECT_THAT(BorrowBytes(nullptr, 4, DType::kInt8, {4}), FailsWith(kInvalid, "null"));
  EXPECT_THAT(ToVector<float>(MakeDense(four)), FailsWith(kInvalid, "int64, not float32"));
  EXPECT_THAT(ToVector<float>(Dense()), FailsWith(kInvalid, "empty"));
  EXPECT_THAT(Value(2.5).ToVector<double>(), FailsWith(kInvalid, "a number"));
  EXPECT_THAT(MakeCoo({3}, MakeDense(four), MakeDense(four)), FailsWith(kInvalid, "outside"));
  EXPECT_THAT(MakeCsr({3, 3}, Dense(), Dense(), Dense()), FailsWith(kInvalid, "empty"));
}

TEST(TensorsTest, ViewsAreCopiedInRowMajorOrder) {
  const Dense view = Ok(MakeDense(Count(7350), {35, 3, 70})).Transposed(0, 2).Reversed(1);
  Ints expected;
  for (int i = 0; i < 70; ++i) {
    for (int j = 2; j >= 0; --j) {
      for (int k = 0; k < 35; ++k) expected.push_back(k * 210 + j * 70 + i);
    }
  }
  EXPECT_EQ(Ok(ToVector<int64_t>(view)), expected);
  EXPECT_THAT(ToSpan<int64_t>(view), FailsWith(kInvalid, "strided"));
}

}  // namespace
}  // namespace tensord
