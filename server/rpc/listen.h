#ifndef TENSORD_SERVER_RPC_LISTEN_H_
#define TENSORD_SERVER_RPC_LISTEN_H_

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace tensord {

struct Listener {
  // Who can connect, from fewest to most.
  enum class Reach : uint8_t { kUnixSocket, kLoopback, kNetwork };

  // What to tell users: numeric, and with the real port.
  std::string address;
  Reach reach;
  // What gRPC must bind: a host name may stand for several.
  std::vector<std::string> endpoints;
};

// Checks and reserves addresses for gRPC, which left alone gives no reason when it cannot bind,
// serves a name on whichever of its addresses are free, and takes over a live Unix socket.
class Listeners {
 public:
  // The ports stay reserved, for this process to bind, until the result is destroyed.
  static absl::StatusOr<std::unique_ptr<Listeners>> Reserve(std::span<const std::string> addresses);
  Listeners(const Listeners&) = delete;
  Listeners& operator=(const Listeners&) = delete;
  ~Listeners();

  // One for each address.
  const std::vector<Listener>& all() const { return all_; }

 private:
  Listeners() = default;

  absl::Status ReserveUnix(std::string_view path);
  absl::Status ReserveTcp(std::string_view address);
  // To the last listener.
  absl::Status AddEndpoint(std::string endpoint);
  // -1 if the system has no such sockets.
  int OpenSocket(int family);

  std::vector<Listener> all_;
  std::vector<int> sockets_;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_RPC_LISTEN_H_
