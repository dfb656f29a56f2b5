#ifndef TENSORD_CLIENT_CLI_BENCH_COMMAND_H_
#define TENSORD_CLIENT_CLI_BENCH_COMMAND_H_

#include <string_view>

#include "absl/status/status.h"
#include "client/cli/command_line.h"
#include "client/cli/files.h"

namespace tensord::cli::bench {

// The reason of RunBench's error when --compare finds a figure worse.
inline constexpr std::string_view kRegression = "REGRESSION";

absl::Status RunBench(const Invocation& invocation, Sink& out);

}  // namespace tensord::cli::bench

#endif  // TENSORD_CLIENT_CLI_BENCH_COMMAND_H_
