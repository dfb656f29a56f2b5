#ifndef TENSORD_TESTS_KERNELS_SUPPORT_CALL_H_
#define TENSORD_TESTS_KERNELS_SUPPORT_CALL_H_

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "tests/kernels/support/array.h"

namespace tensord::test {

using Arrays = std::vector<Array>;

// The arguments of an op, by name. Its functions are out of line because records build hundreds of
// calls, which otherwise take minutes to compile.
class Call {
 public:
  // A Shape is a list of integers. An Array that is a scalar goes where a tensor does, and a Scalar
  // where the request has a Scalar field.
  using Value = std::variant<Array, Arrays, Scalar, int64_t, double, bool, std::string, Shape>;

  struct Field {
    template <typename T>
    Field(std::string_view name, T value);
    Field(std::string_view name, int value) : Field(name, int64_t{value}) {}
    Field(std::string_view name, const char* value) : Field(name, std::string(value)) {}
    Field(const Field&);
    ~Field();

    std::string_view name;
    Value value;
  };

  Call(std::initializer_list<Field> fields);
  Call(const Call&);
  Call(Call&&) noexcept;
  ~Call();

  // Adds a field, or replaces the one of that name.
  Call& Set(const Field& field);

  // Null when it was left out.
  const Value* Find(std::string_view name) const;

  template <typename T = Array>
  const T& Get(std::string_view name) const {
    return std::get<T>(*Find(name));
  }
  template <typename T>
  T GetOr(std::string_view name, const T& otherwise) const {
    return Find(name) == nullptr ? otherwise : Get<T>(name);
  }
  // The list "axes" counted from the front; all axes of `x` if it was left out.
  Shape AxesOf(const Array& x) const;

  const std::vector<Field>& fields() const { return fields_; }
  // Without the elements of tensors.
  std::string ToString() const;

 private:
  std::vector<Field> fields_;
};

// Such as "coo float32[2,3] with 4 entries".
std::string Describe(const Array& array);

}  // namespace tensord::test

#endif  // TENSORD_TESTS_KERNELS_SUPPORT_CALL_H_
