#include "server/resources.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>
#include <map>
#include <string>

namespace tensord {
namespace {

CgroupLimits LimitsIn(const std::map<std::string, std::string>& files) {
  std::string name = testing::TempDir() + "cgroups-XXXXXX";
  const std::filesystem::path root = mkdtemp(name.data());
  for (const auto& [path, text] : files) {
    std::filesystem::create_directories((root / path).parent_path());
    std::ofstream(root / path) << text << "\n";
  }
  const CgroupLimits limits = ReadCgroupLimits(root);
  std::filesystem::remove_all(root);
  return limits;
}

TEST(Cgroups, Version2TakesTheTightestAncestor) {
  const CgroupLimits limits = LimitsIn({{"proc/self/cgroup", "0::/pod/app"},
                                        {"sys/fs/cgroup/pod/memory.max", "1000"},
                                        {"sys/fs/cgroup/pod/cpu.max", "max 100000"},
                                        {"sys/fs/cgroup/pod/app/memory.max", "2000"},
                                        {"sys/fs/cgroup/pod/app/cpu.max", "150000 100000"},
                                        {"sys/fs/cgroup/other/memory.max", "1"}});
  EXPECT_EQ(limits.memory_bytes, 1000);
  EXPECT_EQ(limits.cpus, 1.5);
}

TEST(Cgroups, Version1InAContainerIsAtTheMountPoint) {
  const CgroupLimits limits =
      LimitsIn({{"proc/self/cgroup", "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc"},
                {"sys/fs/cgroup/memory/memory.limit_in_bytes", "4096"},
                {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "300000"},
                {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000"}});
  EXPECT_EQ(limits.memory_bytes, 4096);
  EXPECT_EQ(limits.cpus, 3);
}

TEST(Cgroups, UnlimitedOrMissingMeansNoLimit) {
  for (const CgroupLimits& limits :
       {LimitsIn({}), LimitsIn({{"proc/self/cgroup", "1:cpu:/\n0::/"},
                                {"sys/fs/cgroup/memory.max", "max"},
                                {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1"},
                                {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000"}})}) {
    EXPECT_EQ(limits.memory_bytes, std::nullopt);
    EXPECT_EQ(limits.cpus, std::nullopt);
  }
}

TEST(DefaultMemoryLimit, LeavesRoomForMessagesOnASmallMachine) {
  constexpr int64_t kMiB = 1 << 20;
  EXPECT_EQ(DefaultMemoryLimit(10'000 * kMiB), 8000 * kMiB);
  EXPECT_EQ(DefaultMemoryLimit(1024 * kMiB), 512 * kMiB);
  EXPECT_EQ(DefaultMemoryLimit(256 * kMiB), 64 * kMiB);
}

}  // namespace
}  // namespace tensord
