#include "client/cli/bench/tables.h"

#include <algorithm>
#include <map>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "client/cli/bench/describe.h"
#include "client/cli/bench/remarks.h"
#include "client/cli/bench/text.h"

namespace tensord::cli::bench {
namespace {

constexpr size_t kWidestOperands = 52;
constexpr size_t kWidestHardware = 24;
constexpr double kStallNanos = 1e8;
// A longer comparison lists only what changed.
constexpr size_t kMostUnchangedRows = 24;

// Every row must set the same columns in the same order.
class TableBuilder {
 public:
  explicit TableBuilder(std::string title) : table_{std::move(title)} {}

  void StartRow() { column_ = 0; }
  void Text(std::string_view name, std::string_view cell) { Add(name, false, cell); }
  void Number(std::string_view name, std::string_view cell) { Add(name, true, cell); }

  void AppendTo(std::vector<Table>& tables) {
    std::erase_if(table_.columns, [](const Table::Column& column) {
      return std::ranges::all_of(column.cells, &std::string::empty);
    });
    if (!table_.columns.empty()) tables.push_back(std::move(table_));
  }

 private:
  void Add(std::string_view name, bool numeric, std::string_view cell) {
    if (column_ == table_.columns.size()) table_.columns.push_back({std::string(name), numeric});
    table_.columns[column_++].cells.push_back(Printable(cell));
  }

  Table table_;
  size_t column_ = 0;
};

void StartRow(const Report& report, const Case& result, TableBuilder& table) {
  const Host& host = report.hosts[result.host];
  const bool several = std::ranges::any_of(
      report.hosts, [&](const Host& other) { return other.address != host.address; });
  const std::string& hardware = host.platform.hardware;
  const std::string model =
      Shortened(Printable(hardware.substr(0, hardware.find(','))), kWidestHardware);
  table.StartRow();
  table.Text("OP", DescribeCase(result));
  table.Text("HOST", several ? host.address : "");
  table.Text("DEVICE", host.platform.device + (report.hosts.size() > 1 ? " " + model : ""));
}

// The same case on the first host, if there are several.
const Case* Baseline(const Report& report, const Case& result) {
  if (report.hosts.size() < 2) return nullptr;
  const auto found = std::ranges::find_if(report.cases, [&](const Case& other) {
    return other.host == 0 && other.op == result.op && other.variant == result.variant;
  });
  return found != report.cases.end() && found->device ? &*found : nullptr;
}

std::string Speedup(double baseline_nanos, double nanos) {
  return nanos > 0 ? absl::StrFormat("%.2fx", baseline_nanos / nanos) : "";
}

std::string ShareIfKnown(const std::optional<double>& share) {
  return share ? FormatShare(*share) : "";
}

void AddDeviceRow(const Report& report, const Case& result, TableBuilder& table) {
  const BenchmarkResult& device = *result.device;
  const Case* baseline = Baseline(report, result);
  const std::string parameters = DescribeParameters(device);
  const std::string operands =
      DescribeOperands(device) + (parameters.empty() ? "" : " ") + parameters;
  StartRow(report, result, table);
  table.Text("OPERANDS", Shortened(Printable(operands), kWidestOperands));
  table.Number("TIME", FormatNanos(device.timing.median_nanos));
  table.Number("±", FormatShare(device.timing.uncertainty));
  table.Number("SPEED", baseline == nullptr ? ""
                                            : Speedup(baseline->device->timing.median_nanos,
                                                      device.timing.median_nanos));
  table.Number("GB/S", FormatFigure(device.gigabytes_per_second));
  table.Number("OF COPY", ShareIfKnown(device.copy_share));
  table.Number("GFLOP/S", device.flops > 0 ? FormatFigure(device.gigaflops_per_second) : "");
  table.Number("OF FMA", ShareIfKnown(device.fma_share));
  table.Text("NOTES", absl::StrJoin(MarksOf(device), ", "));
}

void AddLoadRow(const Report& report, const Case& result, const LoadResult& load,
                TableBuilder& table) {
  std::string speedup;
  if (const Case* baseline = Baseline(report, result)) {
    const auto same = std::ranges::find(baseline->loads, load.level, &LoadResult::level);
    if (same != baseline->loads.end()) {
      speedup = Speedup(same->latency.p50_nanos, load.latency.p50_nanos);
    }
  }
  std::vector<std::string> notes = MarksOf(load);
  // At a fixed concurrency, a stall meets too few requests to show in a percentile.
  if (load.latency.max_nanos > std::max(kStallNanos, 10 * load.latency.p99_nanos)) {
    notes.push_back("max " + FormatNanos(load.latency.max_nanos));
  }
  if (load.unsent > 0) notes.push_back(absl::StrCat(load.unsent, " unsent"));
  if (!load.errors.empty()) notes.push_back(DescribeErrors(load));
  const bool at_rate = load.level.rate > 0;
  StartRow(report, result, table);
  table.Text("OPERANDS", load.level.operands);
  table.Number("CONC", at_rate ? "" : absl::StrCat(load.level.concurrency));
  table.Number("RATE", at_rate ? absl::StrFormat("%.9g", load.level.rate) : "");
  table.Number("REQ/S", FormatFigure(load.requests_per_second));
  table.Number("P50", FormatNanos(load.latency.p50_nanos));
  table.Number("SPEED", speedup);
  table.Number("P90", FormatNanos(load.latency.p90_nanos));
  table.Number("P99", FormatNanos(load.latency.p99_nanos));
  table.Number("BACKLOG", at_rate ? FormatNanos(load.split.backlog_nanos) : "");
  table.Number("WIRE", FormatNanos(load.split.wire_nanos));
  table.Number("QUEUE", FormatNanos(load.split.queue_nanos));
  table.Number("COPY", FormatNanos(load.split.copy_nanos));
  table.Number("COMPUTE", FormatNanos(load.split.compute_nanos));
  table.Number("ERRORS", absl::StrCat(load.error_count()));
  table.Text("NOTES", absl::StrJoin(notes, ", "));
}

void AddChangeRow(const Report& report, const Change& change, TableBuilder& table) {
  const Case& result = report.cases[change.case_index];
  std::string where = "on the device";
  if (change.load_index) {
    const LoadLevel& level = result.loads[*change.load_index].level;
    where = level.operands + ", " + DescribeLevel(level);
  }
  const auto format = [&](double value) {
    if (change.figure == "errors") return FormatShare(value);
    return change.figure == "throughput" ? FormatFigure(value) + "/s" : FormatNanos(value);
  };
  const double growth =
      change.figure == "errors" ? change.after - change.before : change.after / change.before - 1;
  StartRow(report, result, table);
  table.Text("MEASURED", where);
  table.Text("FIGURE", change.figure);
  table.Number("BEFORE", format(change.before));
  table.Number("NOW", format(change.after));
  table.Number("CHANGE", absl::StrFormat("%+.0f%%", 100 * growth));
  table.Number("NOISE", FormatShare(change.noise));
  table.Text("VERDICT", change.verdict == "worse" ? "WORSE" : change.verdict);
}

std::string Aligned(const Table& table) {
  std::vector<std::string> lines(1 + table.columns[0].cells.size());
  for (const Table::Column& column : table.columns) {
    size_t width = Width(column.name);
    for (const std::string& cell : column.cells) width = std::max(width, Width(cell));
    for (size_t i = 0; i < lines.size(); ++i) {
      const std::string& cell = i == 0 ? column.name : column.cells[i - 1];
      const std::string padding(width - Width(cell), ' ');
      absl::StrAppend(&lines[i], column.numeric ? padding + cell : cell + padding, "  ");
    }
  }
  for (std::string& line : lines) line.erase(line.find_last_not_of(' ') + 1);
  return absl::StrCat(table.title, "\n", absl::StrJoin(lines, "\n"), "\n");
}

}  // namespace

std::vector<Table> Tables(const Report& report) {
  TableBuilder device("On the device");
  TableBuilder round_trip("Round trip, and the mean time of each part");
  for (const Case& result : report.cases) {
    if (result.device) AddDeviceRow(report, result, device);
    for (const LoadResult& load : result.loads) AddLoadRow(report, result, load, round_trip);
  }
  std::vector<Table> tables;
  device.AppendTo(tables);
  round_trip.AppendTo(tables);
  if (!report.comparison) return tables;
  const std::vector<Change>& changes = report.comparison->changes;
  TableBuilder comparison(Printable("Against " + report.comparison->file));
  for (const Change& change : changes) {
    if (change.verdict != "same" || changes.size() <= kMostUnchangedRows) {
      AddChangeRow(report, change, comparison);
    }
  }
  comparison.AppendTo(tables);
  return tables;
}

std::string DescribeCeilings(const Report& report, int64_t host) {
  double copy = 0;
  std::map<std::string, double> fma;
  for (const Case& result : report.cases) {
    if (result.host != host || !result.device || !result.device->ceilings) continue;
    const BenchmarkResult::Ceilings& ceilings = *result.device->ceilings;
    copy = std::max(copy, ceilings.copy_gigabytes_per_second);
    double& best = fma[ceilings.fma_dtype];
    best = std::max(best, ceilings.fma_gigaflops_per_second);
  }
  if (fma.empty()) return "";
  std::string text = absl::StrCat("copy ", FormatFigure(copy), " GB/s");
  for (const auto& [dtype, rate] : fma) {
    absl::StrAppend(&text, ", ", dtype, " FMA ", FormatFigure(rate), " GFLOP/s");
  }
  return text;
}

std::string ToText(const Report& report) {
  std::string text;
  const auto add_line = [&text](std::string_view line) {
    absl::StrAppend(&text, Printable(line), "\n");
  };
  for (int64_t i = 0; i < std::ssize(report.hosts); ++i) {
    const Host& host = report.hosts[i];
    add_line(absl::StrCat(DescribeHost(host), ": ", DescribeHardware(host.platform), "; tensord ",
                          host.platform.version));
    const std::string ceilings = DescribeCeilings(report, i);
    if (!ceilings.empty()) add_line("  ceilings: " + ceilings);
  }
  for (const Table& table : Tables(report)) absl::StrAppend(&text, "\n", Aligned(table));
  const std::vector<std::string> remarks = Remarks(report);
  if (!remarks.empty()) add_line("");
  std::ranges::for_each(remarks, add_line);
  return text;
}

}  // namespace tensord::cli::bench
