#include "kernels/cuda/nvrtc/launch.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>

#include "kernels/cuda/map/layout.h"

namespace tensord::cuda {
namespace {

using map_kernel::Access;
using map_kernel::kBlockThreads;
using primitive::Map;
using Operand = MapLayout::Operand;

constexpr int64_t kVectorBytes = 16;
// Leaves room for the threads of the last block that lie past the end.
constexpr int64_t kMostNarrowIndex = (int64_t{1} << 31) - (1 << 16);

Access AccessOf(const Operand& operand, int lanes) {
  const int64_t step = operand.strides.back();
  if (lanes == 1 || std::abs(step) > 1) return Access::kStrided;
  if (step == 0) return Access::kBroadcast;
  const int64_t lowest = operand.start - (step < 0 ? (lanes - 1) * operand.width : 0);
  const bool aligned = lowest % (lanes * operand.width) == 0 &&
                       std::all_of(operand.strides.begin(), operand.strides.end() - 1,
                                   [&](int64_t stride) { return stride % lanes == 0; });
  if (!aligned) return Access::kStrided;
  return step > 0 ? Access::kForward : Access::kBackward;
}

// Lanes that the first output cannot take as a vector would only scatter the stores of a warp.
int ChooseLanes(const MapLayout& layout) {
  const int64_t widest = std::ranges::max(layout.operands, {}, &Operand::width).width;
  const int64_t columns = layout.shape.back();
  // Each lane of a transposed operand takes a load and a register of its own.
  auto lanes =
      static_cast<int>(kVectorBytes / std::max<int64_t>(widest, layout.transposed ? 4 : 1));
  for (; lanes > 1; lanes /= 2) {
    const bool fills = layout.rank() == 1 ? columns >= lanes : columns % lanes == 0;
    if (fills && AccessOf(layout.operands.front(), lanes) == Access::kForward) break;
  }
  return lanes;
}

// Enough loads in flight to hide their latency, unless the values would crowd the registers.
int ChoosePacks(const Map& map, const MapLayout& layout, int lanes) {
  if (layout.operands.size() > 6 || map.instructions.size() > 64) return 1;
  return layout.transposed || lanes == 1 ? 4 : 2;
}

bool NeedsWideIndex(const MapLayout& layout) {
  const auto reaches_far = [&](const Operand& operand) {
    int64_t reach = 0;
    for (int axis = 0; axis < layout.rank(); ++axis) {
      reach += (layout.shape[axis] - 1) * std::abs(operand.strides[axis]);
    }
    return reach > kMostNarrowIndex;
  };
  return ElementCount(layout.shape) > kMostNarrowIndex ||
         std::ranges::any_of(layout.operands, reaches_far);
}

// A warp is 8 threads wide and 4 high, so that it uses whole sectors both ways. Where rows are
// few, tiles are flatter.
int ChooseTileWidthBits(const KernelForm& form, int64_t rows, int64_t packs_in_row) {
  int bits = 3;
  while ((kBlockThreads >> (bits + 1)) * int64_t{form.packs} >= rows &&
         (2 << bits) <= packs_in_row) {
    ++bits;
  }
  return bits;
}

// n / extent is n * multiplier >> shift for every n of 31 bits (Granlund and Montgomery), and the
// multiplier has 32 bits.
std::array<int64_t, 3> AxisWords(int64_t extent) {
  if (extent > kMostNarrowIndex) return {extent, 0, 0};
  const int shift = 31 + static_cast<int>(std::bit_width(static_cast<uint64_t>(extent) - 1));
  return {extent, (int64_t{1} << shift) / extent + 1, shift};
}

KernelForm ChooseForm(const Map& map, const MapLayout& layout) {
  const int lanes = ChooseLanes(layout);
  const auto constants =
      std::ranges::count(map.instructions, Map::Code::kConstant, &Map::Instruction::code);
  KernelForm form = {.rank = layout.rank(),
                     .lanes = lanes,
                     .packs = ChoosePacks(map, layout, lanes),
                     .tiled = layout.transposed,
                     .wide_index = NeedsWideIndex(layout),
                     .constants = std::max(static_cast<int>(constants), 1)};
  for (const Operand& operand : layout.operands) form.accesses.push_back(AccessOf(operand, lanes));
  return form;
}

}  // namespace

MapLaunch::MapLaunch(const Map& map) {
  const MapLayout layout(map);
  form = ChooseForm(map, layout);

  Shape extents = layout.shape;
  extents.back() /= form.lanes;
  const int64_t packs = ElementCount(extents);
  const int64_t rows = form.tiled ? extents[form.rank - 2] : 0;
  const int bits = form.tiled ? ChooseTileWidthBits(form, rows, extents.back()) : 0;
  if (form.tiled) {
    extents[form.rank - 2] = CeilDiv(rows, (kBlockThreads >> bits) * int64_t{form.packs});
    extents.back() = CeilDiv(extents.back(), int64_t{1} << bits);
  }
  blocks = form.tiled ? ElementCount(extents) : CeilDiv(packs, kBlockThreads * int64_t{form.packs});

  const auto append = [&](const auto& words) {
    arguments.insert(arguments.end(), words.begin(), words.end());
  };
  arguments = {packs, rows, layout.shape.back(), bits};
  for (int64_t extent : extents) append(AxisWords(extent));
  for (const Operand& operand : layout.operands) {
    arguments.push_back(operand.start);
    append(operand.strides);
  }
  const size_t end = arguments.size() + size_t{2} * form.constants;
  for (const Map::Instruction& instruction : map.instructions) {
    if (instruction.code != Map::Code::kConstant) continue;
    append(std::bit_cast<std::array<int64_t, 2>>(instruction.constant));
  }
  arguments.resize(end);
}

}  // namespace tensord::cuda
