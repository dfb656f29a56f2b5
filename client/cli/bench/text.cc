#include "client/cli/bench/text.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"

namespace tensord::cli::bench {
namespace {

bool IsContinuation(char byte) { return (byte & 0xc0) == 0x80; }

bool IsHarmless(char32_t code) {
  const auto within = [code](char32_t first, char32_t last) {
    return code >= first && code <= last;
  };
  const bool controls = code < 0x20 || within(0x7f, 0x9f);
  const bool reorders =
      code == 0x61c || within(0x200e, 0x200f) || within(0x2028, 0x202e) || within(0x2066, 0x2069);
  return !controls && !reorders && !within(0xd800, 0xdfff) && code <= 0x10ffff;
}

// The bytes of the first character, or 0 if that is malformed or harmful.
size_t HarmlessPrefix(std::string_view text) {
  constexpr std::array<char32_t, 5> kLeastCode = {0, 0, 0x80, 0x800, 0x10000};
  const auto first = static_cast<unsigned char>(text[0]);
  if (first < 0x80) return IsHarmless(first) ? 1 : 0;
  const size_t length = first >= 0xf0 ? 4 : first >= 0xe0 ? 3 : 2;
  if (first < 0xc0 || first >= 0xf8 || text.size() < length) return 0;
  char32_t code = first & (0x7f >> length);
  for (char byte : text.substr(1, length - 1)) {
    if (!IsContinuation(byte)) return 0;
    code = code << 6 | (byte & 0x3f);
  }
  return code >= kLeastCode[length] && IsHarmless(code) ? length : 0;
}

}  // namespace

std::string FormatFigure(double value) {
  if (value == 0) return "0";
  const double magnitude = std::abs(value);
  if (!(magnitude >= 1e-4 && magnitude < 1e9)) return absl::StrFormat("%.3g", value);
  // 99.96 rounds to 100, which has no decimals.
  const int exponent = static_cast<int>(std::floor(std::log10(magnitude / 0.9995)));
  const double unit = std::pow(10.0, exponent - 2);
  return absl::StrFormat("%.*f", std::max(0, 2 - exponent), std::round(value / unit) * unit);
}

std::string FormatNanos(double nanos) {
  if (nanos == 0) return "0";
  if (nanos < 999.5) return absl::StrFormat("%.0f ns", nanos);
  if (nanos < 999.5e3) return FormatFigure(nanos / 1e3) + " µs";
  return nanos < 999.5e6 ? FormatFigure(nanos / 1e6) + " ms" : FormatFigure(nanos / 1e9) + " s";
}

std::string FormatShare(double share) {
  return absl::StrFormat("%.*f%%", share > 0 && share < 0.0095 ? 1 : 0, 100 * share);
}

std::string FormatSize(int64_t size) {
  constexpr std::array kSuffixes = {"", "K", "M", "G"};
  size_t suffix = 0;
  for (; suffix + 1 < kSuffixes.size() && size != 0 && size % 1024 == 0; ++suffix) size /= 1024;
  return absl::StrFormat("%d%s", size, kSuffixes[suffix]);
}

std::string Printable(std::string_view text) {
  std::string printable;
  while (!text.empty()) {
    const size_t length = HarmlessPrefix(text);
    printable += length > 0 ? text.substr(0, length) : "?";
    text.remove_prefix(std::max<size_t>(length, 1));
    while (length == 0 && !text.empty() && IsContinuation(text[0])) text.remove_prefix(1);
  }
  return printable;
}

size_t Width(std::string_view text) {
  return text.size() - std::count_if(text.begin(), text.end(), IsContinuation);
}

std::string Shortened(std::string_view text, size_t width) {
  constexpr std::string_view kMore = "...";
  if (Width(text) <= width) return std::string(text);
  size_t end = 0;
  for (size_t kept = kMore.size(); kept < width; ++kept) {
    do ++end;
    while (IsContinuation(text[end]));
  }
  return std::string(text.substr(0, end)).append(kMore);
}

std::string HtmlText(std::string_view text) {
  return absl::StrReplaceAll(
      Printable(text),
      {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}});
}

std::string CsvText(std::string_view text) {
  std::string field;
  // In some locales a spreadsheet starts a new cell at a semicolon, even inside these quotes.
  bool starts_cell = true;
  for (char c : Printable(text)) {
    if (starts_cell && std::string_view("=+-@").find(c) != std::string_view::npos) field += '\'';
    starts_cell = c == ';' || (starts_cell && (c == ' ' || c == '"'));
    field.append(c == '"' ? 2 : 1, c);
  }
  return field.find_first_of(",;\"") == std::string::npos ? field : '"' + field + '"';
}

}  // namespace tensord::cli::bench
