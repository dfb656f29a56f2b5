// The text that `tensorctl bench` reads and writes.

#include <vector>

#include "client/cli/bench/chart.h"
#include "client/cli/bench/sweep.h"
#include "client/cli/bench/text.h"
#include "gtest/gtest.h"

namespace tensord::cli::bench {
namespace {

using Values = std::vector<double>;

absl::StatusOr<Values> Sweep(std::string_view text) { return ParseSweep(text, {1, 1e9, true}, 2); }

TEST(Sweep, TakesListsAndRanges) {
  EXPECT_EQ(*Sweep("3,1e3,2^10,2k,1.5M"), (Values{3, 1000, 1024, 2048, 1572864}));
  EXPECT_EQ(*Sweep("1:8"), (Values{1, 2, 4, 8}));
  EXPECT_EQ(*Sweep("1:5,7:7"), (Values{1, 2, 4, 5, 7}));
  EXPECT_EQ(*Sweep("2:8:3"), (Values{2, 5, 8}));
  EXPECT_EQ(*Sweep("1:3:x1.2"), (Values{1, 2, 3}));
  EXPECT_EQ(ParseSweep("0.0001:0.1", {0, 1}, 10)->size(), 4);
}

TEST(Sweep, RefusesWhatIsNotOneOrWouldNotEnd) {
  for (const char* text :
       {"", "0", "-1", "1.5", "nan", "inf", "2e9", "K", "1,", "8:1", "1:", "1:8:0", "1:8:x1",
        "1:8:-1", "1:8:x", "1:8:2:2", "1:1e9:1", "1:2:1e-9"}) {
    EXPECT_FALSE(Sweep(text).ok()) << text;
  }
  EXPECT_FALSE(ParseSweep("0:1", {0, 1}, 10).ok());
}

TEST(Shape, HasThreeSpellings) {
  for (const char* text : {"0x1K", "0,1024", "[0, 1024]"}) {
    EXPECT_EQ(*ParseShape(text), (std::vector<int64_t>{0, 1024})) << text;
  }
  EXPECT_TRUE(ParseShape("[]")->empty());
  for (const char* text : {"", "8x", "-1", "2.5", "1e30"})
    EXPECT_FALSE(ParseShape(text).ok()) << text;
}

TEST(Text, FiguresHaveThreeDigits) {
  EXPECT_EQ(FormatFigure(0.012345), "0.0123");
  EXPECT_EQ(FormatFigure(99.96), "100");
  EXPECT_EQ(FormatFigure(12345), "12300");
  EXPECT_EQ(FormatNanos(999.7), "1.00 µs");
  EXPECT_EQ(FormatNanos(45e6), "45.0 ms");
  EXPECT_EQ(FormatShare(0.004), "0.4%");
  EXPECT_EQ(FormatSize(3 << 20), "3M");
  EXPECT_EQ(FormatSize(1000), "1000");
}

TEST(Text, NothingReachesTheTerminalAsACommand) {
  EXPECT_EQ(Printable("a\x1b[2J\r\n\x7f"), "a?[2J???");
  // CSI as a character, as a byte and in too many bytes; a right-to-left override; half a
  // character.
  EXPECT_EQ(Printable("\xc2\x9b|\x9b|\xe0\x82\x9b|\xe2\x80\xae|\xe2\x82"), "?|?|?|?|?");  // NOLINT
  EXPECT_EQ(Printable("µ € 𝄞"), "µ € 𝄞");
  EXPECT_EQ(Shortened("µµµµµµ", 5), "µµ...");
}

TEST(Text, StaysTextInHtmlAndCsv) {
  EXPECT_EQ(HtmlText("<a b=\"'&\">"), "&lt;a b=&quot;&#39;&amp;&quot;&gt;");
  EXPECT_EQ(CsvText("a-b"), "a-b");
  EXPECT_EQ(CsvText("a,\"b\""), "\"a,\"\"b\"\"\"");
  EXPECT_EQ(CsvText("=1+1"), "'=1+1");
  EXPECT_EQ(CsvText(" @x"), " '@x");
  EXPECT_EQ(CsvText("\t-1"), "?-1");
  EXPECT_EQ(CsvText("a;+1"), "\"a;'+1\"");
}

TEST(Chart, TicksAreRoundAndEncloseTheData) {
  EXPECT_EQ(Ticks(Scale::kLinear, 3, 95), (Values{0, 20, 40, 60, 80, 100}));
  EXPECT_EQ(Ticks(Scale::kDecimal, 30, 400), (Values{20, 50, 100, 200, 500}));
  EXPECT_EQ(Ticks(Scale::kDecimal, 3, 4000), (Values{1, 10, 100, 1000, 10000}));
  EXPECT_EQ(Ticks(Scale::kDecimal, 10, 10), (Values{10, 20}));
  EXPECT_EQ(Ticks(Scale::kBinary, 1, 65536), (Values{1, 4, 16, 64, 256, 1024, 4096, 16384, 65536}));
}

}  // namespace
}  // namespace tensord::cli::bench
