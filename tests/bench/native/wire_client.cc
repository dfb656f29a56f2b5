// The C++ contenders of the wire table. Usage: wire_client KIND ADDRESS, where the kind is tensord,
// echo, chunked-echo, pipeline or program.
//
// Answers each line of its input with a line. "prepare ELEMENTS" makes a float32 vector and checks
// one call on it; "sample SECONDS" prints the time of each call that it makes in that long.

#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/security/credentials.h>

#include <algorithm>
#include <chrono>
#include <iostream>
#include <memory>
#include <optional>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "absl/log/check.h"
#include "tensord/client.h"
#include "tests/bench/native/tuning.h"

namespace tensord::bench {
namespace {

// Any failure ends the program, which the harness reports.
class Contender {
 public:
  virtual ~Contender() = default;
  // Sends `x` and waits for the whole reply, whose contents it checks if `check` is set.
  virtual void RoundTrip(const std::vector<float>& x, bool check) = 0;
};

class Tensord : public Contender {
 public:
  explicit Tensord(const std::string& address) : client_(Client::Connect(address).value()) {}

  void RoundTrip(const std::vector<float>& x, bool check) override {
    const absl::StatusOr<Value> result = client_.Flip(Borrow(x, {std::ssize(x)}).value());
    QCHECK_OK(result.status());
    if (!check) return;
    const std::span<const float> flipped = result->ToSpan<float>().value();
    QCHECK(std::equal(x.rbegin(), x.rend(), flipped.begin(), flipped.end()));
  }

 private:
  Client client_;
};

// 1000 steps that each need the last one's result: `x` is reversed by a product and raised by 1.
class Dependent : public Contender {
 public:
  Dependent(const std::string& address, bool pipelined)
      : client_(Client::Connect(address).value()), pipelined_(pipelined) {}

  void RoundTrip(const std::vector<float>& x, bool check) override {
    if (check) Prepare(std::ssize(x));
    const Value start = Borrow(x, {std::ssize(x)}).value();
    Value result;
    if (pipelined_) {
      Pipeline pipeline(client_);
      result = pipeline.Get(AddRounds(pipeline, start)).value();
    } else {
      result = client_.Run(*program_, {{"x", start}}, {.keep = false}).value().outputs.front();
    }
    if (!check) return;
    std::vector<float> expected = x;
    for (int round = 0; round < kRounds; ++round) {
      for (float& value : expected) value += 1;
    }
    QCHECK(std::ranges::equal(result.ToSpan<float>().value(), expected));
  }

 private:
  static constexpr int kRounds = 500;

  void Prepare(int64_t size) {
    std::vector<float> reversal(size * size);
    for (int64_t row = 0; row < size; ++row) reversal[row * size + size - 1 - row] = 1;
    matrix_ = client_.Put(Borrow(reversal, {size, size}).value()).value();
    ProgramBuilder builder;
    const Value last = AddRounds(builder, builder.Input("x"));
    program_ = client_.Register(builder.Build({last}).value()).value();
  }

  Value AddRounds(Steps& steps, Value x) const {
    for (int round = 0; round < kRounds; ++round) x = steps.Add(steps.Mv(matrix_, x), 1);
    return x;
  }

  Client client_;
  bool pipelined_;
  Value matrix_;
  std::optional<Program> program_;
};

// Lends its bytes to gRPC and leaves the reply in gRPC's buffers, so it copies nothing.
class Echo : public Contender {
 public:
  Echo(const std::string& address, bool chunked) : stub_(Dial(address)), chunked_(chunked) {}

  void RoundTrip(const std::vector<float>& x, bool check) override {
    const std::span<const std::byte> bytes = std::as_bytes(std::span(x));
    std::vector<grpc::ByteBuffer> replies = chunked_ ? Stream(bytes) : Unary(bytes);
    if (!check) return;
    std::vector<std::byte> received;
    for (const grpc::ByteBuffer& reply : replies) {
      grpc::Slice slice;
      QCHECK(reply.DumpToSingleSlice(&slice).ok());
      const auto part = std::as_bytes(std::span(slice.begin(), slice.size()));
      received.insert(received.end(), part.begin(), part.end());
    }
    QCHECK(std::ranges::equal(received, bytes));
  }

 private:
  static constexpr size_t kChunkBytes = 1 << 20;

  static std::shared_ptr<grpc::Channel> Dial(const std::string& address) {
    grpc::ChannelArguments arguments;
    for (const auto& [name, value] : kChannelArguments) arguments.SetInt(name, value);
    return grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments);
  }

  static grpc::ByteBuffer Lend(std::span<const std::byte> bytes) {
    const grpc::Slice slice(bytes.data(), bytes.size(), grpc::Slice::STATIC_SLICE);
    return {&slice, 1};
  }

  void* Wait() {
    void* tag = nullptr;
    bool ok = false;
    QCHECK(queue_.Next(&tag, &ok) && ok);
    return tag;
  }

  std::vector<grpc::ByteBuffer> Unary(std::span<const std::byte> bytes) {
    grpc::ClientContext context;
    grpc::Status status;
    std::vector<grpc::ByteBuffer> replies(1);
    const auto call = stub_.PrepareUnaryCall(&context, "/Echo/Unary", Lend(bytes), &queue_);
    call->StartCall();
    call->Finish(replies.data(), &status, this);
    Wait();
    QCHECK(status.ok()) << status.error_message();
    return replies;
  }

  // Keeps one write and one read in flight.
  std::vector<grpc::ByteBuffer> Stream(std::span<const std::byte> bytes) {
    grpc::ClientContext context;
    std::vector<grpc::ByteBuffer> replies((bytes.size() + kChunkBytes - 1) / kChunkBytes);
    const auto call = stub_.PrepareCall(&context, "/Echo/Stream", &queue_);
    void* const written = &bytes;
    void* const read = &replies;
    call->StartCall(written);
    call->Read(replies.data(), read);
    size_t received = 0;
    for (size_t events = 2 * replies.size() + 1; events > 0; --events) {
      if (Wait() == read) {
        if (++received < replies.size()) call->Read(&replies[received], read);
      } else if (!bytes.empty()) {
        const size_t size = std::min(kChunkBytes, bytes.size());
        grpc::WriteOptions options;
        if (size == bytes.size()) options.set_last_message();
        call->Write(Lend(bytes.first(size)), options, written);
        bytes = bytes.subspan(size);
      }
    }
    grpc::Status status;
    call->Finish(&status, this);
    Wait();
    QCHECK(status.ok()) << status.error_message();
    return replies;
  }

  grpc::GenericStub stub_;
  grpc::CompletionQueue queue_;
  bool chunked_;
};

// The first call warms threads and caches, and is not timed.
std::vector<double> Sample(Contender& contender, const std::vector<float>& x, double seconds) {
  using Clock = std::chrono::steady_clock;
  const auto deadline = Clock::now() + std::chrono::duration<double>(seconds);
  contender.RoundTrip(x, /*check=*/false);
  std::vector<double> times;
  do {
    const auto start = Clock::now();
    contender.RoundTrip(x, /*check=*/false);
    times.push_back(std::chrono::duration<double>(Clock::now() - start).count());
  } while (Clock::now() < deadline);
  return times;
}

void Obey(Contender& contender) {
  std::vector<float> x;
  std::string command;
  double amount = 0;
  while (std::cin >> command >> amount) {
    if (command == "prepare") {
      x.resize(static_cast<size_t>(amount));
      std::ranges::generate(x, std::minstd_rand(x.size()));
      contender.RoundTrip(x, /*check=*/true);
    } else {
      for (const double seconds : Sample(contender, x, amount)) std::cout << seconds << ' ';
    }
    std::cout << '\n' << std::flush;
  }
}

}  // namespace
}  // namespace tensord::bench

int main(int argc, char** argv) {
  namespace bench = tensord::bench;
  QCHECK_EQ(argc, 3) << "usage: wire_client KIND ADDRESS";
  bench::TuneProcess();
  const std::string kind = argv[1];
  if (kind == "tensord") {
    bench::Tensord contender(argv[2]);
    bench::Obey(contender);
  } else if (kind == "pipeline" || kind == "program") {
    bench::Dependent contender(argv[2], kind == "pipeline");
    bench::Obey(contender);
  } else {
    bench::Echo contender(argv[2], kind == "chunked-echo");
    bench::Obey(contender);
  }
}
