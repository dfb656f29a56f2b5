#include "kernels/ops/execution.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "kernels/core/error.h"

namespace tensord {
namespace {

// Calls `visit` with each operand that is a tensor, both as it is held and as a Tensor.
template <typename Arguments, typename Visitor>
void VisitTensors(Arguments& arguments, const Visitor& visit) {
  const auto visit_operand = [&](auto& operand) {
    if (const auto* dense = std::get_if<Dense>(&operand))
      visit(operand, Tensor(*dense));
    else if (const auto* sparse = std::get_if<Sparse>(&operand))
      visit(operand, Tensor(*sparse));
  };
  for (auto& argument : arguments) {
    if (auto* one = std::get_if<Operand>(&argument)) visit_operand(*one);
    if (auto* list = std::get_if<std::vector<Operand>>(&argument)) {
      std::ranges::for_each(*list, visit_operand);
    }
  }
}

}  // namespace

Execution::Execution(Routine routine, std::vector<Argument> arguments, ExecutionOptions options)
    : routine_(std::move(routine)),
      options_(options),
      arguments_(std::move(arguments)),
      planner_(routine_.start(arguments_, options_)) {}

absl::Status Execution::Plan() {
  return WithContext(routine_.name, planner_->PlanNext(std::exchange(measured_, {}), stage_));
}

absl::Status Execution::Explain(const absl::Status& status) const {
  if (status.ok()) return status;
  const std::string part = planner_ == nullptr ? "" : planner_->DescribeStage();
  return WithContext(routine_.name, part.empty() ? status : WithContext(part, status));
}

void Execution::ForEachOperand(absl::FunctionRef<void(const Tensor&)> visit) const {
  VisitTensors(arguments_, [&](const Operand&, const Tensor& tensor) { visit(tensor); });
}

absl::Status Execution::PlaceOn(Backend& backend) {
  VisitTensors(arguments_, [&](Operand& operand, const Tensor& tensor) {
    if (DeviceOf(tensor) == backend.pool().device()) return;
    if (transfer_ == nullptr) transfer_ = std::make_unique<Transfer>();
    operand = ToOperand(transfer_->Add(tensor));
  });
  if (transfer_ == nullptr) return absl::OkStatus();
  // The plan refers to the operands where they were.
  stage_ = {};
  planner_ = routine_.start(arguments_, options_);
  return Plan();
}

int64_t Execution::cost() const {
  int64_t cost = 0;
  // Fresh memory faults in at about 4 bytes a nanosecond.
  for (const auto& buffer : stage_.buffers) cost = SaturatingAdd(cost, buffer->size() / 4);
  for (const auto& step : stage_.steps) cost = SaturatingAdd(cost, EstimateCost(step.primitive));
  return cost;
}

int64_t Execution::EstimateNanoseconds(const Backend& backend) const {
  int64_t total = 0;
  for (const auto& step : stage_.steps) {
    total = SaturatingAdd(total, backend.EstimateNanoseconds(step.primitive));
  }
  return total;
}

int64_t Execution::ScratchBytes(const Backend& backend) const {
  int64_t most = 0;
  for (const auto& step : stage_.steps) most = std::max(most, backend.ScratchBytes(step.primitive));
  return most;
}

int64_t Execution::MemoryNeeded(Backend& backend) const {
  const MemoryPool& pool = backend.pool();
  int64_t bytes = 0;
  const auto add = [&](const std::shared_ptr<Buffer>& buffer) {
    bytes = SaturatingAdd(bytes, pool.Footprint(buffer->size()));
  };
  std::ranges::for_each(stage_.buffers, add);
  if (transfer_ != nullptr) std::ranges::for_each(transfer_->buffers(), add);
  // Back ends need not size the scratch of tensors that no machine could hold.
  if (!pool.CheckCouldFit(bytes).ok()) return bytes;
  const int64_t scratch = ScratchBytes(backend);
  return scratch == 0 ? bytes : SaturatingAdd(bytes, pool.Footprint(scratch));
}

int64_t Execution::HeldBytes(const MemoryPool& pool) {
  const auto count = [&](std::vector<std::weak_ptr<Buffer>>& buffers) {
    int64_t bytes = 0;
    std::erase_if(buffers, [&](const std::weak_ptr<Buffer>& held) {
      const std::shared_ptr<Buffer> buffer = held.lock();
      if (buffer != nullptr) bytes += pool.Footprint(buffer->size());
      return buffer == nullptr;
    });
    return bytes;
  };
  // Looking at thousands after every stage would take quadratic time.
  constexpr size_t kFew = 64;
  if (held_small_.size() < kFew ||
      held_small_.size() > small_at_last_count_ + small_at_last_count_ / 8) {
    small_bytes_ = count(held_small_);
    small_at_last_count_ = held_small_.size();
  }
  return small_bytes_ + count(held_large_);
}

void Execution::NoteHeld(const std::shared_ptr<Buffer>& buffer, const MemoryPool& pool) {
  constexpr int64_t kLargeBytes = 256 << 10;
  const bool large = buffer->size() >= kLargeBytes;
  (large ? held_large_ : held_small_).push_back(buffer);
  if (!large) small_bytes_ += pool.Footprint(buffer->size());
}

absl::Status Execution::Reserve(Backend& backend) {
  auto buffers = stage_.buffers;
  if (transfer_ != nullptr) {
    buffers.insert(buffers.end(), transfer_->buffers().begin(), transfer_->buffers().end());
  }
  int64_t bytes = 0;
  for (const auto& buffer : buffers) bytes = SaturatingAdd(bytes, buffer->size());
  ABSL_RETURN_IF_ERROR(Explain(backend.pool().CheckCouldFit(bytes)));
  const int64_t scratch = ScratchBytes(backend);
  if (scratch > 0) buffers.push_back(std::make_shared<Buffer>(scratch));
  ABSL_RETURN_IF_ERROR(Explain(backend.pool().Bind(buffers)));
  if (scratch > 0) scratch_ = buffers.back();
  if (!stage_.outputs) {
    for (const auto& buffer : buffers) NoteHeld(buffer, backend.pool());
  }
  reserved_ = true;
  return absl::OkStatus();
}

absl::Status Execution::CopyOperands(const Cancellation& cancellation) {
  const std::unique_ptr<Transfer> transfer = std::move(transfer_);
  return transfer ? WithContext(routine_.name, transfer->Run(cancellation)) : absl::OkStatus();
}

absl::Status Execution::Run(Backend& backend, const Cancellation& cancellation) {
  if (!reserved_) {
    ABSL_RETURN_IF_ERROR(Reserve(backend));
  }
  reserved_ = false;
  ABSL_RETURN_IF_ERROR(CopyOperands(cancellation));
  return WithContext(routine_.name, RunStage(backend, cancellation));
}

absl::Status Execution::EnqueueSteps(Backend& backend, const Cancellation& cancellation,
                                     Workspace& workspace) {
  for (auto& queued : stage_.steps) {
    const Plan::Step step = std::move(queued);
    if (cancellation.cancelled()) return CallCancelled();
    const bool overwrites = step.overwritten != nullptr;
    if (overwrites) step.overwritten->set_memo(nullptr);
    ABSL_RETURN_IF_ERROR(backend.Enqueue(
        step.primitive,
        {overwrites ? Cancellation::Never() : cancellation, workspace, options_.allow_tf32}));
  }
  stage_.steps.clear();
  return absl::OkStatus();
}

absl::Status Execution::RunStage(Backend& backend, const Cancellation& cancellation) {
  // Unless a later stage asks for it, each buffer now lives only until its last step.
  stage_.buffers.clear();
  stage_.foreseen_outputs.reset();
  if (stage_.outputs) {
    planner_ = nullptr;
    arguments_.clear();
  }
  Workspace workspace(backend.pool(), std::move(scratch_));
  absl::Status status = EnqueueSteps(backend, cancellation, workspace);
  // A read follows the steps in their stream, so a device is waited for only once.
  if (status.ok() && stage_.awaited) {
    const Dense awaited = std::exchange(stage_.awaited, {});
    measured_.resize(awaited.size());
    status = ReadBytes(awaited, 0, std::as_writable_bytes(std::span(measured_)));
  }
  ABSL_RETURN_IF_ERROR(backend.Synchronize());
  ABSL_RETURN_IF_ERROR(status);
  for (auto& [tensor, canonical] : std::exchange(stage_.canonical_forms, {})) {
    tensor.CacheCanonical(std::move(canonical));
  }
  done_ = stage_.outputs.has_value();
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Tensor>> Execute(const Routine& routine, std::vector<Argument> arguments,
                                            Backend& backend, const Cancellation& cancellation,
                                            ExecutionOptions options) {
  Execution execution(routine, std::move(arguments), options);
  ABSL_RETURN_IF_ERROR(execution.Plan());
  ABSL_RETURN_IF_ERROR(execution.PlaceOn(backend));
  ABSL_RETURN_IF_ERROR(execution.Run(backend, cancellation));
  while (!execution.done()) {
    ABSL_RETURN_IF_ERROR(execution.Plan());
    ABSL_RETURN_IF_ERROR(execution.Run(backend, cancellation));
  }
  return execution.TakeOutputs();
}

}  // namespace tensord
