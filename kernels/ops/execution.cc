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

absl::Status CheckRanks(const std::vector<Tensor>& outputs) {
  for (const Tensor& output : outputs) {
    if (ShapeOf(output).size() <= kMaxRank) continue;
    return Error(Reason::kShapeMismatch, "the result would have rank ", ShapeOf(output).size(),
                 ", over the limit of ", kMaxRank);
  }
  return absl::OkStatus();
}

}  // namespace

Execution::Execution(const Op& op, std::vector<Argument> arguments, ExecutionOptions options)
    : op_(op), options_(options), arguments_(std::move(arguments)) {
  if (options_.may_overwrite) plan_.overwritable = OverwritableBuffer(op_, arguments_);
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
  plan_ = {};
  if (options_.may_overwrite) plan_.overwritable = OverwritableBuffer(op_, arguments_);
  return Plan();
}

int64_t Execution::cost() const {
  int64_t cost = 0;
  // Fresh memory faults in at about 4 bytes a nanosecond.
  for (const auto& buffer : plan_.unbound()) cost = SaturatingAdd(cost, buffer->size() / 4);
  for (const auto& step : plan_.steps) cost = SaturatingAdd(cost, EstimateCost(step.primitive));
  return cost;
}

int64_t Execution::EstimateNanoseconds(const Backend& backend) const {
  int64_t total = 0;
  for (const auto& step : plan_.steps) {
    total = SaturatingAdd(total, backend.EstimateNanoseconds(step.primitive));
  }
  return total;
}

int64_t Execution::ScratchBytes(const Backend& backend) const {
  int64_t most = 0;
  for (const auto& step : plan_.steps) most = std::max(most, backend.ScratchBytes(step.primitive));
  return most;
}

int64_t Execution::MemoryNeeded(Backend& backend) const {
  const MemoryPool& pool = backend.pool();
  int64_t bytes = 0;
  const auto add = [&](const std::shared_ptr<Buffer>& buffer) {
    bytes = SaturatingAdd(bytes, pool.Footprint(buffer->size()));
  };
  std::ranges::for_each(plan_.unbound(), add);
  if (transfer_ != nullptr) std::ranges::for_each(transfer_->buffers(), add);
  // Back ends need not size the scratch of tensors that no machine could hold.
  if (!pool.CheckCouldFit(bytes).ok()) return bytes;
  const int64_t scratch = ScratchBytes(backend);
  return scratch == 0 ? bytes : SaturatingAdd(bytes, pool.Footprint(scratch));
}

absl::Status Execution::Reserve(Backend& backend) {
  absl::InlinedVector<std::shared_ptr<Buffer>, 8> buffers(plan_.unbound().begin(),
                                                          plan_.unbound().end());
  if (transfer_ != nullptr) {
    buffers.insert(buffers.end(), transfer_->buffers().begin(), transfer_->buffers().end());
  }
  int64_t bytes = 0;
  for (const auto& buffer : buffers) bytes = SaturatingAdd(bytes, buffer->size());
  ABSL_RETURN_IF_ERROR(WithContext(op_.name, backend.pool().CheckCouldFit(bytes)));
  const int64_t scratch = ScratchBytes(backend);
  if (scratch > 0) buffers.push_back(std::make_shared<Buffer>(scratch));
  ABSL_RETURN_IF_ERROR(WithContext(op_.name, backend.pool().Bind(buffers)));
  if (scratch > 0) scratch_ = buffers.back();
  reserved_ = true;
  return absl::OkStatus();
}

absl::Status Execution::CopyOperands(const Cancellation& cancellation) {
  const std::unique_ptr<Transfer> transfer = std::move(transfer_);
  return transfer ? WithContext(op_.name, transfer->Run(cancellation)) : absl::OkStatus();
}

absl::Status Execution::Run(Backend& backend, const Cancellation& cancellation) {
  if (!reserved_) {
    ABSL_RETURN_IF_ERROR(Reserve(backend));
  }
  reserved_ = false;
  ABSL_RETURN_IF_ERROR(CopyOperands(cancellation));
  return WithContext(op_.name, RunStage(backend, cancellation));
}

absl::Status Execution::EnqueueSteps(Backend& backend, const Cancellation& cancellation,
                                     Workspace& workspace) {
  for (auto& queued : plan_.steps) {
    const Plan::Step step = std::move(queued);
    if (cancellation.cancelled()) return CallCancelled();
    if (step.overwrites_operand) plan_.overwritable->set_memo(nullptr);
    ABSL_RETURN_IF_ERROR(backend.Enqueue(
        step.primitive, {step.overwrites_operand ? Cancellation::Never() : cancellation, workspace,
                         options_.allow_tf32}));
  }
  plan_.steps.clear();
  return absl::OkStatus();
}

absl::Status Execution::RunStage(Backend& backend, const Cancellation& cancellation) {
  plan_.bound_buffers = plan_.buffers.size();
  if (last_stage_) {
    // No later stage can ask for these, so each buffer now lives only until its last step.
    arguments_.clear();
    plan_.buffers.clear();
    plan_.bound_buffers = 0;
  }

  Workspace workspace(backend.pool(), std::move(scratch_));
  absl::Status status = EnqueueSteps(backend, cancellation, workspace);
  // A read follows the steps in their stream, so a device is waited for only once.
  if (status.ok() && !last_stage_) {
    const Dense awaited = std::exchange(plan_.awaited, {});
    std::vector<int64_t>& measured = plan_.measurements.emplace_back(awaited.size());
    status = ReadBytes(awaited, 0, std::as_writable_bytes(std::span(measured)));
  }
  ABSL_RETURN_IF_ERROR(backend.Synchronize());
  ABSL_RETURN_IF_ERROR(status);

  for (auto& [tensor, canonical] : std::exchange(plan_.canonical_forms, {})) {
    tensor.CacheCanonical(std::move(canonical));
  }
  done_ = last_stage_;
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Tensor>> Execute(const Op& op, std::vector<Argument> arguments,
                                            Backend& backend, const Cancellation& cancellation,
                                            ExecutionOptions options) {
  Execution execution(op, std::move(arguments), options);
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
