#include "kernels/ops/planner.h"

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

// A stage ends where the op needs a number that depends on the data.
class OpPlanner final : public Planner {
 public:
  OpPlanner(const Op& op, std::span<const Argument> arguments, const ExecutionOptions& options)
      : op_(op), arguments_(arguments) {
    if (options.may_overwrite) plan_.overwritable = OverwritableBuffer(op, arguments);
  }

  int64_t bookkeeping_bytes() const override {
    int64_t items = 0;
    for (const Argument& argument : arguments_) {
      if (const auto* list = std::get_if<std::vector<Operand>>(&argument))
        items += std::ssize(*list);
    }
    return items * kPlannedItemBytes;
  }

  absl::Status PlanNext(std::vector<int64_t> measured, Stage& stage) override {
    plan_.Answer(std::move(measured));
    plan_.steps.reserve(2);
    ABSL_ASSIGN_OR_RETURN(std::vector<Tensor> outputs, Lower(op_, arguments_, plan_));
    stage.steps = std::exchange(plan_.steps, {});
    stage.buffers.assign(plan_.unbound().begin(), plan_.unbound().end());
    plan_.bound_buffers = plan_.buffers.size();
    stage.awaited = plan_.awaited;
    stage.canonical_forms = std::exchange(plan_.canonical_forms, {});
    if (!plan_.awaited) stage.outputs = std::move(outputs);
    return absl::OkStatus();
  }

 private:
  const Op& op_;
  const std::span<const Argument> arguments_;
  Plan plan_;
};

}  // namespace

Routine::Routine(const Op& op)
    : name(op.name),
      start([&op](std::span<const Argument> arguments, const ExecutionOptions& options) {
        return std::make_unique<OpPlanner>(op, arguments, options);
      }),
      op(&op) {}

absl::StatusOr<std::vector<Tensor>> Lower(const Op& op, std::span<const Argument> arguments,
                                          Plan& plan) {
  Builder builder(plan);
  absl::StatusOr<std::vector<Tensor>> outputs = op.lower(op, builder, arguments);
  ABSL_RETURN_IF_ERROR(builder.status());
  if (plan.awaited) return std::vector<Tensor>();
  ABSL_RETURN_IF_ERROR(outputs.ok() ? CheckRanks(*outputs) : outputs.status());
  return outputs;
}

}  // namespace tensord
