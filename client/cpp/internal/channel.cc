#include "client/cpp/internal/channel.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <thread>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "client/cpp/internal/diagnosis.h"
#include "codec/spinner.h"
#include "codec/status.h"
#include "codec/transport.h"
#include "google/protobuf/message_lite.h"
#include "grpcpp/channel.h"
#include "grpcpp/client_context.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/impl/client_unary_call.h"
#include "grpcpp/impl/proto_utils.h"
#include "grpcpp/security/credentials.h"
#include "grpcpp/support/async_unary_call.h"
#include "grpcpp/support/sync_stream.h"
#include "kernels/core/error.h"

// The grpc::internal entry points below are the ones that every generated stub calls.

namespace tensord::inline client {
namespace {

using grpc::internal::RpcMethod;

thread_local bool on_completion_thread = false;

// Otherwise a thread of gRPC's does, and a polling caller would only compete with it for a core.
bool CallersReadTheSocket() {
  const char* experiments = std::getenv("GRPC_EXPERIMENTS");
  return experiments != nullptr && absl::StrContains(experiments, "-event_engine_client");
}

grpc::ChannelArguments ArgumentsFor(const Endpoint& endpoint) {
  grpc::ChannelArguments arguments;
  for (const ChannelSetting& setting : ChannelTuning())
    arguments.SetInt(setting.name, setting.value);
  // Each call names its own limit.
  arguments.SetMaxReceiveMessageSize(-1);
  // Retries would hold on to every message, and a write is not safe to repeat.
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  // A new client must not inherit another's failed connection and its back-off.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  if (IsLocalAddress(endpoint.address)) arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  if (endpoint.tls && !endpoint.tls->name.empty()) {
    arguments.SetSslTargetNameOverride(endpoint.tls->name);
  }
  return arguments;
}

std::shared_ptr<grpc::ChannelCredentials> CredentialsFor(const Endpoint& endpoint) {
  if (!endpoint.tls) return grpc::InsecureChannelCredentials();
  return grpc::SslCredentials({.pem_root_certs = endpoint.tls->ca,
                               .pem_private_key = endpoint.tls->key,
                               .pem_cert_chain = endpoint.tls->cert});
}

absl::Status Cancelled() { return absl::CancelledError("the call was cancelled"); }
absl::Status TimedOut() { return absl::DeadlineExceededError("the call timed out"); }

absl::Status Translate(const grpc::Status& status, const Endpoint& endpoint) {
  if (status.ok()) return absl::OkStatus();
  absl::Status error = FromGrpcStatus(status);
  if (absl::IsUnauthenticated(error)) {
    absl::Status explained = absl::UnauthenticatedError(ExplainUnauthenticated(endpoint));
    if (const std::string reason = ReasonOf(error); !reason.empty()) SetReason(explained, reason);
    return explained;
  }
  if (!ReasonOf(error).empty()) return error;
  if (absl::IsCancelled(error)) return Cancelled();
  if (absl::IsDeadlineExceeded(error)) return TimedOut();
  if (!absl::IsUnavailable(error)) return error;
  return absl::UnavailableError(ExplainUnreachable(endpoint, error.message()));
}

// gRPC would start such a call, and let it race with its own timer or cancellation.
absl::Status CheckNotOver(const Limits& limits) {
  if (limits.stop.stop_requested()) return Cancelled();
  return limits.has_deadline() && limits.deadline <= absl::Now() ? TimedOut() : absl::OkStatus();
}

// A gRPC context that obeys Limits and carries the token.
class Context {
 public:
  Context(const Endpoint& endpoint, const Limits& limits)
      : on_stop_(limits.stop, Cancel{&context_}) {
    if (limits.has_deadline()) context_.set_deadline(absl::ToChronoTime(limits.deadline));
    // As call credentials, it would need TLS.
    if (!endpoint.token.empty()) context_.AddMetadata("authorization", "Bearer " + endpoint.token);
  }

  grpc::ClientContext* get() { return &context_; }

 private:
  struct Cancel {
    void operator()() const { context->TryCancel(); }
    grpc::ClientContext* context;
  };

  grpc::ClientContext context_;
  std::stop_callback<Cancel> on_stop_;
};

// A unary call whose end a completion queue reports.
class QueuedCall {
 public:
  QueuedCall(const Endpoint& endpoint, const Limits& limits) : context_(endpoint, limits) {}

  void Start(grpc::Channel& channel, grpc::CompletionQueue& queue, const char* method,
             const Channel::Message& request, Channel::Message& response, void* tag) {
    // It lives in the call's arena.
    auto* reader = grpc::internal::ClientAsyncResponseReaderHelper::Create<Channel::Message>(
        &channel, &queue, RpcMethod(method, RpcMethod::NORMAL_RPC), context_.get(), request);
    reader->StartCall();
    reader->Finish(&response, &status_, tag);
  }

  // `ok` is what the queue said.
  absl::Status Outcome(bool ok, const Endpoint& endpoint) const {
    if (ok || !status_.ok()) return Translate(status_, endpoint);
    return absl::InternalError(absl::StrCat("cannot parse the answer from ", endpoint.address));
  }

 private:
  Context context_;
  grpc::Status status_;
};

class TwoWayStream final : public Channel::Stream {
 public:
  using Message = Channel::Message;

  TwoWayStream(grpc::Channel& channel, std::shared_ptr<const Endpoint> endpoint, const char* method,
               const Limits& limits)
      : endpoint_(std::move(endpoint)), context_(*endpoint_, limits), end_(CheckNotOver(limits)) {
    if (!end_.ok()) return;
    context_.get()->set_initial_metadata_corked(true);
    stream_.reset(grpc::internal::ClientReaderWriterFactory<Message, Message>::Create(
        &channel, RpcMethod(method, RpcMethod::BIDI_STREAMING), context_.get()));
  }
  ~TwoWayStream() override {
    context_.get()->TryCancel();
    if (end_.ok() && started_) End().IgnoreError();
  }

  absl::Status Write(const Message& message) override {
    started_ = true;
    return !end_.ok() || stream_->Write(message) ? end_ : End();
  }
  absl::Status Read(Message& message) override {
    return !end_.ok() || stream_->Read(&message) ? end_ : End();
  }

 private:
  absl::Status End() {
    end_ = Translate(stream_->Finish(), *endpoint_);
    end_.Update(absl::InternalError("the server ended the stream"));
    return end_;
  }

  const std::shared_ptr<const Endpoint> endpoint_;
  Context context_;
  absl::Status end_;
  bool started_ = false;
  std::unique_ptr<grpc::ClientReaderWriter<Message, Message>> stream_;
};

struct StartedCall : QueuedCall {
  using QueuedCall::QueuedCall;

  std::shared_ptr<const Endpoint> endpoint;
  absl::AnyInvocable<void(absl::Status)> done;
};

void CompleteCalls(grpc::CompletionQueue* queue) {
  on_completion_thread = true;
  void* tag = nullptr;
  bool ok = false;
  while (queue->Next(&tag, &ok)) {
    std::unique_ptr<StartedCall> call(static_cast<StartedCall*>(tag));
    auto done = std::move(call->done);
    absl::Status status = call->Outcome(ok, *call->endpoint);
    call.reset();
    done(std::move(status));
  }
}

// One for the process and never destroyed, so that a callback may drop the last Client.
grpc::CompletionQueue* CompletionQueue() {
  static grpc::CompletionQueue* const kQueue = [] {
    auto* queue = new grpc::CompletionQueue;
    std::thread(CompleteCalls, queue).detach();
    return queue;
  }();
  return kQueue;
}

}  // namespace

// Serves a blocking call that starts while no other is in flight. Calls beside it sleep, so a
// client never polls on more than one core.
class Channel::Poller {
 public:
  explicit Poller(absl::Duration window) : spinner_(absl::ToChronoMicroseconds(window)) {}

  // Returns whether the caller is alone, and so may use the rest until it leaves.
  bool Enter() { return calls_.fetch_add(1) == 0; }
  void Leave() { calls_.fetch_sub(1); }

  grpc::CompletionQueue& queue() { return queue_; }

  // Waits for the queue's one event, and returns its `ok`.
  bool Await() {
    void* tag = nullptr;
    bool ok = false;
    const auto poll = [&] {
      return queue_.AsyncNext(&tag, &ok, gpr_inf_past(GPR_CLOCK_MONOTONIC)) ==
             grpc::CompletionQueue::GOT_EVENT;
    };
    return (spinner_.Spin(poll) || queue_.Next(&tag, &ok)) && ok;
  }

 private:
  std::atomic<int> calls_ = 0;
  grpc::CompletionQueue queue_;
  Spinner spinner_;
};

Channel::Channel(Endpoint endpoint)
    : endpoint_(std::make_shared<const Endpoint>(std::move(endpoint))),
      channel_(grpc::CreateCustomChannel(address(), CredentialsFor(*endpoint_),
                                         ArgumentsFor(*endpoint_))) {}

Channel Channel::WithSpin(absl::Duration window) const {
  Channel channel = *this;
  if (window <= absl::ZeroDuration() || !CallersReadTheSocket()) return channel;
  channel.poller_ = std::make_shared<Poller>(std::min(window, absl::Seconds(1)));
  return channel;
}

absl::Status Channel::Call(const char* method, const Message& request, Message& response,
                           const Limits& limits) const {
  ABSL_RETURN_IF_ERROR(CheckNotOver(limits));
  const bool alone = poller_ != nullptr && poller_->Enter();
  const absl::Cleanup leave = [this] {
    if (poller_ != nullptr) poller_->Leave();
  };
  if (alone) {
    QueuedCall call(*endpoint_, limits);
    call.Start(*channel_, poller_->queue(), method, request, response, &call);
    return call.Outcome(poller_->Await(), *endpoint_);
  }
  Context context(*endpoint_, limits);
  return Translate(
      grpc::internal::BlockingUnaryCall(channel_.get(), RpcMethod(method, RpcMethod::NORMAL_RPC),
                                        context.get(), request, &response),
      *endpoint_);
}

void Channel::Start(const char* method, const Message& request, Message& response,
                    const Limits& limits, absl::AnyInvocable<void(absl::Status)> done) const {
  if (absl::Status status = CheckNotOver(limits); !status.ok()) {
    done(std::move(status));
    return;
  }
  auto* call = new StartedCall(*endpoint_, limits);
  call->endpoint = endpoint_;
  call->done = std::move(done);
  call->Start(*channel_, *CompletionQueue(), method, request, response, call);
}

absl::Status Channel::WriteStream(const char* method, const Message& request,
                                  absl::FunctionRef<bool()> fill, Message& response,
                                  const Limits& limits) const {
  ABSL_RETURN_IF_ERROR(CheckNotOver(limits));
  Context context(*endpoint_, limits);
  context.get()->set_initial_metadata_corked(true);
  const std::unique_ptr<grpc::ClientWriter<Message>> writer(
      grpc::internal::ClientWriterFactory<Message>::Create(
          channel_.get(), RpcMethod(method, RpcMethod::CLIENT_STREAMING), context.get(),
          &response));
  for (bool more = true; more;) {
    more = fill();
    grpc::WriteOptions options;
    if (!more) options.set_last_message();
    if (!writer->Write(request, options)) break;
  }
  return Translate(writer->Finish(), *endpoint_);
}

absl::Status Channel::ReadStream(const char* method, const Message& request, Message& response,
                                 absl::FunctionRef<absl::Status()> take,
                                 const Limits& limits) const {
  ABSL_RETURN_IF_ERROR(CheckNotOver(limits));
  Context context(*endpoint_, limits);
  const std::unique_ptr<grpc::ClientReader<Message>> reader(
      grpc::internal::ClientReaderFactory<Message>::Create(
          channel_.get(), RpcMethod(method, RpcMethod::SERVER_STREAMING), context.get(), request));
  absl::Status status;
  while (status.ok() && reader->Read(&response)) status = take();
  if (!status.ok()) context.get()->TryCancel();
  status.Update(Translate(reader->Finish(), *endpoint_));
  return status;
}

std::unique_ptr<Channel::Stream> Channel::Open(const char* method, const Limits& limits) const {
  return std::make_unique<TwoWayStream>(*channel_, endpoint_, method, limits);
}

bool OnCompletionThread() { return on_completion_thread; }

}  // namespace tensord::inline client
