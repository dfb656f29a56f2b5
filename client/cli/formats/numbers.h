#ifndef TENSORD_CLIENT_CLI_FORMATS_NUMBERS_H_
#define TENSORD_CLIENT_CLI_FORMATS_NUMBERS_H_

// Numbers to and from text, and elements to and from numbers.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "kernels/core/dense.h"
#include "kernels/core/scalar.h"

namespace tensord::cli {

// These take the whole of `text`, with an optional "+".
std::optional<int64_t> ParseInt(std::string_view text);
// Also nan, inf and infinity in any case, and Fortran's 1D+3.
std::optional<double> ParseReal(std::string_view text);
// true or false, an exact 64-bit integer, a real number, or a complex one such as 1-2j.
absl::StatusOr<Scalar> ParseScalar(std::string_view text);

// The shortest text that reads back as `value`, and not as an integer: "2.0", "NaN", "-Infinity".
std::string FormatReal(double value);

// Of a contiguous tensor.
Scalar ElementAt(const Dense& dense, int64_t index);
// Fails if the dtype cannot hold the number. Floats round.
absl::Status SetElement(const Dense& dense, int64_t index, const Scalar& number);
// The elements as bytes.
std::string_view BytesOf(const Dense& dense);

absl::StatusOr<Dense> NewDense(DType dtype, Shape shape);
// Element by element, with the rules of SetElement.
absl::StatusOr<Dense> Convert(const Dense& dense, DType dtype);

}  // namespace tensord::cli

#endif  // TENSORD_CLIENT_CLI_FORMATS_NUMBERS_H_
