#ifndef TENSORD_SERVER_SERVER_H_
#define TENSORD_SERVER_SERVER_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/options.h"

namespace tensord {

struct Runtime;
class Transport;

// A running server.
class Server {
 public:
  static absl::StatusOr<std::unique_ptr<Server>> Start(ServerOptions options);

  // Refuses new calls, gives running ones the grace period, and cancels the rest.
  ~Server();

  // One for each of the options' addresses: numeric, and with the real port.
  const std::vector<std::string>& addresses() const { return addresses_; }

  // A line for the log about each GPU, or one about why there is none.
  std::vector<std::string> DescribeDevices() const;
  Runtime& runtime() { return *runtime_; }

 private:
  Server();

  std::vector<std::string> addresses_;
  std::unique_ptr<Runtime> runtime_;
  std::unique_ptr<Transport> transport_;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_SERVER_H_
