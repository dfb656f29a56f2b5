#ifndef TENSORD_KERNELS_CORE_TENSOR_H_
#define TENSORD_KERNELS_CORE_TENSOR_H_

#include <cstdint>
#include <variant>

#include "kernels/core/dense.h"
#include "kernels/core/scalar.h"
#include "kernels/core/sparse.h"

namespace tensord {

// What an op returns and the server stores. Its parts are contiguous.
using Tensor = std::variant<Dense, Sparse>;

// What a caller may pass where a request takes a tensor.
using Operand = std::variant<Dense, Sparse, Scalar>;

inline Operand ToOperand(const Tensor& tensor) {
  return std::visit([](const auto& value) { return Operand(value); }, tensor);
}

inline DType DTypeOf(const Tensor& tensor) {
  return std::visit([](const auto& value) { return value.dtype(); }, tensor);
}

inline const Shape& ShapeOf(const Tensor& tensor) {
  return std::visit([](const auto& value) -> const Shape& { return value.shape(); }, tensor);
}

inline int64_t SizeBytes(const Tensor& tensor) {
  return std::visit([](const auto& value) { return value.size_bytes(); }, tensor);
}

}  // namespace tensord

#endif  // TENSORD_KERNELS_CORE_TENSOR_H_
