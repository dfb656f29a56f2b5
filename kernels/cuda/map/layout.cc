#include "kernels/cuda/map/layout.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

namespace tensord::cuda {
namespace {

using primitive::Map;

// With shorter rows, the threads of a block span several of them anyway.
constexpr int64_t kShortestTiledRow = 32;

MapLayout::Operand ToOperand(const Dense& x) {
  return {reinterpret_cast<int64_t>(x.bytes()), SizeOf(x.dtype()), x.strides()};
}

void KeepAxes(MapLayout& layout, const Shape& axes) {
  const auto keep = [&](Shape& values) {
    Shape kept;
    for (int64_t axis : axes) kept.push_back(values[axis]);
    values = std::move(kept);
  };
  keep(layout.shape);
  for (MapLayout::Operand& operand : layout.operands) keep(operand.strides);
}

void FollowFirstOutput(MapLayout& layout) {
  const Shape& leading = layout.operands.front().strides;
  Shape axes;
  for (int axis = 0; axis < layout.rank(); ++axis) {
    if (layout.shape[axis] == 1) continue;
    axes.push_back(axis);
    if (leading[axis] >= 0) continue;
    for (MapLayout::Operand& operand : layout.operands) {
      operand.start += (layout.shape[axis] - 1) * operand.strides[axis] * operand.width;
      operand.strides[axis] = -operand.strides[axis];
    }
  }
  std::ranges::sort(axes, [&](int64_t a, int64_t b) { return leading[a] > leading[b]; });
  KeepAxes(layout, axes);
}

void MergeAxes(MapLayout& layout) {
  Shape axes;
  for (int inner = 0; inner < layout.rank(); ++inner) {
    const auto runs_on = [&](const MapLayout::Operand& operand) {
      return operand.strides[axes.back()] == operand.strides[inner] * layout.shape[inner];
    };
    if (!axes.empty() && std::ranges::all_of(layout.operands, runs_on)) {
      layout.shape[inner] *= layout.shape[axes.back()];
      axes.pop_back();
    }
    axes.push_back(inner);
  }
  KeepAxes(layout, axes);
}

void FindTransposition(MapLayout& layout) {
  const int last = layout.rank() - 1;
  if (layout.shape[last] < kShortestTiledRow) return;
  for (const MapLayout::Operand& operand : layout.operands) {
    if (std::abs(operand.strides[last]) <= 1) continue;
    for (int axis = 0; axis < last; ++axis) {
      if (std::abs(operand.strides[axis]) != 1) continue;
      std::swap(layout.shape[axis], layout.shape[last - 1]);
      for (auto& each : layout.operands) std::swap(each.strides[axis], each.strides[last - 1]);
      layout.transposed = true;
      return;
    }
  }
}

}  // namespace

MapLayout::MapLayout(const Map& map) : shape(map.shape) {
  for (const Map::Output& output : map.outputs) operands.push_back(ToOperand(output.tensor));
  for (const Dense& input : map.inputs) operands.push_back(ToOperand(input));
  if (std::ranges::count(map.instructions, Map::Code::kPosition, &Map::Instruction::code) > 0) {
    operands.push_back({0, 1, RowMajorStrides(shape)});
  }
  FollowFirstOutput(*this);
  MergeAxes(*this);
  if (shape.empty()) {
    shape = {1};
    for (Operand& operand : operands) operand.strides = {1};
  }
  FindTransposition(*this);
}

int OperandOf(const Map& map, const Map::Instruction& instruction) {
  const auto inputs = static_cast<int>(map.inputs.size());
  return static_cast<int>(map.outputs.size()) +
         (instruction.code == Map::Code::kLoad ? instruction.a : inputs);
}

Map AsMap(const primitive::Copy& copy) {
  const DType bits = *std::ranges::find_if(kAllDTypes, [&](DType dtype) {
    return dtype != DType::kBool && SizeOf(dtype) == SizeOf(copy.to.dtype());
  });
  return {.shape = copy.to.shape(),
          .inputs = {copy.from.Reinterpreted(bits)},
          .instructions = {{.code = Map::Code::kLoad, .dtype = bits, .a = 0}},
          .outputs = {{copy.to.Reinterpreted(bits), 0}}};
}

}  // namespace tensord::cuda
