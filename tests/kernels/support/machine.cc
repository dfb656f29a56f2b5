#include "tests/kernels/support/machine.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <iostream>
#include <map>
#include <numeric>

#include "absl/functional/overload.h"
#include "absl/strings/str_format.h"
#include "gtest/gtest.h"
#include "hwy/targets.h"
#include "kernels/core/plugin.h"
#include "kernels/core/transfer.h"
#include "kernels/ops/execution.h"
#include "tests/kernels/support/sampler.h"

namespace tensord::test {
namespace {

constexpr MemoryPool::Options kWatchedMemory = {
    .limit = int64_t{1} << 30, .reuse = false, .poison = true, .strict_scratch = true};

Tensor OnHost(const Tensor& tensor) { return BringTo(MemoryPool::Unlimited(), tensor).value(); }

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

bool Equal(DType dtype, const Number& a, const Number& b, Tolerance tolerance) {
  if (KindOf(dtype) <= Kind::kInteger) return a.bits == b.bits;
  if (a.z == b.z || (a.is_nan() && b.is_nan())) return true;
  const DType part = RealType(dtype);
  const int fraction = part == DType::kFloat64   ? 52
                       : part == DType::kFloat32 ? 23
                       : part == DType::kFloat16 ? 10
                                                 : 7;
  const double size = std::abs(b.z);
  const double allowed =
      std::ldexp(IsComplex(dtype) ? tolerance.complex_ulps : tolerance.real_ulps, -fraction) *
      (std::isinf(size) ? 1 : size);
  const auto near = [&](double x, double y) { return x == y || std::abs(x - y) <= allowed; };
  return near(a.z.real(), b.z.real()) && near(a.z.imag(), b.z.imag());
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
  if (DeviceOf(a) != nullptr || DeviceOf(b) != nullptr) return SameTensor(OnHost(a), OnHost(b));
  if (a.index() != b.index()) return false;
  if (const auto* dense = std::get_if<Dense>(&a)) return SameBytes(*dense, std::get<Dense>(b));
  const auto& x = std::get<Sparse>(a);
  const auto& y = std::get<Sparse>(b);
  return x.shape() == y.shape() && x.canonical() == y.canonical() &&
         SameBytes(x.row_offsets(), y.row_offsets()) && SameBytes(x.keys(), y.keys()) &&
         SameBytes(x.values(), y.values());
}

// The tensors of the primitives that have tests of their own.
std::vector<Dense*> TensorsOf(Primitive& step) {
  using Tensors = std::vector<Dense*>;
  const auto list = absl::Overload{
      [](primitive::Map& p) {
        Tensors tensors;
        for (Dense& input : p.inputs) tensors.push_back(&input);
        for (auto& output : p.outputs) tensors.push_back(&output.tensor);
        return tensors;
      },
      [](primitive::Copy& p) { return Tensors{&p.from, &p.to}; },
      [](primitive::Gather& p) { return Tensors{&p.x, &p.index, &p.out, &p.range}; },
      [](primitive::Scatter& p) { return Tensors{&p.src, &p.index, &p.out, &p.range}; },
      [](primitive::Gemm& p) { return Tensors{&p.a, &p.b, &p.out}; },
      [](primitive::SparseMatmul& p) {
        return Tensors{&p.a.row_offsets, &p.a.keys, &p.a.values, &p.b, &p.out};
      },
      [](auto&) -> Tensors { std::abort(); }};
  return std::visit(list, step);
}

// Moves the step to copies of its buffers in `pool`, and gives the copy of each.
std::map<Buffer*, Dense> CopyBuffers(Primitive& step, MemoryPool& pool) {
  std::map<Buffer*, Dense> copies;
  for (Dense* tensor : TensorsOf(step)) {
    Buffer& buffer = *tensor->buffer();
    Dense& copy = copies[&buffer];
    const Dense whole(tensor->buffer(), DType::kUint8, {buffer.size()});
    if (!copy) copy = std::get<Dense>(BringTo(pool, whole).value());
    const int64_t offset = (tensor->bytes() - buffer.data()) / SizeOf(tensor->dtype());
    *tensor = Dense(copy.buffer(), tensor->dtype(), {})
                  .Restrided(tensor->shape(), tensor->strides(), offset);
  }
  return copies;
}

Backend* OpenTestDevice(const char* plugin) {
  DeviceOptions options = {.memory = kWatchedMemory};
  // compute-sanitizer's initcheck would take the poison for a write.
  options.memory.poison = std::getenv("TENSORD_TEST_NO_POISON") == nullptr;
  FoundDevices found = OpenPlugin(plugin, options);
  const absl::Status status = found.ok() ? found->front().backend.status() : found.status();
  if (status.ok()) return found->front().backend->release();
  std::cerr << plugin << " has no usable device: " << status.message() << "\n";
  std::_Exit(1);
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
  if (DeviceOf(tensor) != nullptr) return ToArray(OnHost(tensor));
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

std::string Difference(const Array& actual, const Array& expected, Tolerance tolerance) {
  if (Describe(actual) != Describe(expected)) {
    return absl::StrFormat("got %s, not %s", Describe(actual), Describe(expected));
  }
  if (actual.coordinates != expected.coordinates) return "the coordinates differ";
  for (int64_t i = 0; i < actual.size(); ++i) {
    if (Equal(actual.dtype, actual.values[i], expected.values[i], {})) continue;
    const Number rounded = expected.values[i].As(expected.dtype);
    if (!Equal(actual.dtype, actual.values[i], rounded, tolerance)) {
      return absl::StrFormat("element %d of %s is %s, not %s", i, Describe(actual),
                             Format(actual.values[i]), Format(rounded));
    }
  }
  return "";
}

std::string Difference(const Arrays& actual, const Arrays& expected, Tolerance tolerance) {
  if (actual.size() != expected.size()) {
    return absl::StrFormat("got %d results, not %d", actual.size(), expected.size());
  }
  for (size_t i = 0; i < actual.size(); ++i) {
    const std::string difference = Difference(actual[i], expected[i], tolerance);
    if (!difference.empty()) return absl::StrFormat("result %d: %s", i, difference);
  }
  return "";
}

bool SameBits(const std::vector<Tensor>& a, const std::vector<Tensor>& b) {
  return std::ranges::equal(a, b, SameTensor);
}

Backend* TestDevice() {
  static const char* const kPlugin = std::getenv("TENSORD_TEST_PLUGIN");
  static Backend* const kDevice = kPlugin == nullptr ? nullptr : OpenTestDevice(kPlugin);
  return kDevice;
}

void ForEachTarget(absl::FunctionRef<void(std::string_view)> run) {
  if (TestDevice() != nullptr) return run(TestDevice()->description().name);
  static const std::vector<int64_t> kTargets = hwy::SupportedAndGeneratedTargets();
  for (int64_t target : kTargets) {
    hwy::SetSupportedTargetsForTest(target);
    run(hwy::TargetName(target));
  }
  hwy::SetSupportedTargetsForTest(0);
}

Machine::Machine(CpuOptions options, std::optional<int64_t> memory_limit)
    : pool_([&] {
        MemoryPool::Options memory = kWatchedMemory;
        if (TestDevice() == nullptr) memory.limit = memory_limit.value_or(memory.limit);
        return memory;
      }()) {
  if (TestDevice() == nullptr) {
    cpu_ = MakeCpuBackend(pool_, options);
  } else if (memory_limit) {
    ballast_ = pool().Charge(pool().limit() - pool().stats().used - *memory_limit).value();
  }
  used_at_start_ = pool().stats().used;
}

Machine::~Machine() {
  EXPECT_EQ(pool().stats().used, used_at_start_) << "memory was not given back";
}

std::vector<Argument> Machine::Place(std::vector<Argument> arguments) {
  for (Argument& argument : arguments) {
    auto* operand = std::get_if<Operand>(&argument);
    if (const auto* dense = std::get_if<Dense>(operand)) {
      *operand = ToOperand(BringTo(pool(), *dense).value());
    } else if (const auto* sparse = std::get_if<Sparse>(operand)) {
      *operand = ToOperand(BringTo(pool(), *sparse).value());
    }
  }
  return arguments;
}

absl::StatusOr<std::vector<Tensor>> Machine::Run(std::string_view op, const Call& call,
                                                 Placement placement) {
  const Op* row = FindOp(op);
  if (row == nullptr) return absl::NotFoundError(op);
  return Execute(*row, ToArguments(*row, call, placement), backend());
}

void Machine::Run(const Primitive& step) {
  Primitive placed = step;
  std::map<Buffer*, Dense> copies;
  if (TestDevice() != nullptr) copies = CopyBuffers(placed, pool());
  Workspace workspace(pool(), pool().Allocate(backend().ScratchBytes(placed)).value());
  EXPECT_EQ(backend().Enqueue(placed, {Cancellation::Never(), workspace}), absl::OkStatus());
  EXPECT_EQ(backend().Synchronize(), absl::OkStatus());
  for (const auto& [buffer, copy] : copies) {
    EXPECT_EQ(ReadBytes(copy, 0, {buffer->data(), static_cast<size_t>(buffer->size())}),
              absl::OkStatus());
  }
}

Dense Machine::Allocate(DType dtype, const Shape& shape) {
  return Dense::Allocate(pool_, dtype, shape).value();
}

}  // namespace tensord::test
