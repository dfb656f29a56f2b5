#ifndef TENSORD_CLIENT_CLI_BENCH_SETTINGS_H_
#define TENSORD_CLIENT_CLI_BENCH_SETTINGS_H_

// The flags of `tensorctl bench`.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "client/cpp/benchmark.h"
#include "client/cpp/program.h"

namespace tensord::cli {
struct Invocation;
}  // namespace tensord::cli

namespace tensord::cli::bench {

// As a file's name.
inline constexpr std::string_view kStandardOutput = "-";

struct Settings {
  // None means the suite.
  std::vector<const OpSchema*> ops;
  // Owns the one op, if that is a program.
  std::optional<Program> program;
  // After Complete, one of each for every server; empty for the default.
  std::vector<std::string> addresses;
  std::vector<std::string> credentials;
  std::vector<std::string> devices;

  // Every combination of these three is a case, which `recipe` and `shapes` complete.
  std::vector<double> sizes;
  std::vector<DType> dtypes;
  std::vector<double> densities;
  OperandRecipe recipe;
  // Shapes without a name, for the op's operands in order.
  std::vector<Shape> shapes;
  // The last flag given that describes operands to make.
  std::string recipe_flag;
  bool allow_tf32 = false;

  // "resident", "inline" or both.
  std::vector<std::string> operands;
  std::vector<double> concurrencies;
  std::vector<double> rates;
  bool poisson = false;
  std::optional<int64_t> max_outstanding;
  bool device_only = false;
  std::optional<double> seconds;
  std::optional<double> warmup_seconds;

  std::string json_path;
  std::string csv_path;
  std::string html_path;
  std::string compare_path;
  std::string report_path;
  double threshold = 0.1;

  // The command line, for the record.
  std::string command;
};

struct Flag {
  std::string_view group;
  std::string_view name;
  // Empty for a flag that takes no value.
  std::string_view placeholder;
  std::string_view help;
  // Called for each time that the flag is given.
  absl::Status (*store)(std::string_view text, Settings& settings);
};

std::span<const Flag> Flags();

absl::Status Apply(const Flag& flag, std::string_view text, Settings& settings);

inline constexpr std::string_view kHelpFooter =
    R"(A SWEEP is a list such as 1,8,64, or a range: FROM:TO, FROM:TO:STEP or FROM:TO:xFACTOR.
Numbers may be written as 1e6, 2^20 or 64K.
With one OP, the flags of `tensorctl call OP` give parameters, or operands of your own.

Examples:
  tensorctl bench mm --shape a=512x512 --dtype float32,float64
  tensorctl bench histc --bins 256 --size 1K:16M --html report.html
  tensorctl bench chain.json --shape x=1000x1000 --input scale=0.5
  tensorctl bench mv --a table.npy --concurrency 1:16)";

// Before parsing: gives "-" to each of --json, --csv and --html that no file follows.
void FillInOutputs(std::span<std::string> words);

// As a shell reads it back, with long words cut short.
std::string CommandLineOf(std::span<const std::string> words);

// The flag of an op's parameter: "--bins", but "--op-shape" where bench has a "--shape" itself.
std::string ParameterFlag(std::string_view parameter);

inline bool IsOperand(const ParameterSchema& parameter) {
  return parameter.type == ParameterType::kTensor || parameter.type == ParameterType::kTensorList;
}

// After parsing: completes `invocation.bench` from the rest, and checks the flags against each
// other.
absl::Status Complete(Invocation& invocation);

}  // namespace tensord::cli::bench

#endif  // TENSORD_CLIENT_CLI_BENCH_SETTINGS_H_
