#ifndef TENSORD_TESTS_KERNELS_SUPPORT_ARRAY_H_
#define TENSORD_TESTS_KERNELS_SUPPORT_ARRAY_H_

// The tensors that references compute on: slow, plain, and one type for every dtype and layout.

#include <complex>
#include <cstdint>
#include <map>
#include <vector>

#include "absl/functional/function_ref.h"
#include "kernels/core/dtype.h"
#include "kernels/core/scalar.h"
#include "kernels/core/shape.h"

namespace tensord::test {

// Arithmetic keeps two books. An integer dtype reads `bits`, which wraps; any other reads `z`.
struct Number {
  static Number Integer(int64_t value) {
    return {static_cast<double>(value), static_cast<uint64_t>(value)};
  }
  static Number Of(const Scalar& scalar);
  static Number Load(DType dtype, const void* element);

  // Wraps or rounds.
  void Store(DType dtype, void* element) const;
  Number As(DType dtype) const;

  int64_t integer() const { return static_cast<int64_t>(bits); }
  bool is_nan() const { return z != z; }
  bool is_zero() const { return z == 0.0; }

  Number& operator+=(const Number& other) { return *this = {z + other.z, bits + other.bits}; }

  std::complex<double> z;
  uint64_t bits = 0;
};

inline Number operator+(Number a, const Number& b) { return a += b; }
inline Number operator-(const Number& a, const Number& b) { return {a.z - b.z, a.bits - b.bits}; }
Number operator*(const Number& a, const Number& b);
Number operator/(const Number& a, const Number& b);
// For real numbers of one dtype. The bits tell apart integers that round to the same double.
inline bool operator<(const Number& a, const Number& b) {
  return a.z == b.z ? static_cast<int64_t>(a.bits - b.bits) < 0 : a.z.real() < b.z.real();
}

// A scalar is weak: it has the widest dtype of its kind, and promotes by kind alone.
enum class Layout : uint8_t { kDense, kCoo, kCsr, kScalar };

// The entries of a sparse tensor in canonical order.
using EntryMap = std::map<Shape, Number>;

struct Array {
  static Array Zeros(DType dtype, const Shape& shape);
  static Array Generate(DType dtype, const Shape& shape,
                        absl::FunctionRef<Number(const Shape& position)> element);
  static Array Integers(const Shape& shape, const std::vector<int64_t>& values,
                        DType dtype = DType::kInt64);
  static Array FromEntries(DType dtype, const Shape& shape, Layout layout, const EntryMap& entries);
  static Array FromScalar(const Scalar& scalar);

  int rank() const { return static_cast<int>(shape.size()); }
  int64_t size() const { return std::ssize(values); }
  bool sparse() const { return layout == Layout::kCoo || layout == Layout::kCsr; }
  int Axis(int64_t axis) const { return static_cast<int>(axis < 0 ? axis + rank() : axis); }

  // Of a dense array or a scalar, broadcast by NumPy's rule.
  Number& operator[](const Shape& position) { return values[Offset(position)]; }
  const Number& operator[](const Shape& position) const { return values[Offset(position)]; }
  int64_t Offset(const Shape& position) const;

  // Of a sparse array, with repeats summed in its own dtype.
  EntryMap Entries() const;
  // Of a scalar.
  Scalar ToScalar() const;

  DType dtype = DType::kFloat64;
  Shape shape;
  // Row-major, or one for each coordinate. They are rounded to `dtype` on the way to a tensor.
  std::vector<Number> values;
  Layout layout = Layout::kDense;
  std::vector<Shape> coordinates;
};

// In units of the last place. Only complex arithmetic and the math functions need any.
struct Tolerance {
  int complex_ulps = 0;
  int real_ulps = 0;
};

// The dtype of arrays and weak scalars combined.
DType ResultType(const std::vector<const Array*>& arrays);

// By NumPy's rule, of shapes that follow it.
Shape BroadcastShape(const std::vector<Shape>& shapes);

// In row-major order.
void ForEachPosition(const Shape& shape, absl::FunctionRef<void(const Shape&)> visit);

}  // namespace tensord::test

#endif  // TENSORD_TESTS_KERNELS_SUPPORT_ARRAY_H_
