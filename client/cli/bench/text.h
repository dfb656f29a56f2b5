#ifndef TENSORD_CLIENT_CLI_BENCH_TEXT_H_
#define TENSORD_CLIENT_CLI_BENCH_TEXT_H_

// Figures as text, and foreign text made harmless for each kind of output.

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace tensord::cli::bench {

// Three digits, and no exponent in the usual range: "0.0123", "45.0", "12300".
std::string FormatFigure(double value);
// Such as "850 ns" or "1.25 ms".
std::string FormatNanos(double nanos);
// 0.5 gives "50%".
std::string FormatShare(double share);
// As --size takes it: "64K" for 65536, but "1000".
std::string FormatSize(int64_t size);

// Valid UTF-8, with "?" for whatever could move a cursor or reorder a line.
std::string Printable(std::string_view text);
// These two take valid UTF-8, and count code points.
size_t Width(std::string_view text);
std::string Shortened(std::string_view text, size_t width);

// For an element's content or a quoted attribute.
std::string HtmlText(std::string_view text);
// A field that no spreadsheet takes for a formula.
std::string CsvText(std::string_view text);

}  // namespace tensord::cli::bench

#endif  // TENSORD_CLIENT_CLI_BENCH_TEXT_H_
