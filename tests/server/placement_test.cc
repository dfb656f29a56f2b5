#include "server/devices/placement.h"

#include <vector>

#include "gtest/gtest.h"
#include "kernels/core/shape.h"

namespace tensord {
namespace {

size_t Choose(const std::vector<Prospect>& prospects) { return ChooseForCall(prospects); }

TEST(ChooseForCall, WeighsRunTimeCopiesAndQueues) {
  EXPECT_EQ(Choose({{.run = 100}, {.run = 10}}), 1);
  EXPECT_EQ(Choose({{.run = 100}, {.copies = 91, .run = 10}}), 0);
  EXPECT_EQ(Choose({{.run = 100}, {.wait = 91, .run = 10}, {.wait = 50, .run = 10}}), 2);
  EXPECT_EQ(Choose({{.run = 100}, {.run = 100}}), 0);
}

TEST(ChooseForCall, PassesOverDevicesWithoutRoom) {
  EXPECT_EQ(Choose({{.wait = kMaxInt64, .run = kMaxInt64}, {.has_room = false}}), 0);
  EXPECT_EQ(Choose({{.has_room = false}, {.wait = kMaxInt64, .run = kMaxInt64}}), 1);
  EXPECT_EQ(Choose({{.run = 9, .has_room = false}, {.has_room = false}}), 0);
}

TEST(ChooseForTensor, TakesTheRoomiestGpuForLargeTensorsAndLeavesAQuarterFree) {
  constexpr int64_t kMiB = 1 << 20;
  const std::vector<GpuRoom> gpus = {{50 * kMiB, 100 * kMiB}, {0, 40 * kMiB}};
  EXPECT_EQ(ChooseForTensor(kMiB - 1, gpus), std::nullopt);
  EXPECT_EQ(ChooseForTensor(kMiB, gpus), 1);
  EXPECT_EQ(ChooseForTensor(30 * kMiB, gpus), 1);
  EXPECT_EQ(ChooseForTensor(30 * kMiB + 1, gpus), std::nullopt);
  EXPECT_EQ(ChooseForTensor(kMiB, {}), std::nullopt);
}

}  // namespace
}  // namespace tensord
