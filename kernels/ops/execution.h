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
#include "kernels/ops/planner.h"

namespace tensord {

// One call of an op or a program, in the stages that its Planner makes:
//
//   while (!execution.done()) {
//     Plan();     // Quick, and tells what the stage will cost.
//     PlaceOn();  // The first time.
//     Reserve();  // May be tried again after kMemoryFull.
//     Run();      // On any thread.
//   }
//
// After any other error, only destroy it. Errors start with the routine's name. Not thread-safe.
class Execution {
 public:
  // `arguments` has one element for each parameter. Its tensors are contiguous, on any devices.
  Execution(Routine routine, std::vector<Argument> arguments, ExecutionOptions options = {});

  // Host memory that planning may take.
  int64_t bookkeeping_bytes() const { return planner_->bookkeeping_bytes(); }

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
  int64_t EstimateLaterStages(const Backend& backend) const {
    return planner_->EstimateLaterStages(backend, EstimateNanoseconds(backend));
  }
  // What Reserve takes: the planned stage's tensors, its scratch, and copies of operands.
  int64_t MemoryNeeded(Backend& backend) const;
  // The part of that which is only scratch.
  int64_t ScratchBytes(const Backend& backend) const;
  // Between stages: what is still in use of all that Reserve has taken.
  int64_t HeldBytes(const MemoryPool& pool);
  // Says in an error which stage of which routine it is about.
  absl::Status Explain(const absl::Status& status) const;
  const std::vector<tensord::Plan::Step>& planned_steps() const { return stage_.steps; }
  // The results, once the last stage is planned; null before. Their memory is not yet written.
  const std::vector<Tensor>* planned_outputs() const {
    return stage_.outputs ? &*stage_.outputs : nullptr;
  }

  // Those, or else stand-ins with their dtypes and shapes; null if neither is known at this stage.
  const std::vector<Tensor>* expected_outputs() const {
    return stage_.foreseen_outputs ? &*stage_.foreseen_outputs : planned_outputs();
  }

  // Takes all the memory of the planned stage, or none.
  absl::Status Reserve(Backend& backend);
  // Makes the copies of operands, once their memory is reserved.
  absl::Status CopyOperands(const Cancellation& cancellation);
  // Runs the planned stage to its end, first doing whichever of the two above is not yet done.
  absl::Status Run(Backend& backend, const Cancellation& cancellation);

  bool done() const { return done_; }
  std::vector<Tensor> TakeOutputs() { return *std::move(stage_.outputs); }

 private:
  void NoteHeld(const std::shared_ptr<Buffer>& buffer, const MemoryPool& pool);
  absl::Status RunStage(Backend& backend, const Cancellation& cancellation);
  absl::Status EnqueueSteps(Backend& backend, const Cancellation& cancellation,
                            Workspace& workspace);

  const Routine routine_;
  const ExecutionOptions options_;
  std::vector<Argument> arguments_;
  std::unique_ptr<Planner> planner_;
  Stage stage_;
  std::vector<int64_t> measured_;
  // What the stages before the last have reserved.
  std::vector<std::weak_ptr<Buffer>> held_large_;
  std::vector<std::weak_ptr<Buffer>> held_small_;
  // It may include some that have been freed since the last count.
  int64_t small_bytes_ = 0;
  size_t small_at_last_count_ = 0;
  // Null unless operands are still to be copied.
  std::unique_ptr<Transfer> transfer_;
  std::shared_ptr<Buffer> scratch_;
  bool reserved_ = false;
  bool done_ = false;
};

// Runs all stages on this thread.
absl::StatusOr<std::vector<Tensor>> Execute(
    const Routine& routine, std::vector<Argument> arguments, Backend& backend,
    const Cancellation& cancellation = Cancellation::Never(), ExecutionOptions options = {});

}  // namespace tensord

#endif  // TENSORD_KERNELS_OPS_EXECUTION_H_
