#include "kernels/core/workspace.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "gtest/gtest.h"
#include "kernels/core/error.h"

namespace tensord {
namespace {

constexpr int64_t kUnit = DeviceMemory::kAlignment;

TEST(Workspace, PadsWithoutOverflow) {
  EXPECT_EQ(Workspace::Padded(0), 0);
  EXPECT_EQ(Workspace::Padded(1), kUnit);
  EXPECT_EQ(Workspace::Padded(kUnit + 1), 2 * kUnit);
  EXPECT_EQ(Workspace::Padded(kMaxInt64 - 1), kMaxInt64);
}

TEST(Workspace, HandsOutAlignedDisjointBlocksFromItsReservationAlone) {
  MemoryPool pool({.strict_scratch = true});
  Workspace workspace(pool, pool.Allocate(4 * kUnit).value());
  std::vector<std::shared_ptr<Buffer>> blocks;
  for (int64_t size : {int64_t{1}, kUnit + 1, kUnit}) {
    const auto& block = blocks.emplace_back(workspace.Allocate(size).value());
    EXPECT_EQ(block->size(), size);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(block->data()) % 64, 0);
    std::memset(block->data(), static_cast<int>(blocks.size()), size);
  }
  for (size_t i = 0; i < blocks.size(); ++i) {
    EXPECT_EQ(
        std::count(blocks[i]->data(), blocks[i]->data() + blocks[i]->size(), std::byte(i + 1)),
        blocks[i]->size());
  }
  EXPECT_EQ(pool.stats().peak_used, 4 * kUnit);
  EXPECT_TRUE(workspace.Allocate(0).ok());
  EXPECT_EQ(workspace.Allocate(1).status().code(), absl::StatusCode::kInternal);
}

TEST(Workspace, ReusesTheGapsThatDroppedBlocksLeave) {
  MemoryPool pool({.strict_scratch = true});
  Workspace workspace(pool, pool.Allocate(3 * kUnit).value());
  auto first = workspace.Allocate(kUnit).value();
  auto second = workspace.Allocate(kUnit).value();
  const auto third = workspace.Allocate(kUnit).value();
  first.reset();
  EXPECT_TRUE(workspace.Allocate(kUnit).ok());
  EXPECT_FALSE(workspace.Allocate(2 * kUnit).ok());
  second.reset();
  EXPECT_TRUE(workspace.Allocate(2 * kUnit).ok());
  EXPECT_FALSE(workspace.Allocate(kMaxInt64).ok());
}

TEST(Workspace, TurnsToThePoolUnlessStrictAndGivesEverythingBack) {
  MemoryPool pool({.limit = 3 * kUnit});
  {
    Workspace workspace(pool, pool.Allocate(kUnit).value());
    const auto block = workspace.Allocate(2 * kUnit).value();
    EXPECT_EQ(pool.stats().used, 3 * kUnit);
    EXPECT_EQ(ReasonOf(workspace.Allocate(2 * kUnit).status()), "MEMORY_FULL");
    EXPECT_TRUE(workspace.Allocate(kUnit).ok());
  }
  EXPECT_EQ(pool.stats().used, 0);
  EXPECT_TRUE(Workspace(pool, nullptr).Allocate(kUnit).ok());
}

}  // namespace
}  // namespace tensord
