// The one file of the server that sees gRPC.

#include "server/rpc/transport.h"

#include <google/protobuf/message.h>
#include <grpc/grpc_security.h>
#include <grpcpp/alarm.h>
#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/impl/proto_utils.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_join.h"
#include "codec/spinner.h"
#include "codec/status.h"
#include "codec/transport.h"

namespace tensord {
namespace {

// One RPC thread keeps about this many workers' callers served.
constexpr int kWorkersPerRpcThread = 4;
constexpr int kMostRpcThreads = 16;

// Each RPC thread keeps between these many accepts pending. It tops them up after a call ends, when
// no client is waiting for it, unless they run low.
constexpr int kFewestAccepts = 4;
constexpr int kMostAccepts = 16;

constexpr int kKeepaliveMilliseconds = 120'000;

// Past its limits on calls that no thread has accepted yet, gRPC cancels them without a reason. Our
// own queues say BUSY long before this many.
constexpr int kMostUnacceptedCalls = 1 << 16;

// Below this, sharing a slice costs more than copying it.
constexpr size_t kSmallestShared = 512;

// The tag of an operation on a completion queue.
class Event {
 public:
  virtual void Complete(bool ok) = 0;

 protected:
  ~Event() = default;
};

// `co_await Operation(start)` calls start(tag), and continues on the call's RPC thread with the
// operation's success.
template <typename Start>
class Operation final : public Event, public std::suspend_always {
 public:
  explicit Operation(Start start) : start_(std::move(start)) {}

  void await_suspend(std::coroutine_handle<> waiter) {
    waiter_ = waiter;
    start_(static_cast<Event*>(this));
  }
  bool await_resume() const { return ok_; }

  void Complete(bool ok) override {
    ok_ = ok;
    waiter_.resume();
  }

 private:
  Start start_;
  std::coroutine_handle<> waiter_;
  bool ok_ = false;
};

// An event that may come before or after it is awaited. Only for the RPC thread.
class Signal final : public Event {
 public:
  struct Awaiter {
    bool await_ready() const { return signal.came_; }
    void await_suspend(std::coroutine_handle<> waiter) { signal.waiter_ = waiter; }
    void await_resume() const {}

    Signal& signal;
  };
  Awaiter operator co_await() { return {*this}; }
  bool came() const { return came_; }

  void Complete(bool /*ok*/) override {
    came_ = true;
    if (waiter_) std::exchange(waiter_, nullptr).resume();
  }

 private:
  bool came_ = false;
  std::coroutine_handle<> waiter_;
};

absl::Cord ToCord(const grpc::ByteBuffer& buffer) {
  absl::Cord cord;
  std::vector<grpc::Slice> slices;
  if (!buffer.Dump(&slices).ok()) return cord;
  for (grpc::Slice& slice : slices) {
    const std::string_view bytes(reinterpret_cast<const char*>(slice.begin()), slice.size());
    if (bytes.size() < kSmallestShared) {
      cord.Append(bytes);
    } else {
      cord.Append(absl::MakeCordFromExternal(bytes, [owner = std::move(slice)] {}));
    }
  }
  return cord;
}

bool IsCompressed(const grpc::ByteBuffer& buffer) {
  // gRPC keeps a ByteBuffer the same as a pointer to its C form, and has no other way to ask.
  const grpc_byte_buffer* raw = nullptr;
  static_assert(sizeof(buffer) == sizeof(void*));
  std::memcpy(static_cast<void*>(&raw), static_cast<const void*>(&buffer), sizeof(void*));
  return raw->data.raw.compression != GRPC_COMPRESS_NONE;
}

// One for each connection. Its address would not do: all peers of a Unix socket have the same.
Caller CallerOf(grpc::ServerContext& context) {
  grpc_auth_context* connection = grpc_call_auth_context(context.c_call());
  grpc_auth_context_release(connection);
  return {.key = reinterpret_cast<uintptr_t>(connection)};
}

std::string_view AuthorizationOf(const grpc::ServerContext& context) {
  const auto& headers = context.client_metadata();
  const auto found = headers.find("authorization");
  return found == headers.end() ? "" : std::string_view(found->second.data(), found->second.size());
}

std::shared_ptr<grpc::ServerCredentials> CredentialsFor(const TlsSettings& tls) {
  grpc::SslServerCredentialsOptions options(
      tls.client_authorities.empty() ? GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE
                                     : GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  options.pem_root_certs = tls.client_authorities;
  options.pem_key_cert_pairs.push_back({tls.key, tls.chain});
  return grpc::SslServerCredentials(options);
}

// The alarms of the calls that wait for the server to stop. A cancelled alarm goes off at once.
class Watchers {
 public:
  void Add(grpc::Alarm& alarm) {
    const std::scoped_lock lock(mutex_);
    alarms_.insert(&alarm);
  }
  void Remove(grpc::Alarm& alarm) {
    const std::scoped_lock lock(mutex_);
    alarms_.erase(&alarm);
  }
  void WakeAll() {
    const std::scoped_lock lock(mutex_);
    for (grpc::Alarm* alarm : alarms_) alarm->Cancel();
  }
  bool empty() const {
    const std::scoped_lock lock(mutex_);
    return alarms_.empty();
  }

 private:
  mutable std::mutex mutex_;
  absl::flat_hash_set<grpc::Alarm*> alarms_;
};

// The message must be under 2 GiB.
grpc::ByteBuffer Serialize(const Call::Message& message) {
  grpc::ByteBuffer buffer;
  bool owned = false;
  std::ignore =
      grpc::GenericSerialize<grpc::ProtoBufferWriter, Call::Message>(message, &buffer, &owned);
  return buffer;
}

// All of its events arrive on one RPC thread. As an Event, it hears that the RPC is over.
class GrpcCall final : public Call, private Event {
 public:
  GrpcCall(Runtime& runtime, grpc::ServerCompletionQueue& queue, Watchers& watchers)
      : Call(runtime), queue_(queue), watchers_(watchers), stream_(&context_) {
    context_.AsyncNotifyWhenDone(static_cast<Event*>(this));
  }

  // Gives false when the server has stopped.
  auto Accept(grpc::AsyncGenericService& service) {
    return Operation(
        [&](void* tag) { service.RequestCall(&context_, &stream_, &queue_, &queue_, tag); });
  }

  // A call that is refused here has had none of its messages read.
  Task<> Dispatch(const Methods& methods, bool port_needs_token) {
    const std::string_view path = context_.method();
    const auto found = methods.find(path);
    const Method* method = found == methods.end() ? nullptr : &found->second;
    Grant grant = runtime().tenants.anyone();
    if (port_needs_token && (method == nullptr || method->needs_token)) {
      CO_ASSIGN_OR_RETURN(grant, runtime().tenants.Authenticate(AuthorizationOf(context_)));
    }
    if (method == nullptr) {
      co_return absl::UnimplementedError(absl::StrCat(
          "unknown method ", Quoted(path), "; AdminService/ListOps lists this server's ops"));
    }
    if (runtime().stopping && !method->serves_while_stopping) {
      co_return absl::UnavailableError("the server is stopping");
    }
    const Caller caller = grant.caller ? *grant.caller : CallerOf(context_);
    co_return co_await Serve(path.substr(path.rfind('/') + 1), *method, grant, caller);
  }

  Task<> Finish(const absl::Status& status) {
    const bool responds = status.ok() && response_.Valid();
    BeginSending(responds ? static_cast<int64_t>(response_.Length()) : 0);
    if (finishing_.exchange(true)) {
      // Interrupt has sent the status. Only a failed read leads here, so this is the RPC thread.
      co_await refusal_sent_;
    } else {
      co_await Operation([&](void* tag) {
        if (responds) {
          stream_.WriteAndFinish(response_, {}, grpc::Status::OK, tag);
        } else {
          stream_.Finish(ToGrpcStatus(status), tag);
        }
      });
    }
    response_.Clear();
    co_await over_;
    if (stop_alarm_) watchers_.Remove(*stop_alarm_);
    EndSending();
    Conclude();
    co_return absl::OkStatus();
  }

  Task<> Write(const Message& message) override {
    const grpc::ByteBuffer buffer = Serialize(message);
    BeginSending(static_cast<int64_t>(buffer.Length()));
    const bool sent = co_await Operation([&](void* tag) { stream_.Write(buffer, tag); });
    EndSending();
    co_return sent ? absl::OkStatus() : CallCancelled();
  }

  void Respond(const Message& response) override {
    grpc::ByteBuffer buffer = Serialize(response);
    response_.Swap(&buffer);
  }

  Task<> WaitUntilStopping() override {
    constexpr std::chrono::years kNever(100);
    BeginSending(0);
    co_await Operation([&](void* tag) {
      grpc::Alarm& alarm = stop_alarm_.emplace();
      alarm.Set(&queue_, std::chrono::system_clock::now() + kNever, tag);
      watchers_.Add(alarm);
      if (over_.came() || runtime().stopping) alarm.Cancel();
    });
    EndSending();
    co_return over_.came() ? CallCancelled() : absl::OkStatus();
  }

 private:
  Task<> Receive(Received& received) override {
    grpc::ByteBuffer buffer;
    const bool read = co_await Operation([&](void* tag) { stream_.Read(&buffer, tag); });
    if (read) received = {true, IsCompressed(buffer), ToCord(buffer)};
    co_return CheckCancelled();
  }

  // A status cannot pass a message that the client has not taken, so writes are cut off.
  void Interrupt(bool reading) override {
    if (reading && !finishing_.exchange(true)) {
      stream_.Finish(ToGrpcStatus(interruption()), static_cast<Event*>(&refusal_sent_));
    } else {
      context_.TryCancel();
    }
  }

  void Complete(bool ok) override {
    if (context_.IsCancelled()) Cancel();
    if (stop_alarm_) stop_alarm_->Cancel();
    over_.Complete(ok);
  }

  grpc::ServerCompletionQueue& queue_;
  Watchers& watchers_;
  std::optional<grpc::Alarm> stop_alarm_;
  grpc::GenericServerContext context_;
  grpc::GenericServerAsyncReaderWriter stream_;
  grpc::ByteBuffer response_;
  std::atomic<bool> finishing_ = false;
  Signal refusal_sent_;
  Signal over_;
};

class GrpcTransport final : public Transport {
 public:
  GrpcTransport(Runtime& runtime, Methods methods, bool needs_token)
      : runtime_(runtime), methods_(std::move(methods)), needs_token_(needs_token) {}

  absl::Status Start(const Ports& ports) {
    grpc::ServerBuilder builder;
    std::vector<std::string_view> endpoints;
    for (const auto& [endpoint, uses_tls] : ports.all) {
      endpoints.emplace_back(endpoint);
      builder.AddListeningPort(
          endpoint, uses_tls ? CredentialsFor(ports.tls) : grpc::InsecureServerCredentials());
    }
    builder.AddChannelArgument(GRPC_ARG_SERVER_MAX_PENDING_REQUESTS, kMostUnacceptedCalls);
    builder.AddChannelArgument(GRPC_ARG_SERVER_MAX_PENDING_REQUESTS_HARD_LIMIT,
                               kMostUnacceptedCalls);
    // Or two servers would share a port in silence.
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    for (const auto& [name, value] : ChannelTuning()) {
      const bool is_window = name == std::string_view(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES);
      builder.AddChannelArgument(name, is_window ? runtime_.intake.window_bytes() : value);
    }
    builder.AddChannelArgument(GRPC_ARG_ENABLE_PER_MESSAGE_DECOMPRESSION, 0);
    // A client that vanishes in the middle of a stream must not hold its memory for hours.
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, kKeepaliveMilliseconds);
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kKeepaliveMilliseconds);
    builder.SetMaxReceiveMessageSize(kMaxRequestBytes);
    builder.RegisterAsyncGenericService(&service_);
    pollers_.resize(
        std::clamp(runtime_.options.cpu.threads / kWorkersPerRpcThread, 1, kMostRpcThreads));
    for (Poller& poller : pollers_) poller.queue = builder.AddCompletionQueue();
    server_ = builder.BuildAndStart();
    if (server_ == nullptr) {
      return absl::UnavailableError(absl::StrCat("cannot listen on ",
                                                 absl::StrJoin(endpoints, " and "),
                                                 "; set GRPC_VERBOSITY=ERROR to see why"));
    }
    for (Poller& poller : pollers_) {
      PostAccepts(poller, kMostAccepts);
      poller.thread = std::thread(&GrpcTransport::Poll, this, poller.queue.get());
    }
    return absl::OkStatus();
  }

  ~GrpcTransport() override {
    using std::chrono::steady_clock;
    const auto pause = [] { std::this_thread::sleep_for(std::chrono::milliseconds(2)); };
    const steady_clock::time_point deadline = steady_clock::now() + kWatcherTime;
    while (!watchers_.empty() && steady_clock::now() < deadline) pause();
    if (server_ != nullptr) server_->Shutdown(std::chrono::system_clock::now() + kFlushTime);
    // A queue may shut down only when no call will start another operation on it.
    while (live_calls_ > 0) pause();
    for (Poller& poller : pollers_) {
      poller.queue->Shutdown();
      if (poller.thread.joinable()) poller.thread.join();
    }
  }

  void AnnounceStop() override { watchers_.WakeAll(); }

 private:
  // For the watchers to hear of the stop, and then for the last responses to leave.
  static constexpr std::chrono::milliseconds kWatcherTime{500};
  static constexpr std::chrono::milliseconds kFlushTime{50};

  struct Poller {
    std::unique_ptr<grpc::ServerCompletionQueue> queue;
    std::thread thread;
    int accepts = 0;
  };

  void Poll(grpc::CompletionQueue* queue) {
    pthread_setname_np(pthread_self(), "tensord-rpc");
    Spinner spinner(runtime_.options.spin);
    void* tag = nullptr;
    bool ok = false;
    const auto poll = [&] {
      return queue->AsyncNext(&tag, &ok, gpr_inf_past(GPR_CLOCK_MONOTONIC)) ==
             grpc::CompletionQueue::GOT_EVENT;
    };
    // Spinning must not take a core from a running call.
    while ((runtime_.workload.active() == 0 && spinner.Spin(poll)) || queue->Next(&tag, &ok)) {
      static_cast<Event*>(tag)->Complete(ok);
    }
  }

  void PostAccepts(Poller& poller, int count) {
    while (poller.accepts < count) {
      ++poller.accepts;
      ++live_calls_;
      ServeOneCall(poller);
    }
  }

  // Past its first suspension, it touches `poller` only on that poller's thread.
  Detached ServeOneCall(Poller& poller) {
    if (GrpcCall call(runtime_, *poller.queue, watchers_); co_await call.Accept(service_)) {
      --poller.accepts;
      PostAccepts(poller, kFewestAccepts);
      const absl::Status status = co_await call.Dispatch(methods_, needs_token_);
      std::ignore = co_await call.Finish(status);
      PostAccepts(poller, kMostAccepts);
    }
    --live_calls_;
  }

  Runtime& runtime_;
  const Methods methods_;
  const bool needs_token_;
  Watchers watchers_;
  // Pending accepts included.
  std::atomic<int64_t> live_calls_ = 0;
  grpc::AsyncGenericService service_;
  std::vector<Poller> pollers_;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Transport>> StartTransport(Runtime& runtime, Methods methods,
                                                          const Ports& ports) {
  auto transport = std::make_unique<GrpcTransport>(runtime, std::move(methods), ports.need_token);
  if (absl::Status status = transport->Start(ports); !status.ok()) return status;
  return transport;
}

}  // namespace tensord
