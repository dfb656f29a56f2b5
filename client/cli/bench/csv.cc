#include "client/cli/bench/csv.h"

#include <optional>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/cli/bench/describe.h"
#include "client/cli/bench/text.h"

namespace tensord::cli::bench {
namespace {

// Builds a row and the header together, so that they cannot disagree.
class Row {
 public:
  // Cells stay empty while this is false.
  void set_present(bool present) { present_ = present; }

  void Text(std::string_view name, std::string_view text) { Add(name, CsvText(text)); }
  void Number(std::string_view name, std::optional<double> value) {
    Add(name, value ? absl::StrFormat("%.15g", *value) : "");
  }
  void Figure(std::string_view name, std::optional<double> value) {
    Add(name, value ? absl::StrFormat("%.9g", *value) : "");
  }
  void Flag(std::string_view name, bool value) { Add(name, value ? "true" : "false"); }

  std::string header() const { return header_.substr(1) + "\n"; }
  std::string cells() const { return cells_.substr(1) + "\n"; }

 private:
  void Add(std::string_view name, const std::string& cell) {
    absl::StrAppend(&header_, ",", name);
    absl::StrAppend(&cells_, ",", present_ ? cell : "");
  }

  bool present_ = true;
  std::string header_;
  std::string cells_;
};

void AddDevice(const BenchmarkResult& device, Row& row) {
  row.Text("shapes", DescribeOperands(device));
  row.Text("parameters", DescribeParameters(device));
  row.Figure("device_median_nanos", device.timing.median_nanos);
  row.Figure("device_p10_nanos", device.timing.p10_nanos);
  row.Figure("device_p90_nanos", device.timing.p90_nanos);
  row.Figure("device_first_nanos", device.timing.first_nanos);
  row.Number("device_runs", device.timing.runs);
  row.Figure("device_uncertainty", device.timing.uncertainty);
  row.Flag("device_stable", device.timing.stable);
  row.Flag("device_disturbed", device.interference.disturbed);
  row.Number("bytes", device.bytes);
  row.Number("flops", device.flops);
  row.Figure("gigabytes_per_second", device.gigabytes_per_second);
  row.Figure("gigaflops_per_second", device.gigaflops_per_second);
  row.Figure("copy_share", device.copy_share);
  row.Figure("fma_share", device.fma_share);
  row.set_present(device.ceilings.has_value());
  const auto ceilings = device.ceilings.value_or(BenchmarkResult::Ceilings());
  row.Figure("copy_ceiling_gigabytes_per_second", ceilings.copy_at_size_gigabytes_per_second);
  row.Figure("fma_ceiling_gigaflops_per_second", ceilings.fma_gigaflops_per_second);
}

void AddLoad(const LoadResult& load, Row& row) {
  const bool at_rate = load.level.rate > 0;
  row.Text("operands", load.level.operands);
  row.Number("concurrency", at_rate ? std::nullopt : std::optional(load.level.concurrency));
  row.Number("rate", at_rate ? std::optional(load.level.rate) : std::nullopt);
  row.Flag("poisson", load.level.poisson);
  row.Number("max_outstanding", load.max_outstanding);
  row.Figure("seconds", load.seconds);
  row.Figure("requests_per_second", load.requests_per_second);
  row.Figure("p50_nanos", load.latency.p50_nanos);
  row.Figure("p90_nanos", load.latency.p90_nanos);
  row.Figure("p99_nanos", load.latency.p99_nanos);
  row.Figure("max_nanos", load.latency.max_nanos);
  row.Figure("backlog_nanos", load.split.backlog_nanos);
  row.Figure("wire_nanos", load.split.wire_nanos);
  row.Figure("queue_nanos", load.split.queue_nanos);
  row.Figure("copy_nanos", load.split.copy_nanos);
  row.Figure("compute_nanos", load.split.compute_nanos);
  row.Number("answered", load.answered);
  row.Number("errors", load.error_count());
  row.Text("errors_by_reason", DescribeErrors(load));
  row.Number("unsent", load.unsent);
  row.Figure("latency_spread", load.latency_spread);
  row.Flag("stable", load.stable);
  row.Flag("overloaded", load.overloaded);
  row.Flag("client_bound", load.client_bound);
  row.Flag("disturbed", load.interference.disturbed);
}

Row MakeRow(const Report& report, const Host& host, const Case& result, const LoadResult* load) {
  Row row;
  row.Text("op", result.op);
  row.Text("address", host.address);
  row.Text("device", host.platform.device);
  row.Number("size", result.variant.size);
  row.Text("dtype", result.variant.dtype.value_or(""));
  row.Number("density", result.variant.density);
  row.set_present(result.device.has_value());
  AddDevice(result.device.value_or(BenchmarkResult()), row);
  row.set_present(load != nullptr);
  AddLoad(load != nullptr ? *load : LoadResult(), row);
  row.set_present(true);
  row.Text("failure", result.error);
  row.Text("hardware", host.platform.hardware);
  row.Number("threads", host.platform.threads);
  row.Text("server_version", host.platform.version);
  row.Text("server_build", host.platform.build);
  row.Text("client_version", report.client.version);
  row.Text("client_build", report.client.build);
  row.Text("seed", absl::StrCat(report.settings.seed));
  row.Number("warmup_seconds", report.settings.warmup_seconds);
  row.Text("started", report.started);
  row.Text("command", report.settings.command);
  return row;
}

}  // namespace

std::string ToCsv(const Report& report) {
  std::string text = MakeRow(report, {}, {}, nullptr).header();
  for (const Case& result : report.cases) {
    const Host& host = report.hosts[result.host];
    if (result.loads.empty()) text += MakeRow(report, host, result, nullptr).cells();
    for (const LoadResult& load : result.loads)
      text += MakeRow(report, host, result, &load).cells();
  }
  return text;
}

}  // namespace tensord::cli::bench
