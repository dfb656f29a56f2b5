#ifndef TENSORD_SERVER_RPC_TRANSPORT_H_
#define TENSORD_SERVER_RPC_TRANSPORT_H_

#include <memory>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "server/rpc/call.h"

namespace tensord {

// The gRPC server and its RPC threads: one generic handler that finds each method by its path.
class Transport {
 public:
  // Returns once every call has ended.
  virtual ~Transport() = default;
};

// `endpoints` are in gRPC's syntax. `runtime` must outlive the result.
absl::StatusOr<std::unique_ptr<Transport>> StartTransport(Runtime& runtime, Methods methods,
                                                          std::span<const std::string> endpoints);

}  // namespace tensord

#endif  // TENSORD_SERVER_RPC_TRANSPORT_H_
