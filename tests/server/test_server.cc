#include "tests/server/test_server.h"

#include <utility>

#include "absl/log/check.h"

namespace tensord {

ServerOptions TestServer::DefaultOptions() {
  return {.listen = {"127.0.0.1:0"},
          .cpu = {.threads = 2},
          .memory = {.limit = int64_t{1} << 30, .poison = true},
          .grace = std::chrono::milliseconds(100)};
}

TestServer::TestServer(ServerOptions options) {
  absl::StatusOr<std::unique_ptr<Server>> server = Server::Start(std::move(options));
  CHECK_OK(server.status());
  server_ = *std::move(server);
}

}  // namespace tensord
