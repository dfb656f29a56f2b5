#include "server/server.h"

#include <utility>

#include "absl/status/status_macros.h"
#include "server/rpc/listen.h"
#include "server/rpc/services.h"
#include "server/rpc/transport.h"
#include "server/runtime.h"

namespace tensord {

Server::Server() = default;
Server::~Server() = default;

absl::StatusOr<std::unique_ptr<Server>> Server::Start(ServerOptions options) {
  ABSL_ASSIGN_OR_RETURN(const std::unique_ptr<Listeners> listeners,
                        Listeners::Reserve(options.listen, options.insecure));
  Methods methods;
  ABSL_RETURN_IF_ERROR(AddOpService(methods));
  AddTensorService(methods);
  AddAdminService(methods);
  AddStandardServices(methods);

  std::unique_ptr<Server> server(new Server);
  server->addresses_ = listeners->names();
  server->runtime_ = std::make_unique<Runtime>(std::move(options));
  ABSL_ASSIGN_OR_RETURN(server->transport_, StartTransport(*server->runtime_, std::move(methods),
                                                           listeners->endpoints()));
  return server;
}

}  // namespace tensord
