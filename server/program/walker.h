#ifndef TENSORD_SERVER_PROGRAM_WALKER_H_
#define TENSORD_SERVER_PROGRAM_WALKER_H_

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/ops/plan.h"
#include "server/program/program.h"

namespace tensord::program {

// Goes through a program's steps in the order that they run, lowering each. Errors name the step.
class Walker {
 public:
  // `externals` has an Operand for each of the program's.
  Walker(const Program& program, std::span<const Argument> externals);

  bool at_end() const { return position_ == std::ssize(program_.steps); }
  int position() const { return position_; }

  // Records the next stage of the present step in `plan`, which must be the same for all its
  // stages. Unless `plan.awaited` is then set, it moves on.
  absl::Status Lower(Plan& plan);

  // At the end.
  absl::StatusOr<std::vector<Tensor>> Outputs() const;

  // Checks the steps from the present one on, as far as their operands' shapes are known without
  // running anything. Gives stand-ins for the outputs, if those are all dense and known.
  absl::StatusOr<std::optional<std::vector<Tensor>>> CheckRest() const;

 private:
  const Operand* ValueOf(Slot slot) const { return values_[slot] ? &*values_[slot] : nullptr; }
  absl::Status SetResults(const Step& step, std::vector<Tensor> results);
  void Advance(bool loop_ends);
  absl::Status CheckStep(std::vector<std::vector<std::optional<Operand>>>& earlier_rounds);
  void CheckRoundEnd(std::vector<std::optional<Operand>>& earlier_round);

  const Program& program_;
  int position_ = 0;
  // Left out when it is not needed any more, or in CheckRest when it is not known.
  std::vector<std::optional<Operand>> values_;
  // Those that each loop has finished.
  std::vector<int64_t> rounds_;
  std::vector<Argument> arguments_;
};

}  // namespace tensord::program

#endif  // TENSORD_SERVER_PROGRAM_WALKER_H_
