#include "tests/kernels/support/array.h"

#include <cstdlib>
#include <cstring>

#include "kernels/core/primitives.h"

namespace tensord::test {

Number Number::Of(const Scalar& scalar) {
  if (const auto* value = std::get_if<bool>(&scalar)) return Integer(*value ? 1 : 0);
  if (const auto* value = std::get_if<int64_t>(&scalar)) return Integer(*value);
  if (const auto* value = std::get_if<uint64_t>(&scalar)) {
    return {static_cast<double>(*value), *value};
  }
  return {ToComplex(scalar)};
}

Number Number::Load(DType dtype, const void* element) { return Of(LoadScalar(dtype, element)); }

void Number::Store(DType dtype, void* element) const {
  if (dtype == DType::kBool) {
    *static_cast<bool*>(element) = !is_zero();
  } else if (IsInteger(dtype)) {
    std::memcpy(element, &bits, SizeOf(dtype));
  } else if (!StoreScalar(IsComplex(dtype) ? Scalar(z) : Scalar(z.real()), dtype, element)) {
    std::abort();
  }
}

Number Number::As(DType dtype) const {
  ElementBits element;
  Store(dtype, element.data());
  return Load(dtype, element.data());
}

// Real numbers stay out of complex arithmetic, where infinity times a zero part is NaN.
Number operator*(const Number& a, const Number& b) {
  const bool real = a.z.imag() == 0 && b.z.imag() == 0;
  return {real ? a.z.real() * b.z.real() : a.z * b.z, a.bits * b.bits};
}

Number operator/(const Number& a, const Number& b) {
  const bool real = a.z.imag() == 0 && b.z.imag() == 0;
  return {real ? a.z.real() / b.z.real() : a.z / b.z};
}

Array Array::Zeros(DType dtype, const Shape& shape) {
  return {dtype, shape, std::vector<Number>(ElementCount(shape))};
}

Array Array::Generate(DType dtype, const Shape& shape,
                      absl::FunctionRef<Number(const Shape&)> element) {
  Array array = {dtype, shape};
  array.values.reserve(ElementCount(shape));
  ForEachPosition(shape, [&](const Shape& position) { array.values.push_back(element(position)); });
  return array;
}

Array Array::Integers(const Shape& shape, const std::vector<int64_t>& values, DType dtype) {
  Array array = {dtype, shape};
  for (int64_t value : values) array.values.push_back(Number::Integer(value));
  return array;
}

Array Array::FromEntries(DType dtype, const Shape& shape, Layout layout, const EntryMap& entries) {
  Array array = {.dtype = dtype, .shape = shape, .layout = layout};
  for (const auto& [coordinate, value] : entries) {
    array.coordinates.push_back(coordinate);
    array.values.push_back(value);
  }
  return array;
}

Array Array::FromScalar(const Scalar& scalar) {
  return {DefaultDType(scalar), {}, {Number::Of(scalar)}, Layout::kScalar};
}

int64_t Array::Offset(const Shape& position) const {
  const int64_t* at = position.data() + (position.size() - shape.size());
  int64_t offset = 0;
  for (int64_t size : shape) {
    offset = offset * size + (size == 1 ? 0 : *at);
    ++at;
  }
  return offset;
}

EntryMap Array::Entries() const {
  EntryMap entries;
  for (int64_t i = 0; i < size(); ++i) {
    entries.try_emplace(entries.end(), coordinates[i])->second += values[i];
  }
  for (auto& entry : entries) entry.second = entry.second.As(dtype);
  return entries;
}

Scalar Array::ToScalar() const {
  ElementBits element;
  values[0].Store(dtype, element.data());
  return LoadScalar(dtype, element.data());
}

DType ResultType(const std::vector<const Array*>& arrays) {
  DType dtype = DType::kBool;
  for (const Array* array : arrays) {
    if (array->layout != Layout::kScalar) dtype = Promote(dtype, array->dtype);
  }
  for (const Array* array : arrays) {
    if (array->layout == Layout::kScalar) dtype = Promote(dtype, array->ToScalar());
  }
  return dtype;
}

Shape BroadcastShape(const std::vector<Shape>& shapes) {
  Shape all;
  for (const Shape& shape : shapes) {
    while (all.size() < shape.size()) all.insert(all.begin(), 1);
    for (size_t back = 1; back <= shape.size(); ++back) {
      if (const int64_t size = shape[shape.size() - back]; size != 1) all[all.size() - back] = size;
    }
  }
  return all;
}

void ForEachPosition(const Shape& shape, absl::FunctionRef<void(const Shape&)> visit) {
  Shape position(shape.size(), 0);
  for (int64_t left = ElementCount(shape); left > 0; --left) {
    visit(position);
    for (size_t axis = shape.size(); axis-- > 0;) {
      if (++position[axis] < shape[axis]) break;
      position[axis] = 0;
    }
  }
}

}  // namespace tensord::test
