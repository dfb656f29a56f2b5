#ifndef TENSORD_TESTS_KERNELS_CUDA_EMULATOR_EMULATOR_H_
#define TENSORD_TESTS_KERNELS_CUDA_EMULATOR_EMULATOR_H_

// The calls of the CUDA runtime and cuBLAS that the back end makes, carried out on the host. A call
// that breaks their contracts aborts the process. Copies and fills happen as late as they may: when
// the host waits for them. Kernels take effect at once, and count as running until such a wait.
//
// Loaded as a plug-in, it takes its devices from TENSORD_EMULATED_GPUS: the fields of GpuModel,
// with semicolons between devices, as in "memory_mib=64,crash_when=/some/file;sm=75". Unset, there
// is one with the defaults.

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace tensord::cuda::emulator {

struct GpuModel {
  int sm = 90;
  int64_t memory_mib = 2048;
  // Held by another process, in exclusive mode.
  bool taken = false;
  // While a file of this name exists, a kernel reads an illegal address, which loses the device.
  std::string crash_when;
  // While a file of this name exists, kernels fail to start, which passes.
  std::string fail_when;
};

// Starts over with these devices. Nothing of the old ones may be in use.
void Install(const std::vector<GpuModel>& gpus);

// The name under which the launches of our own kernels go.
inline constexpr std::string_view kLaunch = "launch";
// The same for a Map that a GPU would compile. It is interpreted, whatever the interceptor says.
inline constexpr std::string_view kCompile = "compile";

// Sees the name of each call that can fail, on the calling thread. A result other than 0 is the
// call's error instead, and lasts no longer. Set it while no other thread makes calls.
void Intercept(std::function<int(std::string_view call)> interceptor);

// From now on every call for the device gives `error`, a cudaError_t.
void Crash(int ordinal, int error);

// Leaves this much of the device's memory to another program.
void Occupy(int ordinal, int64_t bytes);

struct Census {
  // Streams, events, pools, handles, and blocks of pinned and of device memory.
  int64_t objects = 0;
  int64_t streams = 0;
  // In the streams, and the most that one has held.
  int64_t running_kernels = 0;
  int64_t most_running_kernels = 0;
  int64_t most_pending_copies = 0;
  // Of all that cuBLAS was given.
  int64_t largest_leading_dimension = 0;
};

Census TakeCensus();

}  // namespace tensord::cuda::emulator

#endif  // TENSORD_TESTS_KERNELS_CUDA_EMULATOR_EMULATOR_H_
