#include "kernels/ops/self_check.h"

#include <variant>

#include "gtest/gtest.h"
#include "kernels/core/error.h"
#include "kernels/cpu/cpu_backend.h"
#include "tests/server/fake_device.h"

namespace tensord {
namespace {

class SelfCheck : public testing::Test {
 protected:
  absl::Status Check() { return CheckAgreement(*gpu_, *cpu_); }

  FakeDevice device_;
  const std::unique_ptr<Backend> gpu_ = device_.Open().backend.value();
  const std::unique_ptr<Backend> cpu_ = MakeCpuBackend(MemoryPool::Unlimited(), {});
};

TEST_F(SelfCheck, PassesAGoodDeviceAndLeavesNothingOnIt) {
  EXPECT_EQ(Check(), absl::OkStatus());
  EXPECT_EQ(gpu_->pool().stats().used, 0);
  EXPECT_LT(gpu_->pool().stats().peak_used, 16 << 20);
}

TEST_F(SelfCheck, ReachesEveryPrimitive) {
  for (size_t broken = 0; broken < std::variant_size_v<Primitive>; ++broken) {
    device_.set_hook([&](const Primitive& step, const StepContext&, const auto& run) {
      return step.index() == broken ? Error(Reason::kDeviceError, "no such kernel") : run();
    });
    EXPECT_EQ(ReasonOf(Check()), "DEVICE_ERROR") << "primitive " << broken;
  }
}

TEST_F(SelfCheck, NoticesOneWrongBit) {
  device_.set_hook([](const Primitive& step, const StepContext&, const auto& run) {
    absl::Status status = run();
    if (const auto* histogram = std::get_if<primitive::Histogram>(&step)) {
      histogram->counts.template span<int64_t>().back() ^= 1;
    }
    return status;
  });
  EXPECT_EQ(Check().message(), "Histc: its int64 result differs from that of cpu");
}

}  // namespace
}  // namespace tensord
