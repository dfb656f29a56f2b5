#ifndef TENSORD_KERNELS_OPS_EXECUTION_H_
#define TENSORD_KERNELS_OPS_EXECUTION_H_

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "kernels/core/backend.h"
#include "kernels/ops/op.h"
#include "kernels/ops/plan.h"

namespace tensord {

// One call of an op, in stages. A stage ends where the op needs a number that depends on the data:
//
//   while (!execution.done()) {
//     Plan();  // Quick, and tells what the stage will cost.
//     Run();   // On any thread.
//   }
//
// After an error, only destroy it. Errors start with the op's name. Not thread-safe.
class Execution {
 public:
  // `arguments` has one element for each parameter, and its tensors are contiguous.
  // `may_overwrite` lets the op write its result over its kOverwritable operand, which nobody else
  // may read meanwhile. It does so only after every check, and can then neither fail nor be
  // cancelled.
  Execution(const Op& op, std::vector<Argument> arguments, bool may_overwrite = false);

  // Host memory that planning may take, which grows with the length of list arguments.
  int64_t bookkeeping_bytes() const;

  // Checks the arguments and records the next stage, without touching tensor memory.
  absl::Status Plan();

  // Of the planned stage: see EstimateCost.
  int64_t cost() const;
  // The new memory that the planned stage needs, apart from the back end's scratch.
  int64_t memory_bytes() const;
  // The results, once the last stage is planned; null before. Their memory is not yet written.
  const std::vector<Tensor>* planned_outputs() const { return last_stage_ ? &outputs_ : nullptr; }

  // Reserves the planned stage's memory and runs it to its end.
  absl::Status Run(Backend& backend, const Cancellation& cancellation);

  bool done() const { return done_; }
  std::vector<Tensor> TakeOutputs() { return std::move(outputs_); }

 private:
  absl::Status RunStage(Backend& backend, const Cancellation& cancellation);

  const Op& op_;
  std::vector<Argument> arguments_;
  tensord::Plan plan_;
  std::vector<Tensor> outputs_;
  bool last_stage_ = false;
  bool done_ = false;
};

// Runs all stages on this thread.
absl::StatusOr<std::vector<Tensor>> Execute(
    const Op& op, std::vector<Argument> arguments, Backend& backend,
    const Cancellation& cancellation = Cancellation::Never(), bool may_overwrite = false);

}  // namespace tensord

#endif  // TENSORD_KERNELS_OPS_EXECUTION_H_
