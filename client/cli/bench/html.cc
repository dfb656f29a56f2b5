#include "client/cli/bench/html.h"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/cli/bench/describe.h"
#include "client/cli/bench/plots.h"
#include "client/cli/bench/remarks.h"
#include "client/cli/bench/tables.h"
#include "client/cli/bench/text.h"

namespace tensord::cli::bench {
namespace {

constexpr char kStyle[] = {
#include "page.css.inc"
};

constexpr std::string_view kHead = R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
)";

struct Part {
  std::string_view name;
  double Split::* nanos;
  std::string_view color;
};

constexpr std::array<Part, 5> kParts = {{{"backlog", &Split::backlog_nanos, "c7"},
                                         {"wire", &Split::wire_nanos, "c1"},
                                         {"queue", &Split::queue_nanos, "c3"},
                                         {"copy", &Split::copy_nanos, "c2"},
                                         {"compute", &Split::compute_nanos, "c0"}}};

// `content` must be HTML already.
std::string Element(std::string_view tag, std::string_view style, std::string_view content) {
  return absl::StrCat("<", tag, style.empty() ? "" : absl::StrCat(R"( class=")", style, R"(")"),
                      ">", content, "</", tag, ">");
}

std::string TextElement(std::string_view tag, std::string_view style, std::string_view text) {
  return Element(tag, style, HtmlText(text));
}

std::string Section(std::string_view title, std::string_view lead, std::string_view content) {
  return Element("section", "",
                 absl::StrCat(TextElement("h2", "", title),
                              lead.empty() ? "" : TextElement("p", "muted", lead), content)) +
         "\n";
}

std::string Header(const Report& report, std::string_view title) {
  std::string cards;
  for (int64_t i = 0; i < std::ssize(report.hosts); ++i) {
    const Host& host = report.hosts[i];
    const std::string ceilings = DescribeCeilings(report, i);
    cards += Element(
        "div", "card",
        absl::StrCat(TextElement("b", "", DescribeHost(host)),
                     TextElement("p", "", DescribeHardware(host.platform)),
                     ceilings.empty() ? "" : TextElement("p", "", "Ceilings: " + ceilings),
                     TextElement("p", "muted",
                                 "tensord " + host.platform.version + ", " + host.platform.build)));
  }
  std::string remarks;
  for (const std::string& remark : Remarks(report)) remarks += TextElement("li", "", remark);
  const std::string about =
      absl::StrCat(report.started, " · seed ", report.settings.seed, " · tensorctl ",
                   report.client.version, ", ", report.client.build);
  return absl::StrCat(TextElement("h1", "", title), TextElement("p", "muted", about),
                      TextElement("code", "", report.settings.command),
                      Element("div", "grid", cards),
                      remarks.empty() ? "" : Element("ul", "remarks", remarks), "\n");
}

std::string Bar(const Split& split) {
  std::string bar;
  for (const Part& part : kParts) {
    const double share = split.*part.nanos / split.total();
    if (!(share > 0 && share <= 1)) continue;
    const std::string time = FormatNanos(split.*part.nanos);
    absl::StrAppendFormat(&bar, R"(<span class="%s" style="width:%.2f%%" title="%s: %s">%s</span>)",
                          part.color, 100 * share, part.name, time, share >= 0.12 ? time : "");
  }
  return Element("div", "bar", bar);
}

std::string WhereTheTimeGoes(const Report& report) {
  std::string rows;
  bool has_backlog = false;
  std::set<std::string> levels;
  const auto name_of = [](const LoadLevel& level) {
    return level.operands + ", " + DescribeLevel(level);
  };
  for (const Case& result : report.cases) {
    for (const LoadResult& load : result.loads) levels.insert(name_of(load.level));
  }
  for (const Case& result : report.cases) {
    for (const LoadResult& load : result.loads) {
      std::string name = DescribeCase(result);
      if (report.hosts.size() > 1) name += " at " + DescribeHost(report.hosts[result.host]);
      const std::string level = levels.size() > 1 ? ", " + name_of(load.level) : "";
      absl::StrAppend(
          &rows, Element("div", "", HtmlText(name) + TextElement("span", "muted", level)),
          Bar(load.split), TextElement("div", "number", FormatNanos(load.split.total())), "\n");
      has_backlog |= load.level.rate > 0;
    }
  }
  if (rows.empty()) return "";
  std::string legend;
  for (const Part& part : kParts) {
    if (part.nanos == &Split::backlog_nanos && !has_backlog) continue;
    legend += Element("li", "",
                      absl::StrCat(Element("i", absl::StrCat("dots ", part.color), ""), part.name));
  }
  return Section(
      "Where the time goes",
      absl::StrCat("The mean round trip", levels.size() > 1 ? "" : " (" + *levels.begin() + ")",
                   ". Wire is all that the server did not account for: the network, gRPC, and "
                   "encoding at both ends."),
      Element("div", "card", Element("ul", "legend", legend) + Element("div", "bars", rows)));
}

// `absent` says how to get the charts, where there are none.
std::string Charts(std::string_view title, std::string_view lead, std::string_view absent,
                   std::vector<Chart> charts) {
  std::string figures;
  std::erase_if(charts, [](const Chart& chart) { return Draw(chart).empty(); });
  if (charts.empty()) return Section(title, absent, "");
  charts[0].wide |= charts.size() == 1;
  for (Chart& chart : charts) figures += Draw(std::move(chart));
  return Section(title, lead, Element("div", "grid", figures));
}

std::string TableSection(const Table& table) {
  std::string rows;
  for (size_t i = 0; i <= table.columns[0].cells.size(); ++i) {
    std::string cells;
    for (const Table::Column& column : table.columns) {
      const std::string& cell = i == 0 ? column.name : column.cells[i - 1];
      const std::string_view style = column.numeric           ? "number"
                                     : cell == "WORSE"        ? "worse"
                                     : column.name == "NOTES" ? "notes"
                                                              : "";
      cells += TextElement(i == 0 ? "th" : "td", style, cell);
    }
    rows += Element("tr", "", cells) + "\n";
  }
  return Section(table.title, "", Element("div", "card scroll", Element("table", "", rows)));
}

std::string TitleOf(const Report& report) {
  const std::vector<Case>& cases = report.cases;
  const bool one_op =
      !cases.empty() && std::ranges::count(cases, cases[0].op, &Case::op) == std::ssize(cases);
  return one_op ? "tensord benchmark: " + cases[0].op : "tensord benchmark";
}

}  // namespace

std::string ToHtml(const Report& report) {
  const std::string title = TitleOf(report);
  std::string body = Header(report, title) + WhereTheTimeGoes(report);
  body += Charts(
      "Latency against throughput",
      SweepsLoad(report)
          ? "Lower and further right is better. A curve that turns upwards has met the limit."
          : "Each point is one load. Run with --concurrency 1:16, or several rates, to get curves.",
      "This run sent no load.", LatencyCharts(report));
  body +=
      Charts("Size sweeps",
             "Where the round trip lies far above the device's time, the wire "
             "is the limit.",
             "Run with --size 1K:16M to see how the time grows with the size.", SizeCharts(report));
  body +=
      Charts("Roofline",
             "The closer a point is to the line, the less there is to gain. Work that fits in a "
             "cache, or mostly reads, can lie above it.",
             "This run measured nothing on a device.", RooflineCharts(report));
  for (const Table& table : Tables(report)) body += TableSection(table);
  return absl::StrCat(kHead, TextElement("title", "", title),
                      Element("style", "", std::string_view(kStyle, sizeof(kStyle))), "\n",
                      Element("main", "", body), "\n</html>\n");
}

}  // namespace tensord::cli::bench
