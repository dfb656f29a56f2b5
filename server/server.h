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

  // Turns unhealthy, refuses new calls, gives running ones the grace period, and cancels the rest.
  ~Server();

  // One for each of the options' addresses: numeric, and with the real port.
  const std::vector<std::string>& addresses() const { return addresses_; }

  // A line for the log about each GPU, or one about why there is none.
  std::vector<std::string> DescribeDevices() const;
  // Lines for the log about what each listener needs, and how to get it.
  const std::vector<std::string>& access_notes() const { return access_notes_; }
  // After an error the old tokens stay.
  absl::Status RereadTokens();
  Runtime& runtime() { return *runtime_; }

 private:
  Server();

  std::vector<std::string> addresses_;
  std::vector<std::string> access_notes_;
  std::unique_ptr<Runtime> runtime_;
  std::vector<std::unique_ptr<Transport>> transports_;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_SERVER_H_
