#include "server/devices/discovery.h"

#include <dlfcn.h>

#include <filesystem>
#include <system_error>

#include "kernels/core/error.h"

namespace tensord {

FoundDevices FindGpus(const std::string& plugin, const DeviceOptions& options) {
  std::error_code ignored;
  // A bare name would make the loader search its own path instead.
  if (!plugin.empty()) return OpenPlugin(std::filesystem::absolute(plugin, ignored), options);
  if (dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL) == nullptr) {
    return Error(Reason::kNoSuchDevice, "no NVIDIA driver was found");
  }
  const auto folder = std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path();
  for (const char* place : {".", "../lib/tensord", "../lib64/tensord"}) {
    const auto path = folder / place / "libtensord_cuda.so";
    if (std::filesystem::exists(path, ignored)) return OpenPlugin(path, options);
  }
  return Error(Reason::kNoSuchDevice, "there is an NVIDIA driver, but no libtensord_cuda.so in ",
               folder.string(), "; build it with the CUDA 13 toolkit on PATH");
}

}  // namespace tensord
