#ifndef TENSORD_TESTS_SERVER_CALLER_H_
#define TENSORD_TESTS_SERVER_CALLER_H_

// A bare gRPC client with default settings, which sends whatever it is given.

#include <gtest/gtest.h>

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "tensord/v1/tensor_service.pb.h"
#include "tests/codec/messages.h"
#include "tests/server/test_server.h"

namespace grpc {
class Channel;
}  // namespace grpc

namespace tensord {

class Store;

// One RPC of any kind. Destroying it early cancels it.
class Rpc {
 public:
  // `method` is such as "OpService/Flip".
  Rpc(const std::shared_ptr<grpc::Channel>& channel, std::string_view method,
      std::optional<std::chrono::milliseconds> timeout = std::nullopt);
  ~Rpc();

  void Write(const std::string& message);
  void Write(const google::protobuf::Message& message) { Write(message.SerializeAsString()); }
  std::optional<std::string> Read();
  // Ends the requests, and returns the last response that is still unread.
  absl::StatusOr<std::string> Finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// Requests are in protobuf's text format.
class ServerTest : public testing::Test {
 protected:
  ServerTest() { Restart(TestServer::DefaultOptions()); }
  // Expects every call to have ended, and all memory to be free once the tensors are released.
  ~ServerTest() override;

  void Restart(const ServerOptions& options);
  void RestartWithMemory(int64_t limit);
  // A connection of its own, which takes responses of any size.
  std::shared_ptr<grpc::Channel> Connect() const;
  Runtime& runtime() { return server_->runtime(); }
  Store& store();

  static std::unique_ptr<google::protobuf::Message> Request(std::string_view method,
                                                            std::string_view text);
  // Sends the one request of a call.
  std::unique_ptr<Rpc> Start(std::string_view method, std::string_view text,
                             std::optional<std::chrono::milliseconds> timeout = std::nullopt);
  absl::StatusOr<std::string> Send(std::string_view method, const std::string& bytes);

  template <typename Response>
  absl::StatusOr<Response> Call(std::string_view method, std::string_view text) {
    const absl::StatusOr<std::string> bytes = Start(method, text)->Finish();
    if (!bytes.ok()) return bytes.status();
    return Parse<Response>(*bytes);
  }
  template <typename Message>
  static Message Parse(const std::string& bytes) {
    Message message;
    CHECK(message.ParseFromString(bytes));
    return message;
  }

  absl::StatusOr<v1::OpResult> Op(std::string_view name, std::string_view text);
  // These return handles.
  std::string Put(std::string_view tensor);
  // An int64 vector.
  std::string PutZeros(int64_t length);
  // The elements of a dense float64 or int64 tensor.
  std::vector<double> Values(std::string_view handle);
  v1::Resident Describe(std::string_view handle);
  int64_t ResidentCount();

  std::optional<TestServer> server_;
  std::shared_ptr<grpc::Channel> channel_;
};

// Such as `x { resident { handle: "..." } }`.
std::string Ref(std::string_view field, std::string_view handle);
// Such as `handle: "..."`.
std::string HandleField(std::string_view handle);

void InParallel(int threads, const std::function<void(int)>& run);

// Polls for as long as a loaded machine could need.
[[nodiscard]] bool Eventually(const std::function<bool()>& condition);

}  // namespace tensord

#endif  // TENSORD_TESTS_SERVER_CALLER_H_
