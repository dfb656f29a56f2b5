#include "kernels/ops/execution.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "kernels/core/error.h"
#include "kernels/ops/builder.h"

namespace tensord {
namespace {

// The buffer of the op's kOverwritable operand, unless another operand reads it too.
Buffer* OverwritableBuffer(const Op& op, std::span<const Argument> arguments) {
  const auto buffer_of = [](const Argument& argument) -> Buffer* {
    const auto* dense = std::get_if<Dense>(std::get_if<Operand>(&argument));
    return dense == nullptr ? nullptr : dense->buffer().get();
  };
  const auto parameter =
      std::ranges::find(op.parameters, Parameter::Role::kOverwritable, &Parameter::role);
  if (parameter == op.parameters.end()) return nullptr;
  Buffer* buffer = buffer_of(arguments[parameter - op.parameters.begin()]);
  return std::ranges::count(arguments, buffer, buffer_of) == 1 ? buffer : nullptr;
}

absl::Status CheckRanks(const std::vector<Tensor>& outputs) {
  for (const Tensor& output : outputs) {
    if (ShapeOf(output).size() <= kMaxRank) continue;
    return Error(Reason::kShapeMismatch, "the result would have rank ", ShapeOf(output).size(),
                 ", over the limit of ", kMaxRank);
  }
  return absl::OkStatus();
}

}  // namespace

Execution::Execution(const Op& op, std::vector<Argument> arguments, bool may_overwrite)
    : op_(op), arguments_(std::move(arguments)) {
  if (may_overwrite) plan_.overwritable = OverwritableBuffer(op_, arguments_);
  plan_.steps.reserve(2);
}

int64_t Execution::bookkeeping_bytes() const {
  // A few steps and views for each item, in vectors that grow by doubling.
  constexpr int64_t kItemBytes = 8 << 10;
  int64_t items = 0;
  for (const Argument& argument : arguments_) {
    if (const auto* list = std::get_if<std::vector<Operand>>(&argument)) items += std::ssize(*list);
  }
  return items * kItemBytes;
}

absl::Status Execution::Plan() {
  Builder builder(plan_);
  absl::StatusOr<std::vector<Tensor>> outputs = op_.lower(op_, builder, arguments_);
  if (!builder.status().ok()) return WithContext(op_.name, builder.status());
  if (plan_.awaited) return absl::OkStatus();
  if (!outputs.ok()) return WithContext(op_.name, outputs.status());
  outputs_ = *std::move(outputs);
  last_stage_ = true;
  return WithContext(op_.name, CheckRanks(outputs_));
}

int64_t Execution::cost() const {
  // Fresh memory faults in at about 4 bytes a nanosecond.
  int64_t cost = memory_bytes() / 4;
  for (const auto& step : plan_.steps) cost = SaturatingAdd(cost, EstimateCost(step.primitive));
  return cost;
}

int64_t Execution::memory_bytes() const {
  int64_t bytes = 0;
  for (size_t i = plan_.bound_buffers; i < plan_.buffers.size(); ++i) {
    bytes = SaturatingAdd(bytes, plan_.buffers[i]->size());
  }
  return bytes;
}

absl::Status Execution::Run(Backend& backend, const Cancellation& cancellation) {
  return WithContext(op_.name, RunStage(backend, cancellation));
}

absl::Status Execution::RunStage(Backend& backend, const Cancellation& cancellation) {
  ABSL_RETURN_IF_ERROR(backend.pool().CheckCouldFit(memory_bytes()));
  if (last_stage_) {
    // No later stage can ask for these, so each buffer now lives only until its last step.
    arguments_.clear();
    std::fill_n(plan_.buffers.begin(), plan_.bound_buffers, nullptr);
  }
  for (; plan_.bound_buffers < plan_.buffers.size(); ++plan_.bound_buffers) {
    ABSL_RETURN_IF_ERROR(backend.pool().Bind(*plan_.buffers[plan_.bound_buffers]));
  }
  if (last_stage_) plan_.buffers.clear();

  for (auto& queued : plan_.steps) {
    const Plan::Step step = std::move(queued);
    if (cancellation.cancelled()) return Error(Reason::kCancelled, "the call was cancelled");
    if (step.overwrites_operand) plan_.overwritable->set_memo(nullptr);
    ABSL_RETURN_IF_ERROR(backend.Enqueue(
        step.primitive, step.overwrites_operand ? Cancellation::Never() : cancellation));
  }
  plan_.steps.clear();
  ABSL_RETURN_IF_ERROR(backend.Synchronize());

  for (auto& [tensor, canonical] : std::exchange(plan_.canonical_forms, {})) {
    tensor.CacheCanonical(std::move(canonical));
  }
  done_ = last_stage_;
  if (done_) return absl::OkStatus();
  const Dense awaited = std::exchange(plan_.awaited, {});
  std::vector<int64_t>& measured = plan_.measurements.emplace_back(awaited.size());
  return backend.Read(awaited, std::as_writable_bytes(std::span(measured)));
}

absl::StatusOr<std::vector<Tensor>> Execute(const Op& op, std::vector<Argument> arguments,
                                            Backend& backend, const Cancellation& cancellation,
                                            bool may_overwrite) {
  Execution execution(op, std::move(arguments), may_overwrite);
  while (!execution.done()) {
    ABSL_RETURN_IF_ERROR(execution.Plan());
    ABSL_RETURN_IF_ERROR(execution.Run(backend, cancellation));
  }
  return execution.TakeOutputs();
}

}  // namespace tensord
