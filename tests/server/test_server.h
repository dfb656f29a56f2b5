#ifndef TENSORD_TESTS_SERVER_TEST_SERVER_H_
#define TENSORD_TESTS_SERVER_TEST_SERVER_H_

#include <memory>
#include <string>

#include "server/server.h"

namespace tensord {

// A real server in this process, on a free loopback port, until it is destroyed.
class TestServer {
 public:
  // Two threads, 1 GiB, and poisoned memory.
  static ServerOptions DefaultOptions();

  explicit TestServer(ServerOptions options = DefaultOptions());

  const std::string& address() const { return server_->addresses()[0]; }
  Runtime& runtime() { return server_->runtime(); }

 private:
  std::unique_ptr<Server> server_;
};

}  // namespace tensord

#endif  // TENSORD_TESTS_SERVER_TEST_SERVER_H_
