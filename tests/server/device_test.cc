// Placement, copies, full memory and failure, through the real server on fake GPUs.

#include <array>
#include <latch>
#include <numeric>
#include <string>

#include "server/runtime.h"
#include "tensord/v1/admin_service.pb.h"
#include "tests/server/caller.h"
#include "tests/server/fake_device.h"

namespace tensord {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using enum Reason;

constexpr int64_t kMiB = 1 << 20;
const std::string kVector = "dense { values: [1, 2, 3] }";

std::string On(std::string_view device, std::string_view more = "") {
  return absl::StrCat(" options { device: '", device, "' ", more, " } ");
}

// A base of the fixture, so that they outlive its server.
struct Gpus {
  std::array<FakeDevice, 2> gpus_ = {FakeDevice("cuda:0", 64 * kMiB),
                                     FakeDevice("cuda:1", 32 * kMiB)};
};

class DeviceTest : protected Gpus, public ServerTest {
 protected:
  DeviceTest() { Restart(Options()); }
  ~DeviceTest() override {
    for (FakeDevice& gpu : gpus_) gpu.set_hook(nullptr);
  }

  ServerOptions Options() {
    ServerOptions options = TestServer::DefaultOptions();
    options.find_gpus = [this] {
      std::vector<FoundDevice> found;
      found.reserve(gpus_.size());
      for (FakeDevice& gpu : gpus_) found.push_back(gpu.Open());
      return found;
    };
    return options;
  }

  std::string PutOn(std::string_view device, const std::string& tensor = kVector) {
    return Call<v1::Resident>("TensorService/Put", "tensor {" + tensor + "}" + On(device))
        .value()
        .handle();
  }

  absl::StatusOr<v1::Resident> Copy(std::string_view handle, std::string_view device) {
    return Call<v1::Resident>("TensorService/Copy", HandleField(handle) + On(device));
  }

  // An int64 vector of zeros.
  std::string ZerosOn(std::string_view device, int64_t bytes) {
    const std::string host = PutZeros(bytes / 8);
    std::string handle = Copy(host, device).value().handle();
    store().Release(host);
    return handle;
  }

  // The operands of an Mm that takes the CPU far longer than their copies take.
  std::string HeavyProduct() {
    const std::string row = PutZeros(300);
    const std::string square =
        Kept(Op("Ger", Ref("a", row) + Ref("b", row) + On("cpu", "keep: true")));
    return Ref("a", square) + Ref("b", square);
  }

  static std::string Kept(const absl::StatusOr<v1::OpResult>& result) {
    return result.value().outputs(0).resident().handle();
  }
  static std::vector<double> Inline(const absl::StatusOr<v1::OpResult>& result) {
    const auto& values = result.value().outputs(0).dense().values();
    return {values.begin(), values.end()};
  }

  v1::InfoResponse Info() { return Call<v1::InfoResponse>("AdminService/Info", "").value(); }
  int64_t Used(int gpu) { return runtime().devices.all()[1 + gpu]->pool().stats().used; }
  int64_t Traffic() { return gpus_[0].bytes_read + gpus_[0].bytes_written; }
};

TEST_F(DeviceTest, ListsItsDevices) {
  const v1::InfoResponse info = Info();
  ASSERT_EQ(info.devices_size(), 3);
  EXPECT_EQ(info.devices(2).name(), "cuda:1");
  EXPECT_EQ(info.devices(2).memory_limit_bytes(), 32 * kMiB);
  EXPECT_EQ(info.devices(2).memory_used_bytes(), 0);
  EXPECT_THAT(Call<v1::ListOpsResponse>("AdminService/ListOps", "").value().ops(0).devices(),
              ElementsAre("cpu", "cuda:0", "cuda:1"));
  EXPECT_THAT(Op("Flip", "x {" + kVector + "}" + On("cuda:2")),
              FailsWith(kNoSuchDevice, R"(use "auto" or "cpu" or "cuda:0" or "cuda:1")"));
}

TEST_F(DeviceTest, RunsOnTheNamedDeviceWhereverTheOperandsAre) {
  for (const char* home : {"cpu", "cuda:0", "cuda:1"}) {
    const std::string x = PutOn(home);
    for (const char* device : {"cpu", "cuda:0", "cuda:1"}) {
      const std::string operands = Ref("x", x) + "y { dense { values: [10, 20, 30] } }";
      const auto sum = Op("BroadcastAdd", operands + On(device));
      EXPECT_THAT(Inline(sum), ElementsAre(11, 22, 33));
      EXPECT_EQ(sum->device(), device);
      const std::string kept = Kept(Op("BroadcastAdd", operands + On(device, "keep: true")));
      EXPECT_EQ(Describe(kept).device(), device);
      EXPECT_THAT(Values(kept), ElementsAre(11, 22, 33));
      store().Release(kept);
    }
    EXPECT_EQ(Describe(x).device(), home);
    store().Release(x);
  }
  EXPECT_TRUE(Eventually([&] { return Used(0) + Used(1) == 0; }));
}

TEST_F(DeviceTest, AutoWeighsTheWorkAgainstTheCopies) {
  const auto small = Op("Flip", "x {" + kVector + "}");
  EXPECT_EQ(small->device(), "cpu");
  EXPECT_EQ(small->copy_nanos(), 0);
  EXPECT_EQ(Op("Flip", Ref("x", PutZeros(kMiB / 8)))->device(), "cpu");
  const auto heavy = Op("Mm", HeavyProduct());
  EXPECT_EQ(heavy->device(), "cuda:0");
  EXPECT_GT(heavy->copy_nanos(), 0);
  EXPECT_EQ(Op("Flip", Ref("x", ZerosOn("cuda:1", kMiB)))->device(), "cuda:1");
}

TEST_F(DeviceTest, AutoAvoidsABusyGpu) {
  const std::string product = HeavyProduct();
  std::latch started(1);
  std::latch gate(1);
  gpus_[0].set_hook([&](const Primitive&, const StepContext&, const auto& run) {
    started.count_down();
    gate.wait();
    return run();
  });
  const auto first = Start("OpService/Mm", product + On("cuda:0"));
  started.wait();
  const auto second = Op("Mm", product);
  gate.count_down();
  EXPECT_EQ(second->device(), "cuda:1");
  EXPECT_THAT(first->Finish(), Succeeds());
}

TEST_F(DeviceTest, TensorsStayOnTheGpuBetweenCalls) {
  std::string x = ZerosOn("auto", 2 * kMiB);
  EXPECT_EQ(Describe(x).device(), "cuda:0");
  EXPECT_EQ(Describe(PutOn("auto")).device(), "cpu");
  const int64_t before = Traffic();
  for (int i = 0; i < 3; ++i) x = Kept(Op("Flip", Ref("x", x) + On("auto", "keep: true")));
  EXPECT_EQ(Traffic(), before);

  const std::string update = "index { dense { values: 7 } } src { scalar { int_value: 5 } }";
  ASSERT_THAT(Op("ScatterAdd", Ref("x", x) + update + On("auto", "out {" + HandleField(x) + "}")),
              Succeeds());
  EXPECT_LT(Traffic() - before, 100);
  EXPECT_EQ(Values(x)[7], 5);
}

TEST_F(DeviceTest, ATargetStaysOnItsDevice) {
  for (const char* home : {"cpu", "cuda:0"}) {
    const std::string x = PutOn(home);
    const std::string out = "out {" + HandleField(x) + "}";
    for (const char* device : {"cpu", "cuda:0", "cuda:1"}) {
      const auto result = Op("BroadcastAdd", Ref("x", x) + "y {" + kVector + "}" + On(device, out));
      EXPECT_EQ(result.value().device(), device);
      EXPECT_EQ(result->outputs(0).resident().device(), home);
    }
    EXPECT_THAT(Values(x), ElementsAre(4, 8, 12));
    const std::string put = "tensor {" + kVector + "}";
    EXPECT_EQ(Call<v1::Resident>("TensorService/Put", put + On("auto", out)).value().device(),
              home);
    EXPECT_THAT(Values(x), ElementsAre(1, 2, 3));
    EXPECT_THAT(Call<v1::Resident>("TensorService/Put", put + On("cuda:1", out)),
                FailsWith(kInvalidArgument, "stays there"));
  }
}

TEST_F(DeviceTest, ACopyDoesNotChangeWithItsOriginal) {
  for (const char* device : {"cpu", "cuda:0"}) {
    const std::string x = PutOn(device);
    const std::string copy = Copy(x, device).value().handle();
    ASSERT_THAT(Op("BroadcastMul", Ref("x", x) + "y {" + kVector + "}" +
                                       On(device, "out {" + HandleField(x) + "}")),
                Succeeds());
    EXPECT_THAT(Values(x), ElementsAre(1, 4, 9));
    EXPECT_THAT(Values(copy), ElementsAre(1, 2, 3));
  }
}

TEST_F(DeviceTest, StreamsDenseAndSparseTensorsToAndFromAGpu) {
  std::vector<int64_t> numbers(400'000);
  std::iota(numbers.begin(), numbers.end(), 0);
  const std::string bytes = BytesOf(numbers);
  for (const char* header : {"shape: 400000", "shape: 400000 layout: LAYOUT_COO nnz: 200000"}) {
    const auto upload = Start("TensorService/Upload", absl::StrCat("header { dtype: DTYPE_INT64 ",
                                                                   header, On("cuda:0"), "}"));
    v1::UploadRequest chunk;
    for (size_t at = 0; at < bytes.size(); at += 1'300'001) {
      chunk.set_data(bytes.substr(at, 1'300'001));
      upload->Write(chunk);
    }
    const auto stored = Parse<v1::Resident>(upload->Finish().value());
    EXPECT_EQ(stored.device(), "cuda:0");
    const std::string moved = Copy(stored.handle(), "cuda:1").value().handle();
    const auto download = Start("TensorService/Download", HandleField(moved) + "offset: 5");
    std::string back;
    while (const auto message = download->Read()) {
      back += std::string(Parse<v1::DownloadResponse>(*message).data());
    }
    EXPECT_THAT(download->Finish(), Succeeds());
    EXPECT_TRUE(back == bytes.substr(5));
  }
}

TEST_F(DeviceTest, ABadIndexFailsThatCallAlone) {
  const std::string gather = Ref("x", PutOn("cuda:0")) + On("cuda:0");
  EXPECT_THAT(Op("Gather", gather + "index { dense { values: [0, 3] } }"),
              FailsWith(kIndexOutOfRange, "3"));
  EXPECT_THAT(Inline(Op("Gather", gather + "index { dense { values: [2, 0] } }")),
              ElementsAre(3, 1));
}

TEST_F(DeviceTest, Tf32IsOffUnlessACallAsks) {
  std::atomic<bool> allowed = true;
  gpus_[0].set_hook([&](const Primitive&, const StepContext& context, const auto& run) {
    allowed = context.allow_tf32;
    return run();
  });
  const std::string operands = "a {" + kVector + "} b {" + kVector + "}";
  ASSERT_THAT(Op("Ger", operands + On("cuda:0")), Succeeds());
  EXPECT_FALSE(allowed);
  ASSERT_THAT(Op("Ger", operands + On("cuda:0", "allow_tf32: true")), Succeeds());
  EXPECT_TRUE(allowed);
}

TEST_F(DeviceTest, AFullGpuRefusesCallsThatNameItAndAutoGoesElsewhere) {
  EXPECT_THAT(Copy(PutZeros(33 * kMiB / 8), "cuda:1"), FailsWith(kTooLarge, "cuda:1"));
  const std::string x = ZerosOn("cuda:1", 20 * kMiB);
  const std::string keep = "keep: true";
  EXPECT_THAT(Op("Flip", Ref("x", x) + On("cuda:1", keep)), FailsWith(kMemoryFull, "Flip"));
  EXPECT_EQ(Op("Flip", Ref("x", x) + On("auto", keep)).value().device(), "cpu");
  EXPECT_EQ(Used(1), 20 * kMiB);
}

TEST_F(DeviceTest, AutoStartsAgainOnTheCpuWhenALaterStageDoesNotFit) {
  const std::string x = ZerosOn("cuda:1", 8 * kMiB);
  const std::string update = "index { dense { values: 0 } } src { scalar { int_value: 5000000 } }";
  ASSERT_THAT(Op("Scatter", Ref("x", x) + update + On("auto", "out {" + HandleField(x) + "}")),
              Succeeds());
  const auto counts = Op("Bincount", Ref("x", x) + On("auto", "keep: true"));
  EXPECT_EQ(counts.value().device(), "cpu");
  EXPECT_THAT(counts->outputs(0).resident().shape(), ElementsAre(5000001));
}

TEST_F(DeviceTest, AutoStartsAgainOnTheCpuWhenTheGpuRefusesMemoryOrFailsAStep) {
  const std::string product = HeavyProduct();
  gpus_[0].refuses_memory = true;
  EXPECT_EQ(Op("Mm", product).value().device(), "cpu");
  EXPECT_FALSE(Op("Mm", product + On("cuda:0")).ok());
  gpus_[0].refuses_memory = false;
  gpus_[0].set_hook([](auto&&...) { return Error(kDeviceError, "launch failed"); });
  EXPECT_EQ(Op("Mm", product).value().device(), "cpu");
  EXPECT_THAT(Op("Mm", product + On("cuda:0")), FailsWith(kDeviceError, "launch failed"));
  gpus_[0].set_hook(nullptr);
  EXPECT_EQ(Op("Mm", product).value().device(), "cuda:0");
  EXPECT_TRUE(Eventually([&] { return Used(0) == 0; }));
}

TEST_F(DeviceTest, ALostGpuFailsItsHandlesAndTheRestGoesOn) {
  const std::string gone = PutOn("cuda:0");
  const std::string safe = PutOn("cuda:1");
  const std::string product = HeavyProduct();
  gpus_[0].set_hook([&](auto&&...) {
    gpus_[0].lost = true;
    return absl::OkStatus();
  });
  EXPECT_EQ(Op("Mm", product).value().device(), "cpu");
  ASSERT_TRUE(gpus_[0].lost);

  const auto lost = FailsWith(kDeviceLost, "lost with cuda:0");
  const std::string out = On("auto", "out {" + HandleField(gone) + "}");
  EXPECT_THAT(Op("Flip", Ref("x", gone)), lost);
  EXPECT_THAT(Op("Flip", Ref("x", safe) + out), lost);
  EXPECT_THAT(Start("TensorService/Put", "tensor {" + kVector + "}" + out)->Finish(), lost);
  for (const char* method : {"Get", "Download", "Describe", "Copy"}) {
    EXPECT_THAT(Start(absl::StrCat("TensorService/", method), HandleField(gone))->Finish(), lost);
  }
  EXPECT_THAT(Op("Flip", Ref("x", safe) + On("cuda:0")), FailsWith(kDeviceLost, "fell off"));

  EXPECT_THAT(Values(safe), ElementsAre(1, 2, 3));
  EXPECT_EQ(Op("Mm", product).value().device(), "cuda:1");
  EXPECT_EQ(Describe(ZerosOn("auto", kMiB)).device(), "cuda:1");
  const v1::InfoResponse info = Info();
  EXPECT_EQ(info.devices_size(), 2);
  EXPECT_THAT(info.unusable_devices(),
              ElementsAre(IsMessage("name: 'cuda:0' reason: 'cuda:0 fell off the bus'")));
  EXPECT_TRUE(store().Release(gone));
  EXPECT_TRUE(Eventually([&] { return Used(0) == 0; }));
}

TEST_F(DeviceTest, ADeadlineStopsWorkOnAGpuAndFreesItsMemory) {
  gpus_[0].set_hook([](const Primitive&, const StepContext& context, const auto&) {
    CHECK(Eventually([&] { return context.cancellation.cancelled(); }));
    return CallCancelled();
  });
  const auto call =
      Start("OpService/Flip", "x {" + kVector + "}" + On("cuda:0"), std::chrono::milliseconds(100));
  EXPECT_EQ(call->Finish().status().code(), absl::StatusCode::kDeadlineExceeded);
  EXPECT_TRUE(Eventually([&] { return runtime().workload.active() == 0 && Used(0) == 0; }));
}

TEST_F(DeviceTest, AGpuThatDisagreesAtTheStartIsNotUsed) {
  const auto skip_products = [](const Primitive& step, const StepContext&, const auto& run) {
    return std::holds_alternative<primitive::Gemm>(step) ? absl::OkStatus() : run();
  };
  gpus_[0].set_hook(skip_products);
  ServerOptions options = Options();
  options.require_device = true;
  Restart(options);
  const v1::InfoResponse info = Info();
  EXPECT_EQ(info.devices(1).name(), "cuda:1");
  EXPECT_THAT(info.unusable_devices(0).reason(), HasSubstr("start-up check: Bmm"));
  EXPECT_THAT(Op("Flip", "x {" + kVector + "}" + On("cuda:0")),
              FailsWith(kNoSuchDevice, "start-up check"));

  gpus_[1].set_hook(skip_products);
  EXPECT_THAT(Server::Start(options), FailsWith(kNoSuchDevice, "cuda:1: it failed the start-up"));
}

}  // namespace
}  // namespace tensord
