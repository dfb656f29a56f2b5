#include "client/cli/bench/runner.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "client/cli/bench/describe.h"
#include "client/cli/errors.h"

namespace tensord::cli::bench {
namespace {

constexpr absl::Duration kConnectTimeout = absl::Seconds(5);
// What a killed client leaves on the server is gone after this long.
constexpr absl::Duration kLease = absl::Minutes(2);
constexpr double kSuiteSeconds = 45;
constexpr double kMostDeviceSeconds = 60;
constexpr double kUsualOutstanding = 256;
constexpr int64_t kLeastStableRuns = 10;
constexpr double kStableUncertainty = 0.05;

// The memory that one outstanding request holds.
double BytesPerRequest(const BenchmarkResult& device, const LoadLevel& level) {
  constexpr size_t kMostResultsListed = 16;
  double bytes = 1;
  for (const auto& result : device.results) bytes += result.size_bytes;
  if (device.results.size() >= kMostResultsListed) bytes = std::max<double>(bytes, device.bytes);
  if (level.operands == "inline") {
    for (const auto& operand : device.operands) bytes += operand.size_bytes;
  }
  return bytes;
}

// Few enough to fit in memory, and to be answered within about two seconds.
int64_t OutstandingLimit(double bytes_per_request, double nanos_per_request, const Host& host) {
  const double memory = std::min(0x1p30, host.memory_limit_bytes / 4.0);
  const double in_time = std::max(2e9 / std::max(nanos_per_request, 1.0), 4.0);
  return std::clamp(std::min(memory / bytes_per_request, in_time), 1.0, kUsualOutstanding);
}

std::string Bytes(double bytes) {
  return FormatBytes(static_cast<int64_t>(std::min(bytes, 0x1p62)));
}

absl::Status CheckFitsHere(double bytes) {
  const double memory = static_cast<double>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  if (bytes <= memory / 2) return absl::OkStatus();
  return Error(Reason::kTooLarge, "the requests would hold ", Bytes(bytes),
               ", over half of this machine's memory; send fewer at once, or use smaller or "
               "resident operands");
}

// Each outstanding request keeps its results until the next one replaces them.
absl::Status CheckFitsThere(const BenchmarkResult& device, double result_bytes, int64_t outstanding,
                            const Host& host) {
  double bytes = result_bytes * (outstanding + 1);
  for (const auto& operand : device.operands) bytes += operand.size_bytes;
  if (host.memory_limit_bytes == 0 || bytes <= host.memory_limit_bytes) return absl::OkStatus();
  return Error(Reason::kTooLarge, "the operands and ", outstanding + 1, " sets of results need ",
               Bytes(bytes), ", over the limit of ", FormatBytes(host.memory_limit_bytes),
               "; send fewer at once, or use smaller operands or --device-only");
}

// The user knows nothing of these RPCs.
std::string_view CauseOf(const absl::Status& status) {
  return absl::StripPrefix(absl::StripPrefix(status.message(), "Benchmark: "), "MakeOperands: ");
}

template <typename T>
std::vector<std::optional<T>> OrDefault(const std::vector<T>& values) {
  if (values.empty()) return {std::nullopt};
  return {values.begin(), values.end()};
}

}  // namespace

Runner::Runner(const Settings& settings, Arguments given, const CallOptions& options,
               std::function<void(std::string_view)> show)
    : settings_(settings),
      given_(std::move(given)),
      show_(std::move(show)),
      request_timeout_(options.timeout),
      options_{.allow_tf32 = settings.allow_tf32, .lease = kLease, .stop = options.stop} {
  // A suite gives each op an equal part of its time.
  const double usual =
      settings.ops.empty() ? std::min(kSuiteSeconds / 2 / AllOps().size(), 1.0) : 1;
  const double seconds = settings.seconds.value_or(usual);
  times_ = {.command = settings.command,
            .seed = settings.recipe.seed,
            .device_seconds = std::min(seconds, kMostDeviceSeconds),
            .load_seconds = seconds,
            .warmup_seconds = settings.warmup_seconds.value_or(std::min(seconds / 5, 1.0))};
  // Making operands and measuring ceilings take longer than any one request.
  const bool is_set = request_timeout_ != absl::InfiniteDuration();
  options_.timeout = absl::Seconds(times_.device_seconds) +
                     (is_set ? request_timeout_ + absl::Seconds(10) : absl::Minutes(10));
}

absl::Status Runner::AddServer(const Connection& connection, const std::string& device) {
  CallOptions options = options_;
  options.device = device;
  // The smallest measurement checks the device, and says which one "auto" is.
  const Arguments tiny = {{"x", Value(std::vector<float>{0})}};
  const absl::StatusOr<BenchmarkResult> probe = connection.Benchmark(
      "Flip", tiny, {.min_runs = 1, .max_runs = 1, .skip_ceilings = true}, options);
  if (absl::IsUnimplemented(probe.status())) {
    return absl::UnimplementedError("this tensord has no benchmark service; upgrade it");
  }
  if (!probe.ok()) {
    return {probe.status().code(), CauseOf(probe.status())};
  }
  ABSL_ASSIGN_OR_RETURN(const ServerInfo info, connection.Info(options));
  Host host = {connection.address(), probe->platform};
  for (const ServerInfo::Device& known : info.devices) {
    if (known.name == host.platform.device) host.memory_limit_bytes = known.memory_limit_bytes;
  }
  servers_.push_back({connection, std::move(host)});
  return absl::OkStatus();
}

absl::Status Runner::Connect(Report& report) {
  for (size_t i = 0; i < settings_.addresses.size(); ++i) {
    const std::string& address = settings_.addresses[i];
    show_(address.empty() ? "connecting" : "connecting to " + address);
    ABSL_ASSIGN_OR_RETURN(
        const Connection connection,
        Connection::Open(address, {.credentials = settings_.credentials[i],
                                   .connect_timeout = std::min(kConnectTimeout, request_timeout_),
                                   .stop = options_.stop}));
    for (const std::optional<std::string>& device : OrDefault(settings_.devices)) {
      ABSL_RETURN_IF_ERROR(
          WithContext(connection.address(), AddServer(connection, device.value_or(""))));
      report.hosts.push_back(servers_.back().host);
    }
  }
  report.settings = times_;
  return absl::OkStatus();
}

std::vector<Variant> Runner::Variants() const {
  std::vector<Variant> variants;
  for (const std::optional<DType>& dtype : OrDefault(settings_.dtypes)) {
    for (const std::optional<double>& density : OrDefault(settings_.densities)) {
      for (const std::optional<double>& size : OrDefault(settings_.sizes)) {
        variants.push_back({size, std::nullopt, density, settings_.recipe.skew,
                            settings_.recipe.whole_slices, settings_.allow_tf32});
        if (dtype) variants.back().dtype = DTypeName(*dtype);
      }
    }
  }
  return variants;
}

std::vector<LoadLevel> Runner::Levels() const {
  std::vector<LoadLevel> levels;
  if (settings_.device_only) return levels;
  std::vector<double> concurrencies = settings_.concurrencies;
  std::vector<std::string> kinds = settings_.operands;
  const bool names_a_load = !concurrencies.empty() || !settings_.rates.empty();
  if (!names_a_load) concurrencies = {1};
  if (kinds.empty()) {
    kinds = {"resident"};
    if (!names_a_load && settings_.ops.size() == 1 && Variants().size() == 1) {
      kinds.emplace_back("inline");
    }
  }
  for (const std::string& kind : kinds) {
    for (double count : concurrencies) levels.push_back({kind, static_cast<int64_t>(count)});
    for (double rate : settings_.rates) levels.push_back({kind, 0, rate, settings_.poisson});
  }
  return levels;
}

absl::Status Runner::AddLoad(Workload& workload, const LoadLevel& level, const std::string& heading,
                             Case& result) {
  const std::string doing = absl::StrCat(heading, ": ", level.operands, ", ", DescribeLevel(level));
  show_(doing);
  const Server& server = servers_[result.host];
  const double nanos = result.device->timing.median_nanos;
  const double bytes = BytesPerRequest(*result.device, level);
  const int64_t outstanding =
      level.rate == 0
          ? level.concurrency
          : settings_.max_outstanding.value_or(OutstandingLimit(bytes, nanos, server.host));
  if (level.operands == "inline") {
    const bool was_asked = !settings_.operands.empty();
    absl::Status ready = CheckFitsHere(bytes * outstanding);
    if (ready.ok()) {
      ready = workload.PrepareInline(was_asked ? absl::InfiniteDuration() : absl::Seconds(1));
    }
    if (!was_asked && (absl::IsDeadlineExceeded(ready) || absl::IsResourceExhausted(ready))) {
      result.note =
          "Inline operands are left out, since they are slow or large. "
          "Ask for them with --operands inline.";
      return absl::OkStatus();
    }
    ABSL_RETURN_IF_ERROR(ready);
  } else {
    ABSL_RETURN_IF_ERROR(CheckFitsThere(*result.device, bytes, outstanding, server.host));
  }
  const bool may_extend = !settings_.seconds && !settings_.ops.empty();
  const LoadPlan plan = {
      .level = level,
      .max_outstanding = outstanding,
      .warmup_seconds = times_.warmup_seconds,
      .seconds = times_.load_seconds,
      .most_seconds = may_extend ? 2 * times_.load_seconds : 0,
      .seed = times_.seed,
      .stop = options_.stop,
      .progress = [&](double share) { show_(absl::StrFormat("%s  %.0f%%", doing, 100 * share)); }};
  const absl::Duration timeout =
      request_timeout_ != absl::InfiniteDuration()
          ? request_timeout_
          : absl::Seconds(30) + 10 * outstanding * absl::Nanoseconds(nanos);
  ABSL_ASSIGN_OR_RETURN(LoadResult load, workload.Load(plan, timeout));
  if (options_.stop.stop_requested()) return CallCancelled();
  result.loads.push_back(std::move(load));
  if (!result.loads.back().errors.contains("UNAVAILABLE")) return absl::OkStatus();
  // A server that has come back is a finding, and one that has not is a failure.
  return server.connection.Info({.timeout = kConnectTimeout, .stop = options_.stop}).status();
}

absl::Status Runner::TryToMeasure(Case& result, const std::string& heading) {
  const Server& server = servers_[result.host];
  // A program is registered, as by a caller who cares for its speed.
  std::optional<Program> registered;
  if (settings_.program) {
    registered =
        server.connection.Register(*settings_.program, options_).value_or(*settings_.program);
  }
  const absl::Cleanup unregister = [&] {
    if (registered)
      server.connection.Unregister(*registered, {.timeout = kConnectTimeout}).IgnoreError();
  };
  ABSL_ASSIGN_OR_RETURN(const OpSchema* op, registered ? &registered->schema() : FindOp(result.op));
  CallOptions options = options_;
  options.device = server.host.platform.device;
  OperandRecipe recipe = settings_.recipe;
  recipe.size = result.variant.size;
  recipe.dtype = ParseDType(result.variant.dtype.value_or(""));
  recipe.density = result.variant.density;
  recipe.arguments = given_;

  show_(heading + ": preparing operands");
  ABSL_ASSIGN_OR_RETURN(Workload workload,
                        Workload::Create(server.connection, *op, std::move(recipe), options));
  show_(heading + ": on the device");
  // Stopping at the first stable moment would hide how far the time wanders.
  ABSL_ASSIGN_OR_RETURN(
      result.device,
      workload.TimeOnDevice({.max_time = absl::Seconds(times_.device_seconds), .tolerance = 0}));
  BenchmarkResult::Timing& timing = result.device->timing;
  timing.stable = timing.runs >= kLeastStableRuns && timing.uncertainty <= kStableUncertainty;
  absl::Status first_error;
  for (const LoadLevel& level : Levels()) {
    const absl::Status status = AddLoad(workload, level, heading, result);
    first_error.Update(
        WithContext(absl::StrCat(level.operands, ", ", DescribeLevel(level)), status));
    if (options_.stop.stop_requested() || (!status.ok() && ReasonOf(status).empty())) break;
  }
  return first_error;
}

absl::Status Runner::Measure(Case& result, const std::string& heading) {
  Server& server = servers_[result.host];
  const std::string where = servers_.size() > 1 ? " at " + DescribeHost(server.host) : "";
  absl::Status status = server.lost;
  if (status.ok()) {
    status = TryToMeasure(result, absl::StrCat(heading, " ", DescribeCase(result), where));
  }
  // Only the server's own refusals carry a reason.
  if (absl::IsUnavailable(status) && ReasonOf(status).empty()) server.lost = status;
  const bool is_missing = HasReason(status, Reason::kUnsupportedDtype);
  if (settings_.ops.empty() && is_missing) {
    result.note = absl::StrCat("Left out: ", CauseOf(status));
    return absl::OkStatus();
  }
  result.error = CauseOf(status);
  return {status.code(), absl::StrCat(DescribeCase(result), where, ": ", result.error)};
}

absl::Status Runner::Run(const std::vector<const OpSchema*>& ops, Report& report) {
  const std::vector<Variant> variants = Variants();
  const size_t count = ops.size() * variants.size() * servers_.size();
  absl::Status first_error;
  // Hosts take turns, so that whatever changes over time meets them alike.
  for (size_t i = 0; i < count; ++i) {
    const size_t pair = i / servers_.size();
    Case result = {.op = std::string(ops[pair / variants.size()]->snake_name),
                   .variant = variants[pair % variants.size()],
                   .host = static_cast<int64_t>(i % servers_.size())};
    const absl::Status status = Measure(result, absl::StrCat("[", i + 1, "/", count, "]"));
    if (options_.stop.stop_requested()) {
      result.error.clear();
      if (result.device) report.cases.push_back(std::move(result));
      return CallCancelled();
    }
    first_error.Update(status);
    report.cases.push_back(std::move(result));
  }
  return first_error;
}

Case Runner::Repeat(const Report& report, int64_t case_index) {
  const Case& first = report.cases[case_index];
  Case again = {.op = first.op, .variant = first.variant, .host = first.host};
  Measure(again, "[checking]").IgnoreError();
  return again;
}

}  // namespace tensord::cli::bench
