#ifndef TENSORD_CLIENT_CPP_INTERNAL_CHANNEL_H_
#define TENSORD_CLIENT_CPP_INTERNAL_CHANNEL_H_

#include <memory>
#include <stop_token>
#include <string>

#include "absl/functional/any_invocable.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/time/time.h"
#include "client/cpp/endpoint.h"

namespace google::protobuf {
class MessageLite;
}  // namespace google::protobuf

namespace grpc {
class Channel;
}  // namespace grpc

namespace tensord::inline client {

// When an RPC gives up.
struct Limits {
  bool has_deadline() const { return deadline != absl::InfiniteFuture(); }

  absl::Time deadline = absl::InfiniteFuture();
  std::stop_token stop;
};

// RPCs by method name: the only part of the library that knows gRPC. Thread-safe; copies share one
// connection.
class Channel {
 public:
  using Message = google::protobuf::MessageLite;

  explicit Channel(Endpoint endpoint);

  const std::string& address() const { return endpoint_->address; }

  // A copy on which a Call that is alone polls for its answer for up to `window`, if that pays.
  Channel WithSpin(absl::Duration window) const;

  absl::Status Call(const char* method, const Message& request, Message& response,
                    const Limits& limits) const;

  // Returns once `request` is serialized. `done` runs on the process's one completion thread, or at
  // once if the limits have already been reached.
  void Start(const char* method, const Message& request, Message& response, const Limits& limits,
             absl::AnyInvocable<void(absl::Status)> done) const;

  // Sends `request` each time `fill` has prepared it, up to the time that `fill` returns false.
  absl::Status WriteStream(const char* method, const Message& request,
                           absl::FunctionRef<bool()> fill, Message& response,
                           const Limits& limits) const;

  // Calls `take` each time `response` has been read. An error from it cancels the stream.
  absl::Status ReadStream(const char* method, const Message& request, Message& response,
                          absl::FunctionRef<absl::Status()> take, const Limits& limits) const;

  // A two-way stream. Once it has ended, both methods give the reason. Dropping it cancels it.
  class Stream {
   public:
    virtual ~Stream() = default;
    virtual absl::Status Write(const Message& message) = 0;
    virtual absl::Status Read(Message& message) = 0;
  };
  std::unique_ptr<Stream> Open(const char* method, const Limits& limits) const;

 private:
  class Poller;

  std::shared_ptr<const Endpoint> endpoint_;
  std::shared_ptr<grpc::Channel> channel_;
  std::shared_ptr<Poller> poller_;
};

bool OnCompletionThread();

}  // namespace tensord::inline client

#endif  // TENSORD_CLIENT_CPP_INTERNAL_CHANNEL_H_
