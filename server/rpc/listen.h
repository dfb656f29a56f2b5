#ifndef TENSORD_SERVER_RPC_LISTEN_H_
#define TENSORD_SERVER_RPC_LISTEN_H_

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace tensord {

// Checks and reserves addresses for gRPC, which left alone gives no reason when it cannot bind,
// serves a name on whichever of its addresses are free, and takes over a live Unix socket.
class Listeners {
 public:
  // The ports stay reserved, for this process to bind, until the result is destroyed.
  static absl::StatusOr<std::unique_ptr<Listeners>> Reserve(std::span<const std::string> addresses,
                                                            bool insecure);
  Listeners(const Listeners&) = delete;
  Listeners& operator=(const Listeners&) = delete;
  ~Listeners();

  // What to tell users: one for each address.
  const std::vector<std::string>& names() const { return names_; }
  // What gRPC must bind: a host name may stand for several.
  const std::vector<std::string>& endpoints() const { return endpoints_; }

 private:
  Listeners() = default;

  absl::Status ReserveUnix(std::string_view path);
  absl::Status ReserveTcp(std::string_view address, bool insecure);
  absl::Status AddEndpoint(std::string endpoint);
  // -1 if the system has no such sockets.
  int OpenSocket(int family);

  std::vector<std::string> names_;
  std::vector<std::string> endpoints_;
  std::vector<int> sockets_;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_RPC_LISTEN_H_
