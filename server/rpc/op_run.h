#ifndef TENSORD_SERVER_RPC_OP_RUN_H_
#define TENSORD_SERVER_RPC_OP_RUN_H_

#include <chrono>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/ops/execution.h"
#include "server/rpc/call.h"

namespace tensord {

// One op or program on its way through the server: placed, then admitted and run stage by stage.
class OpRun {
 public:
  struct Options {
    // Null for "auto".
    Device* device = nullptr;
    // Where the caller will want the results, if that matters. It guides "auto" and moves nothing.
    const Device* destination = nullptr;
    ExecutionOptions execution;
    // Whether the caller will ask for more host memory while it holds the results.
    Growth growth = Growth::kLast;
    // May refuse the results once their shapes are known, before they are computed.
    std::function<absl::Status(std::span<const Tensor>)> check_outputs;
    // Sees each stage once it is planned, and may refuse it.
    std::function<absl::Status(const Execution&)> on_stage;
  };

  struct Outcome {
    // Stands for the results.
    Hold hold;
    std::vector<Tensor> results;
    // It ran the call, and has the results.
    Device* device = nullptr;
    // Of operands.
    std::chrono::nanoseconds copy_time{};
  };

  OpRun(Call& call, Routine routine, Options options)
      : call_(call), routine_(std::move(routine)), options_(std::move(options)) {}

  // A call that "auto" gave to a GPU starts again on the CPU if the GPU fails or has no room after
  // all. `operands` stands for the memory that only `arguments` holds.
  Task<absl::StatusOr<Outcome>> Run(std::vector<Argument> arguments, Hold operands = {});

 private:
  Task<> Place(Execution& execution, Device* device);
  Task<> RunStages(Execution& execution);
  Outcome TakeOutcome(Execution& execution, Hold operands);
  bool MayRetryOnCpu(const absl::Status& status) const;

  Call& call_;
  const Routine routine_;
  const Options options_;
  Device* device_ = nullptr;
  Hold bookkeeping_;
  // On device_.
  Hold hold_;
  int64_t estimated_copy_time_ = 0;
  std::chrono::nanoseconds copy_time_{};
};

// What tensors on a device count against its limit.
int64_t FootprintOn(const Device& device, std::span<const Tensor> tensors);

}  // namespace tensord

#endif  // TENSORD_SERVER_RPC_OP_RUN_H_
