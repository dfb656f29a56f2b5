#include "client/cli/bench/report_json.h"

#include <algorithm>

#include "absl/strings/strip.h"
#include "client/cli/errors.h"
#include "codec/encoding.h"
#include "nlohmann/json.hpp"

namespace nlohmann {

template <typename T>
struct adl_serializer<std::optional<T>> {
  static void to_json(ordered_json& json, const std::optional<T>& value) {
    if (value) json = *value;
  }
  static void from_json(const ordered_json& json, std::optional<T>& value) {
    if (!json.is_null()) value = json.get<T>();
  }
};

}  // namespace nlohmann

// A key that is missing takes its default, so that a version of the format can gain keys.
#define TENSORD_JSON NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT

namespace tensord::inline client {

TENSORD_JSON(BenchmarkResult::Platform, device, hardware, threads, version, build)
TENSORD_JSON(BenchmarkResult::TensorSummary, name, dtype, shape, layout, nnz, unsorted, size_bytes)
TENSORD_JSON(BenchmarkResult::Timing, median_nanos, min_nanos, p10_nanos, p90_nanos, max_nanos,
             first_nanos, runs, uncertainty, stable, operands_cached)
TENSORD_JSON(BenchmarkResult::Ceilings, copy_gigabytes_per_second,
             copy_at_size_gigabytes_per_second, fma_gigaflops_per_second, fma_dtype, disturbed)
TENSORD_JSON(BenchmarkResult::Interference, disturbed, other_calls, other_process_share)
TENSORD_JSON(BenchmarkResult, operands, results, parameters, timing, bytes, flops,
             gigabytes_per_second, gigaflops_per_second, ceilings, copy_share, fma_share,
             interference)

}  // namespace tensord::inline client

namespace tensord::cli::bench {

TENSORD_JSON(Host, address, platform, memory_limit_bytes)
TENSORD_JSON(LoadLevel, operands, concurrency, rate, poisson)
TENSORD_JSON(Latency, p50_nanos, p90_nanos, p99_nanos, max_nanos)
TENSORD_JSON(Split, backlog_nanos, wire_nanos, queue_nanos, copy_nanos, compute_nanos)
TENSORD_JSON(LoadResult, level, max_outstanding, seconds, answered, errors, unsent,
             requests_per_second, latency, split, latency_spread, throughput_spread, stable,
             overloaded, client_cores, client_bound, interference)
TENSORD_JSON(Variant, size, dtype, density, skew, whole_slices, allow_tf32)
TENSORD_JSON(Case, op, variant, host, device, loads, note, error)
TENSORD_JSON(Change, case_index, load_index, figure, before, after, noise, verdict)
TENSORD_JSON(Comparison, file, changes, unmatched, left_out, hardware_differs)
TENSORD_JSON(Report::Client, version, build, processors)
TENSORD_JSON(Report::Settings, command, seed, device_seconds, load_seconds, warmup_seconds)
TENSORD_JSON(Report, started, client, settings, hosts, cases)

namespace {

using Json = nlohmann::ordered_json;

constexpr std::string_view kFormat = "tensorctl-bench";
constexpr int kVersion = 1;

absl::Status NotAReport(std::string_view why) {
  return Invalid("this is not a report of `tensorctl bench --json`: ", why);
}

// Sums of these cannot overflow.
bool HasSaneCounts(const LoadResult& load) {
  constexpr int64_t kMost = int64_t{1} << 48;
  const auto is_sane = [](int64_t count) { return count >= 0 && count <= kMost; };
  return is_sane(load.answered) && load.errors.size() < 1000 &&
         std::ranges::all_of(load.errors, [&](const auto& error) { return is_sane(error.second); });
}

}  // namespace

std::string ToJson(const Report& report) {
  Json json;
  json["format"] = kFormat;
  json["format_version"] = kVersion;
  to_json(json, report);
  if (report.comparison) json["comparison"] = *report.comparison;
  return json.dump(1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + "\n";
}

absl::StatusOr<Report> FromJson(std::string_view text) {
  ABSL_RETURN_IF_ERROR(RefuseUtf16(text));
  // The library copies nested values by recursion.
  constexpr int kMostDepth = 16;
  bool too_deep = false;
  const auto check_depth = [&](int depth, Json::parse_event_t, Json&) {
    too_deep |= depth > kMostDepth;
    return !too_deep;
  };
  const Json json = Json::parse(text, check_depth, /*allow_exceptions=*/false);
  if (too_deep) return NotAReport("it is nested too deeply");
  if (json.is_discarded()) return NotAReport(text.empty() ? "it is empty" : "it is not whole JSON");
  Report report;
  try {
    if (!json.contains("format") || json["format"] != kFormat) {
      return NotAReport(R"(it lacks "format":"tensorctl-bench")");
    }
    if (const int64_t version = json.at("format_version"); version != kVersion) {
      return Invalid("the report has format version ", version, ", and this tensorctl reads ",
                     kVersion, "; use the tensorctl that wrote it");
    }
    json.get_to(report);
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();
    return Invalid("the report is damaged: ", what.substr(what.find("] ") + 2));
  }
  for (const Case& result : report.cases) {
    if (result.host < 0 || result.host >= std::ssize(report.hosts) ||
        (!result.device && !result.loads.empty()) ||
        !std::ranges::all_of(result.loads, HasSaneCounts)) {
      return Invalid("the report is damaged: a case of ", Quoted(result.op),
                     " contradicts the rest");
    }
  }
  return report;
}

}  // namespace tensord::cli::bench
