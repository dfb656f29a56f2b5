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

int64_t FootprintOn(const Device& device, std::span<const Tensor> tensors) {
  int64_t bytes = 0;
  for (const Tensor& tensor : tensors) bytes += device.pool().Footprint(SizeBytes(tensor));
  return bytes;
}

Task<absl::StatusOr<OpRun::Outcome>> OpRun::Run(std::vector<Argument> arguments, Hold operands) {
  const Devices& devices = call_.runtime().devices;
  std::optional<std::vector<Argument>> spare;
  if (options_.device == nullptr && devices.all().size() > 1) spare = arguments;
  for (Device* device = options_.device;; device = &devices.cpu()) {
    hold_ = {};
    Execution execution(routine_, std::exchange(arguments, {}), options_.execution);
    CO_RETURN_IF_ERROR(co_await Place(execution, device));
    if (device_->is_cpu()) spare.reset();
    const absl::Status status = co_await RunStages(execution);
    if (status.ok()) co_return TakeOutcome(execution, std::move(operands));
    if (!spare || !MayRetryOnCpu(status)) co_return status;
    arguments = *std::exchange(spare, std::nullopt);
  }
}

Task<> OpRun::Place(Execution& execution, Device* device) {
  Runtime& runtime = call_.runtime();
  if (const int64_t bytes = execution.bookkeeping_bytes(); bytes > bookkeeping_.bytes()) {
    CO_ASSIGN_OR_RETURN(bookkeeping_, co_await call_.Charge(bytes, Growth::kMore));
    CO_RETURN_IF_ERROR(co_await call_.MakeTimeFor(bytes / kPlannedBytesPerNanosecond));
  }
  CO_RETURN_IF_ERROR(execution.Plan());
  device_ =
      device != nullptr ? device : &DeviceForCall(runtime.devices, execution, options_.destination);
  if (runtime.devices.all().size() == 1) co_return absl::OkStatus();
  estimated_copy_time_ = EstimateOperandCopies(execution, *device_);
  co_return execution.PlaceOn(device_->backend());
}

Task<> OpRun::RunStages(Execution& execution) {
  Backend& backend = device_->backend();
  for (bool first = true;; first = false) {
    const int64_t memory = execution.MemoryNeeded(backend);
    CO_RETURN_IF_ERROR(execution.Explain(call_.CheckRoom(*device_, memory)));
    const std::vector<Tensor>* planned = execution.planned_outputs();
    if (execution.expected_outputs() != nullptr && options_.check_outputs) {
      CO_RETURN_IF_ERROR(options_.check_outputs(*execution.expected_outputs()));
    }
    if (options_.on_stage) {
      CO_RETURN_IF_ERROR(options_.on_stage(execution));
    }
    int64_t cost = device_->is_cpu() ? execution.cost() : execution.EstimateNanoseconds(backend);
    const int64_t copies = std::exchange(estimated_copy_time_, 0);
    // A copy waits for a GPU, which an RPC thread must not.
    if (copies > 0)
      cost = std::max(SaturatingAdd(cost, copies), device_->scheduler().least_queued_cost());
    if (first || routine_.op != nullptr) {
      CO_RETURN_IF_ERROR(co_await call_.MakeTimeOn(*device_, cost));
    } else {
      CO_RETURN_IF_ERROR(co_await call_.GoOn(*device_, cost));
    }
    const Growth afterwards = device_->is_cpu() ? options_.growth : Growth::kLast;
    const auto reserve = [&] { return execution.Reserve(backend); };
    CO_ASSIGN_OR_RETURN(
        Hold stage,
        co_await call_.Reserve(*device_, memory, planned ? afterwards : Growth::kMore, reserve));
    hold_.Absorb(std::move(stage));
    if (copies > 0) {
      const Clock::time_point start = Clock::now();
      CO_RETURN_IF_ERROR(execution.CopyOperands(call_.cancellation()));
      copy_time_ += Clock::now() - start;
    }
    CO_RETURN_IF_ERROR(execution.Run(device_->backend_for_this_thread(), call_.cancellation()));
    if (execution.done()) co_return absl::OkStatus();
    hold_.Resize(std::min(hold_.bytes(), execution.HeldBytes(backend.pool())));
    CO_RETURN_IF_ERROR(execution.Plan());
  }
}

OpRun::Outcome OpRun::TakeOutcome(Execution& execution, Hold operands) {
  std::vector<Tensor> results = execution.TakeOutputs();
  // A result may share the memory of an operand.
  if (device_->is_cpu()) hold_.Absorb(std::move(operands));
  hold_.Resize(std::min(hold_.bytes(), FootprintOn(*device_, results)));
  return {std::move(hold_), std::move(results), device_, copy_time_};
}

bool OpRun::MayRetryOnCpu(const absl::Status& status) const {
  for (const Reason no_room : {Reason::kMemoryFull, Reason::kTooLarge, Reason::kBusy}) {
    if (HasReason(status, no_room)) return true;
  }
  // An update in place may have begun, and must not be applied twice.
  return !options_.execution.may_overwrite &&
         (HasReason(status, Reason::kDeviceLost) || HasReason(status, Reason::kDeviceError));
}

}  // namespace tensord
