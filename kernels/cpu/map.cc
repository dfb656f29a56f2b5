// Elementwise programs and copies, run one cache-sized tile at a time.

#include <algorithm>
#include <cstring>
#include <numeric>

#include "absl/status/status_macros.h"
#include "kernels/cpu/formula_loops.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/tiles.h"

namespace tensord::cpu {
namespace {

using Code = primitive::Map::Code;

constexpr int64_t kTileBytes = 4096;

int64_t BytesTouched(const primitive::Map& map) {
  int64_t bytes = 0;
  for (const Dense& x : map.inputs) bytes += std::min(x.size_bytes(), x.buffer()->size());
  for (const auto& output : map.outputs) bytes += output.tensor.size_bytes();
  return bytes;
}

// A program with its loops looked up. Thread-safe.
class Program {
 public:
  explicit Program(const primitive::Map& map);

  absl::Status Check() const;
  int64_t tile_size() const { return tile_size_; }
  int64_t scratch_bytes() const { return slot_bytes_ * std::ssize(steps_); }

  // Fills in the values that are the same for every tile.
  void Prepare(std::byte* scratch) const;
  void RunTile(int64_t begin, int64_t count, std::byte* scratch) const;

 private:
  struct Step {
    const primitive::Map::Instruction* instruction;
    bool invariant = false;
    CastLoop cast = nullptr;
    FormulaLoop formula = nullptr;
  };
  struct Output {
    Walk walk;
    int step;
    int64_t element_size;
    bool streamed;
  };

  // Each slot of the scratch starts with the address of its step's values for the current tile.
  static constexpr int64_t kSlotHeader = 64;
  const void*& Values(std::byte* scratch, int step) const {
    return *reinterpret_cast<const void**>(scratch + step * slot_bytes_);
  }
  std::byte* Room(std::byte* scratch, int step) const {
    return scratch + step * slot_bytes_ + kSlotHeader;
  }

  void RunStep(int step, int64_t begin, int64_t count, std::byte* scratch, void* room) const;

  absl::InlinedVector<Walk, 3> inputs_;
  absl::InlinedVector<Step, 8> steps_;
  absl::InlinedVector<Output, 1> outputs_;
  int64_t tile_size_;
  int64_t slot_bytes_;
};

Program::Program(const primitive::Map& map) {
  for (const Dense& input : map.inputs) inputs_.emplace_back(input);
  int64_t widest = 1;
  for (const auto& instruction : map.instructions) {
    Step& step = steps_.emplace_back(Step{&instruction});
    widest = std::max(widest, SizeOf(instruction.dtype));
    if (instruction.code == Code::kLoad) step.invariant = inputs_[instruction.a].uniform();
    if (instruction.code == Code::kConstant) step.invariant = true;
    if (instruction.code != Code::kCast && instruction.code != Code::kApply) continue;
    const DType operand = map.instructions[instruction.a].dtype;
    step.invariant = steps_[instruction.a].invariant;
    if (instruction.code == Code::kCast) {
      step.cast = FindCastLoop(operand, instruction.dtype);
    } else {
      step.formula = FindFormulaLoop(instruction.formula, operand);
      step.invariant = step.invariant && steps_[instruction.b].invariant;
    }
  }
  const bool exceeds_cache = BytesTouched(map) > kCacheableBytes;
  for (const auto& [tensor, step] : map.outputs) {
    // Where it is also an input, its lines are in the cache already.
    const bool read = std::ranges::count(map.inputs, tensor.buffer(), &Dense::buffer) > 0;
    outputs_.push_back({Walk(tensor), step, SizeOf(tensor.dtype()), exceeds_cache && !read});
  }
  tile_size_ = std::min(kTileBytes / widest, ElementCount(map.shape));
  slot_bytes_ = kSlotHeader + RoundUp(tile_size_ * widest, 64);
}

absl::Status Program::Check() const {
  for (const Step& step : steps_) {
    const Code code = step.instruction->code;
    if ((code == Code::kCast && step.cast == nullptr) ||
        (code == Code::kApply && step.formula == nullptr)) {
      return absl::InternalError("an elementwise step has no loop for its dtype");
    }
  }
  return absl::OkStatus();
}

void Program::RunStep(int step, int64_t begin, int64_t count, std::byte* scratch,
                      void* room) const {
  const primitive::Map::Instruction& instruction = *steps_[step].instruction;
  Values(scratch, step) = room;
  switch (instruction.code) {
    case Code::kLoad:
      if (const void* in_place = inputs_[instruction.a].Adjacent(begin, count)) {
        Values(scratch, step) = in_place;
      } else {
        inputs_[instruction.a].Load(begin, count, room);
      }
      break;
    case Code::kConstant: {
      ElementBits constant = instruction.constant;
      const int64_t size = SizeOf(instruction.dtype);
      FindMoveLoop(size)({constant.data(), 0, 0}, {static_cast<std::byte*>(room), 0, size}, 1,
                         count);
      break;
    }
    case Code::kPosition:
      std::iota(static_cast<int64_t*>(room), static_cast<int64_t*>(room) + count, begin);
      break;
    case Code::kCast:
      steps_[step].cast(Values(scratch, instruction.a), room, count);
      break;
    case Code::kApply:
      steps_[step].formula(Values(scratch, instruction.a), Values(scratch, instruction.b), room,
                           count);
      break;
  }
}

void Program::Prepare(std::byte* scratch) const {
  for (int step = 0; step < std::ssize(steps_); ++step) {
    if (steps_[step].invariant) RunStep(step, 0, tile_size_, scratch, Room(scratch, step));
  }
}

void Program::RunTile(int64_t begin, int64_t count, std::byte* scratch) const {
  const Output& only = outputs_.front();
  const bool direct = outputs_.size() == 1 && !only.streamed;
  const auto step_count = static_cast<int>(steps_.size());
  for (int step = 0; step < step_count; ++step) {
    if (steps_[step].invariant) continue;
    void* room = direct && step == only.step ? only.walk.Adjacent(begin, count) : nullptr;
    RunStep(step, begin, count, scratch, room != nullptr ? room : Room(scratch, step));
  }
  for (const Output& output : outputs_) {
    const void* values = Values(scratch, output.step);
    void* to = output.walk.Adjacent(begin, count);
    if (to == nullptr) {
      output.walk.Store(begin, count, values);
    } else if (output.streamed) {
      std::array<Lookahead, 2> next;
      for (size_t i = 0; i < std::min(next.size(), inputs_.size()); ++i) {
        next[i] = inputs_[i].LookaheadAt(begin + count);
        next[i].step *= 64 / output.element_size;
      }
      StreamBytes(values, to, count * output.element_size, next);
    } else if (to != values) {
      std::memcpy(to, values, count * output.element_size);
    }
  }
}

// Whether a row of the result would take one element from each of many cache lines, which the next
// rows need again.
bool ReadsTransposed(const primitive::Map& map) {
  const int last = static_cast<int>(map.shape.size()) - 1;
  return last >= 1 && map.shape[last] >= 256 &&
         std::ranges::any_of(map.inputs, [&](const Dense& x) {
           return x.dim(last - 1) > 1 && x.stride(last - 1) == 1 && x.stride(last) >= 16;
         });
}

}  // namespace

absl::Status Run(const Context& context, const primitive::Map& p) {
  const int64_t size = ElementCount(p.shape);
  if (size == 0) return absl::OkStatus();
  const Program program(p);
  ABSL_RETURN_IF_ERROR(program.Check());
  ABSL_ASSIGN_OR_RETURN(const Scratch scratch,
                        context.NewScratch(program.scratch_bytes(), context.Workers(size)));
  // A transposed input is read in blocks; otherwise all elements count as rows of one.
  constexpr int64_t kBlockRows = 32;
  constexpr int64_t kBlockColumns = 64;
  const int64_t width = ReadsTransposed(p) ? p.shape.back() : 1;
  return context.ForEachRange(size / width, width, [&](int64_t begin, int64_t end, int worker) {
    const auto run_tile = [&](int64_t first, int64_t count) {
      program.RunTile(first, count, scratch.get(worker));
    };
    const auto run_blocks = [&](int64_t first_row, int64_t rows) {
      for (int64_t column = 0; column < width; column += kBlockColumns) {
        for (int64_t row = first_row; row < first_row + rows; ++row) {
          run_tile(row * width + column, std::min(kBlockColumns, width - column));
        }
      }
    };
    program.Prepare(scratch.get(worker));
    if (width == 1) {
      ForEachTile(begin, end, run_tile, program.tile_size());
    } else {
      ForEachTile(begin, end, run_blocks, kBlockRows);
    }
    FinishStreaming();
  });
}

absl::Status Run(const Context& context, const primitive::Copy& p) {
  return Run(context,
             primitive::Map{.shape = p.to.shape(),
                            .inputs = {p.from},
                            .instructions = {{.code = Code::kLoad, .dtype = p.to.dtype(), .a = 0}},
                            .outputs = {{p.to, 0}}});
}

}  // namespace tensord::cpu
