// Calls that compete for memory, through the real server.

#include <unistd.h>

#include <atomic>
#include <random>
#include <string>

#include "server/runtime.h"
#include "tensord/v1/admin_service.pb.h"
#include "tests/server/caller.h"
#include "tests/server/fake_device.h"

namespace tensord {
namespace {

using namespace std::chrono_literals;
using ::testing::AnyOf;
using enum Reason;

constexpr int64_t kMiB = 1 << 20;
const std::string kAnySize = " max_inline_bytes: 1000000000 ";

// A Bincount whose result takes this much.
std::string Counters(int64_t bytes, std::string_view options = "keep: true") {
  return absl::StrCat("x { dense { values: 1 } } minlength: ", bytes / 8, " options {", options,
                      "}");
}

// Holds memory as a running call does.
class RunningCall {
 public:
  RunningCall(Runtime& runtime, int64_t bytes, MemoryPool* pool = nullptr)
      : admission_(runtime.admission), pool_(pool != nullptr ? *pool : runtime.pool) {
    admission_.Adjust(account_, admission_.IndexOf(pool_), bytes);
    memory_ = pool_.Charge(bytes).value();
  }
  ~RunningCall() {
    memory_ = nullptr;
    admission_.Close(account_);
  }

 private:
  Admission& admission_;
  MemoryPool& pool_;
  Admission::Account account_;
  std::shared_ptr<Buffer> memory_;
};

// A base of the fixture, so that it outlives the server.
struct Gpu {
  FakeDevice gpu_{"cuda:0", 32 * kMiB};
};

class MemoryTest : protected Gpu, public ServerTest {
 protected:
  MemoryTest() { RestartWithMemory(32 * kMiB); }

  bool WaitersReach(int64_t count, const MemoryPool* pool = nullptr) {
    return Eventually(
        [&] { return runtime().admission.waiting(pool ? *pool : runtime().pool) == count; });
  }

  // The request of an op whose `x` is `bytes`, as raw int8.
  static std::string WithBytes(std::string_view method, std::string_view text, int64_t bytes) {
    v1::UnaryRequest operand;
    v1::Dense& dense = *operand.mutable_x()->mutable_dense();
    dense.set_dtype(v1::DTYPE_INT8);
    dense.add_shape(bytes);
    dense.set_data(std::string(bytes - 1, '\0') + '\1');
    return operand.SerializeAsString() + Request(method, text)->SerializeAsString();
  }
};

TEST_F(MemoryTest, EveryKindOfCallWaitsForRunningWorkWhileSmallOnesPass) {
  const std::string x = PutZeros(kMiB / 2);
  std::optional<RunningCall> running(std::in_place, runtime(), 26 * kMiB);
  std::vector<std::unique_ptr<Rpc>> waiters;
  waiters.push_back(Start("OpService/Flip", Ref("x", x) + "options { keep: true }"));
  waiters.push_back(Start("TensorService/Copy", HandleField(x)));
  waiters.push_back(
      Start("TensorService/Get", HandleField(x) + "encoding: ENCODING_LISTS" + kAnySize));
  waiters.push_back(Start("TensorService/Upload", "header { dtype: DTYPE_INT8 shape: 3000000 }"));
  waiters.push_back(std::make_unique<Rpc>(channel_, "TensorService/Put"));
  waiters.back()->Write(WithBytes("TensorService/Put", "", 3 * kMiB));
  ASSERT_TRUE(WaitersReach(5));
  EXPECT_EQ(Call<v1::InfoResponse>("AdminService/Info", "")->devices(0).waiting_calls(), 5);
  EXPECT_THAT(Op("Bincount", Counters(kMiB / 4, "")), Succeeds());
  running.reset();
  v1::UploadRequest chunk;
  chunk.set_data(std::string(3'000'000, 'a'));
  waiters[3]->Write(chunk);
  for (const auto& waiter : waiters) EXPECT_THAT(waiter->Finish(), Succeeds());
}

TEST_F(MemoryTest, ACancelOrADeadlineEndsAWait) {
  const RunningCall running(runtime(), 30 * kMiB);
  auto waiter = Start("OpService/Bincount", Counters(8 * kMiB));
  ASSERT_TRUE(WaitersReach(1));
  waiter = nullptr;
  EXPECT_TRUE(WaitersReach(0));
  EXPECT_EQ(Start("OpService/Bincount", Counters(8 * kMiB), 100ms)->Finish().status().code(),
            absl::StatusCode::kDeadlineExceeded);
  EXPECT_TRUE(Eventually([&] { return runtime().pool.stats().used == 30 * kMiB; }));
}

TEST_F(MemoryTest, AWaiterFailsOnceResidentTensorsAreInItsWay) {
  const RunningCall running(runtime(), 16 * kMiB);
  const auto waiter = Start("OpService/Bincount", Counters(28 * kMiB));
  ASSERT_TRUE(WaitersReach(1));
  ASSERT_THAT(Op("Bincount", Counters(8 * kMiB)), Succeeds());
  EXPECT_THAT(waiter->Finish(), FailsWith(kMemoryFull, "resident tensors hold 8"));
}

TEST_F(MemoryTest, AFullQueueIsBusyOnlyForTheConnectionThatFilledIt) {
  ServerOptions options = TestServer::DefaultOptions();
  options.memory.limit = 32 * kMiB;
  options.queue_limit = 2;
  // Where connections have no address to tell them apart.
  options.listen = {absl::StrCat("unix:", testing::TempDir(), "tensord-", getpid(), ".sock")};
  Restart(options);
  std::optional<RunningCall> running(std::in_place, runtime(), 30 * kMiB);
  const auto first = Start("OpService/Bincount", Counters(8 * kMiB));
  ASSERT_TRUE(WaitersReach(1));
  EXPECT_THAT(Op("Bincount", Counters(8 * kMiB)), FailsWith(kBusy, "for memory; retry"));
  channel_ = Connect();
  const auto other = Start("OpService/Bincount", Counters(8 * kMiB));
  ASSERT_TRUE(WaitersReach(2));
  running.reset();
  EXPECT_THAT(first->Finish(), Succeeds());
  EXPECT_THAT(other->Finish(), Succeeds());
}

TEST_F(MemoryTest, CachesAreDroppedBeforeACallIsRefused) {
  constexpr int64_t kEntries = 250'000;
  Dense keys = Dense::Allocate(runtime().pool, DType::kInt64, {kEntries, 1}).value();
  Dense values = Dense::Allocate(runtime().pool, DType::kInt64, {kEntries}).value();
  for (int64_t i = 0; i < kEntries; ++i)
    keys.data<int64_t>()[i] = values.data<int64_t>()[i] = kEntries - 1 - i;
  std::string x;
  const auto stored = [&](const Store::Record& record) { x = record.handle; };
  ASSERT_THAT(store().Insert({Sparse::Coo(runtime().pool, {kEntries}, keys, values).value()}, {},
                             1h, stored),
              Succeeds());
  const int64_t resident = runtime().pool.stats().used;
  ASSERT_THAT(Op("SparseMaximum", Ref("a", x) + Ref("b", x)), Succeeds());
  ASSERT_TRUE(Eventually([&] { return runtime().workload.active() == 0; }));
  ASSERT_GT(runtime().pool.stats().used, resident + 3 * kMiB);
  EXPECT_THAT(Op("Bincount", Counters(31 * kMiB - resident)), Succeeds());
}

TEST_F(MemoryTest, AnUnreadResponseMakesOthersBusyAndIsCutOffInTheEnd) {
  const auto unread =
      Start("OpService/Bincount", Counters(24 * kMiB, "encoding: ENCODING_RAW" + kAnySize));
  ASSERT_TRUE(Eventually([&] { return runtime().pool.stats().used >= 24 * kMiB; }));
  EXPECT_TRUE(Eventually([&] {
    const absl::Status status = Op("Bincount", Counters(24 * kMiB)).status();
    EXPECT_THAT(status, AnyOf(Succeeds(), FailsWith(kBusy, "retry")));
    return status.ok();
  }));
  EXPECT_FALSE(unread->Finish().ok());
}

TEST_F(MemoryTest, ABurstOfCallsThatEachFitAloneSucceedsInTurn) {
  const std::string flip = WithBytes("OpService/Flip", "options {" + kAnySize + "}", 13 * kMiB);
  const std::string count = WithBytes("OpService/Bincount", "minlength: 400000", 9 * kMiB);
  InParallel(12, [&](int thread) {
    const auto channel = Connect();
    for (int i = 0; i < 3; ++i) {
      const int kind = (thread + i) % 3;
      Rpc rpc(channel, kind == 0 ? "OpService/Flip" : "OpService/Bincount");
      if (kind == 2) {
        rpc.Write(*Request("OpService/Bincount", Counters(8 * kMiB, kAnySize)));
      } else {
        rpc.Write(kind == 0 ? flip : count);
      }
      const absl::StatusOr<std::string> response = rpc.Finish();
      ASSERT_THAT(response, Succeeds()) << kind;
      const v1::Dense result = Parse<v1::OpResult>(*response).outputs(0).dense();
      EXPECT_EQ(kind == 2 ? result.int_values(1) : result.data()[kind == 0 ? 0 : 8], 1) << kind;
    }
  });
}

TEST_F(MemoryTest, AnOverloadGivesRightAnswersOrTheDocumentedErrors) {
  std::atomic<int> answers = 0;
  InParallel(16, [&](int thread) {
    std::mt19937 random(thread);
    const auto channel = Connect();
    for (int i = 0; i < 25; ++i) {
      const auto bytes = static_cast<int64_t>(1 + random() % 36) << (random() % 2 == 0 ? 10 : 20);
      const bool keep = random() % 4 == 0;
      const std::string options =
          absl::StrCat("encoding: ENCODING_RAW lease_seconds: 0.05 priority: ", 1 + random() % 3,
                       kAnySize, keep ? "keep: true" : "");
      Rpc rpc(channel, "OpService/Bincount",
              std::chrono::milliseconds(random() % 3 == 0 ? 1 + random() % 30 : 60'000));
      rpc.Write(*Request("OpService/Bincount", Counters(bytes, options)));
      const absl::StatusOr<std::string> response = rpc.Finish();
      store().Sweep();
      if (absl::IsDeadlineExceeded(response.status()) || absl::IsCancelled(response.status()))
        continue;
      ASSERT_THAT(response,
                  AnyOf(Succeeds(), FailsWith(kBusy, "retry"), FailsWith(kMemoryFull, "release"),
                        FailsWith(kTooLarge, "never")));
      if (!response.ok() || keep) continue;
      std::string expected(bytes, '\0');
      expected[8] = 1;
      ASSERT_TRUE(Parse<v1::OpResult>(*response).outputs(0).dense().data() == expected);
      ++answers;
    }
  });
  EXPECT_GT(answers, 0);
  EXPECT_LE(runtime().pool.stats().peak_used, 32 * kMiB);
}

TEST_F(MemoryTest, AGpuHasItsOwnQueueAndItsOwnResidentTensors) {
  ServerOptions options = TestServer::DefaultOptions();
  options.find_gpus = [this] {
    std::vector<FoundDevice> found;
    found.push_back(gpu_.Open());
    return found;
  };
  Restart(options);
  MemoryPool& pool = runtime().devices.all()[1]->pool();
  const std::string x = PutZeros(20 * kMiB / 8);
  const std::string copy = HandleField(x) + "options { device: 'cuda:0' }";
  std::optional<RunningCall> running(std::in_place, runtime(), 20 * kMiB, &pool);
  const auto waiter = Start("TensorService/Copy", copy);
  ASSERT_TRUE(WaitersReach(1, &pool));
  running.reset();
  EXPECT_THAT(waiter->Finish(), Succeeds());
  EXPECT_THAT(Start("TensorService/Copy", copy)->Finish(),
              FailsWith(kMemoryFull, "hold 20 MiB of the limit of 32 MiB on cuda:0"));
}

}  // namespace
}  // namespace tensord
