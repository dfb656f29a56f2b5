#include "tests/kernels/support/machine.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <numeric>

#include "absl/functional/overload.h"
#include "absl/strings/str_format.h"
#include "gtest/gtest.h"
#include "hwy/targets.h"
#include "kernels/ops/execution.h"
#include "tests/kernels/support/sampler.h"

namespace tensord::test {
namespace {

Dense Place(DType dtype, const Shape& shape, const std::vector<Number>& values, int64_t offset) {
  const int64_t count = std::ssize(values);
  const Dense whole = *Dense::Allocate(MemoryPool::Unlimited(), dtype, {offset + count});
  Dense dense = whole.Sliced(0, offset, count).Reshaped(shape);
  std::byte* to = dense.bytes();
  for (const Number& value : values) {
    value.Store(dtype, to);
    to += SizeOf(dtype);
  }
  return dense;
}

Dense PlaceIndices(const Shape& shape, const std::vector<int64_t>& values, Placement placement) {
  const bool fits = values.empty() || std::ranges::max(values) <= Greatest(placement.index_dtype);
  return ToDense(Array::Integers(shape, values, fits ? placement.index_dtype : DType::kInt64),
                 placement);
}

Sparse ToSparse(const Array& array, Placement placement) {
  MemoryPool& pool = MemoryPool::Unlimited();
  const Dense values = Place(array.dtype, {array.size()}, array.values, placement.offset);
  std::vector<int64_t> keys;
  if (array.layout == Layout::kCoo) {
    for (const Shape& at : array.coordinates) keys.insert(keys.end(), at.begin(), at.end());
    const Dense indices = PlaceIndices({array.size(), array.rank()}, keys, placement);
    return Sparse::Coo(pool, array.shape, indices, values).value();
  }
  std::vector<int64_t> offsets(array.shape[0] + 1);
  for (const Shape& at : array.coordinates) {
    ++offsets[at[0] + 1];
    keys.push_back(at[1]);
  }
  for (int64_t row = 0; row < array.shape[0]; ++row) offsets[row + 1] += offsets[row];
  return Sparse::Csr(pool, array.shape, PlaceIndices({std::ssize(offsets)}, offsets, placement),
                     PlaceIndices({array.size()}, keys, placement), values)
      .value();
}

std::vector<Shape> CoordinatesOf(const Sparse& sparse) {
  std::vector<Shape> coordinates;
  const auto* keys = sparse.keys().data<int64_t>();
  if (!sparse.is_csr()) {
    for (int64_t i = 0; i < sparse.nnz(); ++i, keys += sparse.rank()) {
      coordinates.emplace_back(keys, keys + sparse.rank());
    }
    return coordinates;
  }
  const auto offsets = sparse.row_offsets().span<int64_t>();
  const bool valid = std::ssize(offsets) == sparse.dim(0) + 1 && offsets.front() == 0 &&
                     offsets.back() == sparse.nnz() && std::ranges::is_sorted(offsets);
  EXPECT_TRUE(valid) << "malformed row offsets";
  for (int64_t row = 0; valid && row < sparse.dim(0); ++row) {
    for (int64_t i = offsets[row]; i < offsets[row + 1]; ++i) coordinates.push_back({row, keys[i]});
  }
  return coordinates;
}

bool Equal(DType dtype, const Number& a, const Number& b, int complex_ulps) {
  if (KindOf(dtype) <= Kind::kInteger) return a.bits == b.bits;
  if (a.z == b.z || (a.is_nan() && b.is_nan())) return true;
  const double ulp = dtype == DType::kComplex64 ? 0x1p-23 : 0x1p-52;
  return IsComplex(dtype) && std::abs(a.z - b.z) <= complex_ulps * ulp * std::abs(b.z);
}

std::string Format(const Number& number) {
  return absl::StrFormat("%.17g%+.17gi (bits %#x)", number.z.real(), number.z.imag(), number.bits);
}

bool SameBytes(const Dense& a, const Dense& b) {
  if (!a || !b) return !a && !b;
  return a.dtype() == b.dtype() && a.shape() == b.shape() &&
         (a.size() == 0 || std::memcmp(a.bytes(), b.bytes(), a.size_bytes()) == 0);
}

bool SameTensor(const Tensor& a, const Tensor& b) {
  if (a.index() != b.index()) return false;
  if (const auto* dense = std::get_if<Dense>(&a)) return SameBytes(*dense, std::get<Dense>(b));
  const auto& x = std::get<Sparse>(a);
  const auto& y = std::get<Sparse>(b);
  return x.shape() == y.shape() && x.canonical() == y.canonical() &&
         SameBytes(x.row_offsets(), y.row_offsets()) && SameBytes(x.keys(), y.keys()) &&
         SameBytes(x.values(), y.values());
}

}  // namespace

Dense ToDense(const Array& array, Placement placement) {
  return Place(array.dtype, array.shape, array.values, placement.offset);
}

Tensor ToTensor(const Array& array, Placement placement) {
  if (array.sparse()) return ToSparse(array, placement);
  return ToDense(array, placement);
}

Array ToArray(const Tensor& tensor) {
  Array array = {DTypeOf(tensor), ShapeOf(tensor)};
  const auto* sparse = std::get_if<Sparse>(&tensor);
  const Dense& values = sparse != nullptr ? sparse->values() : std::get<Dense>(tensor);
  array.values.reserve(values.size());
  ForEachPosition(values.shape(), [&](const Shape& at) {
    const int64_t offset =
        std::inner_product(at.begin(), at.end(), values.strides().begin(), int64_t{0});
    array.values.push_back(
        Number::Load(array.dtype, values.bytes() + offset * SizeOf(array.dtype)));
  });
  if (sparse == nullptr) return array;
  array.layout = sparse->is_csr() ? Layout::kCsr : Layout::kCoo;
  array.coordinates = CoordinatesOf(*sparse);
  const bool ascending = std::ranges::is_sorted(array.coordinates, std::less_equal<>());
  EXPECT_TRUE(ascending || !sparse->canonical()) << "wrongly marked as canonical";
  return array;
}

std::vector<Argument> ToArguments(const Op& op, const Call& call, Placement placement) {
  const auto to_operand = [&](const Array& array) {
    if (array.layout == Layout::kScalar) return Operand(array.ToScalar());
    return ToOperand(ToTensor(array, placement));
  };
  const auto convert = absl::Overload{
      [&](const Array& array) -> Argument { return to_operand(array); },
      [&](const Arrays& arrays) -> Argument {
        std::vector<Operand> operands(arrays.size());
        std::ranges::transform(arrays, operands.begin(), to_operand);
        return operands;
      },
      [](const Shape& list) -> Argument { return std::vector<int64_t>(list.begin(), list.end()); },
      []<typename T>(const T& plain) { return Argument(std::in_place_type<T>, plain); }};
  std::vector<Argument> arguments(op.parameters.size());
  for (const Call::Field& field : call.fields()) {
    const auto parameter = std::ranges::find(op.parameters, field.name, &Parameter::name);
    if (parameter == op.parameters.end()) {
      ADD_FAILURE() << op.name << " has no parameter " << field.name;
    } else {
      arguments[parameter - op.parameters.begin()] = std::visit(convert, field.value);
    }
  }
  return arguments;
}

std::string Difference(const Array& actual, const Array& expected, int complex_ulps) {
  if (Describe(actual) != Describe(expected)) {
    return absl::StrFormat("got %s, not %s", Describe(actual), Describe(expected));
  }
  if (actual.coordinates != expected.coordinates) return "the coordinates differ";
  for (int64_t i = 0; i < actual.size(); ++i) {
    if (Equal(actual.dtype, actual.values[i], expected.values[i], 0)) continue;
    const Number rounded = expected.values[i].As(expected.dtype);
    if (!Equal(actual.dtype, actual.values[i], rounded, complex_ulps)) {
      return absl::StrFormat("element %d of %s is %s, not %s", i, Describe(actual),
                             Format(actual.values[i]), Format(rounded));
    }
  }
  return "";
}

std::string Difference(const Arrays& actual, const Arrays& expected, int complex_ulps) {
  if (actual.size() != expected.size()) {
    return absl::StrFormat("got %d results, not %d", actual.size(), expected.size());
  }
  for (size_t i = 0; i < actual.size(); ++i) {
    const std::string difference = Difference(actual[i], expected[i], complex_ulps);
    if (!difference.empty()) return absl::StrFormat("result %d: %s", i, difference);
  }
  return "";
}

bool SameBits(const std::vector<Tensor>& a, const std::vector<Tensor>& b) {
  return std::ranges::equal(a, b, SameTensor);
}

void ForEachTarget(absl::FunctionRef<void(std::string_view)> run) {
  static const std::vector<int64_t> kTargets = hwy::SupportedAndGeneratedTargets();
  for (int64_t target : kTargets) {
    hwy::SetSupportedTargetsForTest(target);
    run(hwy::TargetName(target));
  }
  hwy::SetSupportedTargetsForTest(0);
}

Machine::Machine(CpuOptions options, int64_t memory_limit)
    : pool_({.limit = memory_limit, .reuse = false, .poison = true}),
      backend_(MakeCpuBackend(pool_, options)) {}

Machine::~Machine() { EXPECT_EQ(pool_.stats().used, 0) << "memory was not given back"; }

absl::StatusOr<std::vector<Tensor>> Machine::Run(std::string_view op, const Call& call,
                                                 Placement placement) {
  const Op* row = FindOp(op);
  if (row == nullptr) return absl::NotFoundError(op);
  return Execute(*row, ToArguments(*row, call, placement), *backend_);
}

void Machine::Run(const Primitive& step) {
  EXPECT_EQ(backend_->Enqueue(step, Cancellation::Never()), absl::OkStatus());
  EXPECT_EQ(backend_->Synchronize(), absl::OkStatus());
}

Dense Machine::Allocate(DType dtype, const Shape& shape) {
  return Dense::Allocate(pool_, dtype, shape).value();
}

}  // namespace tensord::test
