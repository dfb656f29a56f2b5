#include "kernels/core/formulas/arithmetic.h"

#include <cmath>
#include <complex>
#include <limits>
#include <random>

#include "gtest/gtest.h"

namespace tensord {
namespace {

template <typename T>
class Magnitude : public testing::Test {
 protected:
  using Limits = std::numeric_limits<T>;

  static T Of(T real, T imag) { return formulas::Magnitude()(std::complex<T>(real, imag)); }
};

using Reals = testing::Types<float, double>;
TYPED_TEST_SUITE(Magnitude, Reals);

TYPED_TEST(Magnitude, RoundsToNearestOverTheWholeRange) {
  using T = TypeParam;
  using Limits = TestFixture::Limits;
  std::mt19937_64 random(1);
  std::uniform_real_distribution<T> fraction(-1, 1);
  for (int exponent = Limits::min_exponent; exponent < Limits::max_exponent; ++exponent) {
    for (int gap = 0; gap < 70; ++gap) {
      const T a = std::ldexp(fraction(random), exponent);
      const T b = std::ldexp(fraction(random), exponent - gap % 7 * (gap / 7));
      const long double exact = std::hypot(static_cast<long double>(a), b);
      const auto nearest = static_cast<T>(exact);
      const long double ulp = std::nextafter(nearest, Limits::infinity()) - nearest;
      // A subnormal result is rounded twice.
      const long double allowed = (nearest < Limits::min() ? 1 : 0.501) * ulp;
      ASSERT_LE(std::abs(this->Of(a, b) - exact), allowed) << a << ", " << b;
      ASSERT_EQ(this->Of(b, a), this->Of(a, b));
    }
  }
}

TYPED_TEST(Magnitude, TakesSpecialValuesAsHypotDoes) {
  using Limits = TestFixture::Limits;
  EXPECT_EQ(this->Of(-0.0, 0), 0);
  EXPECT_EQ(this->Of(3 * Limits::denorm_min(), -4 * Limits::denorm_min()),
            5 * Limits::denorm_min());
  EXPECT_EQ(this->Of(Limits::max(), Limits::max()), Limits::infinity());
  EXPECT_EQ(this->Of(Limits::quiet_NaN(), -Limits::infinity()), Limits::infinity());
  EXPECT_TRUE(std::isnan(this->Of(1, Limits::quiet_NaN())));
}

}  // namespace
}  // namespace tensord
