#include "tests/kernels/support/call.h"

#include <utility>

#include "absl/functional/overload.h"
#include "absl/strings/str_cat.h"

namespace tensord::test {

template <typename T>
Call::Field::Field(std::string_view name, T value)
    : name(name), value(std::in_place_type<T>, std::move(value)) {}

template Call::Field::Field(std::string_view, Array);
template Call::Field::Field(std::string_view, Arrays);
template Call::Field::Field(std::string_view, Scalar);
template Call::Field::Field(std::string_view, int64_t);
template Call::Field::Field(std::string_view, double);
template Call::Field::Field(std::string_view, bool);
template Call::Field::Field(std::string_view, std::string);
template Call::Field::Field(std::string_view, Shape);
Call::Field::Field(const Field&) = default;
Call::Field::~Field() = default;

Call::Call(std::initializer_list<Field> fields) : fields_(fields) {}
Call::Call(const Call&) = default;
Call::Call(Call&&) noexcept = default;
Call::~Call() = default;

Call& Call::Set(const Field& field) {
  for (Field& old : fields_) {
    if (old.name != field.name) continue;
    old.value = field.value;
    return *this;
  }
  fields_.push_back(field);
  return *this;
}

const Call::Value* Call::Find(std::string_view name) const {
  for (const Field& field : fields_) {
    if (field.name == name) return &field.value;
  }
  return nullptr;
}

Shape Call::AxesOf(const Array& x) const {
  Shape all;
  for (int axis = 0; axis < x.rank(); ++axis) all.push_back(axis);
  Shape axes = GetOr("axes", all);
  for (int64_t& axis : axes) axis = x.Axis(axis);
  return axes;
}

std::string Call::ToString() const {
  const auto describe = absl::Overload{[](const Array& array) { return Describe(array); },
                                       [](const Arrays& arrays) {
                                         std::string text;
                                         for (const Array& array : arrays)
                                           absl::StrAppend(&text, "(", Describe(array), ")");
                                         return text;
                                       },
                                       [](const Scalar& scalar) { return FormatScalar(scalar); },
                                       [](const Shape& list) { return FormatShape(list); },
                                       [](const auto& plain) { return absl::StrCat(plain); }};
  std::string text;
  for (const Field& field : fields_) {
    absl::StrAppend(&text, field.name, " = ", std::visit(describe, field.value), "; ");
  }
  return text;
}

std::string Describe(const Array& array) {
  if (array.layout == Layout::kScalar) return FormatScalar(array.ToScalar());
  std::string text = absl::StrCat(array.dtype, FormatShape(array.shape));
  if (!array.sparse()) return text;
  return absl::StrCat(array.layout == Layout::kCoo ? "coo " : "csr ", text, " with ", array.size(),
                      " entries");
}

}  // namespace tensord::test
