#include "server/resources.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_split.h"

namespace tensord {
namespace {

namespace fs = std::filesystem;

// The positive numbers at the start of a file. "max" and -1 mean no limit, and so give none.
std::vector<int64_t> ReadNumbers(const fs::path& path) {
  std::ifstream file(path);
  std::vector<int64_t> numbers;
  for (int64_t number = 0; file >> number && number > 0;) numbers.push_back(number);
  return numbers;
}

template <typename T>
void Tighten(std::optional<T>& limit, T value) {
  limit = std::min(limit.value_or(value), value);
}

// Reads whichever of the files of either version a group has.
void ReadGroup(const fs::path& group, CgroupLimits& limits) {
  for (const char* name : {"memory.max", "memory.limit_in_bytes"}) {
    for (int64_t bytes : ReadNumbers(group / name)) Tighten(limits.memory_bytes, bytes);
  }
  std::vector<int64_t> quota_and_period;
  for (const char* name : {"cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"}) {
    for (int64_t number : ReadNumbers(group / name)) quota_and_period.push_back(number);
  }
  if (quota_and_period.size() != 2) return;
  Tighten(limits.cpus,
          static_cast<double>(quota_and_period[0]) / static_cast<double>(quota_and_period[1]));
}

}  // namespace

CgroupLimits ReadCgroupLimits(const fs::path& root) {
  CgroupLimits limits;
  std::ifstream memberships(root / "proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {
    // ID:CONTROLLERS:PATH, with no controllers in version 2.
    const std::vector<std::string_view> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    const std::vector<std::string_view> controllers = absl::StrSplit(fields[1], ',');
    for (const std::string_view controller : {"", "cpu", "memory"}) {
      if (!absl::c_linear_search(controllers, controller)) continue;
      // A container may see its own group at the mount point, under a path that names the host's.
      fs::path group = root / "sys/fs/cgroup" / controller;
      ReadGroup(group, limits);
      for (const fs::path& step : fs::path(fields[2]).relative_path()) {
        ReadGroup(group /= step, limits);
      }
    }
  }
  return limits;
}

int AvailableCpus() {
  cpu_set_t allowed;
  const int cpus = sched_getaffinity(0, sizeof(allowed), &allowed) == 0
                       ? CPU_COUNT(&allowed)
                       : static_cast<int>(std::thread::hardware_concurrency());
  const double quota = std::min<double>(ReadCgroupLimits().cpus.value_or(cpus), cpus);
  return std::max(1, static_cast<int>(std::ceil(quota)));
}

int64_t AvailableMemory() {
  const int64_t physical = int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE);
  return std::min(physical, ReadCgroupLimits().memory_bytes.value_or(physical));
}

int64_t DefaultMemoryLimit(int64_t available) {
  constexpr int64_t kLeastLeft = int64_t{512} << 20;
  return std::max(available / 4, std::min(available / 5 * 4, available - kLeastLeft));
}

int64_t ProcessMemory() {
  int64_t mapped = 0;
  int64_t resident = 0;
  int64_t backed = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident >> backed;
  return (resident - backed) * sysconf(_SC_PAGESIZE);
}

}  // namespace tensord
