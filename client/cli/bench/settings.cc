#include "client/cli/bench/settings.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "client/cli/bench/sweep.h"
#include "client/cli/bench/text.h"
#include "client/cli/command_line.h"
#include "client/cli/display.h"
#include "client/cli/errors.h"

namespace tensord::cli::bench {
namespace {

constexpr double kMostOutstanding = 4096;

template <typename T>
absl::Status Set(T& setting, std::string_view text, const Bounds& bounds) {
  ABSL_ASSIGN_OR_RETURN(setting, ParseAmount(text, bounds));
  return absl::OkStatus();
}

template <typename T, typename Value>
absl::Status Set(T& setting, Value value) {
  setting = value;
  return absl::OkStatus();
}

template <typename T>
void AddOnce(std::vector<T>& list, const T& item) {
  if (std::find(list.begin(), list.end(), item) == list.end()) list.push_back(item);
}

absl::Status AddSweep(std::vector<double>& list, std::string_view text, const Bounds& bounds,
                      double factor) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<double> values, ParseSweep(text, bounds, factor));
  for (double value : values) AddOnce(list, value);
  return absl::OkStatus();
}

absl::Status SetPath(std::string& path, std::string_view text) {
  if (text.empty()) return Invalid("the name of the file is empty");
  return path.empty() ? Set(path, text) : Invalid("give it once");
}

absl::StatusOr<DType> ReadDType(std::string_view text) {
  if (const std::optional<DType> dtype = ParseDType(text)) return *dtype;
  return Invalid(Quoted(text), " is not a dtype, such as float32, bfloat16 or int64");
}

absl::Status AddDTypes(std::string_view text, Settings& settings) {
  for (std::string_view name : absl::StrSplit(text, ',')) {
    ABSL_ASSIGN_OR_RETURN(const DType dtype, ReadDType(name));
    AddOnce(settings.dtypes, dtype);
  }
  return absl::OkStatus();
}

absl::Status AddShape(std::string_view text, Settings& settings) {
  const size_t mark = text.find_first_of("=:");
  ABSL_ASSIGN_OR_RETURN(const std::vector<int64_t> sizes, ParseShape(text.substr(mark + 1)));
  const Shape shape(sizes.begin(), sizes.end());
  if (mark == text.npos) {
    settings.shapes.push_back(shape);
  } else if (!settings.recipe.shapes.emplace(text.substr(0, mark), shape).second) {
    return Invalid(Quoted(text.substr(0, mark)), " has two shapes");
  }
  return absl::OkStatus();
}

absl::Status AddOperands(std::string_view text, Settings& settings) {
  for (std::string_view kind : absl::StrSplit(text, ',')) {
    if (kind != "resident" && kind != "inline") {
      return Invalid(Quoted(kind), " is neither resident nor inline");
    }
    AddOnce(settings.operands, std::string(kind));
  }
  return absl::OkStatus();
}

absl::Status AddDevices(std::string_view text, Settings& settings) {
  for (std::string_view name : absl::StrSplit(text, ',')) {
    AddOnce(settings.devices, std::string(name));
  }
  return absl::OkStatus();
}

constexpr std::string_view kWhere = "WHERE";
constexpr std::string_view kOperands = "OPERANDS";
constexpr std::string_view kLoad = "LOAD";
constexpr std::string_view kOutput = "OUTPUT";

using Text = std::string_view;

constexpr auto kFlags = std::to_array<Flag>({
    {kWhere, "--address", "ADDRESS",
     "HOST:PORT or unix:PATH; repeat it to compare servers. Default: $TENSORD_ADDRESS, else "
     "the connection file's, else localhost:50051.",
     [](Text text, Settings& s) { return Set(s.addresses.emplace_back(), text); }},
    {kWhere, "--credentials", "FILE",
     "A connection file: one for all servers, or one for each, in order. Default, and for '': "
     "$TENSORD_CREDENTIALS.",
     [](Text text, Settings& s) { return Set(s.credentials.emplace_back(), text); }},
    {kWhere, "--device", "NAME,...", "cpu or cuda:N. Default: the first GPU, else the CPU.",
     AddDevices},
    {kWhere, "--allow-tf32", "", "Let a GPU round the factors of float32 products to TF32.",
     [](Text, Settings& s) { return Set(s.allow_tf32, true); }},

    {kOperands, "--size", "SWEEP", "About how many elements the largest operand or result has.",
     [](Text text, Settings& s) { return AddSweep(s.sizes, text, {1, 0x1p50, true}, 4); }},
    {kOperands, "--shape", "[NAME=]SHAPE",
     "An operand's shape, such as a=8x64; repeat it for others. Those left out follow.", AddShape},
    {kOperands, "--dtype", "DTYPE,...", "Of the values. Default: float32.", AddDTypes},
    {kOperands, "--index-dtype", "DTYPE", "Of indices. Default: int64.",
     [](Text text, Settings& s) -> absl::Status {
       ABSL_ASSIGN_OR_RETURN(s.recipe.index_dtype, ReadDType(text));
       return absl::OkStatus();
     }},
    {kOperands, "--density", "SWEEP", "The share of elements that are stored or nonzero.",
     [](Text text, Settings& s) { return AddSweep(s.densities, text, {0, 1}, 10); }},
    {kOperands, "--sparse-layout", "coo|csr", "Default: csr for a matrix.",
     [](Text text, Settings& s) {
       if (text != "coo" && text != "csr") return Invalid(Quoted(text), " is neither coo nor csr");
       return Set(s.recipe.layout, text == "coo" ? Storage::kCoo : Storage::kCsr);
     }},
    {kOperands, "--unsorted", "", "Shuffle sparse entries, and indices that would rise.",
     [](Text, Settings& s) { return Set(s.recipe.unsorted, true); }},
    {kOperands, "--skew", "NUMBER", "From 0 to 1: crowd indices towards the first positions.",
     [](Text text, Settings& s) { return Set(s.recipe.skew, text, {0, 1}); }},
    {kOperands, "--whole-slices", "", "Make a gather or scatter move whole rows.",
     [](Text, Settings& s) { return Set(s.recipe.whole_slices, true); }},
    {kOperands, "--list-length", "INT", "The number of tensors in a list operand.",
     [](Text text, Settings& s) { return Set(s.recipe.list_length, text, {1, 1024, true}); }},

    {kLoad, "--operands", "resident,inline",
     "Whether operands and results stay on the server, or travel with each request.", AddOperands},
    {kLoad, "--concurrency", "SWEEP", "Keep this many requests outstanding. Default: 1.",
     [](Text text, Settings& s) {
       return AddSweep(s.concurrencies, text, {1, kMostOutstanding, true}, 2);
     }},
    {kLoad, "--rate", "SWEEP",
     "Send this many requests a second, whatever the server does. Latency counts from the time "
     "that each was due.",
     [](Text text, Settings& s) { return AddSweep(s.rates, text, {0.1, 1e7}, 2); }},
    {kLoad, "--poisson", "", "Space the requests of --rate at random, not evenly.",
     [](Text, Settings& s) { return Set(s.poisson, true); }},
    {kLoad, "--max-outstanding", "INT", "At a rate. Default: 256, or fewer if they are large.",
     [](Text text, Settings& s) {
       return Set(s.max_outstanding, text, {1, kMostOutstanding, true});
     }},
    {kLoad, "--device-only", "", "Time the op on the device, and send no load.",
     [](Text, Settings& s) { return Set(s.device_only, true); }},
    {kLoad, "--duration", "SECONDS", "Of each measurement. Default: about 1.",
     [](Text text, Settings& s) { return Set(s.seconds, text, {0.001, 86400}); }},
    {kLoad, "--warmup", "SECONDS", "Before each load. Default: a fifth of the duration, up to 1.",
     [](Text text, Settings& s) { return Set(s.warmup_seconds, text, {0, 3600}); }},
    {kLoad, "--seed", "INT", "Of the operands, and of --poisson. Default: 0.",
     [](Text text, Settings& s) {
       return absl::SimpleAtoi(text, &s.recipe.seed)
                  ? absl::OkStatus()
                  : Invalid(Quoted(text), " is not a whole number from 0 to 2^64 - 1");
     }},

    {kOutput, "--json", "[FILE]", "Write the report as JSON. Default: to standard output.",
     [](Text text, Settings& s) { return SetPath(s.json_path, text); }},
    {kOutput, "--csv", "[FILE]", "Write it as CSV.",
     [](Text text, Settings& s) { return SetPath(s.csv_path, text); }},
    {kOutput, "--html", "[FILE]", "Write it as one page with charts.",
     [](Text text, Settings& s) { return SetPath(s.html_path, text); }},
    {kOutput, "--compare", "OLD.json", "Exit with 3 if a figure is worse than in that report.",
     [](Text text, Settings& s) { return SetPath(s.compare_path, text); }},
    {kOutput, "--threshold", "PERCENT", "The loss to accept on top of the noise. Default: 10.",
     [](Text text, Settings& s) -> absl::Status {
       ABSL_ASSIGN_OR_RETURN(const double percent,
                             ParseAmount(absl::StripSuffix(text, "%"), {0, 10000}));
       return Set(s.threshold, percent / 100);
     }},
    {kOutput, "--report", "FILE.json", "Show or compare a saved report, instead of measuring.",
     [](Text text, Settings& s) { return SetPath(s.report_path, text); }},
});

absl::Status FindOps(Invocation& invocation) {
  invocation.bench.program = invocation.program;
  if (invocation.program) invocation.bench.ops = {invocation.op};
  for (const std::string& word : invocation.subjects) {
    ABSL_ASSIGN_OR_RETURN(const OpSchema* op, OpNamed(word));
    AddOnce(invocation.bench.ops, op);
  }
  if (invocation.bench.ops.size() == 1) return absl::OkStatus();
  invocation.op = nullptr;
  for (const auto& [name, texts] : invocation.fields) {
    if (!texts.empty()) return Invalid(ParameterFlag(name), " needs one op");
  }
  return absl::OkStatus();
}

absl::Status CheckUnset(const char* variable) {
  const char* value = std::getenv(variable);
  if (value == nullptr || *value == '\0') return absl::OkStatus();
  return Invalid("$", variable, " would override all of the connection files; unset it");
}

absl::Status PairServers(Invocation& invocation) {
  std::vector<std::string>& addresses = invocation.bench.addresses;
  std::vector<std::string>& files = invocation.bench.credentials;
  // These two may also come before the command.
  if (!invocation.address.empty()) addresses.insert(addresses.begin(), invocation.address);
  if (!invocation.credentials.empty()) files.insert(files.begin(), invocation.credentials);
  // Either would send one server's token to another.
  if (files.size() > 1) {
    if (addresses.empty()) {
      ABSL_RETURN_IF_ERROR(CheckUnset("TENSORD_ADDRESS"));
    }
    ABSL_RETURN_IF_ERROR(CheckUnset("TENSORD_TOKEN"));
  }
  const size_t count = std::max({addresses.size(), files.size(), size_t{1}});
  for (std::vector<std::string>* list : {&addresses, &files}) {
    if (list->size() <= 1) list->resize(count, list->empty() ? "" : list->front());
  }
  if (addresses.size() == files.size()) return absl::OkStatus();
  return Invalid("give --credentials once, or once for each --address");
}

absl::Status NameShapes(Settings& settings) {
  if (settings.shapes.empty() && settings.recipe.shapes.empty()) return absl::OkStatus();
  if (settings.ops.size() != 1) return Invalid("--shape needs one op; for several, use --size");
  size_t named = 0;
  for (const ParameterSchema& parameter : settings.ops[0]->parameters) {
    if (IsOperand(parameter) && named < settings.shapes.size() &&
        settings.recipe.shapes.emplace(parameter.name, settings.shapes[named]).second) {
      ++named;
    }
  }
  if (named == settings.shapes.size()) return absl::OkStatus();
  return Invalid("there are more shapes than ", settings.ops[0]->snake_name,
                 " has operands; name each, as in --shape x=8x64");
}

}  // namespace

std::span<const Flag> Flags() { return kFlags; }

absl::Status Apply(const Flag& flag, std::string_view text, Settings& settings) {
  if (flag.group == kOperands) settings.recipe_flag = flag.name;
  return flag.store(text, settings);
}

void FillInOutputs(std::span<std::string> words) {
  const auto is_file = [](const std::string& word) {
    return word == kStandardOutput || !(word.starts_with('-') || OpNamed(word).ok());
  };
  for (size_t i = 0; i < words.size(); ++i) {
    if (words[i] != "--json" && words[i] != "--csv" && words[i] != "--html") continue;
    if (i + 1 == words.size() || !is_file(words[i + 1])) {
      absl::StrAppend(&words[i], "=", kStandardOutput);
    }
  }
}

std::string CommandLineOf(std::span<const std::string> words) {
  constexpr size_t kLongestWord = 200;
  std::string line = "tensorctl";
  for (const std::string& word : words) {
    absl::StrAppend(&line, " ", ShellQuoted(Shortened(Printable(word), kLongestWord)));
  }
  return line;
}

std::string ParameterFlag(std::string_view parameter) {
  const std::string flag = FlagOf(parameter);
  return std::ranges::count(kFlags, flag, &Flag::name) == 0 ? flag : "--op" + flag.substr(1);
}

absl::Status Complete(Invocation& invocation) {
  Settings& settings = invocation.bench;
  ABSL_RETURN_IF_ERROR(FindOps(invocation));
  ABSL_RETURN_IF_ERROR(PairServers(invocation));
  // It may also come before the command.
  if (invocation.json && settings.json_path.empty()) settings.json_path = kStandardOutput;
  const std::array paths = {settings.json_path, settings.csv_path, settings.html_path};
  if (std::ranges::count(paths, kStandardOutput) > 1) {
    return Invalid("only one of --json, --csv and --html can go to standard output; name a file");
  }
  if (!settings.report_path.empty() && !(settings.ops.empty() && settings.recipe_flag.empty())) {
    return Invalid("--report shows a saved report as it is, so it takes no op or operands");
  }
  const bool has_rate = !settings.rates.empty();
  if (settings.device_only &&
      (has_rate || !settings.concurrencies.empty() || !settings.operands.empty())) {
    return Invalid(
        "--device-only sends no load, so it takes no --rate, --concurrency or --operands");
  }
  if (!has_rate && (settings.poisson || settings.max_outstanding)) {
    return Invalid(settings.poisson ? "--poisson" : "--max-outstanding", " needs --rate");
  }
  return NameShapes(settings);
}

}  // namespace tensord::cli::bench
