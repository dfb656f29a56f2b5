#include "server/devices/devices.h"

#include <algorithm>
#include <future>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "codec/status.h"
#include "kernels/core/error.h"
#include "kernels/core/transfer.h"
#include "kernels/ops/self_check.h"

namespace tensord {
namespace {

// Waking a runner and being woken by it take about this many nanoseconds.
constexpr int64_t kHandOffCost = 30'000;

// Runners split their calls over the shared pool, so a few fill any machine; and OpenBLAS serves a
// limited number of callers at once.
constexpr int kMostCpuRunners = 16;

// One call's copies overlap another's kernels.
constexpr int kGpuRunners = 2;

constexpr std::string_view kAnyGpu = "cuda";

std::unique_ptr<Backend> MakeSerialCpu(MemoryPool& pool) {
  return MakeCpuBackend(pool, {.threads = 1});
}

// On a thread of its own, so that GPUs are checked side by side and keep no stream for this one.
std::future<absl::Status> StartCheck(const FoundDevice& found) {
  return std::async(std::launch::async, [&found]() -> absl::Status {
    ABSL_RETURN_IF_ERROR(found.backend.status());
    const auto cpu = MakeSerialCpu(MemoryPool::Unlimited());
    return WithContext("it failed the start-up check", CheckAgreement(**found.backend, *cpu));
  });
}

}  // namespace

Devices::Devices(const ServerOptions& options, MemoryPool& host) {
  // An element takes about a nanosecond, and work over the grain must go where it can be split.
  const Scheduler::Options workers = {.runners = std::min(options.cpu.threads, kMostCpuRunners),
                                      .queue_limit = options.queue_limit,
                                      .inline_cost = std::min(kHandOffCost, options.cpu.grain)};
  all_.push_back(
      std::make_unique<Device>(MakeCpuBackend(host, options.cpu), workers, MakeSerialCpu(host)));
  AddGpus(options);
}

void Devices::AddGpus(const ServerOptions& options) {
  if (!options.find_gpus) return;
  FoundDevices found = options.find_gpus();
  if (!found.ok()) {
    refused_.push_back({std::string(kAnyGpu), std::string(found.status().message())});
    return;
  }
  std::vector<std::future<absl::Status>> checks;
  for (const FoundDevice& gpu : *found) checks.push_back(StartCheck(gpu));
  for (size_t i = 0; i < checks.size(); ++i) {
    FoundDevice& gpu = (*found)[i];
    if (const absl::Status status = checks[i].get(); !status.ok()) {
      refused_.push_back({gpu.name, std::string(status.message())});
      continue;
    }
    // Waiting for a GPU is never a job for an RPC thread.
    const Scheduler::Options workers = {
        .runners = kGpuRunners, .queue_limit = options.queue_limit, .inline_cost = -1};
    all_.push_back(std::make_unique<Device>(*std::move(gpu.backend), workers));
  }
}

std::vector<Devices::Unusable> Devices::unusable() const {
  std::vector<Unusable> unusable = refused_;
  for (const auto& device : all_) {
    const absl::Status health = device->health();
    if (!health.ok()) unusable.push_back({device->name(), std::string(health.message())});
  }
  return unusable;
}

absl::StatusOr<Device*> Devices::Find(std::string_view name) const {
  if (name.empty() || name == "auto") return nullptr;
  for (const auto& device : all_) {
    if (device->name() != name) continue;
    ABSL_RETURN_IF_ERROR(device->health());
    return device.get();
  }
  std::string_view number = name;
  if (uint32_t index = 0;
      !absl::ConsumePrefix(&number, "cuda:") || !absl::SimpleAtoi(number, &index)) {
    return Error(Reason::kInvalidArgument, R"(device must be "auto", "cpu" or "cuda:N", not )",
                 Quoted(name));
  }
  std::string message = absl::StrCat("this server has no device ", Quoted(name));
  for (const Unusable& gpu : refused_) {
    if (gpu.name == name || gpu.name == kAnyGpu) absl::StrAppend(&message, " (", gpu.reason, ")");
  }
  absl::StrAppend(&message, R"(; use "auto")");
  for (const auto& device : all_) {
    if (device->health().ok()) absl::StrAppend(&message, " or \"", device->name(), "\"");
  }
  return MakeError(Reason::kNoSuchDevice, message);
}

Device& Devices::Holding(const Tensor& tensor) const {
  return **std::ranges::find(all_, DeviceOf(tensor),
                             [](const auto& device) { return device->pool().device(); });
}

absl::Status Devices::CheckAlive(const Tensor& tensor) const {
  const Device& device = Holding(tensor);
  const absl::Status health = device.health();
  if (health.ok()) return absl::OkStatus();
  return Error(Reason::kDeviceLost, "the tensor was lost with ", device.name(), " (",
               health.message(), "); release its handle and store it again");
}

}  // namespace tensord
