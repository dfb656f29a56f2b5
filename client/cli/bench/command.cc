#include "client/cli/bench/command.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <optional>
#include <set>
#include <thread>
#include <utility>

#include "absl/time/clock.h"
#include "client/cli/bench/compare.h"
#include "client/cli/bench/csv.h"
#include "client/cli/bench/describe.h"
#include "client/cli/bench/html.h"
#include "client/cli/bench/report_json.h"
#include "client/cli/bench/runner.h"
#include "client/cli/bench/tables.h"
#include "client/cli/bench/text.h"
#include "client/cli/commands.h"
#include "client/cli/errors.h"
#include "client/cli/interrupt.h"

namespace tensord::cli::bench {
namespace {

// A figure counts as worse only if it is so in this many more measurements too.
constexpr int kChecks = 2;

struct Output {
  std::string path;
  std::string (*render)(const Report& report);
};

std::vector<Output> OutputsOf(const Settings& settings) {
  std::vector<Output> outputs = {
      {settings.json_path, ToJson}, {settings.csv_path, ToCsv}, {settings.html_path, ToHtml}};
  std::erase_if(outputs, [](const Output& output) { return output.path.empty(); });
  if (std::ranges::count(outputs, kStandardOutput, &Output::path) == 0) {
    outputs.push_back({std::string(kStandardOutput), ToText});
  }
  return outputs;
}

absl::Status CheckOutputs(const Settings& settings) {
  const auto resolved = [](const std::string& path) {
    std::error_code ignored;
    return std::filesystem::weakly_canonical(std::filesystem::absolute(path, ignored), ignored);
  };
  std::set<std::filesystem::path> taken;
  std::vector<std::string> inputs = settings.credentials;
  inputs.insert(inputs.end(), {settings.compare_path, settings.report_path});
  for (const std::string& path : inputs) {
    if (!path.empty()) taken.insert(resolved(path));
  }
  for (const Output& output : OutputsOf(settings)) {
    if (output.path == kStandardOutput) continue;
    ABSL_RETURN_IF_ERROR(WithContext(output.path, StagedFile::Create(output.path).status()));
    if (!taken.insert(resolved(output.path)).second) {
      return Invalid(output.path, " is named twice; give each output a file of its own");
    }
  }
  return absl::OkStatus();
}

// Replaces no file until all are written.
absl::Status WriteFiles(const Settings& settings, const Report& report) {
  std::vector<std::pair<std::string, std::unique_ptr<StagedFile>>> staged;
  for (const Output& output : OutputsOf(settings)) {
    if (output.path == kStandardOutput) continue;
    ABSL_ASSIGN_OR_RETURN(auto file, InContext(output.path, StagedFile::Create(output.path)));
    file->sink() << output.render(report);
    ABSL_RETURN_IF_ERROR(WithContext(output.path, file->Close()));
    staged.emplace_back(output.path, std::move(file));
  }
  for (const auto& [path, file] : staged) ABSL_RETURN_IF_ERROR(WithContext(path, file->Commit()));
  return absl::OkStatus();
}

absl::Status Print(const Settings& settings, const Report& report, Sink& out) {
  for (const Output& output : OutputsOf(settings)) {
    if (output.path == kStandardOutput) out << output.render(report);
  }
  return out.Flush();
}

absl::StatusOr<Report> ReadReport(const std::string& path) {
  ABSL_ASSIGN_OR_RETURN(const FileBytes file, InContext(path, ReadFile(path)));
  return InContext(path, FromJson(file.bytes));
}

bool HasFigures(const Report& report) {
  return std::ranges::any_of(report.cases, [](const Case& c) { return c.device.has_value(); });
}

absl::Status NothingMatches(const std::string& path, const Report& old) {
  if (!HasFigures(old)) return Invalid(path, " holds no figures to compare with");
  return Invalid("nothing in ", path, " matches this run, which needs the same op, operands, ",
                 "parameters and device; it was made by `", old.settings.command, "`");
}

// Without a name, all ops; or beside an older report, those that it has.
absl::StatusOr<std::vector<const OpSchema*>> ChooseOps(const Settings& settings,
                                                       const std::optional<Report>& old) {
  const auto is_comparable = [&](const OpSchema* op) {
    return !old || std::ranges::any_of(old->cases, [&](const Case& result) {
      return result.device && result.op == op->snake_name;
    });
  };
  std::vector<const OpSchema*> ops = settings.ops;
  if (ops.empty()) {
    for (const OpSchema& op : AllOps()) {
      if (is_comparable(&op)) ops.push_back(&op);
    }
  }
  if (std::ranges::none_of(ops, is_comparable)) return NothingMatches(settings.compare_path, *old);
  return ops;
}

// Draws over the last line of standard error, if that is a terminal.
void ShowStatus(std::string_view text) {
  winsize terminal = {};
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &terminal) != 0) return;
  const size_t width = terminal.ws_col > 10 ? terminal.ws_col : 80;
  std::fprintf(stderr, "\r\x1b[K%s", Shortened(Printable(text), width - 1).c_str());
}

// A moment's noise does not come back; a regression does.
void CheckSuspects(const Report& old, double threshold, Runner& runner, Report& report) {
  for (int check = 0; check < kChecks; ++check) {
    const Comparison comparison = Compare(old, report, threshold);
    for (int64_t index : SuspectCases(comparison)) {
      KeepBetter(comparison, index, runner.Repeat(report, index), report.cases[index]);
    }
  }
}

// Returns the first error; `report` holds whatever could be measured.
absl::Status Measure(const Invocation& invocation, const std::optional<Report>& old, Report& report,
                     Sink& out) {
  const Settings& settings = invocation.bench;
  ABSL_ASSIGN_OR_RETURN(const std::vector<const OpSchema*> ops, ChooseOps(settings, old));
  Arguments given;
  if (invocation.op != nullptr) {
    ABSL_ASSIGN_OR_RETURN(given, ReadArguments(invocation));
    if (!settings.recipe_flag.empty() && !LacksOperands(*invocation.op, given)) {
      return Invalid(settings.recipe_flag, " is for operands to make, but all are given",
                     settings.recipe_flag == "--dtype" ? "; convert one as in float32:FILE" : "");
    }
  }
  report.started = absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", absl::Now(), absl::UTCTimeZone());
  report.client = {TENSORD_VERSION, TENSORD_BUILD, std::thread::hardware_concurrency()};

  // Declared first, because it must outlast the last releases.
  const CancellableScope scope;
  CallOptions options = invocation.options;
  options.stop = CancellableScope::token();
  Runner runner(settings, std::move(given), options, ShowStatus);
  absl::Status status = runner.Connect(report);
  if (status.ok()) status = runner.Run(ops, report);
  if (old) CheckSuspects(*old, settings.threshold, runner, report);
  ShowStatus("");
  // A table of what is done helps; a report that looks whole would not.
  if (options.stop.stop_requested() && HasFigures(report) &&
      OutputsOf(settings).back().render == ToText) {
    Print(settings, report, out).IgnoreError();
  }
  return status;
}

absl::Status Verdict(const Comparison& comparison, const Report& old, const Report& report) {
  if (comparison.changes.empty()) return NothingMatches(comparison.file, old);
  const auto worse = std::ranges::find(comparison.changes, "worse", &Change::verdict);
  if (worse == comparison.changes.end()) return absl::OkStatus();
  const int64_t count = CountVerdicts(comparison, "worse");
  absl::Status status = absl::FailedPreconditionError(
      absl::StrCat(count, " of ", comparison.changes.size(), " figures ", count == 1 ? "is" : "are",
                   " worse than in ", comparison.file, ", ", count == 1 ? "" : "such as ", "the ",
                   worse->figure, " of ", DescribeCase(report.cases[worse->case_index])));
  SetReason(status, kRegression);
  return status;
}

absl::Status FirstFailure(const Report& report) {
  for (const Case& result : report.cases) {
    if (!result.error.empty())
      return absl::UnknownError(DescribeCase(result) + ": " + result.error);
  }
  return absl::OkStatus();
}

absl::Status Run(const Invocation& invocation, Sink& out) {
  const Settings& settings = invocation.bench;
  ABSL_RETURN_IF_ERROR(CheckOutputs(settings));
  std::optional<Report> old;
  if (!settings.compare_path.empty()) {
    ABSL_ASSIGN_OR_RETURN(old, ReadReport(settings.compare_path));
  }
  Report report;
  absl::Status status;
  if (settings.report_path.empty()) {
    status = Measure(invocation, old, report, out);
    if (!status.ok() && !HasFigures(report)) return status;
  } else {
    ABSL_ASSIGN_OR_RETURN(report, ReadReport(settings.report_path));
    // A case that has stopped working must not pass a comparison.
    if (old) status = FirstFailure(report);
  }
  if (old) {
    report.comparison = Compare(*old, report, settings.threshold);
    report.comparison->file = settings.compare_path;
    status.Update(Verdict(*report.comparison, *old, report));
  }
  // Neither failure may cost the other's figures.
  absl::Status written = WriteFiles(settings, report);
  written.Update(Print(settings, report, out));
  return written.ok() ? status : written;
}

}  // namespace

absl::Status RunBench(const Invocation& invocation, Sink& out) {
  absl::Status status = Run(invocation, out);
  if (status.ok()) return status;
  absl::Status harmless(status.code(), Printable(status.message()));
  if (ReasonOf(status) == kRegression) SetReason(harmless, kRegression);
  return harmless;
}

}  // namespace tensord::cli::bench
