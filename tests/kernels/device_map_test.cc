// A device's Map and Copy, bit for bit against the CPU's.

#include "gtest/gtest.h"
#include "tests/kernels/support/machine.h"
#include "tests/kernels/support/map_samples.h"

namespace tensord::test {
namespace {

class DeviceMap : public testing::Test {
 protected:
  void SetUp() override {
    if (TestDevice() == nullptr) GTEST_SKIP() << "TENSORD_TEST_PLUGIN is not set";
  }

  static void ExpectAgrees(const std::vector<MapSample>& samples) {
    for (const MapSample& sample : samples) {
      ExpectSameAsCpu(sample, [&] { Machine().Run(sample.map); });
    }
  }
};

TEST_F(DeviceMap, AgreesOnEveryFormulaAndCast) { ExpectAgrees(FormulaSamples()); }

TEST_F(DeviceMap, AgreesOnEveryLayout) { ExpectAgrees(LayoutSamples()); }

TEST_F(DeviceMap, AgreesOnLargePrograms) { ExpectAgrees(LargePrograms()); }

TEST_F(DeviceMap, AgreesOnCopies) {
  for (const MapSample& sample : CopySamples()) {
    const primitive::Copy copy = {sample.map.inputs[0], sample.map.outputs[0].tensor};
    ExpectSameAsCpu(sample, [&] { Machine().Run(copy); });
  }
}

}  // namespace
}  // namespace tensord::test
