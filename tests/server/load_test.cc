// Calls that overlap, wait, are cancelled, or meet the server's end.

#include <algorithm>
#include <atomic>
#include <latch>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "server/runtime.h"
#include "server/store/claim.h"
#include "tests/server/caller.h"

namespace tensord {
namespace {

using namespace std::chrono_literals;
using enum Reason;

// Occupies the runners for long calls until it is destroyed.
class LongJobs {
 public:
  explicit LongJobs(Runtime& runtime) {
    const int runners = runtime.options.cpu.threads;
    const auto started = std::make_shared<std::latch>(runners);
    for (int i = 0; i < runners; ++i) {
      CHECK(runtime.scheduler.Submit(
          {.cost = kMaxInt64, .must_run = true, .run = [started, gate = gate_] {
             started->count_down();
             gate->wait();
           }}));
    }
    started->wait();
  }
  ~LongJobs() { gate_->count_down(); }

 private:
  std::shared_ptr<std::latch> gate_ = std::make_shared<std::latch>(1);
};

class LoadTest : public ServerTest {
 protected:
  // The request of an int64 Mm that keeps its result.
  std::string Product(int64_t size) {
    const std::string row = PutZeros(size);
    const v1::OpResult square =
        Op("Ger", Ref("a", row) + Ref("b", row) + "options { keep: true }").value();
    const std::string& handle = square.outputs(0).resident().handle();
    return Ref("a", handle) + Ref("b", handle) + "options { keep: true }";
  }

  bool ActiveCallsReach(int64_t count) {
    return Eventually([&] { return runtime().workload.active() == count; });
  }
};

TEST_F(LoadTest, ConcurrentUpdatesLoseNothingAndReadersSeeWholeVersions) {
  constexpr int kWriters = 6;
  constexpr int kRounds = 50;
  // Short enough for the RPC thread, and long enough for the runners.
  for (const int64_t length : {8, 50'000}) {
    const std::string x = PutZeros(length);
    const std::string update = absl::StrCat(Ref("x", x), "index { dense { values: [0, ", length - 1,
                                            "] } } src { scalar { int_value: 1 } } options { out {",
                                            HandleField(x), "} }");
    const std::string add =
        absl::StrCat(Ref("x", x), "y { scalar { int_value: 1 } } axes {} options { out {",
                     HandleField(x), "} }");
    InParallel(kWriters + 2, [&](int thread) {
      for (int i = 0; i < kRounds; ++i) {
        if (thread < kWriters) {
          ASSERT_THAT(thread % 3 == 0 ? Op("BroadcastAdd", add) : Op("ScatterAdd", update),
                      Succeeds());
          continue;
        }
        const std::string bytes(
            thread == kWriters
                ? Op("Flip", Ref("x", x)).value().outputs(0).dense().data()
                : Call<v1::Tensor>("TensorService/Get", HandleField(x)).value().dense().data());
        ASSERT_EQ(bytes.substr(0, 8), bytes.substr(bytes.size() - 8));
      }
    });
    EXPECT_EQ(Values(x).front(), kWriters * kRounds);
    EXPECT_EQ(Describe(x).version(), kWriters * kRounds + 1);
  }
}

TEST_F(LoadTest, UpdatesThatReadEachOthersTargetsDoNotDeadlock) {
  const std::vector<std::string> handles = {PutZeros(50'000), PutZeros(50'000)};
  const std::string index = PutZeros(50'000);
  InParallel(6, [&](int thread) {
    const std::string& target = handles[thread % 2];
    const std::string text = Ref("x", target) + Ref("index", index) +
                             Ref("src", handles[1 - thread % 2]) + "options { out {" +
                             HandleField(target) + "} }";
    for (int i = 0; i < 30; ++i) ASSERT_THAT(Op("ScatterAdd", text), Succeeds());
  });
  for (const std::string& handle : handles) EXPECT_EQ(Describe(handle).version(), 91);
}

TEST_F(LoadTest, ShortCallsPassLongOnesAndAFullQueueSaysBusy) {
  ServerOptions options = TestServer::DefaultOptions();
  options.queue_limit = 1;
  Restart(options);
  const std::string product = Product(1024);
  std::optional<LongJobs> long_jobs(runtime());
  std::atomic<int> busy = 0;
  InParallel(2, [&](int) {
    const absl::StatusOr<v1::OpResult> result = Op("Mm", product);
    if (result.ok()) {
      EXPECT_GT(result->queue_nanos(), 0);
      return;
    }
    ++busy;
    EXPECT_THAT(result, FailsWith(kBusy, "waiting for a worker; retry"));
    EXPECT_THAT(Op("Flip", "x { dense { values: 1 } }"), Succeeds());
    EXPECT_THAT(Op("Bincount", "x { dense {} } minlength: 200000"), Succeeds());
    long_jobs.reset();
  });
  EXPECT_EQ(busy, 1);
}

TEST_F(LoadTest, CancelAndDeadlineEndAQueuedCall) {
  const std::string product = Product(1024);
  const LongJobs long_jobs(runtime());
  ASSERT_TRUE(ActiveCallsReach(0));
  auto queued = Start("OpService/Mm", product);
  ASSERT_TRUE(ActiveCallsReach(1));
  queued = nullptr;
  EXPECT_TRUE(ActiveCallsReach(0));
  EXPECT_EQ(Start("OpService/Mm", product, 100ms)->Finish().status().code(),
            absl::StatusCode::kDeadlineExceeded);
  EXPECT_TRUE(ActiveCallsReach(0));
  EXPECT_EQ(ResidentCount(), 2);
}

TEST_F(LoadTest, CancelEndsAWaitForAResidentTensor) {
  const std::string x = Put("dense { values: [1, 2] }");
  Claim writer(store());
  writer.AddWrite({"out", x});
  ASSERT_TRUE(writer.Acquire(Cancellation::Never(), nullptr));
  ASSERT_TRUE(ActiveCallsReach(0));
  auto waiting = Start("OpService/Flip", Ref("x", x) + "options { out {" + HandleField(x) + "} }");
  ASSERT_TRUE(ActiveCallsReach(1));
  waiting = nullptr;
  EXPECT_TRUE(ActiveCallsReach(0));
  EXPECT_EQ(Describe(x).version(), 1);
}

TEST_F(LoadTest, CancelStopsRunningWorkAndFreesItsMemory) {
  const std::string product = Product(6000);
  const int64_t resident = runtime().pool.stats().used;
  auto running = Start("OpService/Mm", product);
  ASSERT_TRUE(Eventually([&] { return runtime().pool.stats().used > resident * 3 / 2; }));
  running = nullptr;
  EXPECT_TRUE(Eventually([&] { return runtime().pool.stats().used <= resident; }));
  EXPECT_EQ(ResidentCount(), 2);
}

TEST_F(LoadTest, CallsCutOffAtAnyMomentLeaveTheServerConsistent) {
  const std::string x = PutZeros(200'000);
  const std::string target = " options { out {" + HandleField(x) + "} }";
  const std::vector<std::pair<std::string, std::string>> calls = {
      {"OpService/BroadcastAdd", Ref("x", x) + "y { scalar { int_value: 1 } } axes {}" + target},
      {"OpService/Flip", Ref("x", x)},
      {"TensorService/Download", HandleField(x)},
      {"TensorService/Upload", "header { dtype: DTYPE_INT8 shape: 1000000 }"},
  };
  InParallel(8, [&](int thread) {
    std::mt19937 random(thread);
    for (int i = 0; i < 100; ++i) {
      const auto& [method, text] = calls[random() % calls.size()];
      const auto rpc = Start(method, text, std::chrono::milliseconds(1 + random() % 20));
      if (random() % 2 == 0) rpc->Finish().IgnoreError();
    }
  });
  // A call that was cut off may still be on its way in.
  EXPECT_TRUE(Eventually([&] {
    const std::vector<double> values = Values(x);
    return std::ranges::count(values, Describe(x).version() - 1) == std::ssize(values);
  }));
  EXPECT_EQ(ResidentCount(), 1);
}

TEST_F(LoadTest, StoppingEndsRunningCallsAndOpenStreams) {
  const std::string product = Product(6000);
  const std::string large = PutZeros(8 << 20);
  ASSERT_TRUE(ActiveCallsReach(0));
  const auto running = Start("OpService/Mm", product);
  const auto upload = Start("TensorService/Upload", "header { dtype: DTYPE_INT8 shape: 1000 }");
  const auto download = Start("TensorService/Download", HandleField(large));
  ASSERT_TRUE(ActiveCallsReach(3));
  server_.reset();
  for (Rpc* rpc : {running.get(), upload.get(), download.get()}) EXPECT_FALSE(rpc->Finish().ok());
}

}  // namespace
}  // namespace tensord
