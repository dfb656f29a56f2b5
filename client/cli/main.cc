#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <new>
#include <string>

#include "absl/strings/ascii.h"
#include "client/cli/bench/command.h"
#include "client/cli/command_line.h"
#include "client/cli/errors.h"
#include "client/cli/files.h"
#include "client/cli/interrupt.h"
#include "codec/transport.h"

namespace tensord::cli {
namespace {

constexpr int kFailed = 1;
constexpr int kBadUsage = 2;
constexpr int kRegressed = 3;

// Always one line, whatever a file or a server put in the message.
void Complain(std::string message) {
  std::ranges::replace_if(message, absl::ascii_iscntrl, ' ');
  std::fprintf(stderr, "tensorctl: %s\n", message.c_str());
}

absl::Status Run(const Invocation& invocation, Sink& out) {
  try {
    if (invocation.command != nullptr) {
      ABSL_RETURN_IF_ERROR(invocation.command(invocation, out));
    }
    return (out << invocation.text).Flush();
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError("this machine is out of memory");
  }
}

int Main(int argc, char** argv) {
  TuneProcess();
  HandleInterrupts();
  const absl::StatusOr<Invocation> invocation = ParseCommandLine({argv + 1, argv + argc});
  if (!invocation.ok()) {
    Complain(std::string(invocation.status().message()));
    return kBadUsage;
  }
  Sink out(STDOUT_FILENO);
  const absl::Status status = Run(*invocation, out);
  if (status.ok()) return 0;
  if (ReasonOf(status) == bench::kRegression) {
    Complain(std::string(status.message()));
    return kRegressed;
  }
  // `tensorctl ... | head` is no cause for complaint.
  if (!out.reader_has_gone()) {
    Complain(absl::StrCat(absl::StatusCodeToString(status.code()), ": ", status.message()));
  }
  return kFailed;
}

}  // namespace
}  // namespace tensord::cli

int main(int argc, char** argv) { return tensord::cli::Main(argc, argv); }
