#include "server/server.h"

#include <chrono>
#include <span>
#include <thread>
#include <utility>

#include "absl/status/status_macros.h"
#include "kernels/core/error.h"
#include "server/access/guard.h"
#include "server/rpc/listen.h"
#include "server/rpc/services.h"
#include "server/rpc/transport.h"
#include "server/runtime.h"

namespace tensord {

namespace {

absl::Status CheckRequiredDevice(const Runtime& runtime) {
  if (!runtime.options.require_device || runtime.devices.all().size() > 1) return absl::OkStatus();
  std::string message = "--require-device is set, but no GPU can be used";
  for (const Devices::Unusable& gpu : runtime.devices.unusable()) {
    absl::StrAppend(&message, "; ", gpu.name, ": ", gpu.reason);
  }
  return MakeError(Reason::kNoSuchDevice, message);
}

Ports PortsOf(std::span<const Listener> listeners, const Guard& guard, bool need_token) {
  Ports ports = {need_token, guard.tls()};
  for (const Listener& listener : listeners) {
    if (guard.NeedsToken(listener) != need_token) continue;
    for (const std::string& endpoint : listener.endpoints) {
      ports.all.push_back({endpoint, guard.UsesTls(listener)});
    }
  }
  return ports;
}

// gRPC's own grace period would also wait for idle clients.
void Drain(const Runtime& runtime) {
  using Clock = std::chrono::steady_clock;
  // A large result is fetched by a second call.
  constexpr std::chrono::milliseconds kFollowUpTime(500);
  const Clock::time_point deadline = Clock::now() + runtime.options.grace;
  Clock::time_point done;
  for (Clock::time_point now = Clock::now(); now < deadline; now = Clock::now()) {
    if (runtime.workload.active() > 0) done = now + kFollowUpTime;
    if (now >= done) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

}  // namespace

std::vector<std::string> Server::DescribeDevices() const {
  const Devices& devices = runtime_->devices;
  std::vector<std::string> lines;
  for (const auto& gpu : devices.all().subspan(1)) {
    lines.push_back(
        absl::StrCat("using ", gpu->name(), ": ", gpu->backend().description().hardware));
  }
  const bool cpu_only = lines.empty();
  for (const Devices::Unusable& gpu : devices.unusable()) {
    lines.push_back(absl::StrCat("not using ", gpu.name, ": ", gpu.reason));
  }
  if (cpu_only && !lines.empty()) lines.back() += "; serving on the CPU";
  return lines;
}

Server::Server() = default;

Server::~Server() {
  if (transports_.empty()) return;
  runtime_->stopping = true;
  for (const auto& transport : transports_) transport->AnnounceStop();
  Drain(*runtime_);
}

absl::Status Server::RereadTokens() {
  if (runtime_->options.access.token_file.empty()) {
    return absl::FailedPreconditionError("there is no --token-file to reread");
  }
  ABSL_ASSIGN_OR_RETURN(const TokenTable tokens,
                        ReadTokenFile(runtime_->options.access.token_file));
  runtime_->tenants.SetTokens(tokens);
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Server>> Server::Start(ServerOptions options) {
  ABSL_ASSIGN_OR_RETURN(const std::unique_ptr<Listeners> listeners,
                        Listeners::Reserve(options.listen));
  ABSL_ASSIGN_OR_RETURN(const Guard guard, Guard::Prepare(options.access, listeners->all()));
  Methods methods;
  ABSL_RETURN_IF_ERROR(AddOpService(methods));
  AddTensorService(methods);
  AddProgramService(methods);
  AddAdminService(methods);
  AddBenchmarkService(methods);
  AddStandardServices(methods);

  std::unique_ptr<Server> server(new Server);
  for (const Listener& listener : listeners->all()) server->addresses_.push_back(listener.address);
  server->runtime_ = std::make_unique<Runtime>(std::move(options));
  ABSL_RETURN_IF_ERROR(CheckRequiredDevice(*server->runtime_));
  server->runtime_->tenants.SetTokens(guard.tokens());
  for (const bool need_token : {false, true}) {
    const Ports ports = PortsOf(listeners->all(), guard, need_token);
    if (ports.all.empty()) continue;
    ABSL_ASSIGN_OR_RETURN(auto transport, StartTransport(*server->runtime_, methods, ports));
    server->transports_.push_back(std::move(transport));
  }
  server->access_notes_ = guard.Announce(listeners->all());
  return server;
}

}  // namespace tensord
