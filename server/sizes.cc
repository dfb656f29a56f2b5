#include "server/sizes.h"

#include <cmath>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"

namespace tensord {

std::optional<int64_t> ParseSize(std::string_view text) {
  constexpr std::string_view kPrefixes = "kmgtpe";
  const std::string lower = absl::AsciiStrToLower(absl::StripAsciiWhitespace(text));
  std::string_view number = absl::StripSuffix(lower, "b");
  const bool binary = absl::ConsumeSuffix(&number, "i");
  const size_t prefix = number.empty() ? std::string_view::npos : kPrefixes.find(number.back());
  double unit = 1;
  if (prefix != std::string_view::npos) {
    number.remove_suffix(1);
    unit = std::pow(binary ? 1024 : 1000, prefix + 1);
  } else if (binary) {
    return std::nullopt;
  }
  double count = 0;
  if (!absl::SimpleAtod(number, &count) || !(count >= 0 && count * unit < 0x1p63)) {
    return std::nullopt;
  }
  return std::llround(count * unit);
}

}  // namespace tensord
