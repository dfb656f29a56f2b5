#ifndef TENSORD_SERVER_PROGRAM_PROGRAM_H_
#define TENSORD_SERVER_PROGRAM_PROGRAM_H_

// A program as the server runs it: names have become slots, and loops are jumps.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "codec/tensor.h"
#include "kernels/ops/op.h"

namespace tensord::program {

inline constexpr int64_t kMostSteps = 16384;
inline constexpr int64_t kMostStepsRun = int64_t{1} << 24;
inline constexpr int kDeepestLoop = 4;

using Slot = int;
using Source = std::variant<Slot, Scalar>;
// An Argument, with sources in place of operands.
using Field = std::variant<std::monostate, Source, std::vector<Source>, Scalar, int64_t, double,
                           bool, std::string, std::vector<int64_t>>;

struct Step {
  void ForEachRead(absl::FunctionRef<void(Slot&)> visit);

  // Null at the end of a loop, whose one field, if it has one, is the condition that ends it early.
  const Op* op = nullptr;
  absl::InlinedVector<Field, 2> fields;
  absl::InlinedVector<Slot, 1> results;
  // The slots that no later step needs.
  absl::InlinedVector<Slot, 2> drops;
  // The innermost loop around it, if any, and its place in that list of steps.
  int loop = -1;
  int position = 0;
};

struct Loop {
  int64_t times;
  // Its first step, and the one that ends it.
  int first;
  int last;
  int parent;
  int position;
};

// A slot that has its value before the first step.
struct External {
  enum class Kind : uint8_t { kInput, kResident, kConstant };

  Kind kind;
  Slot slot;
  // The input's name, or the tensor's handle.
  std::string name;
  // Where it is first read: a step and its field, or -1 and a place among the outputs.
  int step;
  std::string field;
  // Whether that field takes indices.
  bool is_index = false;
  // Its place among the constants.
  size_t constant = 0;
};

struct Program {
  // Of a place in a loop, or outside all loops. Such as "steps[2].repeat.steps[0]".
  std::string PathTo(int loop, int position) const;
  // Such as "steps[2]: Add".
  std::string Label(int step) const;
  // Such as "steps[2]: Add: a".
  std::string Label(const External& external) const;
  // Sets every step's drops, once the rest is complete.
  void FindDrops();
  // How many steps run, if no loop ends early.
  int64_t CountStepsRun() const;

  std::vector<Step> steps;
  std::vector<Loop> loops;
  std::vector<External> externals;
  std::vector<Operand> constants;
  // Of the first constant.
  std::optional<Encoding> encoding;
  std::vector<Slot> outputs;
  int slot_count = 0;
  // About what it takes, apart from the elements of its constants.
  int64_t bytes = 0;
};

// The op of a step that gives its list of tensors other names.
const Op& RenamingOp();

// Sets `arguments` to those of a step. `value_of` may give null, which makes it return false.
bool BindArguments(const Step& step, absl::FunctionRef<const Operand*(Slot)> value_of,
                   std::vector<Argument>& arguments);

}  // namespace tensord::program

#endif  // TENSORD_SERVER_PROGRAM_PROGRAM_H_
