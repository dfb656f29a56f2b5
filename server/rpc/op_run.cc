#include "server/rpc/op_run.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "kernels/core/error.h"
#include "server/devices/auto_device.h"

namespace tensord {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int64_t kPlannedBytesPerNanosecond = 4;

}  // namespace

Task<absl::StatusOr<std::vector<Tensor>>> OpRun::Run(std::vector<Argument> arguments) {
  const Devices& devices = call_.runtime().devices;
  std::optional<std::vector<Argument>> spare;
  if (options_.device == nullptr && devices.all().size() > 1) spare = arguments;
  for (Device* device = options_.device;; device = &devices.cpu()) {
    Execution execution(op_, std::exchange(arguments, {}), options_.execution);
    CO_RETURN_IF_ERROR(co_await Place(execution, device));
    if (device_->is_cpu()) spare.reset();
    const absl::Status status = co_await RunStages(execution);
    if (status.ok()) co_return execution.TakeOutputs();
    if (!spare || !MayRetryOnCpu(status)) co_return status;
    arguments = *std::exchange(spare, std::nullopt);
  }
}

Task<> OpRun::Place(Execution& execution, Device* device) {
  Runtime& runtime = call_.runtime();
  memory_ = options_.inline_bytes;
  if (const int64_t bytes = execution.bookkeeping_bytes(); bytes > 0) {
    memory_ += bytes;
    call_.set_memory_needed(memory_);
    bookkeeping_ = nullptr;
    CO_ASSIGN_OR_RETURN(bookkeeping_, runtime.pool.Charge(bytes));
    CO_RETURN_IF_ERROR(co_await call_.MakeTimeFor(bytes / kPlannedBytesPerNanosecond));
  }
  CO_RETURN_IF_ERROR(execution.Plan());
  device_ =
      device != nullptr ? device : &DeviceForCall(runtime.devices, execution, options_.destination);
  if (runtime.devices.all().size() == 1) co_return absl::OkStatus();
  if (!device_->is_cpu()) memory_ = 0;
  estimated_copy_time_ = EstimateOperandCopies(execution, *device_);
  co_return execution.PlaceOn(device_->backend());
}

Task<> OpRun::RunStages(Execution& execution) {
  Backend& backend = device_->backend();
  while (true) {
    memory_ = SaturatingAdd(memory_, execution.MemoryNeeded(backend));
    call_.set_memory_needed(memory_, device_);
    CO_RETURN_IF_ERROR(device_->pool().CheckCouldFit(memory_));
    const std::vector<Tensor>* planned = execution.planned_outputs();
    if (planned != nullptr && options_.check_outputs) {
      CO_RETURN_IF_ERROR(options_.check_outputs(*planned));
    }
    if (options_.on_stage) {
      CO_RETURN_IF_ERROR(options_.on_stage(execution));
    }
    int64_t cost = device_->is_cpu() ? execution.cost() : execution.EstimateNanoseconds(backend);
    const int64_t copies = std::exchange(estimated_copy_time_, 0);
    // A copy waits for a GPU, which an RPC thread must not.
    if (copies > 0)
      cost = std::max(SaturatingAdd(cost, copies), device_->scheduler().least_queued_cost());
    CO_RETURN_IF_ERROR(co_await call_.MakeTimeOn(*device_, cost));
    CO_RETURN_IF_ERROR(execution.Reserve(backend));
    if (copies > 0) {
      const Clock::time_point start = Clock::now();
      CO_RETURN_IF_ERROR(execution.CopyOperands(call_.cancellation()));
      copy_time_ += Clock::now() - start;
    }
    CO_RETURN_IF_ERROR(execution.Run(device_->backend_for_this_thread(), call_.cancellation()));
    if (execution.done()) co_return absl::OkStatus();
    CO_RETURN_IF_ERROR(execution.Plan());
  }
}

bool OpRun::MayRetryOnCpu(const absl::Status& status) const {
  if (HasReason(status, Reason::kMemoryFull) || HasReason(status, Reason::kTooLarge)) return true;
  // An update in place may have begun, and must not be applied twice.
  return !options_.execution.may_overwrite &&
         (HasReason(status, Reason::kDeviceLost) || HasReason(status, Reason::kDeviceError));
}

}  // namespace tensord
