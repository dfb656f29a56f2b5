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

// A worker's scratch has a slot for each instruction: this, and then room for a tile of values.
struct SlotHeader {
  // For the current tile.
  const void* values = nullptr;
  // What the room holds from an earlier tile; see Walk::RepeatKey.
  const std::byte* repeat_key = nullptr;
  int64_t repeat_count = 0;
};

struct Layout {
  static constexpr int64_t kSlotHeader = 64;

  // `widest` is the size of the largest dtype in the program.
  Layout(const CpuOptions& options, int64_t size, int64_t instructions, int64_t widest)
      : tile_size(std::min(kTileBytes / widest, size)),
        slot_bytes(kSlotHeader + RoundUp(tile_size * widest, 64)),
        slots{slot_bytes * instructions, Workers(options, size)} {}

  // Saves small calls an allocation.
  bool on_stack() const { return slots.count == 1 && slots.slot_bytes <= int64_t{sizeof(Tile<>)}; }
  Slots in_workspace() const { return on_stack() ? Slots() : slots; }

  int64_t tile_size;
  int64_t slot_bytes;
  Slots slots;
};

Layout LayoutOf(const CpuOptions& options, const primitive::Map& map) {
  int64_t widest = 1;
  for (const auto& instruction : map.instructions) {
    widest = std::max(widest, SizeOf(instruction.dtype));
  }
  return {options, ElementCount(map.shape), std::ssize(map.instructions), widest};
}

int64_t BytesTouched(const primitive::Map& map) {
  int64_t bytes = 0;
  for (const Dense& x : map.inputs) bytes += std::min(x.size_bytes(), x.buffer()->size());
  for (const auto& output : map.outputs) bytes += output.tensor.size_bytes();
  return bytes;
}

// The elements of one input for a tile, which the caller has loaded.
struct Loaded {
  int input = -1;
  const void* values = nullptr;
};

// A program with its loops looked up. Thread-safe.
class Program {
 public:
  Program(const primitive::Map& map, const Layout& layout);

  absl::Status Check() const;

  // Fills in the values that are the same for every tile.
  void Prepare(std::byte* scratch) const;
  void RunTile(int64_t begin, int64_t count, std::byte* scratch, Loaded loaded = {}) const;

 private:
  struct Step {
    const primitive::Map::Instruction* instruction;
    // The slot whose room it writes.
    int room;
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

  SlotHeader& Header(std::byte* scratch, int step) const {
    return *reinterpret_cast<SlotHeader*>(scratch + step * slot_bytes_);
  }
  const void*& Values(std::byte* scratch, int step) const { return Header(scratch, step).values; }
  std::byte* Room(std::byte* scratch, int step) const {
    return scratch + steps_[step].room * slot_bytes_ + Layout::kSlotHeader;
  }

  void ShareRooms(const primitive::Map& map);
  void RunStep(int step, int64_t begin, int64_t count, std::byte* scratch, void* room) const;
  void Load(int step, int64_t begin, int64_t count, std::byte* scratch, void* room) const;

  absl::InlinedVector<Walk, 3> inputs_;
  absl::InlinedVector<Step, 8> steps_;
  absl::InlinedVector<Output, 1> outputs_;
  int64_t tile_size_;
  int64_t slot_bytes_;
};

Program::Program(const primitive::Map& map, const Layout& layout)
    : tile_size_(layout.tile_size), slot_bytes_(layout.slot_bytes) {
  for (const Dense& input : map.inputs) inputs_.emplace_back(input);
  for (const auto& instruction : map.instructions) {
    Step& step = steps_.emplace_back(Step{&instruction, static_cast<int>(steps_.size())});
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
  if (tile_size_ < ElementCount(map.shape)) ShareRooms(map);
  const bool exceeds_cache = BytesTouched(map) > kCacheableBytes;
  for (const auto& [tensor, step] : map.outputs) {
    // Where it is also an input, its lines are in the cache already.
    const bool read = std::ranges::count(map.inputs, tensor.buffer(), &Dense::buffer) > 0;
    outputs_.push_back({Walk(tensor), step, SizeOf(tensor.dtype()), exceeds_cache && !read});
  }
}

// A value takes the room of one that is spent, so that a long chain stays in the first-level cache.
void Program::ShareRooms(const primitive::Map& map) {
  const auto count = static_cast<int>(steps_.size());
  // The other rooms keep their contents from tile to tile.
  const auto computed = [&](int step) {
    return !steps_[step].invariant &&
           (steps_[step].cast != nullptr || steps_[step].formula != nullptr);
  };
  const auto operands = [&](int step) {
    const primitive::Map::Instruction& instruction = *steps_[step].instruction;
    return std::array{instruction.a,
                      instruction.code == Code::kApply ? instruction.b : instruction.a};
  };
  absl::InlinedVector<int, 16> last_read(count, count);
  for (int step = 0; step < count; ++step) {
    if (!computed(step)) continue;
    for (int operand : operands(step)) last_read[operand] = step;
  }
  for (const auto& output : map.outputs) last_read[output.instruction] = count;
  absl::InlinedVector<int, 16> spare;
  for (int step = 0; step < count; ++step) {
    if (!computed(step)) continue;
    if (!spare.empty()) {
      steps_[step].room = spare.back();
      spare.pop_back();
    }
    for (int operand : operands(step)) {
      if (!computed(operand) || last_read[operand] != step) continue;
      last_read[operand] = count;
      spare.push_back(steps_[operand].room);
    }
  }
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

void Program::Load(int step, int64_t begin, int64_t count, std::byte* scratch, void* room) const {
  const Walk& input = inputs_[steps_[step].instruction->a];
  SlotHeader& header = Header(scratch, step);
  if (const void* in_place = input.Adjacent(begin, count)) {
    header.values = in_place;
    return;
  }
  if (room == Room(scratch, step)) {
    const std::byte* key = input.RepeatKey(begin, count);
    if (key != nullptr && key == header.repeat_key && count <= header.repeat_count) return;
    header.repeat_key = key;
    header.repeat_count = count;
  }
  input.Load(begin, count, room);
}

void Program::RunStep(int step, int64_t begin, int64_t count, std::byte* scratch,
                      void* room) const {
  const primitive::Map::Instruction& instruction = *steps_[step].instruction;
  Values(scratch, step) = room;
  switch (instruction.code) {
    case Code::kLoad:
      Load(step, begin, count, scratch, room);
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
    Header(scratch, step) = {};
    if (steps_[step].invariant) RunStep(step, 0, tile_size_, scratch, Room(scratch, step));
  }
}

void Program::RunTile(int64_t begin, int64_t count, std::byte* scratch, Loaded loaded) const {
  const Output& only = outputs_.front();
  const bool direct = outputs_.size() == 1 && !only.streamed;
  const auto step_count = static_cast<int>(steps_.size());
  for (int step = 0; step < step_count; ++step) {
    if (steps_[step].invariant) continue;
    const primitive::Map::Instruction& instruction = *steps_[step].instruction;
    if (instruction.code == Code::kLoad && instruction.a == loaded.input) {
      Values(scratch, step) = loaded.values;
      continue;
    }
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

// Tiles that all start at one place in a short row see the same elements of a broadcast row. They
// stay a multiple of 64 elements, as pieces do.
int64_t InWholeRows(int64_t tile_size, const Shape& shape) {
  if (shape.size() < 2 || shape.back() > tile_size) return tile_size;
  const int64_t period = std::lcm(shape.back(), 64);
  return period <= tile_size ? tile_size / period * period : tile_size;
}

// An input of which a row would take one element from each of many cache lines, which the next
// rows need again; or -1.
int FindTransposed(const primitive::Map& map) {
  const int last = static_cast<int>(map.shape.size()) - 1;
  if (last < 1 || map.shape[last] < 16 || map.shape[last - 1] < 8) return -1;
  const auto found = std::ranges::find_if(map.inputs, [last](const Dense& x) {
    return x.stride(last - 1) == 1 && x.stride(last) >= 16;
  });
  return found == map.inputs.end() ? -1 : static_cast<int>(found - map.inputs.begin());
}

// Runs rows [begin, end) in blocks, each of which reads whole lines of the transposed input once.
template <typename T>
void RunTransposed(const Context& context, const Program& program, const Dense& x, int input,
                   int64_t begin, int64_t end, std::byte* scratch) {
  constexpr int64_t kRows = 128 / sizeof(T);
  constexpr int64_t kColumns = kTileBytes / sizeof(Bytes<16>);
  constexpr int64_t kAhead = 8;
  // Padded, so that a column does not fall into one set of the cache.
  alignas(64) std::array<std::array<T, kColumns + 64 / sizeof(T)>, kRows> block;
  const Walk row_starts(x.Selected(x.rank() - 1, 0));
  const int64_t height = x.dim(x.rank() - 2);
  const int64_t width = x.shape().back();
  const int64_t stride = x.strides().back();
  for (int64_t rows = 0; begin < end; begin += rows) {
    rows = std::min({kRows, end - begin, height - begin % height});
    const auto* corner = reinterpret_cast<const T*>(row_starts.Adjacent(begin, rows));
    for (int64_t first = 0; first < width && !context.cancelled(); first += kColumns) {
      const int64_t columns = std::min(kColumns, width - first);
      for (int64_t column = 0; column < columns; ++column) {
        const T* from = corner + (first + column) * stride;
        const auto ahead = static_cast<intptr_t>(kAhead * stride * sizeof(T));
        for (int64_t line : {0, 1, 2}) {
          Lookahead{reinterpret_cast<intptr_t>(from) + ahead, 63}.Prefetch(line);
        }
#pragma GCC unroll 8
        for (int64_t row = 0; row < rows; ++row) block[row][column] = from[row];
      }
      for (int64_t row = 0; row < rows; ++row) {
        program.RunTile((begin + row) * width + first, columns, scratch, {input, &block[row]});
      }
    }
  }
}

}  // namespace

int64_t ScratchBytes(const CpuOptions& options, const primitive::Map& p) {
  return LayoutOf(options, p).in_workspace().bytes();
}

absl::Status Run(const Context& context, const primitive::Map& p) {
  const int64_t size = ElementCount(p.shape);
  if (size == 0) return absl::OkStatus();
  const Layout layout = LayoutOf(context.options(), p);
  const Program program(p, layout);
  ABSL_RETURN_IF_ERROR(program.Check());
  ABSL_ASSIGN_OR_RETURN(const Scratch slots, context.NewScratch(layout.in_workspace()));
  Tile<> stack;
  // Without a transposed input, all elements count as rows of one.
  const int transposed = FindTransposed(p);
  const int64_t width = transposed < 0 ? 1 : p.shape.back();
  const int64_t band = transposed < 0 ? 1 : 32;
  const int64_t rows = size / width;
  const auto run = [&](int64_t begin, int64_t end, int worker) {
    auto* scratch = layout.on_stack() ? reinterpret_cast<std::byte*>(&stack) : slots.get(worker);
    const auto run_tile = [&](int64_t first, int64_t count) {
      program.RunTile(first, count, scratch);
    };
    program.Prepare(scratch);
    if (transposed < 0) {
      ForEachTile(begin, end, run_tile, InWholeRows(layout.tile_size, p.shape));
    } else {
      const Dense& x = p.inputs[transposed];
      VisitSize(SizeOf(x.dtype()), [&]<typename T>() {
        RunTransposed<T>(context, program, x, transposed, begin * band, std::min(rows, end * band),
                         scratch);
      });
    }
    FinishStreaming();
  };
  // The last band may be short, and must not count for more workers than have a slot.
  const int64_t bands = CeilDiv(rows, band);
  return context.ForEachRange(bands, size / bands, run);
}

int64_t ConvertBytes(const CpuOptions& options, int64_t size, DType from, DType to) {
  const Layout layout(options, size, from == to ? 1 : 2, std::max(SizeOf(from), SizeOf(to)));
  return layout.in_workspace().bytes();
}

absl::Status Convert(const Context& context, const Dense& from, const Dense& to) {
  primitive::Map map = {.shape = to.shape(),
                        .inputs = {from},
                        .instructions = {{.code = Code::kLoad, .dtype = from.dtype(), .a = 0}},
                        .outputs = {{to, 0}}};
  if (from.dtype() != to.dtype()) {
    map.instructions.push_back({.code = Code::kCast, .dtype = to.dtype(), .a = 0});
    map.outputs.front().instruction = 1;
  }
  return Run(context, map);
}

int64_t ScratchBytes(const CpuOptions& options, const primitive::Copy& p) {
  return ConvertBytes(options, p.to.size(), p.from.dtype(), p.to.dtype());
}

absl::Status Run(const Context& context, const primitive::Copy& p) {
  return Convert(context, p.from, p.to);
}

}  // namespace tensord::cpu
