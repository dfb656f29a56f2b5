#include "kernels/core/plugin.h"

#include <dlfcn.h>

#include "kernels/core/error.h"

namespace tensord {

FoundDevices OpenPlugin(const std::string& path, const DeviceOptions& options) {
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  void* entry = library == nullptr ? nullptr : dlsym(library, "TensordFindDevices");
  if (entry == nullptr) return Error(Reason::kNoSuchDevice, "cannot load the plug-in: ", dlerror());
  FoundDevices found;
  reinterpret_cast<decltype(&TensordFindDevices)>(entry)(options, found);
  return found;
}

}  // namespace tensord
