// Dtypes, scalars and the 16-bit floats.

#include "kernels/core/dtype.h"

#include <cmath>
#include <limits>
#include <sstream>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "kernels/core/element.h"
#include "kernels/core/primitives.h"
#include "kernels/core/scalar.h"

namespace tensord {
namespace {

using enum DType;
using namespace std::complex_literals;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// NumPy's short spelling: the kind and the size in bytes.
std::string Code(DType dtype) {
  const char* letters = IsUnsigned(dtype) ? " u" : "bifc";
  return absl::StrCat(std::string(1, letters[static_cast<int>(KindOf(dtype))]), SizeOf(dtype));
}

TEST(Promote, MatchesNumPy) {
  // np.promote_types, in the order of DType without bfloat16.
  constexpr std::array kTable = {
      "b1  i1  i2  i4  i8  u1  u2  u4  u8  f2  f4  f8  c8  c16",
      "i1  i1  i2  i4  i8  i2  i4  i8  f8  f2  f4  f8  c8  c16",
      "i2  i2  i2  i4  i8  i2  i4  i8  f8  f4  f4  f8  c8  c16",
      "i4  i4  i4  i4  i8  i4  i4  i8  f8  f8  f8  f8  c16 c16",
      "i8  i8  i8  i8  i8  i8  i8  i8  f8  f8  f8  f8  c16 c16",
      "u1  i2  i2  i4  i8  u1  u2  u4  u8  f2  f4  f8  c8  c16",
      "u2  i4  i4  i4  i8  u2  u2  u4  u8  f4  f4  f8  c8  c16",
      "u4  i8  i8  i8  i8  u4  u4  u4  u8  f8  f8  f8  c16 c16",
      "u8  f8  f8  f8  f8  u8  u8  u8  u8  f8  f8  f8  c16 c16",
      "f2  f2  f4  f8  f8  f2  f4  f8  f8  f2  f4  f8  c8  c16",
      "f4  f4  f4  f8  f8  f4  f4  f8  f8  f4  f4  f8  c8  c16",
      "f8  f8  f8  f8  f8  f8  f8  f8  f8  f8  f8  f8  c16 c16",
      "c8  c8  c8  c16 c16 c8  c8  c16 c16 c8  c8  c16 c8  c16",
      "c16 c16 c16 c16 c16 c16 c16 c16 c16 c16 c16 c16 c16 c16",
  };
  const auto* row = kTable.begin();
  for (DType a : kAllDTypes) {
    if (a == kBfloat16) continue;
    std::istringstream cells(*row++);
    for (DType b : kAllDTypes) {
      if (b == kBfloat16) continue;
      std::string expected;
      cells >> expected;
      EXPECT_EQ(Code(Promote(a, b)), expected) << DTypeName(a) << " with " << DTypeName(b);
      EXPECT_NE(Promote(a, b), kBfloat16);
    }
  }
}

TEST(Promote, TreatsBfloat16LikeFloat16) {
  for (DType other : kAllDTypes) {
    const DType like = other == kBfloat16 ? kFloat16 : Promote(kFloat16, other);
    const DType expected = other == kFloat16 ? kFloat32 : like == kFloat16 ? kBfloat16 : like;
    EXPECT_EQ(Promote(kBfloat16, other), expected) << DTypeName(other);
    EXPECT_EQ(Promote(other, kBfloat16), expected) << DTypeName(other);
  }
}

TEST(Promote, CountsScalarsByKindAlone) {
  EXPECT_EQ(Promote(kBool, Scalar(true)), kBool);
  EXPECT_EQ(Promote(kBool, Scalar(int64_t{1})), kInt64);
  EXPECT_EQ(Promote(kUint8, Scalar(int64_t{-300})), kUint8);
  EXPECT_EQ(Promote(kInt8, Scalar(1.0)), kFloat64);
  EXPECT_EQ(Promote(kInt8, Scalar(1i)), kComplex128);
  EXPECT_EQ(Promote(kFloat16, Scalar(1e300)), kFloat16);
  EXPECT_EQ(Promote(kFloat16, Scalar(1i)), kComplex64);
  EXPECT_EQ(Promote(kFloat32, Scalar(1i)), kComplex64);
  EXPECT_EQ(Promote(kFloat64, Scalar(1i)), kComplex128);
  EXPECT_EQ(Promote(kComplex64, Scalar(1i)), kComplex64);
}

TEST(DTypes, HaveNamesThatParseAndElementsOfTheirSize) {
  for (DType dtype : kAllDTypes) {
    EXPECT_EQ(ParseDType(DTypeName(dtype)), dtype);
    EXPECT_EQ(VisitDType(dtype, []<typename T>() { return int64_t{sizeof(T)}; }), SizeOf(dtype));
  }
  EXPECT_EQ(DTypeName(kBfloat16), "bfloat16");
  EXPECT_EQ(ParseDType("float128"), std::nullopt);
}

std::optional<Scalar> Stored(const Scalar& scalar, DType dtype) {
  ElementBits element = {};
  if (!StoreScalar(scalar, dtype, element.data())) return std::nullopt;
  return LoadScalar(dtype, element.data());
}

TEST(Scalars, KeepEveryBitOf64BitIntegers) {
  for (int64_t value : {std::numeric_limits<int64_t>::min(), kMaxInt64, (int64_t{1} << 53) + 1}) {
    EXPECT_EQ(Stored(value, kInt64), Scalar(value));
  }
  EXPECT_EQ(Stored(~uint64_t{0}, kUint64), Scalar(~uint64_t{0}));
}

TEST(Scalars, ConvertWhereTheDTypeHoldsThem) {
  EXPECT_EQ(Stored(-128.0, kInt8), Scalar(int64_t{-128}));
  EXPECT_EQ(Stored(true, kFloat16), Scalar(1.0));
  EXPECT_EQ(Stored(int64_t{1}, kBool), Scalar(true));
  EXPECT_EQ(Stored(2.0 + 0i, kUint8), Scalar(int64_t{2}));
  EXPECT_EQ(Stored(0.1, kFloat32), Scalar(double{0.1F}));
  EXPECT_EQ(Stored(1.5 - 2i, kComplex64), Scalar(1.5 - 2i));
}

TEST(Scalars, AreRefusedWhereItDoesNot) {
  const std::vector<std::pair<Scalar, DType>> cases = {
      {int64_t{128}, kInt8}, {int64_t{-1}, kUint64}, {uint64_t{1} << 63, kInt64},
      {int64_t{2}, kBool},   {0.5, kInt32},          {0x1p63, kInt64},
      {0x1p64, kUint64},     {std::nan(""), kInt64}, {-kInfinity, kInt64},
      {1i, kFloat64}};
  for (const auto& [scalar, dtype] : cases) {
    EXPECT_EQ(Stored(scalar, dtype), std::nullopt) << FormatScalar(scalar);
  }
}

// Checks every finite value against IEEE 754's definition, and the rounding around every midpoint.
template <typename Half>
void CheckFormat(int fraction_bits, int bias) {
  const auto defined = [&](int bits) {
    const int exponent = bits >> fraction_bits;
    const int fraction = bits & ((1 << fraction_bits) - 1);
    return std::ldexp(fraction + (exponent > 0 ? 1 << fraction_bits : 0),
                      std::max(exponent, 1) - bias - fraction_bits);
  };
  const int infinity = (2 * bias + 1) << fraction_bits;
  for (int bits = 0; bits < infinity; ++bits) {
    const double value = defined(bits);
    const double middle = (value + defined(bits + 1)) / 2;
    ASSERT_EQ(static_cast<float>(Half{static_cast<uint16_t>(bits)}), value);
    ASSERT_EQ(Half::From(value).bits, bits);
    ASSERT_EQ(Half::From(-value).bits, bits | 0x8000);
    ASSERT_EQ(Half::From(middle).bits, bits + bits % 2);
    // By way of float32, these two would round twice.
    ASSERT_EQ(Half::From(std::nextafter(middle, 0)).bits, bits);
    ASSERT_EQ(Half::From(std::nextafter(middle, kInfinity)).bits, bits + 1);
  }
  EXPECT_EQ(static_cast<float>(Half::From(-1e300)), -kInfinity);
  EXPECT_TRUE(std::isnan(static_cast<float>(Half::From(std::nan("")))));
}

TEST(Float16, RoundsToNearestEven) { CheckFormat<Float16>(10, 15); }
TEST(Bfloat16, RoundsToNearestEven) { CheckFormat<Bfloat16>(7, 127); }

TEST(Bfloat16, KeepsANanWhosePayloadIsInTheDroppedBits) {
  const auto nan = std::bit_cast<float>(0x7F800001U);
  EXPECT_TRUE(std::isnan(static_cast<float>(Bfloat16::FromFloat(nan))));
}

}  // namespace
}  // namespace tensord
