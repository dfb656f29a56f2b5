#include "server/server.h"

#include <utility>

#include "absl/status/status_macros.h"
#include "kernels/core/error.h"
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
Server::~Server() = default;

absl::StatusOr<std::unique_ptr<Server>> Server::Start(ServerOptions options) {
  ABSL_ASSIGN_OR_RETURN(const std::unique_ptr<Listeners> listeners,
                        Listeners::Reserve(options.listen, options.insecure));
  Methods methods;
  ABSL_RETURN_IF_ERROR(AddOpService(methods));
  AddTensorService(methods);
  AddAdminService(methods);
  AddBenchmarkService(methods);
  AddStandardServices(methods);

  std::unique_ptr<Server> server(new Server);
  server->addresses_ = listeners->names();
  server->runtime_ = std::make_unique<Runtime>(std::move(options));
  ABSL_RETURN_IF_ERROR(CheckRequiredDevice(*server->runtime_));
  ABSL_ASSIGN_OR_RETURN(server->transport_, StartTransport(*server->runtime_, std::move(methods),
                                                           listeners->endpoints()));
  return server;
}

}  // namespace tensord
