#ifndef TENSORD_KERNELS_OPS_EXECUTION_H_
#define TENSORD_KERNELS_OPS_EXECUTION_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "kernels/core/backend.h"
#include "kernels/core/transfer.h"
#include "kernels/ops/op.h"
#include "kernels/ops/plan.h"

namespace tensord {

struct ExecutionOptions {
  // Lets the op write its result over its kOverwritable operand, which nobody else may read
  // meanwhile. It does so only after every check, and can then neither fail nor be cancelled.
  bool may_overwrite = false;
  bool allow_tf32 = false;
};

// One call of an op, in stages. A stage ends where the op needs a number that depends on the data:
//
//   while (!execution.done()) {
//     Plan();     // Quick, and tells what the stage will cost.
//     PlaceOn();  // The first time.
//     Reserve();  // May be tried again after kMemoryFull.
//     Run();      // On any thread.
//   }
//
// After any other error, only destroy it. Errors start with the op's name. Not thread-safe.
class Execution {
 public:
  // `arguments` has one element for each parameter. Its tensors are contiguous, on any devices.
  Execution(const Op& op, std::vector<Argument> arguments, ExecutionOptions options = {});

  // Host memory that planning may take, which grows with the length of list arguments.
  int64_t bookkeeping_bytes() const;

  // Checks the arguments and records the next stage, without touching tensor memory.
  absl::Status Plan();

  // Visits each tensor among the arguments. Before PlaceOn.
  void ForEachOperand(absl::FunctionRef<void(const Tensor&)> visit) const;
  // Chooses the device of all stages. The first stage then starts by copying the operands that are
  // elsewhere, and the results are left on this device.
  absl::Status PlaceOn(Backend& backend);

  // Of the planned stage: see EstimateCost.
  int64_t cost() const;
  // Of the planned stage's steps, apart from copies of operands.
  int64_t EstimateNanoseconds(const Backend& backend) const;
  // What Reserve takes: the planned stage's tensors, its scratch, and copies of operands.
  int64_t MemoryNeeded(Backend& backend) const;
  // The part of that which is free again after the stage.
  int64_t ScratchBytes(const Backend& backend) const;
  const std::vector<tensord::Plan::Step>& planned_steps() const { return plan_.steps; }
  // The results, once the last stage is planned; null before. Their memory is not yet written.
  const std::vector<Tensor>* planned_outputs() const { return last_stage_ ? &outputs_ : nullptr; }

  // Takes all the memory of the planned stage, or none.
  absl::Status Reserve(Backend& backend);
  // Makes the copies of operands, once their memory is reserved.
  absl::Status CopyOperands(const Cancellation& cancellation);
  // Runs the planned stage to its end, first doing whichever of the two above is not yet done.
  absl::Status Run(Backend& backend, const Cancellation& cancellation);

  bool done() const { return done_; }
  std::vector<Tensor> TakeOutputs() { return std::move(outputs_); }

 private:
  absl::Status RunStage(Backend& backend, const Cancellation& cancellation);
  absl::Status EnqueueSteps(Backend& backend, const Cancellation& cancellation,
                            Workspace& workspace);

  const Op& op_;
  const ExecutionOptions options_;
  std::vector<Argument> arguments_;
  tensord::Plan plan_;
  std::vector<Tensor> outputs_;
  // Null unless operands are still to be copied.
  std::unique_ptr<Transfer> transfer_;
  std::shared_ptr<Buffer> scratch_;
  bool reserved_ = false;
  bool last_stage_ = false;
  bool done_ = false;
};

// Runs all stages on this thread.
absl::StatusOr<std::vector<Tensor>> Execute(
    const Op& op, std::vector<Argument> arguments, Backend& backend,
    const Cancellation& cancellation = Cancellation::Never(), ExecutionOptions options = {});

}  // namespace tensord

#endif  // TENSORD_KERNELS_OPS_EXECUTION_H_
