#ifndef TENSORD_CLIENT_CPP_ENDPOINT_H_
#define TENSORD_CLIENT_CPP_ENDPOINT_H_

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "client/cpp/options.h"

namespace tensord::inline client {

// Where a client connects, and how. `token` and `tls->key` are secrets.
struct Endpoint {
  // As in the connection file; empty where it has none.
  struct Tls {
    std::string ca;
    std::string name;
    std::string cert;
    std::string key;
  };

  std::string address;
  // The path of the connection file, if there is one.
  std::string file;
  std::string token;
  // For messages: `file`, "$TENSORD_TOKEN" or "ClientOptions::token".
  std::string token_source;
  std::optional<Tls> tls;
};

// Combines the arguments, the environment and the connection file, as ClientOptions describes.
absl::StatusOr<Endpoint> ResolveEndpoint(std::string_view address, const ClientOptions& options);

// Whether the address is certain to be a Unix socket or loopback.
bool IsLocalAddress(std::string_view address);

}  // namespace tensord::inline client

#endif  // TENSORD_CLIENT_CPP_ENDPOINT_H_
