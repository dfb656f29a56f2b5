#ifndef TENSORD_KERNELS_CORE_SCALAR_H_
#define TENSORD_KERNELS_CORE_SCALAR_H_

#include <complex>
#include <cstdint>
#include <string>
#include <variant>

#include "kernels/core/dtype.h"

namespace tensord {

// A number without a dtype, like a Python number in NumPy 2.
using Scalar = std::variant<bool, int64_t, uint64_t, double, std::complex<double>>;

Kind KindOf(const Scalar& scalar);

// The dtype of a scalar that meets no tensor.
DType DefaultDType(const Scalar& scalar);

// The dtype of `dtype` combined with `scalar`, which counts by its kind alone.
DType Promote(DType dtype, const Scalar& scalar);

// Writes `scalar` as one element. Floats round. Returns false, writing nothing, when the dtype
// cannot hold it: a fraction or a value out of range for an integer or bool, or an imaginary part.
[[nodiscard]] bool StoreScalar(const Scalar& scalar, DType dtype, void* element);

// Reads one element, exactly.
Scalar LoadScalar(DType dtype, const void* element);

// The value as a complex number; large integers round.
std::complex<double> ToComplex(const Scalar& scalar);

std::string FormatScalar(const Scalar& scalar);

}  // namespace tensord

#endif  // TENSORD_KERNELS_CORE_SCALAR_H_
