// BenchmarkService, through the real server with a fake GPU. Python's tests check the figures and
// the operands' contents.

#include <atomic>
#include <latch>
#include <string>

#include "absl/strings/ascii.h"
#include "kernels/ops/op.h"
#include "server/benchmark/ceilings.h"
#include "server/runtime.h"
#include "tensord/v1/benchmark_service.pb.h"
#include "tests/server/caller.h"
#include "tests/server/fake_device.h"

namespace tensord {
namespace {

using ::testing::HasSubstr;
using enum Reason;

constexpr std::string_view kMethod = "BenchmarkService/Benchmark";
constexpr std::string_view kOnce = " max_seconds: 0 max_runs: 1 skip_ceilings: true ";
constexpr std::string_view kEndless = " max_seconds: 60 tolerance: 0 skip_ceilings: true ";

// A base of the fixture, so that they outlive the server.
struct Gpus {
  FakeDevice gpu_{"cuda:0", 64 << 20};
  FakeDevice large_gpu_{"cuda:1", 300 << 20};
};

class BenchmarkTest : protected Gpus, public ServerTest {
 protected:
  BenchmarkTest() { Restart(Options()); }
  ~BenchmarkTest() override {
    gpu_.set_hook(nullptr);
    large_gpu_.set_hook(nullptr);
  }

  ServerOptions Options() {
    ServerOptions options = TestServer::DefaultOptions();
    options.find_gpus = [this] {
      std::vector<FoundDevice> found;
      found.push_back(gpu_.Open());
      found.push_back(large_gpu_.Open());
      return found;
    };
    return options;
  }

  absl::StatusOr<v1::BenchmarkResponse> RunOnce(std::string_view op, std::string_view recipe,
                                                std::string_view device = "cpu") {
    return Call<v1::BenchmarkResponse>(kMethod, absl::StrCat("op: '", op, "' device: '", device,
                                                             "' recipe {", recipe, "}", kOnce));
  }
};

TEST_F(BenchmarkTest, EveryOpAcceptsItsOperandsInEveryDType) {
  for (const tensord::Op& op : AllOps()) {
    for (DType dtype : kAllDTypes) {
      for (int size : {1, 2, 77, 5000}) {
        const std::string recipe =
            absl::StrCat("size: ", size, " dtype: DTYPE_", absl::AsciiStrToUpper(DTypeName(dtype)));
        const absl::Status status = RunOnce(op.name, recipe).status();
        EXPECT_EQ(ReasonOf(status), op.dtypes.contains(dtype) ? "" : "UNSUPPORTED_DTYPE");
        EXPECT_EQ(status.ok(), op.dtypes.contains(dtype)) << op.name << " " << recipe << status;
      }
    }
  }
}

TEST_F(BenchmarkTest, EveryOpAcceptsEverySetting) {
  for (const tensord::Op& op : AllOps()) {
    for (std::string_view setting :
         {"density: 0", "density: 1", "density: 1e-6", "layout: LAYOUT_COO", "layout: LAYOUT_DENSE",
          "unsorted: true", "unsorted: true layout: LAYOUT_COO skew: 0.4", "skew: 1",
          "whole_slices: true", "list_length: 1", "list_length: 5", "index_dtype: DTYPE_UINT16"}) {
      const absl::Status status = RunOnce(op.name, absl::StrCat("size: 3000 ", setting)).status();
      EXPECT_TRUE(status.ok()) << op.name << " " << setting << ": " << status;
    }
  }
}

TEST_F(BenchmarkTest, EveryOpRefusesASizeThatCannotFitBeforeTakingMemory) {
  for (const tensord::Op& op : AllOps()) {
    for (int64_t size : {int64_t{1} << 31, int64_t{1} << 50, kMaxInt64}) {
      const absl::Status status = RunOnce(op.name, absl::StrCat("size: ", size)).status();
      EXPECT_TRUE(HasReason(status, kTooLarge)) << op.name << " " << size << ": " << status;
    }
  }
  EXPECT_LT(runtime().pool.stats().peak_used, 16 << 20);
}

TEST_F(BenchmarkTest, EveryOpAnswersAnyShapeOfAnyOperand) {
  for (const tensord::Op& op : AllOps()) {
    const v1::BenchmarkResponse usual = RunOnce(op.name, "size: 9").value();
    for (const v1::TensorSummary& operand : usual.operands()) {
      for (std::string_view shape : {"", "0", "7", "0,3", "5,0", "5,3", "2,1,3", "2,0,2,2"}) {
        const auto response =
            RunOnce(op.name, absl::StrCat("size: 9 shapes { key: '", operand.name(),
                                          "' value { values: [", shape, "] } }"));
        EXPECT_TRUE(response.ok() || absl::IsInvalidArgument(response.status()))
            << op.name << " " << operand.name() << " " << shape << ": " << response.status();
      }
    }
  }
}

TEST_F(BenchmarkTest, CopiesOperandsToAGpuOnceAndNoResultBack) {
  const int64_t read = gpu_.bytes_read;
  const int64_t written = gpu_.bytes_written;
  const v1::BenchmarkResponse response =
      Call<v1::BenchmarkResponse>(
          kMethod, "op: 'Flip' recipe { size: 1024 } min_runs: 5 max_runs: 5 skip_ceilings: true")
          .value();
  EXPECT_EQ(response.platform().device(), "cuda:0");
  EXPECT_EQ(response.timing().runs(), 5);
  EXPECT_EQ(gpu_.bytes_written - written, 4096);
  EXPECT_EQ(gpu_.bytes_read, read);
}

TEST_F(BenchmarkTest, StoresOperandsOnTheGpu) {
  const auto made = Call<v1::MakeOperandsResponse>("BenchmarkService/MakeOperands",
                                                   "op: 'SparseAdd' recipe { size: 50 }")
                        .value();
  ASSERT_EQ(made.handles_size(), 2);
  EXPECT_EQ(Describe(made.handles(1)).device(), "cuda:0");
  EXPECT_TRUE(Send("OpService/SparseAdd", made.request().value()).ok());
}

TEST_F(BenchmarkTest, NeverLeavesItsDevice) {
  EXPECT_TRUE(HasReason(RunOnce("Flip", "size: 10000000", "auto").status(), kTooLarge));
  EXPECT_TRUE(HasReason(RunOnce("Flip", "size: 1", "cuda:7").status(), kNoSuchDevice));
  gpu_.lost = true;
  EXPECT_TRUE(HasReason(RunOnce("Flip", "size: 1", "cuda:0").status(), kDeviceLost));
}

TEST_F(BenchmarkTest, LeavesOutCeilingsThatDoNotFit) {
  const auto response =
      Call<v1::BenchmarkResponse>(kMethod, "op: 'Flip' recipe { size: 9 } max_seconds: 0").value();
  EXPECT_FALSE(response.has_ceilings());
  EXPECT_FALSE(response.has_copy_share());
}

TEST_F(BenchmarkTest, MeasuresTheCeilingsOfAGpuOnItAndMarksDisturbedOnes) {
  std::atomic<int64_t> copied = 0;
  std::atomic<int> products = 0;
  large_gpu_.set_hook([&](const Primitive& step, const StepContext&, const auto&) {
    if (const auto* copy = std::get_if<primitive::Copy>(&step)) {
      copied = std::max(copied.load(), copy->to.size_bytes());
    }
    products += std::holds_alternative<primitive::Gemm>(step) ? 1 : 0;
    return absl::OkStatus();
  });
  const Workload::Member other_call(runtime().workload);
  for (int call = 0; call < 2; ++call) {
    const auto response = Call<v1::BenchmarkResponse>(
        kMethod, "op: 'Ger' device: 'cuda:1' recipe { size: 9 } max_seconds: 0");
    EXPECT_TRUE(response.value().ceilings().disturbed());
    EXPECT_GT(response->fma_share(), 0);
    EXPECT_EQ(copied.exchange(0), call == 0 ? 128 << 20 : 0);
    EXPECT_EQ(products.exchange(0) > 0, call == 0);
  }
}

TEST(Ceilings, DisturbedOnesAreRetriedWhenQuietOrOld) {
  using benchmark::IsWorthRetrying;
  using std::chrono::seconds;
  EXPECT_TRUE(IsWorthRetrying(seconds(1), {.other_process_share = 0.01}));
  EXPECT_FALSE(IsWorthRetrying(seconds(1), {.other_process_share = 0.5}));
  EXPECT_FALSE(IsWorthRetrying(seconds(1), {.other_calls = 1, .other_process_share = 0}));
  EXPECT_FALSE(IsWorthRetrying(seconds(1), {}));
  EXPECT_TRUE(IsWorthRetrying(seconds(30), {.other_calls = 1}));
}

TEST_F(BenchmarkTest, CountsTheCallsThatRunBesideIt) {
  ASSERT_TRUE(Eventually([&] { return runtime().workload.active() == 0; }));
  EXPECT_EQ(RunOnce("Flip", "size: 9").value().interference().other_calls(), 0);
  ASSERT_TRUE(Eventually([&] { return runtime().workload.active() == 0; }));

  std::atomic<int> steps = 0;
  std::latch others_done(1);
  gpu_.set_hook([&](const Primitive&, const StepContext&, const auto& run) {
    if (++steps == 2) others_done.wait();
    return run();
  });
  const auto rpc = Start(kMethod, absl::StrCat("op: 'Flip' recipe { size: 9 }", kOnce));
  EXPECT_TRUE(Eventually([&] { return steps == 2; }));
  for (int i = 0; i < 3; ++i) {
    EXPECT_TRUE(Op("Flip", "x { dense { values: 1 } } options { device: 'cpu' }").ok());
  }
  others_done.count_down();
  const v1::Interference seen = Parse<v1::BenchmarkResponse>(rpc->Finish().value()).interference();
  EXPECT_EQ(seen.other_calls(), 3);
  EXPECT_TRUE(seen.disturbed());
}

TEST_F(BenchmarkTest, GivesWayToOtherCallsAndStopsAtACancel) {
  ServerOptions options = Options();
  options.cpu.threads = 1;
  Restart(options);
  const std::string request = "op: 'Mm' device: 'cpu' recipe { size: 300000 }";
  auto endless = Start(kMethod, absl::StrCat(request, kEndless));
  ASSERT_TRUE(Eventually([&] { return runtime().pool.stats().used > 3 << 20; }));
  // The same work, so it needs the one worker that the first is using.
  const auto second = Call<v1::BenchmarkResponse>(kMethod, absl::StrCat(request, kOnce)).value();
  EXPECT_EQ(second.interference().other_calls(), 1);
  endless.reset();
  EXPECT_TRUE(Eventually([&] { return runtime().pool.stats().used == 0; }));
}

TEST_F(BenchmarkTest, ACancelStopsItsRuns) {
  std::atomic<int> steps = 0;
  std::atomic<int> steps_after_cancel = 0;
  gpu_.set_hook([&](const Primitive&, const StepContext& context, const auto& run) {
    if (++steps == 3) {
      EXPECT_TRUE(Eventually([&] { return context.cancellation.cancelled(); }));
    }
    if (steps > 3) ++steps_after_cancel;
    return run();
  });
  auto endless = Start(kMethod, absl::StrCat("op: 'Flip' recipe { size: 9 }", kEndless));
  ASSERT_TRUE(Eventually([&] { return steps == 3; }));
  endless.reset();
  ASSERT_TRUE(Eventually([&] { return runtime().workload.active() == 0; }));
  EXPECT_EQ(steps_after_cancel, 0);
}

TEST_F(BenchmarkTest, CancelledOperandsAreNotKept) {
  auto making = Start("BenchmarkService/MakeOperands",
                      "op: 'SparseReorder' device: 'cpu' recipe { size: 30000000 }");
  ASSERT_TRUE(Eventually([&] { return runtime().pool.stats().peak_used > 256 << 20; }));
  making.reset();
  EXPECT_TRUE(Eventually([&] { return runtime().pool.stats().used == 0; }));
  EXPECT_EQ(ResidentCount(), 0);
}

TEST_F(BenchmarkTest, RefusesARequestOfAnotherTypeOrNoneAtAll) {
  const auto send = [&](std::string_view packed) {
    return Start(kMethod, absl::StrCat("op: 'Flip' request {", packed, "}"))->Finish().status();
  };
  EXPECT_THAT(send("type_url: 'a/tensord.v1.HistcRequest'").message(),
              HasSubstr("Flip takes tensord.v1.FlipRequest"));
  EXPECT_THAT(send("type_url: 'a/tensord.v1.FlipRequest' value: '\\xff'").message(),
              HasSubstr("not a valid tensord.v1.FlipRequest"));
  EXPECT_THAT(send("type_url: 'a/tensord.v1.FlipRequest'").message(), HasSubstr("x is required"));
  EXPECT_THAT(RunOnce("flip", "").status().message(), HasSubstr("there is no op \"flip\""));
}

}  // namespace
}  // namespace tensord
