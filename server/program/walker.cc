#include "server/program/walker.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "kernels/core/error.h"
#include "kernels/ops/planner.h"
#include "kernels/ops/row.h"
#include "kernels/ops/rules.h"

namespace tensord::program {
namespace {

// Has one result if `until` is true, and none otherwise.
absl::StatusOr<std::vector<Tensor>> Until(Builder& b, const Dense& until) {
  if (until.dtype() != DType::kBool || until.size() != 1) {
    return Error(until.size() == 1 ? Reason::kUnsupportedDtype : Reason::kShapeMismatch,
                 "until is ", until.dtype(), " ", FormatShape(until.shape()),
                 "; it must be one bool");
  }
  ABSL_ASSIGN_OR_RETURN(const auto truth, b.Measure(b.Cast(until, DType::kInt64)));
  return std::vector<Tensor>(truth[0], until);
}

const Op& OpOf(const Step& step) {
  static const Op* const kUntil = new Op(Row<Until>("Until", {"until"}, kAnyDType, nullptr));
  return step.op != nullptr ? *step.op : *kUntil;
}

bool SameType(const Operand& a, const Operand& b) {
  const auto same = [&]<typename T>(const T& x) {
    if constexpr (std::is_same_v<T, Scalar>) {
      return true;
    } else {
      return x.dtype() == std::get<T>(b).dtype() && x.shape() == std::get<T>(b).shape();
    }
  };
  return a.index() == b.index() && std::visit(same, a);
}

}  // namespace

Walker::Walker(const Program& program, std::span<const Argument> externals)
    : program_(program), values_(program.slot_count), rounds_(program.loops.size()) {
  for (size_t i = 0; i < externals.size(); ++i) {
    values_[program.externals[i].slot] = std::get<Operand>(externals[i]);
  }
}

absl::Status Walker::Lower(Plan& plan) {
  const Step& step = program_.steps[position_];
  if (step.op == nullptr && step.fields.empty()) {
    Advance(/*loop_ends=*/false);
    return absl::OkStatus();
  }
  BindArguments(step, [this](Slot slot) { return ValueOf(slot); }, arguments_);
  absl::StatusOr<std::vector<Tensor>> results = tensord::Lower(OpOf(step), arguments_, plan);
  arguments_.clear();
  if (!results.ok()) return WithContext(program_.Label(position_), results.status());
  if (plan.awaited) return absl::OkStatus();
  const bool loop_ends = !results->empty();
  if (step.op != nullptr) {
    ABSL_RETURN_IF_ERROR(SetResults(step, *std::move(results)));
  }
  Advance(loop_ends);
  return absl::OkStatus();
}

absl::Status Walker::SetResults(const Step& step, std::vector<Tensor> results) {
  if (results.size() != step.results.size()) {
    return Error(Reason::kInvalidArgument, program_.Label(position_), ": results has ",
                 step.results.size(), " names, but there are ", results.size(),
                 " results; give one for each");
  }
  for (size_t i = 0; i < results.size(); ++i) {
    std::visit([&](auto& tensor) { values_[step.results[i]].emplace(std::move(tensor)); },
               results[i]);
  }
  return absl::OkStatus();
}

void Walker::Advance(bool loop_ends) {
  const Step& step = program_.steps[position_];
  if (step.op == nullptr) {
    const Loop& loop = program_.loops[step.loop];
    if (!loop_ends && ++rounds_[step.loop] < loop.times) {
      position_ = loop.first;
      return;
    }
    rounds_[step.loop] = 0;
  }
  for (Slot slot : step.drops) values_[slot].reset();
  ++position_;
}

absl::StatusOr<std::vector<Tensor>> Walker::Outputs() const {
  std::vector<Tensor> outputs;
  for (Slot slot : program_.outputs) {
    const Operand& value = *values_[slot];
    if (std::holds_alternative<Scalar>(value)) {
      return Error(Reason::kInvalidArgument, ItemName("outputs", outputs.size()),
                   " is an input that is a scalar; an output must be a tensor");
    }
    const auto* dense = std::get_if<Dense>(&value);
    outputs.push_back(dense != nullptr ? Tensor(*dense) : Tensor(std::get<Sparse>(value)));
  }
  return outputs;
}

absl::StatusOr<std::optional<std::vector<Tensor>>> Walker::CheckRest() const {
  Walker ahead = *this;
  std::vector<std::vector<std::optional<Operand>>> earlier_rounds(rounds_.size());
  while (!ahead.at_end()) ABSL_RETURN_IF_ERROR(ahead.CheckStep(earlier_rounds));
  const auto is_dense = [&](Slot slot) {
    return std::get_if<Dense>(ahead.ValueOf(slot)) != nullptr;
  };
  if (!std::ranges::all_of(program_.outputs, is_dense)) return std::nullopt;
  return ahead.Outputs();
}

absl::Status Walker::CheckStep(std::vector<std::vector<std::optional<Operand>>>& earlier_rounds) {
  const Step& step = program_.steps[position_];
  const int position = position_;
  const bool lowers = step.op != nullptr || !step.fields.empty();
  if (lowers && BindArguments(step, [this](Slot slot) { return ValueOf(slot); }, arguments_)) {
    Plan plan = {.shapes_only = true};
    ABSL_RETURN_IF_ERROR(Lower(plan));
    if (position_ != position) return absl::OkStatus();
  }
  if (step.op == nullptr) {
    CheckRoundEnd(earlier_rounds[step.loop]);
    return absl::OkStatus();
  }
  for (Slot slot : step.results) values_[slot].reset();
  Advance(/*loop_ends=*/false);
  return absl::OkStatus();
}

// Two rounds stand for all. If a type differs between them it may go on changing, and then all
// that the loop sets counts as unknown after it.
void Walker::CheckRoundEnd(std::vector<std::optional<Operand>>& earlier_round) {
  const Step& end = program_.steps[position_];
  const Loop& loop = program_.loops[end.loop];
  std::vector<Slot> set;
  for (const Step& step : std::span(program_.steps).subspan(loop.first, loop.last - loop.first)) {
    set.insert(set.end(), step.results.begin(), step.results.end());
  }
  if (earlier_round.empty()) {
    for (Slot slot : set) earlier_round.push_back(values_[slot]);
    earlier_round.emplace_back();
    const int position = position_;
    Advance(/*loop_ends=*/false);
    if (position_ > position) earlier_round.clear();
    return;
  }
  bool steady = true;
  for (size_t i = 0; i < set.size(); ++i) {
    const Operand* now = ValueOf(set[i]);
    steady &=
        now == nullptr ? !earlier_round[i] : earlier_round[i] && SameType(*now, *earlier_round[i]);
  }
  for (Slot slot : steady ? std::span<Slot>() : set) values_[slot].reset();
  earlier_round.clear();
  Advance(/*loop_ends=*/true);
}

}  // namespace tensord::program
