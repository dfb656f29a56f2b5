#include "kernels/cuda/map/bytecode.h"

#include <algorithm>
#include <array>
#include <bit>

#include "kernels/core/formulas/all.h"
#include "kernels/cuda/map/layout.h"
#include "kernels/cuda/scalars.h"

namespace tensord::cuda {
namespace {

using primitive::Map;
using Registers = absl::InlinedVector<int32_t, 16>;

absl::InlinedVector<int, 2> Reads(const Map::Instruction& instruction) {
  if (instruction.code == Map::Code::kApply) return {instruction.a, instruction.b};
  if (instruction.code == Map::Code::kCast) return {instruction.a};
  return {};
}

// A register is free again after the last read of its value, so a chain of any length needs few.
// Outputs are read last of all, since one may be the same view as an input.
Registers AssignRegisters(const Map& map) {
  const auto count = static_cast<int>(map.instructions.size());
  absl::InlinedVector<int, 16> last_read(count, count);
  for (int i = 0; i < count; ++i) {
    for (int read : Reads(map.instructions[i])) last_read[read] = i;
  }
  for (const Map::Output& output : map.outputs) last_read[output.instruction] = count;

  Registers assigned;
  Registers idle;
  int32_t used = 0;
  for (int i = 0; i < count; ++i) {
    for (int read : Reads(map.instructions[i])) {
      if (last_read[read] != i) continue;
      idle.push_back(assigned[read]);
      last_read[read] = count;
    }
    if (idle.empty()) idle.push_back(used++);
    assigned.push_back(idle.back());
    idle.pop_back();
  }
  return assigned;
}

bool HasMeaning(const Bytecode::Head& head) {
  return VisitScalar(head.dtype, [&]<typename T>(T) {
    if (head.action == Bytecode::Action::kApply) {
      return formulas::Visit(head.formula, []<typename F>(F) { return formulas::Accepts<F, T>; });
    }
    return VisitScalar(head.result_dtype, []<typename To>(To) { return ConvertsTo<T, To>; });
  });
}

Bytecode::Head HeadOf(const Map& map, int index, const Registers& registers) {
  static_assert(static_cast<int>(Bytecode::Action::kApply) == static_cast<int>(Map::Code::kApply));
  const Map::Instruction& instruction = map.instructions[index];
  Bytecode::Head head = {static_cast<Bytecode::Action>(instruction.code), instruction.dtype,
                         instruction.dtype, instruction.formula, registers[index]};
  if (const auto reads = Reads(instruction); !reads.empty()) {
    head.dtype = map.instructions[reads.front()].dtype;
    head.a = registers[reads.front()];
    head.b = registers[reads.back()];
  }
  return head;
}

}  // namespace

absl::StatusOr<Bytecode> Bytecode::From(const Map& map) {
  const MapLayout layout(map);
  const Registers registers = AssignRegisters(map);
  Bytecode code = {.rank = layout.rank(), .registers = std::ranges::max(registers) + 1};
  code.words.reserve(MostWords(map));
  const auto append = [&](const auto& words) {
    code.words.insert(code.words.end(), words.begin(), words.end());
  };
  const auto append_operand = [&](int index) {
    code.words.push_back(layout.operands[index].start);
    append(layout.operands[index].strides);
  };
  using HeadWords = std::array<int64_t, kHeadWords>;

  append(layout.shape);
  for (int i = 0; i < std::ssize(map.instructions); ++i) {
    const Head head = HeadOf(map, i, registers);
    if (!HasMeaning(head)) {
      return absl::InternalError("an elementwise step has no meaning for its dtype");
    }
    append(std::bit_cast<HeadWords>(head));
    if (head.action == Action::kConstant) {
      append(std::bit_cast<std::array<int64_t, kConstantWords>>(map.instructions[i].constant));
    } else if (head.action == Action::kLoad || head.action == Action::kPosition) {
      append_operand(OperandOf(map, map.instructions[i]));
    }
  }
  for (int i = 0; i < std::ssize(map.outputs); ++i) {
    const auto& [tensor, value] = map.outputs[i];
    append(std::bit_cast<HeadWords>(
        Head{.action = Action::kStore, .dtype = tensor.dtype(), .a = registers[value]}));
    append_operand(i);
  }
  return code;
}

int64_t Bytecode::MostWords(const Map& map) {
  const int64_t rank = std::max<int64_t>(std::ssize(map.shape), 1);
  const int64_t with_operand = kHeadWords + 1 + rank;
  int64_t words = rank + std::ssize(map.outputs) * with_operand;
  for (const Map::Instruction& instruction : map.instructions) {
    if (instruction.code == Map::Code::kConstant) {
      words += kHeadWords + kConstantWords;
    } else {
      words += Reads(instruction).empty() ? with_operand : kHeadWords;
    }
  }
  return words;
}

int Bytecode::CountRegisters(const Map& map) { return std::ranges::max(AssignRegisters(map)) + 1; }

}  // namespace tensord::cuda
