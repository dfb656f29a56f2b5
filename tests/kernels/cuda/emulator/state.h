#ifndef TENSORD_TESTS_KERNELS_CUDA_EMULATOR_STATE_H_
#define TENSORD_TESTS_KERNELS_CUDA_EMULATOR_STATE_H_

// What the parts of the emulator share.

#include <cuda_runtime_api.h>

#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <source_location>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "tests/kernels/cuda/emulator/arena.h"
#include "tests/kernels/cuda/emulator/emulator.h"

namespace tensord::cuda::emulator {

// Aborts unless the condition holds.
void Require(bool condition, std::string_view breach,
             std::source_location where = std::source_location::current());

struct Device {
  explicit Device(const GpuModel& model) : model(model), memory(model.memory_mib << 20) {}

  const GpuModel model;
  Arena memory;
  // By this program, and by others.
  std::atomic<int64_t> taken_bytes = 0;
  std::atomic<int64_t> occupied_bytes = 0;
  std::atomic<cudaError_t> sticky_error = cudaSuccess;
};

// Counts itself in the census while it lives.
struct Object {
  Object();
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;
  ~Object();
};

// The work of one stream. Thread-safe.
class Queue {
 public:
  enum class Kind : uint8_t { kKernel, kCopy, kOther };

  void Push(Kind kind, std::function<void()> effect);
  // How much was ever pushed, and how much of that has finished.
  int64_t end() const;
  int64_t done() const;
  void RunUntil(int64_t position);
  // Finishes all that has an effect still to come.
  void RunEffects();

 private:
  struct Item {
    Kind kind;
    std::function<void()> effect;
  };

  mutable std::mutex mutex_;
  std::deque<Item> items_;
  int64_t done_ = 0;
  int64_t last_effect_ = 0;
  int64_t kernels_ = 0;
  int64_t copies_ = 0;
};

struct World {
  std::vector<std::unique_ptr<Device>> devices;
  std::function<int(std::string_view)> interceptor;
  std::mutex census_mutex;
  Census census;
};

World& TheWorld();
void UpdateCensus(absl::FunctionRef<void(Census&)> update);
// Null if there is none.
Device* FindDevice(int ordinal);
// Null until the thread chooses one. CUDA would take device 0, and hide that it never chose.
Device*& CurrentDevice();
cudaError_t& LastError();

// The error that a test gives this call, or 0.
int Injected(std::string_view call);

// Runs `body`, unless the device has a sticky error or the call an injected one, and keeps any
// error as the thread's last.
cudaError_t Call(std::string_view name, const Device* device,
                 absl::FunctionRef<cudaError_t()> body);
// The same for a call that must be made with `device` current.
cudaError_t CallOn(std::string_view name, const Device* device,
                   absl::FunctionRef<cudaError_t()> body);

// Runs a kernel with access to the device's memory, after what the stream holds.
cudaError_t Launch(cudaStream_t stream, absl::FunctionRef<void()> kernel);

}  // namespace tensord::cuda::emulator

struct CUstream_st : tensord::cuda::emulator::Object {
  tensord::cuda::emulator::Device* device = nullptr;
  // Events outlive their streams.
  std::shared_ptr<tensord::cuda::emulator::Queue> queue;
};

#endif  // TENSORD_TESTS_KERNELS_CUDA_EMULATOR_STATE_H_
