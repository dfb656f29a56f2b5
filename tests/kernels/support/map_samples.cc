#include "tests/kernels/support/map_samples.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "kernels/core/formulas/list.h"
#include "kernels/cpu/cast.h"
#include "kernels/cpu/cpu_backend.h"
#include "kernels/cpu/formula_loops.h"
#include "kernels/ops/expr.h"
#include "tests/kernels/support/sampler.h"

namespace tensord::test {
namespace {

using primitive::Map;
using enum DType;

#define TENSORD_LIST(Name) Formula::k##Name,
constexpr Formula kAllFormulas[] = {TENSORD_FOR_EACH_FORMULA(TENSORD_LIST)};
#undef TENSORD_LIST

// A mix of numbers that round, of small and special ones, and of any bits.
Dense Random(DType dtype, const Shape& shape) {
  static uint64_t seed = 0;
  Sampler rounding({.dtype = dtype, .seed = ++seed, .values = Values::kRounding});
  Sampler special({.dtype = dtype, .seed = ++seed, .values = Values::kSpecial});
  Dense x = Dense::Allocate(MemoryPool::Unlimited(), dtype, shape).value();
  for (std::byte* at = x.bytes(); at < x.bytes() + x.size_bytes(); at += SizeOf(dtype)) {
    (special.OneIn(2) ? special : rounding).Element(dtype).Store(dtype, at);
    if (dtype == kBool || !special.OneIn(4)) continue;
    std::generate_n(at, SizeOf(dtype), [&] { return static_cast<std::byte>(special.Below(256)); });
  }
  return x;
}

// With elements before and after it, which must not change.
Dense Inside(DType dtype, const Shape& shape, int64_t before = 16) {
  const int64_t size = ElementCount(shape);
  return Random(dtype, {before + size + 16}).Sliced(0, before, size).Reshaped(shape);
}

Dense Transposed(DType dtype, int64_t rows, int64_t columns) {
  return Random(dtype, {columns, rows}).Transposed(0, 1);
}

Map Into(const Dense& out, const Expr& value) { return Expr::Compile({&out, 1}, {&value, 1}); }

// 16-bit floats have no other formula of their own.
Map OrWithConstant(const Dense& x, const Dense& y) {
  const DType dtype = x.dtype();
  Map map = {x.shape(),
             {x, y},
             {{.code = Map::Code::kLoad, .dtype = dtype, .a = 0},
              {.code = Map::Code::kLoad, .dtype = dtype, .a = 1},
              {.code = Map::Code::kConstant, .dtype = dtype},
              {Map::Code::kApply, dtype, Formula::kBitwiseOr, 0, 1},
              {Map::Code::kApply, dtype, Formula::kBitwiseOr, 3, 2}},
             {{Inside(dtype, x.shape()), 4}}};
  Number{{dtype == kBool ? 0.0 : 2.0, 0.5}, dtype == kBool ? 0U : 0x100201U}.Store(
      dtype, map.instructions[2].constant.data());
  return map;
}

void AddRunSamples(std::vector<MapSample>& samples) {
  for (int64_t n : {1, 3, 4, 7, 31, 32, 33, 2047, 2048, 2049, 5003}) {
    const auto add = [&](std::string_view name, const Dense& out, const Dense& x) {
      samples.push_back(
          {absl::StrCat(name, " of ", n), Into(out, x * Random(kFloat32, {n}) + Expr(x))});
    };
    const auto vector = [&](int64_t before = 16) { return Inside(kFloat32, {n}, before); };
    const auto stepped = [&] { return Inside(kFloat32, {n, 2}).Selected(1, 1); };
    add("contiguous", vector(), Random(kFloat32, {n}));
    add("misaligned input", vector(), vector(1));
    add("misaligned output", vector(3), vector());
    add("half aligned output", vector(2), vector());
    add("reversed input", vector(), Random(kFloat32, {n}).Reversed(0));
    add("reversed output", vector().Reversed(0), vector());
    add("stepped", stepped(), stepped());
    add("one value", vector(), Random(kFloat32, {}));
    const Dense in_place = vector();
    add("in place", in_place, in_place);
  }
}

void AddGridSamples(std::vector<MapSample>& samples) {
  const auto add = [&](std::string_view name, const Dense& out, const Dense& x) {
    const Expr position = Expr::Position().As(kInt32);
    samples.push_back({absl::StrCat(name, " ", FormatShape(out.shape())), Into(out, x + position)});
  };
  for (const Shape& shape : {Shape{3, 8}, {65, 36}, {130, 67}, {2, 1100}, {300, 32}}) {
    const auto out = [&] { return Inside(kInt32, shape); };
    add("row", out(), Random(kInt32, {shape[1]}));
    add("column", out(), Random(kInt32, {shape[0], 1}));
    add("flipped", out(), Random(kInt32, shape).Reversed(1));
    add("padded", out(), Random(kInt32, {shape[0], shape[1] + 1}).Cropped(shape));
    add("transposed", out(), Transposed(kInt32, shape[0], shape[1]));
    const Dense in_place = Transposed(kInt32, shape[0], shape[1]).Reversed(0);
    add("transposed in place", in_place, in_place);
  }
  add("broadcast", Inside(kInt32, {3, 5, 7, 12}), Random(kInt32, {3, 1, 7, 1}));
  add("permuted", Inside(kInt32, {9, 3, 40}), Random(kInt32, {40, 3, 9}).Transposed(0, 2));
  add("rank 0", Inside(kInt32, {}), Random(kInt32, {}));
}

bool BothNan(DType dtype, const std::byte* a, const std::byte* b) {
  return KindOf(dtype) == Kind::kFloat && Number::Load(dtype, a).is_nan() &&
         Number::Load(dtype, b).is_nan();
}

using Buffers = std::vector<std::vector<std::byte>>;

Buffers ReadOutputs(const Map& map) {
  Buffers buffers;
  for (const Map::Output& output : map.outputs) {
    const Buffer& buffer = *output.tensor.buffer();
    buffers.emplace_back(buffer.data(), buffer.data() + buffer.size());
  }
  return buffers;
}

void WriteOutputs(const Map& map, const Buffers& buffers) {
  for (size_t i = 0; i < buffers.size(); ++i) {
    std::ranges::copy(buffers[i], map.outputs[i].tensor.buffer()->data());
  }
}

void RunOnCpu(const Map& map) {
  MemoryPool& pool = MemoryPool::Unlimited();
  static Backend* const kCpu = MakeCpuBackend(pool, {.threads = 1}).release();
  Workspace workspace(pool, pool.Allocate(kCpu->ScratchBytes(map)).value());
  EXPECT_EQ(kCpu->Enqueue(map, {Cancellation::Never(), workspace}), absl::OkStatus());
  EXPECT_EQ(kCpu->Synchronize(), absl::OkStatus());
}

}  // namespace

std::vector<MapSample> FormulaSamples() {
  const Shape shape = {3001};
  std::vector<MapSample> samples;
  std::vector<Formula> unused(std::begin(kAllFormulas), std::end(kAllFormulas));
  for (DType dtype : kAllDTypes) {
    const Expr x = Random(dtype, shape);
    const Expr y = Random(dtype, shape);
    std::vector<Expr> values;
    for (Formula formula : kAllFormulas) {
      if (cpu::FindFormulaLoop(formula, dtype) == nullptr) continue;
      values.push_back(Expr::Apply(formula, x, y));
      std::erase(unused, formula);
    }
    for (DType to : kAllDTypes) {
      if (cpu::FindCastLoop(dtype, to) != nullptr) values.push_back(x.As(to));
    }
    std::vector<Dense> outputs(values.size());
    std::ranges::transform(values, outputs.begin(),
                           [&](const Expr& value) { return Inside(value.dtype(), shape); });
    samples.push_back({absl::StrCat("formulas of ", dtype), Expr::Compile(outputs, values)});
  }
  EXPECT_TRUE(unused.empty()) << "a formula takes no dtype";
  return samples;
}

std::vector<MapSample> LayoutSamples() {
  std::vector<MapSample> samples;
  for (DType dtype : kAllDTypes) {
    const Dense backward = Random(dtype, {1024}).Sliced(0, 5, 1019).Reversed(0);
    samples.push_back(
        {absl::StrCat("vectors of ", dtype), OrWithConstant(Random(dtype, {1019}), backward)});
  }
  AddRunSamples(samples);
  AddGridSamples(samples);

  const Shape shape = {5, 24};
  const Expr x = Random(kInt8, shape);
  const Expr y = Random(kFloat16, shape);
  const std::vector<Dense> outputs = {Inside(kFloat32, shape), Inside(kBool, shape).Reversed(1),
                                      Inside(kInt16, shape, 1)};
  const std::vector<Expr> values = {y.As(kFloat32), Less(x.As(kFloat16), y), x.As(kInt16)};
  samples.push_back({"mixed widths", Expr::Compile(outputs, values)});
  samples.push_back({"fill", Into(Inside(kBfloat16, {777}), Expr::Constant(1.5, kBfloat16))});
  return samples;
}

std::vector<MapSample> LargePrograms() {
  const Shape shape = {16500};
  const Expr x = Random(kInt64, shape);
  Expr chain = x;
  for (int64_t i = 0; i < 60; ++i) chain = chain * Expr::Index(2 * i + 3) + x;
  Expr sum = x;
  for (int i = 0; i < 2 * kMaxRank; ++i) sum = sum + Random(kInt64, {i % 8 == 0 ? shape[0] : 1});
  // Each left operand is computed first, and waits for all that is on its right.
  Expr nested = x;
  for (int64_t i = 0; i < 40; ++i) nested = x * Expr::Index(i * i) - nested;
  return {{"chain", Into(Inside(kInt64, shape), chain)},
          {"many inputs", Into(Inside(kInt64, shape), sum)},
          {"many values", Into(Inside(kInt64, shape), nested)}};
}

std::vector<MapSample> CopySamples() {
  std::vector<MapSample> samples;
  for (DType dtype : {kUint8, kBfloat16, kFloat32, kComplex64, kComplex128}) {
    const auto add = [&](std::string_view name, const Dense& x, int64_t before = 16) {
      samples.push_back({absl::StrCat(name, " ", dtype, FormatShape(x.shape())),
                         Into(Inside(dtype, x.shape(), before), x)});
    };
    for (int64_t before : {16, 1, 2}) add("contiguous", Random(dtype, {4112}), before);
    add("padded", Random(dtype, {9, 52}).Cropped({9, 48}));
    add("flipped", Random(dtype, {9, 48}).Reversed(1));
    add("transposed", Transposed(dtype, 64, 64));
    add("transposed", Transposed(dtype, 131, 43));
    add("transposed", Transposed(dtype, 3, 1028).Reversed(0));
  }
  return samples;
}

void ExpectSameAsCpu(const MapSample& sample, absl::FunctionRef<void()> run) {
  SCOPED_TRACE(sample.name);
  const Buffers before = ReadOutputs(sample.map);
  RunOnCpu(sample.map);
  const Buffers expected = ReadOutputs(sample.map);
  ASSERT_TRUE(expected != before || ElementCount(sample.map.shape) < 8) << "it changes nothing";
  WriteOutputs(sample.map, before);
  run();
  const Buffers actual = ReadOutputs(sample.map);
  WriteOutputs(sample.map, before);
  for (size_t i = 0; i < actual.size(); ++i) {
    const DType part = RealType(sample.map.outputs[i].tensor.dtype());
    const auto size = static_cast<size_t>(SizeOf(part));
    for (size_t at = 0; at + size <= actual[i].size(); at += size) {
      const std::byte* got = &actual[i][at];
      const std::byte* want = &expected[i][at];
      if (std::memcmp(got, want, size) == 0 || BothNan(part, got, want)) continue;
      FAIL() << "output " << i << " has " << Number::Load(part, got).z.real() << ", not "
             << Number::Load(part, want).z.real() << ", at byte " << at << " of its buffer";
    }
  }
}

}  // namespace tensord::test
