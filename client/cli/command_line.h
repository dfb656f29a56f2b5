#ifndef TENSORD_CLIENT_CLI_COMMAND_LINE_H_
#define TENSORD_CLIENT_CLI_COMMAND_LINE_H_

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "client/cli/bench/settings.h"
#include "client/cli/files.h"
#include "client/cpp/options.h"
#include "client/cpp/program.h"
#include "client/cpp/schema.h"

namespace tensord::cli {

// What the user asked for.
struct Invocation {
  // One of commands.h. Null when there is only `text` to print, such as help.
  absl::Status (*command)(const Invocation& invocation, Sink& out) = nullptr;
  std::string text;

  // Empty for the default.
  std::string address;
  std::string credentials;
  bool json = false;
  bool print_request = false;
  const OpSchema* op = nullptr;
  // Owns `op`, for a program.
  std::optional<Program> program;
  // NAME=TENSOR, for each of a program's inputs.
  std::vector<std::string> inputs;
  // The values of the op's flags, by parameter name.
  std::map<std::string_view, std::vector<std::string>> fields;
  // The operand of put, the handles of get and rm, the file of run, or the ops of bench.
  std::vector<std::string> subjects;
  std::vector<std::string> output_paths;
  CallOptions options;
  bench::Settings bench;
};

// `words` leaves out the program's name.
absl::StatusOr<Invocation> ParseCommandLine(std::vector<std::string> words);

// Also takes a name with hyphens.
absl::StatusOr<const OpSchema*> OpNamed(const std::string& word);

// Whether a word after `bench` names a program's file.
inline bool IsProgramFile(std::string_view word) { return word.ends_with(".json"); }

// The flag of a parameter: "keep_dims" gives "--keep-dims".
std::string FlagOf(std::string_view parameter);

}  // namespace tensord::cli

#endif  // TENSORD_CLIENT_CLI_COMMAND_LINE_H_
