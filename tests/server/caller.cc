#include "tests/server/caller.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/security/credentials.h>

#include <algorithm>
#include <thread>

#include "absl/strings/str_replace.h"
#include "codec/status.h"
#include "server/runtime.h"

namespace tensord {

struct Rpc::State {
  // Completes the one operation that is under way.
  bool Wait() {
    void* tag = nullptr;
    bool ok = false;
    return queue.Next(&tag, &ok) && ok;
  }

  grpc::CompletionQueue queue;
  grpc::ClientContext context;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream;
  bool finished = false;
};

Rpc::Rpc(const std::shared_ptr<grpc::Channel>& channel, std::string_view method,
         std::optional<std::chrono::milliseconds> timeout)
    : state_(std::make_unique<State>()) {
  if (timeout) state_->context.set_deadline(std::chrono::system_clock::now() + *timeout);
  state_->stream = grpc::GenericStub(channel).PrepareCall(
      &state_->context, absl::StrCat("/tensord.v1.", method), &state_->queue);
  state_->stream->StartCall(this);
  state_->Wait();
}

Rpc::~Rpc() {
  if (state_->finished) return;
  state_->context.TryCancel();
  Finish().IgnoreError();
}

void Rpc::Write(const std::string& message) {
  const grpc::Slice slice(message);
  state_->stream->Write(grpc::ByteBuffer(&slice, 1), this);
  state_->Wait();
}

std::optional<std::string> Rpc::Read() {
  grpc::ByteBuffer buffer;
  grpc::Slice slice;
  state_->stream->Read(&buffer, this);
  if (!state_->Wait() || !buffer.DumpToSingleSlice(&slice).ok()) return std::nullopt;
  return std::string(slice.begin(), slice.end());
}

absl::StatusOr<std::string> Rpc::Finish() {
  state_->finished = true;
  state_->stream->WritesDone(this);
  state_->Wait();
  std::string last;
  while (std::optional<std::string> message = Read()) last = *std::move(message);
  grpc::Status status;
  state_->stream->Finish(&status, this);
  state_->Wait();
  if (!status.ok()) return FromGrpcStatus(status);
  return last;
}

ServerTest::~ServerTest() {
  if (!server_) return;
  EXPECT_TRUE(Eventually([&] { return runtime().workload.active() == 0; }));
  std::vector<std::string> handles;
  store().List("", INT32_MAX, [&](const auto& record) { handles.push_back(record.handle); });
  for (const std::string& handle : handles) store().Release(handle);
  for (const auto& device : runtime().devices.all()) {
    EXPECT_TRUE(Eventually([&] { return device->pool().stats().used == 0; })) << device->name();
  }
  EXPECT_TRUE(Eventually([&] { return runtime().admission.open_accounts() == 0; }));
  EXPECT_TRUE(Eventually([&] { return runtime().intake.idle(); }));
  for (const auto& device : runtime().devices.all()) {
    EXPECT_EQ(device->scheduler().load().waiting, 0);
    EXPECT_EQ(runtime().stores.BytesOn(device->pool().device()), 0);
  }
}

void ServerTest::Restart(const ServerOptions& options) {
  channel_ = nullptr;
  server_.emplace(options);
  channel_ = grpc::CreateChannel(server_->address(), grpc::InsecureChannelCredentials());
}

std::shared_ptr<grpc::Channel> ServerTest::Connect() const {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetMaxReceiveMessageSize(-1);
  return grpc::CreateCustomChannel(server_->address(), grpc::InsecureChannelCredentials(),
                                   arguments);
}

void ServerTest::RestartWithMemory(int64_t limit) {
  ServerOptions options = TestServer::DefaultOptions();
  options.memory.limit = limit;
  Restart(options);
}

std::unique_ptr<google::protobuf::Message> ServerTest::Request(std::string_view method,
                                                               std::string_view text) {
  const auto* rpc = google::protobuf::DescriptorPool::generated_pool()->FindMethodByName(
      absl::StrCat("tensord.v1.", absl::StrReplaceAll(method, {{"/", "."}})));
  CHECK(rpc != nullptr) << method;
  std::unique_ptr<google::protobuf::Message> request(
      google::protobuf::MessageFactory::generated_factory()
          ->GetPrototype(rpc->input_type())
          ->New());
  CHECK(google::protobuf::TextFormat::ParseFromString(text, request.get())) << text;
  return request;
}

std::unique_ptr<Rpc> ServerTest::Start(std::string_view method, std::string_view text,
                                       std::optional<std::chrono::milliseconds> timeout) {
  auto rpc = std::make_unique<Rpc>(channel_, method, timeout);
  rpc->Write(*Request(method, text));
  return rpc;
}

absl::StatusOr<std::string> ServerTest::Send(std::string_view method, const std::string& bytes) {
  Rpc rpc(channel_, method);
  rpc.Write(bytes);
  return rpc.Finish();
}

absl::StatusOr<v1::OpResult> ServerTest::Op(std::string_view name, std::string_view text) {
  return Call<v1::OpResult>(absl::StrCat("OpService/", name), text);
}

std::string ServerTest::Put(std::string_view tensor) {
  return Call<v1::Resident>("TensorService/Put", absl::StrCat("tensor { ", tensor, " }"))
      .value()
      .handle();
}

std::string ServerTest::PutZeros(int64_t length) {
  const Dense zeros = Dense::Allocate(runtime().pool, DType::kInt64, {length}).value();
  std::ranges::fill(zeros.span<int64_t>(), 0);
  std::string handle;
  const auto stored = [&](const Store::Record& record) { handle = record.handle; };
  CHECK_OK(store().Insert({zeros}, {}, std::chrono::hours(1), stored).status());
  return handle;
}

std::vector<double> ServerTest::Values(std::string_view handle) {
  const v1::Dense dense =
      Call<v1::Tensor>("TensorService/Get", HandleField(handle) + "encoding: ENCODING_LISTS")
          .value()
          .dense();
  std::vector<double> values(dense.values().begin(), dense.values().end());
  values.insert(values.end(), dense.int_values().begin(), dense.int_values().end());
  return values;
}

v1::Resident ServerTest::Describe(std::string_view handle) {
  return Call<v1::Resident>("TensorService/Describe", HandleField(handle)).value();
}

Store& ServerTest::store() { return *runtime().tenants.anyone().store; }

int64_t ServerTest::ResidentCount() { return store().CountTensors(); }

std::string HandleField(std::string_view handle) {
  return absl::StrCat(" handle: '", handle, "' ");
}

std::string Ref(std::string_view field, std::string_view handle) {
  return absl::StrCat(" ", field, " { resident {", HandleField(handle), "} } ");
}

void InParallel(int threads, const std::function<void(int)>& run) {
  std::vector<std::jthread> running;
  running.reserve(threads);
  for (int i = 0; i < threads; ++i) running.emplace_back(run, i);
}

bool Eventually(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return true;
}

}  // namespace tensord
