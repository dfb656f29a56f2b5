#include "server/devices/auto_device.h"

#include <vector>

#include "server/devices/placement.h"

namespace tensord {
namespace {

struct Copies {
  int64_t count = 0;
  int64_t bytes = 0;

  void Add(const Tensor& tensor, const DeviceMemory* from, const DeviceMemory* to) {
    if (from == to) return;
    // Between two GPUs it passes through the host.
    const int64_t legs = from != nullptr && to != nullptr ? 2 : 1;
    count += legs;
    bytes = SaturatingAdd(bytes, SaturatingMul(legs, SizeBytes(tensor)));
  }
};

Copies OperandCopies(const Execution& execution, const Device& device) {
  Copies copies;
  execution.ForEachOperand(
      [&](const Tensor& x) { copies.Add(x, DeviceOf(x), device.pool().device()); });
  return copies;
}

Prospect ProspectOn(Device& device, const Execution& execution, const Device* destination) {
  const MemoryPool& pool = device.pool();
  Copies copies = OperandCopies(execution, device);
  const int64_t memory = SaturatingAdd(execution.MemoryNeeded(device.backend()), copies.bytes);
  if (!pool.CheckCouldFit(memory).ok()) return {.has_room = false};
  if (destination != nullptr) {
    const auto add = [&](const Tensor& x) {
      copies.Add(x, pool.device(), destination->pool().device());
    };
    if (const std::vector<Tensor>* outputs = execution.expected_outputs()) {
      for (const Tensor& output : *outputs) add(output);
    } else {
      // Results whose size depends on the data tend to be as large as the operands.
      execution.ForEachOperand(add);
    }
  }
  const int64_t run = execution.EstimateNanoseconds(device.backend());
  const int64_t later = execution.EstimateLaterStages(device.backend());
  return {.wait = device.scheduler().EstimateWait(device.is_cpu() ? execution.cost() : run),
          .copies = EstimateCopies(copies.count, copies.bytes),
          .run = SaturatingAdd(run, later),
          .has_room = memory <= pool.limit() - pool.stats().used};
}

}  // namespace

int64_t EstimateOperandCopies(const Execution& execution, const Device& device) {
  const Copies copies = OperandCopies(execution, device);
  return EstimateCopies(copies.count, copies.bytes);
}

Device& DeviceForCall(const Devices& devices, const Execution& execution,
                      const Device* destination) {
  if (devices.all().size() == 1) return devices.cpu();
  absl::InlinedVector<Prospect, 4> prospects;
  for (const auto& device : devices.all()) {
    prospects.push_back(device->health().ok() ? ProspectOn(*device, execution, destination)
                                              : Prospect{.has_room = false});
  }
  return *devices.all()[ChooseForCall(prospects)];
}

Device& DeviceForTensor(const Devices& devices, int64_t bytes) {
  const auto gpus = devices.all().subspan(1);
  absl::InlinedVector<GpuRoom, 4> rooms;
  for (const auto& gpu : gpus) {
    rooms.push_back({gpu->pool().stats().used, gpu->health().ok() ? gpu->pool().limit() : 0});
  }
  const std::optional<size_t> chosen = ChooseForTensor(bytes, rooms);
  return chosen ? *gpus[*chosen] : devices.cpu();
}

}  // namespace tensord
