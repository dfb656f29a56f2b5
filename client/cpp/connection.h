#ifndef TENSORD_CLIENT_CPP_CONNECTION_H_
#define TENSORD_CLIENT_CPP_CONNECTION_H_

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "client/cpp/benchmark.h"
#include "client/cpp/future.h"
#include "client/cpp/options.h"
#include "client/cpp/resident.h"
#include "client/cpp/schema.h"
#include "client/cpp/server_info.h"
#include "client/cpp/value.h"

namespace tensord::inline client {

class Program;
// A program's inputs, by name.
using Inputs = std::vector<std::pair<std::string_view, Value>>;
struct Session;

// Asks the standard health service, which needs no token. Fails unless the server is SERVING. The
// arguments are those of Connection::Open.
absl::Status CheckHealth(std::string_view address = {}, const ClientOptions& options = {});

// Everything that a Client does besides the typed ops, which "tensord/client.h" adds. Thread-safe;
// copies share one connection. ReasonOf(status) gives the stable reason of a server's error.
class Connection {
 public:
  // `address` is HOST:PORT or unix:PATH; empty means $TENSORD_ADDRESS, else the connection file's,
  // else localhost:50051. Fails unless a tensord answers there and lets this client in. A
  // connection that is lost later is made again by the next call.
  static absl::StatusOr<Connection> Open(std::string_view address, const ClientOptions& options);

  // No moves, so that there is no empty state.
  Connection(const Connection&) = default;
  Connection& operator=(const Connection&) = default;

  const std::string& address() const;

  // Runs an op by name, such as "scatter_add" or "ScatterAdd".
  absl::StatusOr<CallResult> Call(std::string_view op, Arguments arguments,
                                  const CallOptions& options = {}) const;
  Future<CallResult> CallAsync(std::string_view op, Arguments arguments,
                               const CallOptions& options = {}) const;

  // The same by schema, which must outlive the call: one of AllOps(), or a program's.
  absl::StatusOr<CallResult> Call(const OpSchema& op, Arguments arguments,
                                  const CallOptions& options = {}) const;
  Future<CallResult> CallAsync(const OpSchema& op, Arguments arguments,
                               const CallOptions& options = {}) const {
    return Future<CallResult>(Start(op, std::move(arguments), options));
  }

  // Runs a program, with a Value for each of its inputs by name. The options apply to its outputs.
  absl::StatusOr<CallResult> Run(const Program& program, const Inputs& inputs,
                                 const CallOptions& options = {}) const;
  Future<CallResult> RunAsync(const Program& program, const Inputs& inputs,
                              const CallOptions& options = {}) const;
  // Gives a program that Run sends only the id of, registering it again if the server has lost it.
  absl::StatusOr<Program> Register(const Program& program, const CallOptions& options = {}) const;
  absl::Status Unregister(const Program& program, const CallOptions& options = {}) const;

  // Stores a dense or sparse tensor of any size, or overwrites the one in `options.out`. A resident
  // tensor is copied on the server, such as to another device.
  absl::StatusOr<Resident> Put(const Value& tensor, const CallOptions& options = {}) const;
  Future<Resident> PutAsync(const Value& tensor, const CallOptions& options = {}) const;

  // Fetches a resident tensor of any size. Any other value is returned as it is.
  absl::StatusOr<Value> Get(const Value& tensor, const CallOptions& options = {}) const;
  Future<Value> GetAsync(const Value& tensor, const CallOptions& options = {}) const;

  // Takes over a tensor that was detached, or made by another program.
  absl::StatusOr<Resident> Adopt(std::string_view handle, const CallOptions& options = {}) const;

  absl::StatusOr<ResidentInfo> Describe(std::string_view handle,
                                        const CallOptions& options = {}) const;
  absl::StatusOr<std::vector<ResidentInfo>> List(const CallOptions& options = {}) const;

  // These act on the handles that exist, and fail with NOT_FOUND naming any others. Renew starts
  // each lease again, with the length `options.lease` if that is set.
  absl::Status Release(const std::vector<std::string>& handles,
                       const CallOptions& options = {}) const;
  absl::Status Renew(const std::vector<std::string>& handles,
                     const CallOptions& options = {}) const;

  absl::StatusOr<ServerInfo> Info(const CallOptions& options = {}) const;
  absl::StatusOr<std::vector<OpSupport>> ListOps(const CallOptions& options = {}) const;

  // Has the server make and store operands for an op, and returns a call's arguments, which own
  // them. It reads `options.device` and `options.lease`.
  absl::StatusOr<Arguments> MakeOperands(std::string_view op, const OperandRecipe& recipe,
                                         const CallOptions& options = {}) const;
  // Has the server time an op on one device. Operands must be resident, or fit in one request.
  absl::StatusOr<BenchmarkResult> Benchmark(std::string_view op, Arguments arguments,
                                            const BenchmarkLimits& bounds = {},
                                            const CallOptions& options = {}) const;
  absl::StatusOr<BenchmarkResult> Benchmark(const OpSchema& op, Arguments arguments,
                                            const BenchmarkLimits& bounds = {},
                                            const CallOptions& options = {}) const;
  absl::StatusOr<ServerActivity> ReadActivity(const CallOptions& options = {}) const;

 protected:
  // `owner` keeps `op` alive, if that needs it.
  FutureBase Start(const OpSchema& op, Arguments arguments, const CallOptions& options,
                   std::shared_ptr<const void> owner = nullptr) const;

 private:
  friend class Pipeline;
  explicit Connection(std::shared_ptr<const Session> session) : session_(std::move(session)) {}

  std::shared_ptr<const Session> session_;
};

}  // namespace tensord::inline client

#endif  // TENSORD_CLIENT_CPP_CONNECTION_H_
