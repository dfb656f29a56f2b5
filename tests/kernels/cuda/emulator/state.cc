#include "tests/kernels/cuda/emulator/state.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <utility>

#include "absl/strings/str_split.h"
#include "kernels/core/error.h"
#include "kernels/cuda/system.h"

namespace tensord::cuda::emulator {
namespace {

GpuModel ParseModel(std::string_view text) {
  GpuModel model;
  for (std::string_view field : absl::StrSplit(text, ',', absl::SkipEmpty())) {
    const std::pair<std::string, std::string> parts =
        absl::StrSplit(field, absl::MaxSplits('=', 1));
    const auto& [name, value] = parts;
    if (name == "sm") {
      model.sm = std::stoi(value);
    } else if (name == "memory_mib") {
      model.memory_mib = std::stoll(value);
    } else if (name == "taken") {
      model.taken = true;
    } else if (name == "crash_when") {
      model.crash_when = value;
    } else {
      Require(name == "fail_when", "TENSORD_EMULATED_GPUS has an unknown field");
      model.fail_when = value;
    }
  }
  return model;
}

World* WorldFromEnvironment() {
  auto* world = new World;
  const char* const variable = std::getenv("TENSORD_EMULATED_GPUS");
  for (std::string_view text :
       absl::StrSplit(variable == nullptr ? "sm=90" : variable, ';', absl::SkipEmpty())) {
    world->devices.push_back(std::make_unique<Device>(ParseModel(text)));
  }
  return world;
}

bool Exists(const std::string& path) { return !path.empty() && access(path.c_str(), F_OK) == 0; }

}  // namespace

void Require(bool condition, std::string_view breach, std::source_location where) {
  if (condition) return;
  std::fprintf(stderr, "CUDA emulator: %s, in %s\n", std::string(breach).c_str(),
               where.function_name());
  std::abort();
}

Object::Object() {
  UpdateCensus([](Census& census) { ++census.objects; });
}

Object::~Object() {
  UpdateCensus([](Census& census) { --census.objects; });
}

void Queue::Push(Kind kind, std::function<void()> effect) {
  const std::scoped_lock lock(mutex_);
  if (effect) last_effect_ = done_ + std::ssize(items_) + 1;
  items_.push_back({kind, std::move(effect)});
  kernels_ += kind == Kind::kKernel ? 1 : 0;
  copies_ += kind == Kind::kCopy ? 1 : 0;
  UpdateCensus([&](Census& census) {
    census.running_kernels += kind == Kind::kKernel ? 1 : 0;
    census.most_running_kernels = std::max(census.most_running_kernels, kernels_);
    census.most_pending_copies = std::max(census.most_pending_copies, copies_);
  });
}

int64_t Queue::end() const {
  const std::scoped_lock lock(mutex_);
  return done_ + std::ssize(items_);
}

int64_t Queue::done() const {
  const std::scoped_lock lock(mutex_);
  return done_;
}

void Queue::RunUntil(int64_t position) {
  const std::scoped_lock lock(mutex_);
  for (; done_ < position; ++done_, items_.pop_front()) {
    const Item& item = items_.front();
    if (item.effect) item.effect();
    if (item.kind == Kind::kCopy) --copies_;
    if (item.kind != Kind::kKernel) continue;
    --kernels_;
    UpdateCensus([](Census& census) { --census.running_kernels; });
  }
}

void Queue::RunEffects() {
  std::unique_lock lock(mutex_);
  const int64_t position = last_effect_;
  lock.unlock();
  RunUntil(position);
}

World& TheWorld() {
  static World* const kWorld = WorldFromEnvironment();
  return *kWorld;
}

void UpdateCensus(absl::FunctionRef<void(Census&)> update) {
  const std::scoped_lock lock(TheWorld().census_mutex);
  update(TheWorld().census);
}

Device* FindDevice(int ordinal) {
  const auto& devices = TheWorld().devices;
  return ordinal >= 0 && ordinal < std::ssize(devices) ? devices[ordinal].get() : nullptr;
}

Device*& CurrentDevice() {
  thread_local Device* device = nullptr;
  return device;
}

cudaError_t& LastError() {
  thread_local cudaError_t error = cudaSuccess;
  return error;
}

int Injected(std::string_view call) {
  return TheWorld().interceptor ? TheWorld().interceptor(call) : 0;
}

cudaError_t Call(std::string_view name, const Device* device,
                 absl::FunctionRef<cudaError_t()> body) {
  auto error = static_cast<cudaError_t>(Injected(name));
  if (error == cudaSuccess && device != nullptr) error = device->sticky_error;
  if (error == cudaSuccess) error = body();
  if (error != cudaSuccess) LastError() = error;
  return error;
}

cudaError_t CallOn(std::string_view name, const Device* device,
                   absl::FunctionRef<cudaError_t()> body) {
  Require(device != nullptr && device == CurrentDevice(),
          absl::StrCat(name, " needs its device to be current"));
  return Call(name, device, body);
}

cudaError_t Launch(cudaStream_t stream, absl::FunctionRef<void()> kernel) {
  Require(stream != nullptr, "a kernel went to the default stream");
  Device* device = stream->device;
  return CallOn(kLaunch, device, [&] {
    if (Exists(device->model.fail_when)) return cudaErrorLaunchOutOfResources;
    stream->queue->RunEffects();
    device->memory.Access(kernel);
    std::function<void()> crash;
    if (Exists(device->model.crash_when)) {
      crash = [device] { device->sticky_error = cudaErrorIllegalAddress; };
    }
    stream->queue->Push(Queue::Kind::kKernel, std::move(crash));
    return cudaSuccess;
  });
}

void Install(const std::vector<GpuModel>& gpus) {
  World& world = TheWorld();
  world.devices.clear();
  for (const GpuModel& model : gpus) world.devices.push_back(std::make_unique<Device>(model));
  world.interceptor = nullptr;
  world.census = {};
  CurrentDevice() = nullptr;
  LastError() = cudaSuccess;
}

void Intercept(std::function<int(std::string_view)> interceptor) {
  TheWorld().interceptor = std::move(interceptor);
}

void Crash(int ordinal, int error) {
  FindDevice(ordinal)->sticky_error = static_cast<cudaError_t>(error);
}

void Occupy(int ordinal, int64_t bytes) { FindDevice(ordinal)->occupied_bytes = bytes; }

Census TakeCensus() {
  const std::scoped_lock lock(TheWorld().census_mutex);
  return TheWorld().census;
}

}  // namespace tensord::cuda::emulator

namespace tensord::cuda {

// As on a GPU, the outcome is read from the thread's last error, whichever call left it.
absl::Status EmulateLaunch(const Context& context, absl::FunctionRef<void()> kernel) {
  emulator::Launch(context.stream, kernel);
  if (emulator::LastError() == cudaSuccess) return absl::OkStatus();
  return Error(Reason::kDeviceError, "a kernel could not start");
}

}  // namespace tensord::cuda
