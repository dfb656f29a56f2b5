#include "server/program/program.h"

#include <algorithm>

#include "absl/functional/overload.h"
#include "absl/strings/str_cat.h"
#include "kernels/ops/row.h"

namespace tensord::program {

namespace {

absl::StatusOr<std::vector<Tensor>> Rename(Builder& /*b*/, const std::vector<Tensor>& values) {
  return values;
}

}  // namespace

const Op& RenamingOp() {
  static const Op* const kOp = new Op(Row<Rename>("values", {Apart("values")}, kAnyDType, nullptr));
  return *kOp;
}

void Step::ForEachRead(absl::FunctionRef<void(Slot&)> visit) {
  const auto visit_source = [&](Source& source) {
    if (auto* slot = std::get_if<Slot>(&source)) visit(*slot);
  };
  for (Field& field : fields) {
    if (auto* one = std::get_if<Source>(&field)) visit_source(*one);
    if (auto* list = std::get_if<std::vector<Source>>(&field))
      std::ranges::for_each(*list, visit_source);
  }
}

std::string Program::PathTo(int loop, int position) const {
  std::string own = absl::StrCat("steps[", position, "]");
  if (loop < 0) return own;
  return absl::StrCat(PathTo(loops[loop].parent, loops[loop].position), ".repeat.", own);
}

std::string Program::Label(int step) const {
  const Step& own = steps[step];
  if (own.op != nullptr) return absl::StrCat(PathTo(own.loop, own.position), ": ", own.op->name);
  return PathTo(loops[own.loop].parent, loops[own.loop].position) + ".repeat";
}

std::string Program::Label(const External& external) const {
  return external.step < 0 ? external.field
                           : absl::StrCat(Label(external.step), ": ", external.field);
}

void Program::FindDrops() {
  constexpr int kUnset = INT32_MAX;
  std::vector<int> first_set(slot_count, kUnset);
  std::vector<int> last_use(slot_count, -1);
  for (const External& external : externals) first_set[external.slot] = -1;
  for (int index = 0; index < std::ssize(steps); ++index) {
    const auto use = [&](Slot slot) {
      first_set[slot] = std::min(first_set[slot], index);
      int last = index;
      // What comes from before a loop may be needed by its next round.
      for (int loop = steps[index].loop; loop >= 0 && loops[loop].first > first_set[slot];
           loop = loops[loop].parent) {
        last = loops[loop].last;
      }
      last_use[slot] = std::max(last_use[slot], last);
    };
    steps[index].ForEachRead(use);
    std::ranges::for_each(steps[index].results, use);
  }
  for (Slot output : outputs) last_use[output] = -1;
  for (Slot slot = 0; slot < slot_count; ++slot) {
    if (last_use[slot] >= 0) steps[last_use[slot]].drops.push_back(slot);
  }
}

int64_t Program::CountStepsRun() const {
  int64_t total = 0;
  for (const Step& step : steps) {
    int64_t times = step.op == nullptr ? 0 : 1;
    for (int loop = step.loop; loop >= 0; loop = loops[loop].parent) {
      times = SaturatingMul(times, loops[loop].times);
    }
    total = SaturatingAdd(total, times);
  }
  return total;
}

bool BindArguments(const Step& step, absl::FunctionRef<const Operand*(Slot)> value_of,
                   std::vector<Argument>& arguments) {
  bool complete = true;
  const auto bind = [&](const Source& source) -> Operand {
    if (const auto* scalar = std::get_if<Scalar>(&source)) return *scalar;
    if (const Operand* value = value_of(std::get<Slot>(source))) return *value;
    complete = false;
    return {};
  };
  const auto append = absl::Overload{
      [&](const Source& source) {
        arguments.emplace_back(std::in_place_type<Operand>, bind(source));
      },
      [&](const std::vector<Source>& sources) {
        std::vector<Operand> list(sources.size());
        std::ranges::transform(sources, list.begin(), bind);
        arguments.emplace_back(std::move(list));
      },
      [&]<typename T>(const T& plain) { arguments.emplace_back(std::in_place_type<T>, plain); }};
  arguments.clear();
  arguments.reserve(step.fields.size());
  for (const Field& field : step.fields) std::visit(append, field);
  return complete;
}

}  // namespace tensord::program
