// How gathers and scatters are split among threads.

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <optional>
#include <vector>

#include "absl/status/status_macros.h"
#include "kernels/cpu/formula_loops.h"
#include "kernels/cpu/indexed_access.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/row_index.h"
#include "kernels/cpu/table_parts.h"

namespace tensord::cpu {
namespace {

using Mode = IndexedAccess::Mode;

constexpr int64_t kHalfSize = 2;

// An axis along which long stretches of the table are touched by different parts of the index.
std::optional<int> IndependentAxis(const IndexedOperands& o) {
  for (int axis = 0; axis < o.index.rank(); ++axis) {
    if (axis == o.axis || o.index.dim(axis) < 16 || o.index.stride(axis) == 0) continue;
    const int64_t row_bytes = SaturatingMul(
        o.index.dim(axis), std::max<int64_t>(o.table.stride(axis), 0) * SizeOf(o.table.dtype()));
    if (axis < o.axis || row_bytes >= 4096) return axis;
  }
  return std::nullopt;
}

absl::Status SplitAlong(const Context& context, const IndexedOperands& o, int axis, Mode mode,
                        SharedRange& seen) {
  const int workers = context.Workers(o.index.size());
  const int64_t size = o.index.dim(axis);
  // Slices of an inner axis get narrow quickly, so there each worker takes just one.
  const int64_t length = CeilDiv(size, axis < o.axis && workers > 1 ? 8 * workers : workers);
  return context.ForEachPiece(CeilDiv(size, length), workers, [&](int64_t piece, int /*worker*/) {
    const IndexedAccess access(
        context, o.Sliced(axis, piece * length, std::min(size, (piece + 1) * length)), mode);
    seen.Include(access.Run(0, access.size()));
  });
}

// Decided by the shapes alone, because it sets the order in which floats are added.
int64_t PrivateTableCount(const IndexedOperands& o) {
  const int64_t terms_per_cell = o.index.size() / std::max<int64_t>(o.table.size(), 1 << 14);
  // The second table halves the time, so it needs fewer terms to pay for itself than later ones.
  const int64_t tables = terms_per_cell < 2 ? 1 : std::clamp<int64_t>(terms_per_cell / 8, 2, 64);
  return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(tables)));
}

// The first piece adds into the table itself, and each other piece into a copy that is added later.
absl::Status AddInPrivateTables(const Context& context, const IndexedOperands& o, int64_t count,
                                SharedRange& seen) {
  const DType dtype = o.table.dtype();
  const int64_t size = SizeOf(dtype);
  std::vector<Dense> tables = {o.table};
  for (int64_t i = 1; i < count; ++i) {
    ABSL_ASSIGN_OR_RETURN(tables.emplace_back(), context.NewTensor(dtype, o.table.shape()));
  }
  // Unlike 0.0, adding -0.0 changes no number.
  ElementBits identity;
  std::ignore = StoreScalar(std::complex(-0.0, -0.0), dtype, identity.data());
  ABSL_RETURN_IF_ERROR(
      context.ForEachPiece(count, context.Workers(o.index.size()), [&](int64_t piece, int) {
        const Dense& table = tables[piece];
        context.ForEachStretch(0, piece > 0 ? table.size() : 0, [&](int64_t begin, int64_t end) {
          FindMoveLoop(size)({identity.data(), 0, 0}, {table.bytes() + begin * size, 0, size}, 1,
                             end - begin);
        });
        const IndexedAccess access(context, {table, o.axis, o.index, o.values}, Mode::kAdd);
        const int64_t length = CeilDiv(access.size(), count);
        seen.Include(access.Run(piece * length, std::min(access.size(), (piece + 1) * length)));
      }));

  const Walk walk(o.table);
  const FormulaLoop add = FindFormulaLoop(Formula::kAdd, dtype);
  return context.ForEachRange(o.table.size(), 1, [&](int64_t begin, int64_t end, int) {
    Tile<> sums;
    ForEachTile(begin, end, [&](int64_t first, int64_t length) {
      walk.Load(first, length, sums.data());
      for (int64_t i = 1; i < count; ++i)
        add(sums.data(), tables[i].bytes() + first * size, sums.data(), length);
      walk.Store(first, length, sums.data());
    });
  });
}

// How a scatter is shared among threads.
struct Sharing {
  enum class Way : uint8_t { kAlongAxis, kPrivateTables, kTableParts, kSerial };

  Way way;
  int axis = 0;
  int64_t tables = 0;
};

Sharing ChooseSharing(const CpuOptions& options, const IndexedOperands& o, Mode mode) {
  using enum Sharing::Way;
  if (const std::optional<int> axis = IndependentAxis(o)) return {.way = kAlongAxis, .axis = *axis};
  const int64_t tables = mode == Mode::kAdd ? PrivateTableCount(o) : 0;
  if (tables > 1) return {.way = kPrivateTables, .tables = tables};
  // Sharing out a table that fits the cache costs more than it gains.
  const bool parted = o.table.size_bytes() > (1 << 20) && Workers(options, o.index.size()) > 1;
  return {.way = parted ? kTableParts : kSerial};
}

absl::Status Scatter(const Context& context, const IndexedOperands& o, Mode mode,
                     SharedRange& seen) {
  using enum Sharing::Way;
  const auto [way, axis, tables] = ChooseSharing(context.options(), o, mode);
  if (way == kAlongAxis) return SplitAlong(context, o, axis, mode, seen);
  if (way == kPrivateTables) return AddInPrivateTables(context, o, tables, seen);
  if (way == kTableParts) return ScatterByTableParts(context, {&o, 1}, mode, /*clear=*/false, seen);
  const IndexedAccess access(context, o, mode);
  seen.Include(access.Run(0, access.size()));
  return context.status();
}

int64_t ScatterBytes(const CpuOptions& options, const IndexedOperands& o, Mode mode) {
  using enum Sharing::Way;
  const Sharing sharing = ChooseSharing(options, o, mode);
  if (sharing.way == kPrivateTables) {
    return SaturatingMul(sharing.tables - 1, TensorBytes(o.table.dtype(), o.table.shape()));
  }
  return sharing.way == kTableParts ? TablePartsBytes(CountTiles(o)) : 0;
}

// 16-bit floats add up in a float32 copy of the whole table.
absl::Status AddHalvesInCopy(const Context& context, const IndexedOperands& o, SharedRange& seen) {
  ABSL_ASSIGN_OR_RETURN(const Dense wide, context.NewTensor(DType::kFloat32, o.table.shape()));
  ABSL_RETURN_IF_ERROR(Convert(context, o.table, wide));
  ABSL_RETURN_IF_ERROR(Scatter(context, {wide, o.axis, o.index, o.values}, Mode::kAdd, seen));
  return Convert(context, wide, o.table);
}

int64_t AddHalvesInCopyBytes(const CpuOptions& options, const IndexedOperands& o) {
  const Dense wide(nullptr, DType::kFloat32, o.table.shape());
  return SaturatingAdd(
      TensorBytes(wide.dtype(), wide.shape()),
      std::max(ConvertBytes(options, wide.size(), o.table.dtype(), wide.dtype()),
               ScatterBytes(options, {wide, o.axis, o.index, o.values}, Mode::kAdd)));
}

// The memory that a table spans, in elements.
struct Footprint {
  explicit Footprint(const Dense& table) {
    for (int axis = 0; axis < table.rank(); ++axis) {
      const int64_t reach =
          SaturatingMul(std::max<int64_t>(table.dim(axis) - 1, 0), std::abs(table.stride(axis)));
      size = SaturatingAdd(size, reach);
      if (table.stride(axis) < 0) before_first = SaturatingAdd(before_first, reach);
    }
  }

  int64_t size = 1;
  int64_t before_first = 0;
};

// Turns each index, which is in range, into the distance of its element from `lowest`.
void IndicesToPlaces(const Context& context, const IndexedOperands& o, const std::byte* lowest,
                     int64_t* indices) {
  const Walk origins(o.Origins());
  const int64_t index_stride = o.table.stride(o.axis);
  context.ForEachStretch(0, o.index.size(), [&](int64_t begin, int64_t end) {
    int64_t* index = indices + begin;
    const auto convert = [&](const Grid& grid, int64_t rows, int64_t length, int64_t /*done*/) {
      for (int64_t row = 0; row < rows; ++row) {
        const int64_t origin = (grid.start - lowest) + row * grid.row_stride;
        for (int64_t column = 0; column < length; ++column, ++index) {
          *index = (origin + column * grid.step) / kHalfSize + *index * index_stride;
        }
      }
    };
    origins.ForEachGrid(begin, end - begin, convert);
  });
}

// The same for a few terms in a large table: sorting by place brings each sum's terms together.
absl::Status AddHalvesSorted(const Context& context, const IndexedOperands& o, SharedRange& seen) {
  const int64_t size = o.index.size();
  const Footprint footprint(o.table);
  primitive::SortRows sort = {.limits = {footprint.size}};
  ABSL_ASSIGN_OR_RETURN(const Dense terms, context.NewTensor(DType::kFloat32, o.index.shape()));
  ABSL_ASSIGN_OR_RETURN(sort.keys, context.NewTensor(DType::kInt64, {size, 1}));
  ABSL_ASSIGN_OR_RETURN(sort.sorted, context.NewTensor(DType::kInt64, {size, 1}));
  ABSL_ASSIGN_OR_RETURN(sort.order, context.NewTensor(DType::kInt64, {size}));
  ABSL_RETURN_IF_ERROR(Convert(context, o.values, terms));
  ABSL_RETURN_IF_ERROR(Convert(context, o.index, sort.keys.Reshaped(o.index.shape())));
  auto* keys = sort.keys.data<int64_t>();
  ABSL_RETURN_IF_ERROR(context.ForEachRange(size, 1, [&](int64_t begin, int64_t end, int) {
    seen.Include(RangeOf(keys + begin, end - begin));
  }));
  if (!seen.range().Within(0, o.table.dim(o.axis))) return absl::OkStatus();

  std::byte* lowest = o.table.bytes() - footprint.before_first * kHalfSize;
  IndicesToPlaces(context, o, lowest, keys);
  ABSL_RETURN_IF_ERROR(Run(context, sort));
  const int64_t* places = sort.sorted.data<int64_t>();
  const int64_t* order = sort.order.data<int64_t>();
  const CastLoop widen = FindCastLoop(o.table.dtype(), DType::kFloat32);
  const CastLoop narrow = FindCastLoop(DType::kFloat32, o.table.dtype());
  float sum = 0;
  for (int64_t i = 0; i < size && !context.cancelled(); ++i) {
    std::byte* place = lowest + places[i] * kHalfSize;
    if (i == 0 || places[i - 1] != places[i]) widen(place, &sum, 1);
    sum += terms.data<float>()[order[i]];
    if (i + 1 == size || places[i + 1] != places[i]) narrow(&sum, place, 1);
  }
  return context.status();
}

int64_t AddHalvesSortedBytes(const CpuOptions& options, const IndexedOperands& o) {
  const int64_t size = o.index.size();
  const Dense order(nullptr, DType::kInt64, {size});
  const Dense keys = order.Unsqueezed(1);
  const primitive::SortRows sort = {keys, {Footprint(o.table).size}, keys, order};
  return SaturatingSum({TensorBytes(DType::kFloat32, order.shape()),
                        SaturatingMul(3, TensorBytes(DType::kInt64, order.shape())),
                        std::max({ConvertBytes(options, size, o.values.dtype(), DType::kFloat32),
                                  ConvertBytes(options, size, o.index.dtype(), DType::kInt64),
                                  ScratchBytes(options, sort)})});
}

enum class Method : uint8_t { kNothing, kDirect, kHalvesInCopy, kHalvesSorted };

Method ChooseMethod(const primitive::Scatter& p) {
  if (p.index.size() == 0) return Method::kNothing;
  if (!p.add || !IsHalf(p.out.dtype())) return Method::kDirect;
  return p.out.size() / 32 <= p.index.size() ? Method::kHalvesInCopy : Method::kHalvesSorted;
}

Mode ModeOf(const primitive::Scatter& p) { return p.add ? Mode::kAdd : Mode::kStore; }

IndexedOperands OperandsOf(const primitive::Stitch::Part& part, const Dense& out) {
  return {out, 0, part.index.Unsqueezed(1).BroadcastTo(part.rows.shape()), part.rows};
}

}  // namespace

absl::Status Run(const Context& context, const primitive::Gather& p) {
  SharedRange seen;
  ABSL_ASSIGN_OR_RETURN(const Dense index, CollapseRows(context, p.index, p.axis));
  const IndexedAccess access(context, {p.x, p.axis, index, p.out}, Mode::kGather);
  ABSL_RETURN_IF_ERROR(context.ForEachRange(
      access.size(), 2 * access.width(),
      [&](int64_t begin, int64_t end, int) { seen.Include(access.Run(begin, end)); }));
  seen.Report(p.range);
  return absl::OkStatus();
}

int64_t ScratchBytes(const CpuOptions& options, const primitive::Scatter& p) {
  const Method method = ChooseMethod(p);
  if (method == Method::kNothing) return 0;
  const auto bytes_with = [&](const Dense& index) {
    const IndexedOperands o = {p.out, p.axis, index, p.src};
    if (method == Method::kDirect) return ScatterBytes(options, o, ModeOf(p));
    return method == Method::kHalvesInCopy ? AddHalvesInCopyBytes(options, o)
                                           : AddHalvesSortedBytes(options, o);
  };
  // Only its values tell whether the index collapses.
  const std::optional<Dense> collapsed = CollapsedView(p.index, p.axis);
  return std::max(bytes_with(p.index), collapsed ? bytes_with(*collapsed) : 0);
}

absl::Status Run(const Context& context, const primitive::Scatter& p) {
  ABSL_ASSIGN_OR_RETURN(const Dense index, CollapseRows(context, p.index, p.axis));
  const IndexedOperands o = {p.out, p.axis, index, p.src};
  const Method method = ChooseMethod(p);
  SharedRange seen;
  absl::Status status;
  if (method == Method::kDirect) status = Scatter(context, o, ModeOf(p), seen);
  if (method == Method::kHalvesInCopy) status = AddHalvesInCopy(context, o, seen);
  if (method == Method::kHalvesSorted) status = AddHalvesSorted(context, o, seen);
  seen.Report(p.range);
  return status;
}

int64_t ScratchBytes(const CpuOptions& /*options*/, const primitive::Stitch& p) {
  if (p.out.size() == 0) return 0;
  int64_t tiles = 0;
  for (const auto& part : p.parts)
    tiles = SaturatingAdd(tiles, CountTiles(OperandsOf(part, p.out)));
  return TablePartsBytes(tiles);
}

absl::Status Run(const Context& context, const primitive::Stitch& p) {
  if (p.out.size() == 0) return absl::OkStatus();
  std::vector<IndexedOperands> scatters;
  scatters.reserve(p.parts.size());
  for (const auto& part : p.parts) scatters.push_back(OperandsOf(part, p.out));
  SharedRange seen;
  return ScatterByTableParts(context, scatters, Mode::kStore, /*clear=*/true, seen);
}

}  // namespace tensord::cpu
