#include <pthread.h>

#include <csignal>
#include <fstream>
#include <initializer_list>
#include <iostream>

#include "absl/status/status_macros.h"
#include "codec/transport.h"
#include "server/devices/discovery.h"
#include "server/flags.h"
#include "server/heap.h"
#include "server/resources.h"
#include "server/server.h"
#include "server/systemd.h"

namespace tensord {
namespace {

void Log(std::string_view line) { std::cerr << "tensord: " << line << "\n"; }

// For this thread and all that it starts.
sigset_t MaskSignals(int how, std::initializer_list<int> numbers) {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : numbers) sigaddset(&signals, number);
  pthread_sigmask(how, &signals, nullptr);
  return signals;
}

absl::Status Serve(Flags& flags) {
  flags.server.find_gpus = [&] { return FindGpus(flags.plugin, flags.gpus); };
  // With no token file to reread, SIGHUP means that the terminal has closed, if there is one.
  const bool hangs_up = flags.server.access.token_file.empty() && std::ifstream("/dev/tty");
  const int reread = hangs_up ? SIGTERM : SIGHUP;
  const sigset_t signals = MaskSignals(SIG_BLOCK, {SIGTERM, SIGINT, reread});
  // Whoever reads the lines below may stop reading.
  std::signal(SIGPIPE, SIG_IGN);
  ABSL_ASSIGN_OR_RETURN(const std::unique_ptr<Server> server, Server::Start(flags.server));
  for (const std::string& line : server->DescribeDevices()) Log(line);
  for (const std::string& line : server->access_notes()) Log(line);
  for (const std::string& address : server->addresses()) {
    std::cout << "tensord listening on " << address << "\n";
  }
  std::cout.flush();
  TellSystemdReady();
  int received = 0;
  while (sigwait(&signals, &received) == 0 && received == SIGHUP) {
    const absl::Status status = server->RereadTokens();
    Log(status.ok() ? "reread the token file"
                    : "keeping the old tokens: " + std::string(status.message()));
  }
  // A second Ctrl-C does not wait for the running calls.
  if (received == SIGINT) MaskSignals(SIG_UNBLOCK, {SIGINT});
  return absl::OkStatus();
}

absl::Status WriteCredentials(const CredentialsOptions& options, const std::string& output) {
  ABSL_ASSIGN_OR_RETURN(const std::string text, MakeConnectionFile(options));
  if (!output.empty()) return WritePrivateFile(output, text);
  return std::cout << text << std::flush ? absl::OkStatus()
                                         : absl::UnavailableError("cannot write the output");
}

}  // namespace
}  // namespace tensord

int main(int argc, char** argv) {
  tensord::TuneProcess();
  tensord::UseOneHeap();
  tensord::Flags flags;
  tensord::ServerOptions& options = flags.server;
  options.cpu.threads = tensord::AvailableCpus();
  options.memory.limit = tensord::DefaultMemoryLimit(tensord::AvailableMemory());
  options.measure_memory = tensord::ProcessMemory;
  // On one core, polling would only keep a local caller from running.
  if (options.cpu.threads > 1) options.spin = std::chrono::microseconds(250);
  if (const std::optional<int> exit_status = tensord::ParseFlags(argc, argv, flags)) {
    return *exit_status;
  }
  const absl::Status status = flags.credentials
                                  ? tensord::WriteCredentials(*flags.credentials, flags.output)
                                  : tensord::Serve(flags);
  if (status.ok()) return 0;
  tensord::Log(status.message());
  return 1;
}
