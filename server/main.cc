#include <pthread.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdint>
#include <iostream>

#include "codec/transport.h"
#include "server/devices/discovery.h"
#include "server/heap.h"
#include "server/resources.h"
#include "server/server.h"

namespace {

struct GpuFlags {
  std::string plugin;
  tensord::DeviceOptions options;
};

CLI::Option* AddSizeFlag(CLI::App& app, const char* name, int64_t& bytes, int64_t least,
                         const char* help) {
  return app.add_option(name, bytes, help)
      ->check(CLI::Range(least, tensord::kMaxInt64).description(""))
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/true).description(""))
      ->type_name("SIZE");
}

void AddFlags(CLI::App& app, tensord::ServerOptions& options, GpuFlags& gpus) {
  app.add_option("--listen", options.listen,
                 "HOST:PORT (port 0 picks a free one) or unix:PATH; may be repeated")
      ->type_name("ADDRESS")
      ->default_str(options.listen[0]);
  app.add_flag("--insecure", options.insecure,
               "Allow addresses other than loopback, with no authentication or encryption");
  app.add_option("--threads", options.cpu.threads, "The threads that one call may use")
      ->check(CLI::Range(1, 1024).description(""))
      ->type_name("N")
      ->capture_default_str();
  app.add_option("--grain", options.cpu.grain,
                 "The least work, in elements, that gets a thread of its own")
      ->check(CLI::Range(int64_t{1}, int64_t{1} << 40).description(""))
      ->type_name("N")
      ->capture_default_str();
  AddSizeFlag(app, "--memory-limit", options.memory.limit, int64_t{1} << 20,
              "The most host memory for tensors, such as 512MiB or 8GB")
      ->default_str("up to 80% of the machine or cgroup");
  // The start-up check needs some.
  AddSizeFlag(app, "--device-memory-limit", gpus.options.memory.limit, int64_t{32} << 20,
              "The most memory for tensors on each GPU")
      ->default_str("most of what is free");
  app.add_flag("--require-device", options.require_device,
               "Fail to start unless a GPU can be used");
  app.add_option("--plugin", gpus.plugin, "The plug-in that drives the GPUs")
      ->type_name("PATH")
      ->default_str("libtensord_cuda.so beside this program");
  app.add_option("--lease", options.lease_seconds,
                 "How long an unused resident tensor lives, unless its caller says")
      ->type_name("SECONDS")
      ->capture_default_str();
  app.add_option_function<int>(
         "--spin", [&](int count) { options.spin = std::chrono::microseconds(count); },
         "How long to poll for the next call before sleeping; 0 never polls")
      ->check(CLI::Range(0, 10'000).description(""))
      ->type_name("MICROSECONDS")
      ->default_str(std::to_string(options.spin.count()));
  app.set_version_flag("--version", "tensord " TENSORD_VERSION);
}

// Blocks the signals that stop the server, for this thread and all that it starts.
sigset_t BlockStopSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

}  // namespace

int main(int argc, char** argv) {
  tensord::TuneProcess();
  tensord::UseOneHeap();
  tensord::ServerOptions options;
  options.cpu.threads = tensord::AvailableCpus();
  options.memory.limit = tensord::DefaultMemoryLimit(tensord::AvailableMemory());
  options.measure_memory = tensord::ProcessMemory;
  // On one core, polling would only keep a local caller from running.
  if (options.cpu.threads > 1) options.spin = std::chrono::microseconds(250);
  CLI::App app("Serves dense and sparse tensor math over gRPC.", "tensord");
  GpuFlags gpus;
  options.find_gpus = [&] { return tensord::FindGpus(gpus.plugin, gpus.options); };
  AddFlags(app, options, gpus);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  if (!(options.lease_seconds > 0 && options.lease_seconds <= tensord::kLongestLeaseSeconds)) {
    std::cerr << "--lease: must be above 0 and at most " << tensord::kLongestLeaseSeconds << "\n";
    return 2;
  }

  const sigset_t stop_signals = BlockStopSignals();
  // Whoever reads the lines below may stop reading.
  std::signal(SIGPIPE, SIG_IGN);
  const auto server = tensord::Server::Start(options);
  if (!server.ok()) {
    std::cerr << "tensord: " << server.status().message() << "\n";
    return 1;
  }
  for (const std::string& line : (*server)->DescribeDevices()) {
    std::cerr << "tensord: " << line << "\n";
  }
  for (const std::string& address : (*server)->addresses()) {
    std::cout << "tensord listening on " << address << "\n";
  }
  std::cout.flush();
  int received = 0;
  sigwait(&stop_signals, &received);
  return 0;
}
