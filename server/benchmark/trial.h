#ifndef TENSORD_SERVER_BENCHMARK_TRIAL_H_
#define TENSORD_SERVER_BENCHMARK_TRIAL_H_

#include <string>
#include <vector>

#include "kernels/ops/operands/recipe.h"
#include "kernels/ops/planner.h"
#include "kernels/ops/work.h"
#include "server/benchmark/activity.h"
#include "server/benchmark/repeats.h"
#include "server/rpc/call.h"

namespace tensord::benchmark {

struct NamedTensor {
  // Such as "x" or "tensors[1]".
  std::string name;
  Tensor tensor;
};

struct Measurement {
  Timing timing;
  Work work;
  Interference interference;
  // Of the last run.
  std::vector<Tensor> results;
};

// One op or program with its operands on one device. Its methods give way to other calls every few
// milliseconds.
class Trial {
 public:
  Trial(Call& call, const Op& op, Device& device) : Trial(call, op, op, device) {}
  // `signature` only names the routine's arguments.
  Trial(Call& call, const Op& signature, Routine routine, Device& device)
      : call_(call), op_(signature), routine_(std::move(routine)), device_(device) {}

  // Makes the operands. With `to_run`, it first refuses them if Measure would have to.
  Task<> Make(Blueprint blueprint, bool to_run);
  // Takes operands from any device instead. `hold` stands for those that came inline.
  Task<> Adopt(std::vector<Argument> arguments, Hold hold);

  const std::vector<Argument>& arguments() const { return arguments_; }
  // The tensors among them, in order.
  std::vector<NamedTensor> Operands() const;

  Task<absl::StatusOr<Measurement>> Measure(RepeatLimits limits, bool allow_tf32 = false);

 private:
  Task<> Check(const Blueprint& blueprint, bool to_run);
  // Gives the time of the run, and leaves its results and, if asked, its work in `measurement`.
  Task<absl::StatusOr<double>> RunOnce(bool allow_tf32, bool count_work, Measurement& measurement);

  Call& call_;
  const Op& op_;
  const Routine routine_;
  Device& device_;
  Hold hold_;
  std::vector<Argument> arguments_;
};

}  // namespace tensord::benchmark

#endif  // TENSORD_SERVER_BENCHMARK_TRIAL_H_
