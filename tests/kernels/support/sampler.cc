#include "tests/kernels/support/sampler.h"

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include "absl/strings/str_cat.h"

namespace tensord::test {

std::string Variation::ToString() const {
  return absl::StrCat(dtype, ", size ", size, ", seed ", seed);
}

Sampler::Sampler(const Variation& variation)
    : variation_(variation),
      state_((variation.seed * 1000003 + variation.size) * 257 +
             static_cast<uint64_t>(dtype()) * 16 + static_cast<uint64_t>(other_dtype())),
      index_dtype_(variation.index_dtype.value_or(OneIn(3) ? DType::kInt32 : DType::kInt64)) {}

// SplitMix64: unlike the standard distributions, it gives the same samples everywhere.
uint64_t Sampler::Next() {
  uint64_t z = state_ += 0x9E3779B97F4A7C15;
  z = (z ^ (z >> 30U)) * 0xBF58476D1CE4E5B9;
  z = (z ^ (z >> 27U)) * 0x94D049BB133111EB;
  return z ^ (z >> 31U);
}

int64_t Sampler::Below(int64_t bound) {
  return bound <= 0 ? 0 : static_cast<int64_t>(Next() % static_cast<uint64_t>(bound));
}

int64_t Sampler::SkewedBelow(int64_t bound, bool skewed) {
  return skewed && !OneIn(4) ? bound / 2 : Below(bound);
}

int64_t Sampler::OneOf(std::initializer_list<int64_t> choices) {
  return choices.begin()[Below(std::ssize(choices))];
}

Shape Sampler::Permutation(int64_t count) {
  Shape order(count);
  for (int64_t i = 0; i < count; ++i) {
    order[i] = i;
    std::swap(order[i], order[Below(i + 1)]);
  }
  return order;
}

int Sampler::Rank(int least) {
  if (size() != 1) least = std::max(least, 1);
  return least + static_cast<int>(Below(5 - least));
}

Shape Sampler::Dims(int rank) {
  Shape shape(rank, size());
  const Shape order = Permutation(rank);
  int64_t room = std::max<int64_t>(4096 / std::max<int64_t>(size(), 1), 3);
  for (int i = 1; i < rank; ++i) {
    shape[order[i]] = std::min(room, OneOf({1, 2, 3, 4, 5, 8, 17, 64}));
    room /= shape[order[i]];
  }
  return shape;
}

Shape Sampler::Axes(int rank) {
  Shape axes = Permutation(rank);
  axes.resize(Below(rank + 1));
  for (int64_t& axis : axes) axis = Spell(axis, rank);
  return axes;
}

double Sampler::Real() {
  if (variation_.values == Values::kRounding) return static_cast<double>(Next()) * 0x1p-61 - 4;
  return static_cast<double>(Below(17) - 8) / 2;
}

Number Sampler::Element(DType dtype) {
  if (dtype == DType::kBool) return Number::Integer(Below(2));
  if (IsInteger(dtype)) {
    if (!variation_.other_dtype) return Number{.bits = OneIn(8) ? 0 : Next()}.As(dtype);
    return Number::Integer(Below(41) - (IsUnsigned(dtype) ? 0 : 20));
  }
  if (variation_.values == Values::kSpecial && OneIn(24)) {
    using Limits = std::numeric_limits<double>;
    constexpr std::array kSpecial = {Limits::quiet_NaN(), -0.0, Limits::infinity(),
                                     -Limits::infinity()};
    // Libraries disagree about complex infinities.
    return {kSpecial[Below(IsComplex(dtype) ? 2 : 4)]};
  }
  const Number number = {{Real(), IsComplex(dtype) ? Real() : 0}};
  return variation_.values == Values::kRounding ? number.As(dtype) : number;
}

Scalar Sampler::Factor() {
  const DType dtype = other_dtype();
  if (dtype == DType::kBool) return OneIn(2);
  const int64_t whole =
      OneOf({0, 1, 2, 3, IsUnsigned(dtype) || IsUnsigned(this->dtype()) ? 7 : -1});
  if (IsInteger(dtype)) return whole;
  const double real = static_cast<double>(whole) / 2;
  if (!IsComplex(dtype)) return real;
  return std::complex<double>(real, static_cast<double>(OneOf({0, -2})));
}

Array Sampler::Dense(const Shape& shape, DType dtype) {
  return Array::Generate(dtype, shape, [&](const Shape&) { return Element(dtype); });
}

Array Sampler::Indices(const Shape& shape, int64_t bound) {
  bound = std::min(bound - 1, Greatest(index_dtype_)) + 1;
  const bool skewed = OneIn(3);
  return Array::Generate(index_dtype_, shape,
                         [&](const Shape&) { return Number::Integer(SkewedBelow(bound, skewed)); });
}

int Sampler::SparseRank() { return variation_.layout == Layout::kCsr || OneIn(2) ? 2 : Rank(); }

Shape Sampler::SparseDims(int rank) {
  Shape shape = Dims(rank);
  if (!OneIn(4)) return shape;
  // The rows of a matrix stay few enough for CSR.
  for (int axis = rank == 2 ? 1 : 0; axis < rank; ++axis) shape[axis] = int64_t{1} << 60;
  return shape;
}

Array Sampler::Sparse(const Shape& shape, DType dtype, bool may_repeat) {
  const Layout layout = variation_.layout.value_or(OneIn(2) ? Layout::kCsr : Layout::kCoo);
  const Order order = variation_.order.value_or(static_cast<Order>(Below(3)));
  const bool skewed = OneIn(3);
  EntryMap entries;
  Shape coordinate(shape.size());
  for (int64_t tries = ElementCount(shape) == 0 ? 0 : size(); tries > 0; --tries) {
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      // On a vast axis, a few far-apart values let two tensors still share coordinates.
      const bool vast = shape[axis] > (int64_t{1} << 32);
      coordinate[axis] = vast ? Below(32) * (shape[axis] / 32) + Below(2)
                              : SkewedBelow(shape[axis], skewed && axis == 0);
    }
    entries[coordinate] = Element(dtype);
  }
  Array array =
      Array::FromEntries(dtype, shape, shape.size() == 2 ? layout : Layout::kCoo, entries);
  if (order == Order::kCanonical) return array;
  for (int64_t i = order == Order::kRepeated && may_repeat ? CeilDiv(array.size(), 2) : 0; i > 0;
       --i) {
    array.coordinates.push_back(array.coordinates[Below(array.size())]);
    array.values.push_back(Element(dtype));
  }
  Shape from = Permutation(array.size());
  if (array.layout == Layout::kCsr) {
    std::ranges::stable_sort(from, {}, [&](int64_t i) { return array.coordinates[i][0]; });
  }
  Array shuffled = array;
  for (int64_t i = 0; i < array.size(); ++i) {
    shuffled.coordinates[i] = array.coordinates[from[i]];
    shuffled.values[i] = array.values[from[i]];
  }
  return shuffled;
}

int64_t Greatest(DType dtype) {
  if (SizeOf(dtype) == 8) return kMaxInt64;
  return (int64_t{1} << (8 * SizeOf(dtype) - (IsUnsigned(dtype) ? 0 : 1))) - 1;
}

}  // namespace tensord::test
