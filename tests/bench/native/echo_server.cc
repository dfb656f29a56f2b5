// The floor of the wire table: a gRPC server that sends back each message's bytes, on one
// completion-queue thread. "/Echo/Unary" ends after one message; any other method is a stream.
// "/Echo/Hold" sends nothing back until the client's last message.

#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server_builder.h>

#include <cstdio>
#include <memory>
#include <queue>

#include "tests/bench/native/tuning.h"

namespace tensord::bench {
namespace {

// One call, which is its own completion-queue tag and deletes itself when it ends.
class EchoCall {
 public:
  EchoCall(grpc::AsyncGenericService& service, grpc::ServerCompletionQueue& queue)
      : service_(service), queue_(queue) {
    service.RequestCall(&context_, &stream_, &queue, &queue, this);
  }

  void Proceed(bool ok) {
    switch (state_) {
      case State::kAccepting:
        new EchoCall(service_, queue_);
        [[fallthrough]];
      case State::kWriting:
        state_ = State::kReading;
        stream_.Read(&message_, this);
        return;
      case State::kReading:
        context_.method() == "/Echo/Hold" ? Hold(ok) : Reply(ok);
        return;
      case State::kReturning:
        ReturnHeld();
        return;
      case State::kFinishing:
        delete this;
    }
  }

 private:
  enum class State { kAccepting, kReading, kWriting, kReturning, kFinishing };

  void Reply(bool has_message) {
    state_ = State::kFinishing;
    if (!has_message) {
      stream_.Finish(grpc::Status::OK, this);
    } else if (context_.method() == "/Echo/Unary") {
      stream_.WriteAndFinish(message_, {}, grpc::Status::OK, this);
    } else {
      state_ = State::kWriting;
      stream_.Write(message_, this);
    }
  }

  // Answers only once the last message has come, as an op must.
  void Hold(bool has_message) {
    if (!has_message) {
      ReturnHeld();
      return;
    }
    held_.emplace().Swap(&message_);
    stream_.Read(&message_, this);
  }

  void ReturnHeld() {
    if (held_.empty()) {
      Reply(/*has_message=*/false);
      return;
    }
    state_ = State::kReturning;
    stream_.Write(held_.front(), this);
    held_.pop();
  }

  grpc::AsyncGenericService& service_;
  grpc::ServerCompletionQueue& queue_;
  grpc::GenericServerContext context_;
  grpc::GenericServerAsyncReaderWriter stream_{&context_};
  grpc::ByteBuffer message_;
  std::queue<grpc::ByteBuffer> held_;
  State state_ = State::kAccepting;
};

int Serve() {
  TuneProcess();
  grpc::AsyncGenericService service;
  grpc::ServerBuilder builder;
  int port = 0;
  builder.AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port);
  for (const auto& [name, value] : kChannelArguments) builder.AddChannelArgument(name, value);
  builder.RegisterAsyncGenericService(&service);
  const std::unique_ptr<grpc::ServerCompletionQueue> queue = builder.AddCompletionQueue();
  const std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  if (server == nullptr) return 1;
  std::printf("echo listening on 127.0.0.1:%d\n", port);
  std::fflush(stdout);

  new EchoCall(service, *queue);
  void* tag = nullptr;
  bool ok = false;
  while (queue->Next(&tag, &ok)) static_cast<EchoCall*>(tag)->Proceed(ok);
  return 0;
}

}  // namespace
}  // namespace tensord::bench

int main() { return tensord::bench::Serve(); }
