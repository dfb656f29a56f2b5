#include "client/cli/bench/sweep.h"

#include <cmath>
#include <limits>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "client/cli/errors.h"

namespace tensord::cli::bench {
namespace {

constexpr size_t kMostValues = 100;
// Every whole number up to it is a double.
constexpr double kLargest = 0x1p53;

// NaN if it is none.
double ReadAmount(std::string_view text) {
  double scale = 1;
  const size_t suffix =
      text.empty() ? text.npos : std::string_view("KMG").find(absl::ascii_toupper(text.back()));
  if (suffix != text.npos) {
    scale = std::pow(1024.0, suffix + 1);
    text.remove_suffix(1);
  }
  const size_t caret = text.find('^');
  double base = 0;
  double exponent = 1;
  const bool parsed = absl::SimpleAtod(text.substr(0, caret), &base) &&
                      (caret == text.npos || absl::SimpleAtod(text.substr(caret + 1), &exponent));
  return parsed ? scale * std::pow(base, exponent) : std::numeric_limits<double>::quiet_NaN();
}

absl::Status AppendRange(std::string_view text, const Bounds& bounds, double factor,
                         std::vector<double>& values) {
  const std::vector<std::string_view> parts = absl::StrSplit(text, absl::MaxSplits(':', 2));
  ABSL_ASSIGN_OR_RETURN(const double from, ParseAmount(parts[0], bounds));
  ABSL_ASSIGN_OR_RETURN(const double to, ParseAmount(parts[parts.size() > 1 ? 1 : 0], bounds));
  if (to < from) return Invalid("the range ", Quoted(text), " must go upwards");
  double step = 0;
  if (parts.size() == 3) {
    const bool multiplies = parts[2].starts_with('x');
    factor = multiplies ? ReadAmount(parts[2].substr(1)) : 1;
    step = multiplies ? 0 : ReadAmount(parts[2]);
  }
  if (from < to && !(from * factor + step > from)) {
    return Invalid("the range ", Quoted(text), " does not advance; write one like 1:9:2 or 1:8:x2");
  }
  const auto append = [&](double value) {
    if (bounds.whole) value = std::round(value);
    if (values.empty() || values.back() != value) values.push_back(value);
  };
  // Rounding must not put a near twin before the end.
  size_t count = 0;
  for (double value = from; value < to * (1 - 1e-9) && count <= kMostValues; ++count) {
    append(value);
    value = value * factor + step;
  }
  append(to);
  if (count <= kMostValues && values.size() <= kMostValues) return absl::OkStatus();
  return Invalid(Quoted(text), " makes more than ", kMostValues, " values; take larger steps");
}

}  // namespace

absl::StatusOr<double> ParseAmount(std::string_view text, const Bounds& bounds) {
  const double value = ReadAmount(text);
  if (value >= bounds.least && value <= bounds.most &&
      (!bounds.whole || value == std::round(value))) {
    return value;
  }
  return Invalid(Quoted(text), " is not a ", bounds.whole ? "whole " : "", "number from ",
                 bounds.least, " to ", static_cast<int64_t>(bounds.most));
}

absl::StatusOr<std::vector<double>> ParseSweep(std::string_view text, const Bounds& bounds,
                                               double factor) {
  std::vector<double> values;
  for (std::string_view range : absl::StrSplit(text, ',')) {
    ABSL_RETURN_IF_ERROR(AppendRange(range, bounds, factor, values));
  }
  return values;
}

absl::StatusOr<std::vector<int64_t>> ParseShape(std::string_view text) {
  std::vector<int64_t> shape;
  if (text == "[]") return shape;
  const std::string_view sizes = absl::StripSuffix(absl::StripPrefix(text, "["), "]");
  for (std::string_view size : absl::StrSplit(sizes, absl::ByAnyChar("x,"))) {
    const absl::StatusOr<double> amount = ParseAmount(size, {0, kLargest, true});
    if (!amount.ok()) return Invalid(Quoted(text), " is not a shape; write one like 8x64");
    shape.push_back(static_cast<int64_t>(*amount));
  }
  return shape;
}

}  // namespace tensord::cli::bench
