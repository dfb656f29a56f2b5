#ifndef TENSORD_SERVER_RESOURCES_H_
#define TENSORD_SERVER_RESOURCES_H_

#include <cstdint>
#include <filesystem>
#include <optional>

namespace tensord {

struct CgroupLimits {
  std::optional<double> cpus;
  std::optional<int64_t> memory_bytes;
};

// The tightest limits on this process's cgroups and their ancestors, in version 1 or 2. `root`
// holds proc/ and sys/.
CgroupLimits ReadCgroupLimits(const std::filesystem::path& root = "/");

// What this process may use, given the machine, its CPU affinity and its cgroups.
int AvailableCpus();
int64_t AvailableMemory();

// Leaves room for the program and for messages.
int64_t DefaultMemoryLimit(int64_t available);

// The resident memory of this process, apart from what files back.
int64_t ProcessMemory();

}  // namespace tensord

#endif  // TENSORD_SERVER_RESOURCES_H_
