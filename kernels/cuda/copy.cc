// Copies between strided views, in the widest unit that both are aligned for.

#include <algorithm>

#include "kernels/cuda/map/layout.h"
#include "kernels/cuda/scalars.h"
#include "kernels/cuda/steps.h"
#include "kernels/cuda/strided.h"
#include "kernels/cuda/system.h"

namespace tensord::cuda {
namespace {

constexpr int kUnitsPerThread = 4;
// A warp reads 4 elements from each of 8 lines of a transposed view, and its block the rest.
constexpr int64_t kCopyTileRows = 32;
constexpr int64_t kCopyTileColumns = 8;

template <typename Unit>
struct CopyUnits {
  TENSORD_DEVICE void operator()(int64_t thread) const {
    const int64_t first = thread / kThreads * kThreads * kUnitsPerThread + thread % kThreads;
    if (first >= count) return;
    // Those past the end repeat the first, so that no branch keeps the loads apart.
    int64_t positions[kUnitsPerThread];
    TENSORD_UNROLL
    for (int i = 0; i < kUnitsPerThread; ++i) {
      const int64_t position = first + int64_t{i} * kThreads;
      positions[i] = position < count ? position : first;
    }
    int64_t offsets[2][kUnitsPerThread];
    indexer.Find(positions, offsets);
    Unit units[kUnitsPerThread];
    TENSORD_UNROLL
    for (int i = 0; i < kUnitsPerThread; ++i) units[i] = from[offsets[1][i]];
    TENSORD_UNROLL
    for (int i = 0; i < kUnitsPerThread; ++i) to[offsets[0][i]] = units[i];
  }

  Indexer<2> indexer;
  int64_t count;
  Unit* to;
  const Unit* from;
};

template <typename Unit>
absl::Status CopyAs(const Context& context, const MapLayout& layout) {
  const MapLayout::Operand& to = layout.operands[0];
  const MapLayout::Operand& from = layout.operands[1];
  const int64_t count = ElementCount(layout.shape);
  return ForEach(context, CeilDiv(count, int64_t{kThreads} * kUnitsPerThread) * kThreads,
                 CopyUnits<Unit>{{layout.shape, {to.strides, from.strides}},
                                 count,
                                 formulas::BitCast<Unit*>(to.start),
                                 formulas::BitCast<const Unit*>(from.start)});
}

// Whether each two neighbours in a row can move as one.
bool PairsUp(const MapLayout& layout) {
  const auto aligned = [](const MapLayout::Operand& operand) {
    return operand.width < 16 && operand.strides.back() == 1 &&
           operand.start % (2 * operand.width) == 0 &&
           std::all_of(
               operand.strides.begin(), operand.strides.end() - 1,
               [](int64_t stride) { return stride % 2 == 0; });
  };
  return layout.shape.back() % 2 == 0 && aligned(layout.operands[0]) && aligned(layout.operands[1]);
}

absl::Status CopyInOrder(const Context& context, MapLayout layout) {
  while (PairsUp(layout)) {
    layout.shape.back() /= 2;
    for (MapLayout::Operand& operand : layout.operands) {
      operand.width *= 2;
      for (int axis = 0; axis < layout.rank() - 1; ++axis) operand.strides[axis] /= 2;
    }
  }
  switch (layout.operands[0].width) {
    case 1:
      return CopyAs<uint8_t>(context, layout);
    case 2:
      return CopyAs<uint16_t>(context, layout);
    case 4:
      return CopyAs<uint32_t>(context, layout);
    case 8:
      return CopyAs<uint64_t>(context, layout);
    default:
      return CopyAs<Complex<double>>(context, layout);
  }
}

// Copies and cuts off what is left of `axis` past its last whole multiple.
absl::Status CopyLeftover(const Context& context, MapLayout& layout, int axis, int64_t multiple) {
  MapLayout leftover = layout;
  leftover.shape[axis] %= multiple;
  layout.shape[axis] -= leftover.shape[axis];
  for (MapLayout::Operand& operand : leftover.operands) {
    operand.start += layout.shape[axis] * operand.strides[axis] * operand.width;
  }
  return CopyInOrder(context, leftover);
}

// Visits the last two axes as [rows of tiles, columns of tiles, rows, columns].
absl::Status CopyInTiles(const Context& context, MapLayout layout) {
  const int row = layout.rank() - 2;
  const int column = row + 1;
  const int64_t tile_rows = Min(layout.shape[row], kCopyTileRows);
  ABSL_RETURN_IF_ERROR(CopyLeftover(context, layout, row, tile_rows));
  ABSL_RETURN_IF_ERROR(CopyLeftover(context, layout, column, kCopyTileColumns));
  layout.shape[row] /= tile_rows;
  layout.shape[column] /= kCopyTileColumns;
  layout.shape.insert(layout.shape.end(), {tile_rows, kCopyTileColumns});
  for (MapLayout::Operand& operand : layout.operands) {
    Shape& strides = operand.strides;
    strides.insert(strides.begin() + row,
                   {strides[row] * tile_rows, strides[column] * kCopyTileColumns});
  }
  return CopyInOrder(context, layout);
}

}  // namespace

absl::Status Run(const Context& context, const primitive::Copy& p) {
  if (p.to.size() == 0) return absl::OkStatus();
  const primitive::Map map = AsMap(p);
  ABSL_ASSIGN_OR_RETURN(const bool compiled, TryCompiled(context, map));
  if (compiled) return absl::OkStatus();
  const MapLayout layout(map);
  const bool tiled = layout.transposed && layout.rank() + 2 <= kMaxRank;
  return tiled ? CopyInTiles(context, layout) : CopyInOrder(context, layout);
}

}  // namespace tensord::cuda
