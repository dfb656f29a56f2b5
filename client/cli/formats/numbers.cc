#include "client/cli/formats/numbers.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "client/cli/errors.h"
#include "fast_float/fast_float.h"
#include "kernels/core/memory_pool.h"

namespace tensord::cli {
namespace {

std::string_view WithoutPlus(std::string_view text) {
  return absl::StartsWith(text, "+-") ? text : absl::StripPrefix(text, "+");
}

template <typename T>
std::optional<T> ParseWhole(std::string_view text) {
  text = WithoutPlus(text);
  T value{};
  const auto [end, error] = fast_float::from_chars(text.data(), text.data() + text.size(), value);
  // A real number that is out of range has been rounded to zero or infinity.
  const bool is_number = error == std::errc() ||
                         (std::is_floating_point_v<T> && error == std::errc::result_out_of_range);
  return is_number && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

bool IsIntegerText(std::string_view text) {
  text = absl::StripPrefix(WithoutPlus(text), "-");
  return !text.empty() && std::ranges::all_of(text, absl::ascii_isdigit);
}

std::optional<std::complex<double>> ParseComplex(std::string_view text) {
  if (!absl::ConsumeSuffix(&text, "j")) return std::nullopt;
  // The imaginary part starts at the last sign that is not an exponent's.
  size_t split = text.find_last_of("+-");
  if (split != std::string_view::npos && split > 0 && absl::ascii_tolower(text[split - 1]) == 'e') {
    split = text.find_last_of("+-", split - 1);
  }
  if (split == std::string_view::npos) split = 0;
  const std::optional<double> real = split == 0 ? 0.0 : ParseReal(text.substr(0, split));
  const std::optional<double> imag = ParseReal(text.substr(split));
  if (!real || !imag) return std::nullopt;
  return std::complex(*real, *imag);
}

}  // namespace

std::optional<int64_t> ParseInt(std::string_view text) { return ParseWhole<int64_t>(text); }

std::optional<double> ParseReal(std::string_view text) {
  if (const std::optional<double> value = ParseWhole<double>(text)) return value;
  const size_t exponent = text.find_first_of("dD");
  if (exponent == std::string_view::npos) return std::nullopt;
  return ParseWhole<double>(std::string(text).replace(exponent, 1, "e"));
}

absl::StatusOr<Scalar> ParseScalar(std::string_view text) {
  if (IsIntegerText(text)) {
    if (const auto value = ParseInt(text)) return Scalar(*value);
    if (const auto value = ParseWhole<uint64_t>(text)) return Scalar(*value);
    return Invalid("the integer ", Quoted(text),
                   " does not fit 64 bits; add .0 to make it a float");
  }
  if (const auto value = ParseWhole<double>(text)) return Scalar(*value);
  if (const auto value = ParseComplex(text)) return Scalar(*value);
  if (absl::EqualsIgnoreCase(text, "true")) return Scalar(true);
  if (absl::EqualsIgnoreCase(text, "false")) return Scalar(false);
  return Invalid(Quoted(text), " is not a number");
}

std::string FormatReal(double value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value < 0 ? "-Infinity" : "Infinity";
  std::string text = FormatScalar(value);
  if (IsIntegerText(text)) text += ".0";
  return text;
}

Scalar ElementAt(const Dense& dense, int64_t index) {
  const std::byte* element = dense.bytes() + index * SizeOf(dense.dtype());
  // A file may hold any byte for true.
  if (dense.dtype() == DType::kBool) return *element != std::byte{0};
  return LoadScalar(dense.dtype(), element);
}

absl::Status SetElement(const Dense& dense, int64_t index, const Scalar& number) {
  const DType dtype = dense.dtype();
  if (StoreScalar(number, dtype, dense.bytes() + index * SizeOf(dtype))) return absl::OkStatus();
  return Invalid(dtype, " cannot hold ", FormatScalar(number));
}

std::string_view BytesOf(const Dense& dense) {
  return {dense.data<const char>(), static_cast<size_t>(dense.size_bytes())};
}

absl::StatusOr<Dense> NewDense(DType dtype, Shape shape) {
  return Dense::Allocate(MemoryPool::Unlimited(), dtype, std::move(shape));
}

absl::StatusOr<Dense> Convert(const Dense& dense, DType dtype) {
  if (dense.dtype() == dtype) return dense;
  ABSL_ASSIGN_OR_RETURN(Dense converted, NewDense(dtype, dense.shape()));
  for (int64_t i = 0, size = dense.size(); i < size; ++i) {
    ABSL_RETURN_IF_ERROR(SetElement(converted, i, ElementAt(dense, i)));
  }
  return converted;
}

}  // namespace tensord::cli
