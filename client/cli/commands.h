#ifndef TENSORD_CLIENT_CLI_COMMANDS_H_
#define TENSORD_CLIENT_CLI_COMMANDS_H_

#include "absl/status/status.h"
#include "client/cli/command_line.h"
#include "client/cli/files.h"

namespace tensord::cli {

// The values of the op's flags.
absl::StatusOr<Arguments> ReadArguments(const Invocation& invocation);

absl::Status RunCall(const Invocation& invocation, Sink& out);
absl::Status RunPut(const Invocation& invocation, Sink& out);
absl::Status RunGet(const Invocation& invocation, Sink& out);
absl::Status RunList(const Invocation& invocation, Sink& out);
absl::Status RunRemove(const Invocation& invocation, Sink& out);
absl::Status RunOps(const Invocation& invocation, Sink& out);
absl::Status RunInfo(const Invocation& invocation, Sink& out);
absl::Status RunHealth(const Invocation& invocation, Sink& out);

}  // namespace tensord::cli

#endif  // TENSORD_CLIENT_CLI_COMMANDS_H_
