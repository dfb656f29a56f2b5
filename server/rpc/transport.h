#ifndef TENSORD_SERVER_RPC_TRANSPORT_H_
#define TENSORD_SERVER_RPC_TRANSPORT_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/rpc/call.h"

namespace tensord {

// The gRPC server and its RPC threads: one generic handler that finds each method by its path.
class Transport {
 public:
  // Cancels the calls that are left, and returns once they have ended.
  virtual ~Transport() = default;

  // Wakes the calls in WaitUntilStopping. Set `Runtime::stopping` first.
  virtual void AnnounceStop() = 0;
};

// gRPC does not tell which port a call came through, and a proxy on this machine makes any caller
// look local. So the ports that need a token have a transport of their own.
struct Ports {
  struct Port {
    // In gRPC's syntax.
    std::string endpoint;
    bool uses_tls;
  };

  bool need_token;
  TlsSettings tls;
  std::vector<Port> all;
};

// `runtime` must outlive the result.
absl::StatusOr<std::unique_ptr<Transport>> StartTransport(Runtime& runtime, Methods methods,
                                                          const Ports& ports);

}  // namespace tensord

#endif  // TENSORD_SERVER_RPC_TRANSPORT_H_
