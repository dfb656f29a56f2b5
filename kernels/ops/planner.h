#ifndef TENSORD_KERNELS_OPS_PLANNER_H_
#define TENSORD_KERNELS_OPS_PLANNER_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "kernels/core/backend.h"
#include "kernels/ops/op.h"
#include "kernels/ops/plan.h"

namespace tensord {

struct ExecutionOptions {
  // Lets the op write its result over its kOverwritable operand, which nobody else may read
  // meanwhile. It does so only after every check, and can then neither fail nor be cancelled.
  bool may_overwrite = false;
  bool allow_tf32 = false;
};

// The steps that run between two waits, and the memory that they need first.
struct Stage {
  std::vector<Plan::Step> steps;
  absl::InlinedVector<std::shared_ptr<Buffer>, 8> buffers;
  // A tensor whose elements the planner needs before it can go on, if there is one.
  Dense awaited;
  // Tensors and their canonical forms, to cache once the stage has run.
  std::vector<std::pair<Sparse, Sparse>> canonical_forms;
  // Set in the last stage alone.
  std::optional<std::vector<Tensor>> outputs;
  // In an earlier one, perhaps: tensors with the dtypes and shapes that the outputs will have.
  std::optional<std::vector<Tensor>> foreseen_outputs;
};

// Cuts one call into stages. It touches no tensor memory.
class Planner {
 public:
  virtual ~Planner() = default;

  // Host memory that planning may take.
  virtual int64_t bookkeeping_bytes() const = 0;
  // Fills an empty stage. `measured` holds the elements that the stage before it awaited.
  virtual absl::Status PlanNext(std::vector<int64_t> measured, Stage& stage) = 0;
  // A rough time for the stages after the latest, as far as they are known, given its own.
  virtual int64_t EstimateLaterStages(const Backend& /*backend*/, int64_t /*latest*/) const {
    return 0;
  }
  // Says which part of the call the latest stage is, if it has parts.
  virtual std::string DescribeStage() const { return ""; }
};

// What a call runs: an op, or a program of them.
struct Routine {
  // The arguments outlive the planner.
  using Start =
      std::function<std::unique_ptr<Planner>(std::span<const Argument>, const ExecutionOptions&)>;

  // An op is the simplest routine. It must outlive this.
  Routine(const Op& op);  // NOLINT(google-explicit-constructor)
  Routine(std::string_view name, Start start) : name(name), start(std::move(start)) {}

  // Starts each error.
  std::string_view name;
  Start start;
  // Null for a program.
  const Op* op = nullptr;
};

// What planning may take for each item of a list: a few steps and views, in vectors that grow by
// doubling.
inline constexpr int64_t kPlannedItemBytes = 8 << 10;

// Has `op` record its next stage in `plan`. The results are empty if `plan.awaited` is then set.
absl::StatusOr<std::vector<Tensor>> Lower(const Op& op, std::span<const Argument> arguments,
                                          Plan& plan);

}  // namespace tensord

#endif  // TENSORD_KERNELS_OPS_PLANNER_H_
