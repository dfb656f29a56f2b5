#include "client/cli/bench/remarks.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/cli/bench/compare.h"
#include "client/cli/bench/describe.h"
#include "client/cli/bench/text.h"

namespace tensord::cli::bench {
namespace {

using Lines = std::vector<std::string>;

std::string LargestPart(const Split& split) {
  const auto [nanos, name] = std::max({std::pair(split.backlog_nanos, std::string_view("backlog")),
                                       {split.wire_nanos, "wire"},
                                       {split.queue_nanos, "queue"},
                                       {split.copy_nanos, "copy"},
                                       {split.compute_nanos, "compute"}});
  return absl::StrCat(FormatShare(nanos / std::max(split.total(), 1.0)), " ", name);
}

// For a run of one case, whose reader wants one answer.
void AddFindings(const Case& result, Lines& lines) {
  for (const std::string_view kind : {"resident", "inline"}) {
    const LoadResult* busiest = nullptr;
    int count = 0;
    for (const LoadResult& load : result.loads) {
      if (load.level.operands != kind) continue;
      if (count++ == 0 || load.requests_per_second > busiest->requests_per_second) busiest = &load;
    }
    if (count == 0 || busiest->answered == 0) continue;
    const std::string peak =
        absl::StrCat("throughput peaks at ", FormatFigure(busiest->requests_per_second), "/s, at ",
                     DescribeLevel(busiest->level), ", where ");
    lines.push_back(absl::StrCat("With ", kind, " operands, ", count > 1 ? peak : "",
                                 "a round trip is ", LargestPart(busiest->split), "."));
  }
}

std::string DescribeOthers(const BenchmarkResult::Interference& worst) {
  std::vector<std::string> parts;
  if (worst.other_calls > 0)
    parts.push_back(absl::StrCat("up to ", worst.other_calls, " other calls"));
  if (worst.other_process_share.value_or(0) > 0.1) {
    parts.push_back(absl::StrCat("other processes on up to ",
                                 FormatShare(*worst.other_process_share), " of the processors"));
  }
  return parts.empty() ? "" : absl::StrCat(" (", absl::StrJoin(parts, "; "), ")");
}

void ExplainMarks(const Report& report, Lines& lines) {
  std::set<std::string> marks;
  BenchmarkResult::Interference worst;
  bool low_ceilings = false;
  bool no_ceilings = false;
  const auto note = [&](const Lines& more, const BenchmarkResult::Interference& others) {
    marks.insert(more.begin(), more.end());
    worst.other_calls = std::max(worst.other_calls, others.other_calls);
    worst.other_process_share = std::max(worst.other_process_share, others.other_process_share);
  };
  for (const Case& result : report.cases) {
    if (!result.device) continue;
    note(MarksOf(*result.device), result.device->interference);
    no_ceilings |= !result.device->ceilings;
    low_ceilings |= result.device->ceilings && result.device->ceilings->disturbed;
    for (const LoadResult& load : result.loads) note(MarksOf(load), load.interference);
  }
  const auto explain = [&](const std::string& mark, std::string_view meaning) {
    if (marks.contains(mark)) lines.push_back(absl::StrCat(mark, ": ", meaning));
  };
  explain("unstable", "the figure wandered, or had too few runs. A longer --duration may help.");
  explain("disturbed", "other work ran on the server's machine" + DescribeOthers(worst) + ".");
  explain(
      "cached",
      "the runs reused what an operand remembers, such as its sorted form. Inline calls cannot.");
  explain("overloaded", "fewer requests were answered than the rate asked for.");
  explain("client-bound",
          "tensorctl was itself busy or late, so the server may do better. Run several at once.");
  if (no_ceilings) {
    lines.emplace_back(
        "Some shares are missing: the server needs 256 MiB free to measure its ceilings.");
  }
  if (low_ceilings) {
    lines.emplace_back(
        "Other work ran while a ceiling was measured, so its shares may be too high.");
  }
}

void AddProblems(const Report& report, Lines& lines) {
  // A lost server fails all its remaining cases alike.
  std::map<std::pair<int64_t, std::string>, int> failures;
  for (const Case& result : report.cases) ++failures[{result.host, result.error}];
  for (const Case& result : report.cases) {
    const std::string where =
        report.hosts.size() > 1 ? " at " + DescribeHost(report.hosts[result.host]) : "";
    if (!result.note.empty()) lines.push_back(DescribeCase(result) + where + ": " + result.note);
    const int count = std::exchange(failures[{result.host, result.error}], 0);
    if (result.error.empty() || count == 0) continue;
    lines.push_back(absl::StrCat(DescribeCase(result),
                                 count > 1 ? absl::StrCat(" and ", count - 1, " more") : "", where,
                                 " failed: ", result.error));
  }
}

void AddVerdict(const Comparison& comparison, Lines& lines) {
  if (comparison.hardware_differs) {
    lines.push_back(comparison.file + " was measured on other hardware, or other threads.");
  }
  const int64_t unclear = CountVerdicts(comparison, "unclear");
  if (unclear > 0) {
    lines.emplace_back(
        "unclear: slower, but by no more than the other work beside it can explain.");
  }
  std::string line =
      absl::StrCat("Against ", comparison.file, ": ", CountVerdicts(comparison, "worse"),
                   " worse, ", CountVerdicts(comparison, "better"), " better, ",
                   CountVerdicts(comparison, "same"), " within the noise");
  if (unclear > 0) absl::StrAppend(&line, ", ", unclear, " unclear");
  if (comparison.unmatched > 0) absl::StrAppend(&line, ", ", comparison.unmatched, " not in it");
  if (comparison.left_out > 0) {
    absl::StrAppend(&line, "; ", comparison.left_out, " of its measurements were not repeated");
  }
  lines.push_back(line + ".");
}

}  // namespace

std::vector<std::string> MarksOf(const BenchmarkResult& device) {
  Lines marks;
  if (!device.timing.stable) marks.emplace_back("unstable");
  if (device.interference.disturbed) marks.emplace_back("disturbed");
  if (device.timing.operands_cached) marks.emplace_back("cached");
  return marks;
}

std::vector<std::string> MarksOf(const LoadResult& load) {
  Lines marks;
  if (load.overloaded) marks.emplace_back("overloaded");
  if (load.client_bound) marks.emplace_back("client-bound");
  // The latency of an overloaded server always grows.
  if (!load.stable && !load.overloaded) marks.emplace_back("unstable");
  if (load.interference.disturbed) marks.emplace_back("disturbed");
  return marks;
}

std::vector<std::string> Remarks(const Report& report) {
  Lines lines;
  if (report.cases.size() == 1) AddFindings(report.cases[0], lines);
  if (report.hosts.size() > 1) {
    lines.push_back("SPEED is relative to " + DescribeHost(report.hosts[0]) +
                    "; higher is faster.");
  }
  ExplainMarks(report, lines);
  AddProblems(report, lines);
  if (report.comparison) AddVerdict(*report.comparison, lines);
  return lines;
}

}  // namespace tensord::cli::bench
