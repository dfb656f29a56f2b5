// The Copy and Map primitives, on random strided views.

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "kernels/core/primitives.h"
#include "tests/kernels/support/machine.h"
#include "tests/kernels/support/sampler.h"

namespace tensord::test {
namespace {

using primitive::Map;

struct View {
  Dense whole;
  Dense view;
};

// Its axes may be in any order in memory, padded, stepped or reversed, and if allowed broadcast.
View RandomView(Sampler& s, DType dtype, const Shape& shape, bool may_broadcast) {
  const int rank = static_cast<int>(shape.size());
  const Shape order = s.Permutation(rank);
  const bool permuted = s.OneIn(2);
  Shape strides(rank);
  int64_t extent = 1;
  for (int i = rank - 1; i >= 0; --i) {
    const int64_t axis = permuted ? order[i] : i;
    if (may_broadcast && s.OneIn(5)) continue;
    strides[axis] = extent * (s.OneIn(6) ? 2 : 1);
    extent = strides[axis] * (shape[axis] + (s.OneIn(4) ? 1 : 0));
  }
  const Dense whole = ToDense(s.Dense({extent + 1}, dtype));
  Dense view = whole.Restrided(shape, strides, s.Below(2));
  for (int axis = 0; axis < rank; ++axis) view = s.OneIn(4) ? view.Reversed(axis) : view;
  return {whole, view};
}

// Expects `step` to put `values` in the view, and to leave the rest of its buffer alone.
void ExpectWrites(const Primitive& step, const View& to, const Array& values) {
  const Array before = ToArray(to.whole);
  Array after = before;
  const int64_t first = (to.view.bytes() - to.whole.bytes()) / SizeOf(before.dtype);
  ForEachPosition(values.shape, [&](const Shape& at) {
    int64_t offset = first;
    for (int axis = 0; axis < values.rank(); ++axis) offset += at[axis] * to.view.stride(axis);
    after.values[offset] = values[at];
  });
  const Dense start = ToDense(before);
  const Dense expected = ToDense(after);
  ForEachTarget([&](std::string_view target) {
    for (const CpuOptions& options : {kOneThread, kTinyGrain}) {
      std::copy_n(start.bytes(), start.size_bytes(), to.whole.bytes());
      Machine(options).Run(step);
      if (SameBits({to.whole}, {expected})) continue;
      ASSERT_EQ(Difference(ToArray(to.whole), after), "")
          << target << ", " << options.threads << " threads, shape " << FormatShape(values.shape)
          << ", strides " << FormatShape(to.view.strides());
    }
  });
}

void ForEachSample(absl::FunctionRef<void(Sampler&, const Shape&)> check) {
  for (DType dtype : kAllDTypes) {
    for (int64_t size : {0, 1, 2, 7, 31, 32, 33, 70, 129, 1025, 5000}) {
      for (uint64_t seed = 0; seed < 3 && !testing::Test::HasFailure(); ++seed) {
        const Variation variation = {dtype, size, seed};
        SCOPED_TRACE(variation.ToString());
        Sampler s(variation);
        check(s, s.Dims(s.Rank()));
      }
    }
  }
}

TEST(Copy, MovesEveryElementAndNoOther) {
  ForEachSample([](Sampler& s, const Shape& shape) {
    const Dense from = RandomView(s, s.dtype(), shape, true).view;
    const View to = RandomView(s, s.dtype(), shape, false);
    ExpectWrites(primitive::Copy{from, to.view}, to, ToArray(from));
  });
}

void ExpectConverts(const Dense& x, const View& to) {
  SCOPED_TRACE(absl::StrCat(x.dtype(), " to ", to.view.dtype()));
  const Map map = {x.shape(),
                   {x},
                   {{.code = Map::Code::kLoad, .dtype = x.dtype(), .a = 0},
                    {.code = Map::Code::kCast, .dtype = to.view.dtype(), .a = 0}},
                   {{to.view, 1}}};
  ExpectWrites(map, to, ToArray(x));
}

TEST(Map, ConvertsEvery16BitFloatAndRoundsToThem) {
  const auto convert = [](const Dense& x, DType dtype) {
    const Dense to = ToDense(Array::Zeros(dtype, x.shape()));
    ExpectConverts(x, {to, to});
  };
  for (DType half : {DType::kFloat16, DType::kBfloat16}) {
    const auto position = [](const Shape& at) { return Number::Integer(at[0]); };
    const Dense all =
        ToDense(Array::Generate(DType::kUint16, {1 << 16}, position)).Reinterpreted(half);
    convert(all, DType::kFloat32);
    const Array values = ToArray(all);
    for (DType wide : {DType::kFloat32, DType::kFloat64}) {
      // Ties between neighbours, and the numbers just beside them.
      const double nudge = wide == DType::kFloat32 ? 0x1p-22 : 0x1p-50;
      convert(ToDense(Array::Generate(
                  wide, {values.size() - 1, 3},
                  [&](const Shape& at) {
                    const double tie =
                        (values.values[at[0]] + values.values[at[0] + 1]).z.real() / 2;
                    return Number{tie * (1 + nudge * static_cast<double>(at[1] - 1))};
                  })),
              half);
    }
  }
}

TEST(Map, ConvertsToEveryDTypeOfTheSameOrAHigherKind) {
  for (DType from : kAllDTypes) {
    for (DType dtype : kAllDTypes) {
      if (from == dtype || (dtype != DType::kBool && KindOf(dtype) < KindOf(from))) continue;
      Sampler s({from, 67, static_cast<uint64_t>(dtype), Values::kRounding});
      const Dense x = RandomView(s, from, {3, 67}, true).view;
      ExpectConverts(x, RandomView(s, dtype, x.shape(), false));
    }
  }
}

TEST(Map, RunsAChainThatMayWriteOverItsInput) {
  ForEachSample([](Sampler& s, const Shape& shape) {
    const DType dtype = s.dtype();
    if (dtype == DType::kBool || IsHalf(dtype)) return;
    const View to = RandomView(s, dtype, shape, false);
    const Dense x = s.OneIn(3) ? to.view : RandomView(s, dtype, shape, true).view;
    const Dense y = RandomView(s, dtype, shape, true).view;
    const Number factor = s.Element(dtype);
    using enum Map::Code;
    Map map = {shape,
               {x, y},
               {{.code = kLoad, .dtype = dtype, .a = 0},
                {.code = kLoad, .dtype = dtype, .a = 1},
                {.code = kConstant, .dtype = dtype},
                {.code = kPosition, .dtype = DType::kInt64},
                {.code = kCast, .dtype = dtype, .a = 3},
                {kApply, dtype, Formula::kMultiply, 1, 2},
                {kApply, dtype, Formula::kAdd, 5, 4},
                {kApply, dtype, Formula::kSubtract, 6, 0}},
               {{to.view, 7}}};
    factor.Store(dtype, map.instructions[2].constant.data());
    const Array xs = ToArray(x);
    const Array ys = ToArray(y);
    ExpectWrites(map, to, Array::Generate(dtype, shape, [&](const Shape& at) {
                   return ys[at] * factor + Number::Integer(xs.Offset(at)) - xs[at];
                 }));
  });
}

TEST(Map, WritesSeveralOutputsOfDifferentDTypes) {
  ForEachSample([](Sampler& s, const Shape& shape) {
    const DType dtype = s.dtype();
    if (IsComplex(dtype) || IsHalf(dtype) || s.size() > 1000) return;
    const Dense x = RandomView(s, dtype, shape, true).view;
    const Dense y = RandomView(s, dtype, shape, true).view;
    const View most = RandomView(s, dtype, shape, false);
    const View less = RandomView(s, DType::kBool, shape, false);
    const Map map = {shape,
                     {x, y},
                     {{.code = Map::Code::kLoad, .dtype = dtype, .a = 0},
                      {.code = Map::Code::kLoad, .dtype = dtype, .a = 1},
                      {Map::Code::kApply, dtype, Formula::kMaximum, 0, 1},
                      {Map::Code::kApply, DType::kBool, Formula::kLess, 0, 2}},
                     {{most.view, 2}, {less.view, 3}}};
    const Array xs = ToArray(x);
    const Array ys = ToArray(y);
    ExpectWrites(map, most, Array::Generate(dtype, shape, [&](const Shape& at) {
                   return std::max(xs[at], ys[at]);
                 }));
    ExpectWrites(map, less, Array::Generate(DType::kBool, shape, [&](const Shape& at) {
                   return Number::Integer(xs[at] < ys[at] ? 1 : 0);
                 }));
  });
}

}  // namespace
}  // namespace tensord::test
