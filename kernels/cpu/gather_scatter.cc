// How gathers and scatters are split among threads.

#include <algorithm>
#include <bit>
#include <optional>

#include "absl/status/status_macros.h"
#include "hwy/contrib/sort/vqsort.h"
#include "kernels/cpu/formula_loops.h"
#include "kernels/cpu/indexed_access.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/row_index.h"
#include "kernels/cpu/table_parts.h"

namespace tensord::cpu {
namespace {

using Mode = IndexedAccess::Mode;

absl::Status Convert(const Context& context, const Dense& from, const Dense& to) {
  using Code = primitive::Map::Code;
  return Run(context,
             primitive::Map{.shape = to.shape(),
                            .inputs = {from},
                            .instructions = {{.code = Code::kLoad, .dtype = from.dtype(), .a = 0},
                                             {.code = Code::kCast, .dtype = to.dtype(), .a = 0}},
                            .outputs = {{to, 1}}});
}

// An axis along which long stretches of the table are touched by different parts of the index.
std::optional<int> IndependentAxis(const IndexedOperands& o) {
  for (int axis = 0; axis < o.index.rank(); ++axis) {
    if (axis == o.axis || o.index.dim(axis) < 16 || o.index.stride(axis) == 0) continue;
    const int64_t row_bytes = o.index.dim(axis) * o.table.stride(axis) * SizeOf(o.table.dtype());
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
    const IndexedAccess access(o.Sliced(axis, piece * length, std::min(size, (piece + 1) * length)),
                               mode);
    seen.Include(access.Run(context, 0, access.size()));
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
        if (piece > 0)
          FindMoveLoop(size)({identity.data(), 0, 0}, {table.bytes(), 0, size}, 1, table.size());
        const IndexedAccess access({table, o.axis, o.index, o.values}, Mode::kAdd);
        const int64_t length = CeilDiv(access.size(), count);
        seen.Include(
            access.Run(context, piece * length, std::min(access.size(), (piece + 1) * length)));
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

absl::Status Scatter(const Context& context, const IndexedOperands& o, Mode mode,
                     SharedRange& seen) {
  if (const std::optional<int> axis = IndependentAxis(o)) {
    return SplitAlong(context, o, *axis, mode, seen);
  }
  const int64_t tables = mode == Mode::kAdd ? PrivateTableCount(o) : 0;
  if (tables > 1) return AddInPrivateTables(context, o, tables, seen);
  // Sharing out a table that fits the cache costs more than it gains.
  if (o.table.size_bytes() > (1 << 20) && context.Workers(o.index.size()) > 1) {
    return ScatterByTableParts(context, {&o, 1}, mode, /*clear=*/false, seen);
  }
  const IndexedAccess access(o, mode);
  return context.ForEachPiece(
      1, 1, [&](int64_t, int) { seen.Include(access.Run(context, 0, access.size())); });
}

// 16-bit floats add up in a float32 copy of the whole table.
absl::Status AddHalvesInCopy(const Context& context, const IndexedOperands& o, SharedRange& seen) {
  ABSL_ASSIGN_OR_RETURN(const Dense wide, context.NewTensor(DType::kFloat32, o.table.shape()));
  ABSL_RETURN_IF_ERROR(Convert(context, o.table, wide));
  ABSL_RETURN_IF_ERROR(Scatter(context, {wide, o.axis, o.index, o.values}, Mode::kAdd, seen));
  return Convert(context, wide, o.table);
}

// The same for a few terms in a large table: sorting by place brings each sum's terms together.
absl::Status AddHalvesSorted(const Context& context, const IndexedOperands& o, SharedRange& seen) {
  const int64_t size = o.index.size();
  ABSL_ASSIGN_OR_RETURN(const Dense indices, context.NewTensor(DType::kInt64, o.index.shape()));
  ABSL_ASSIGN_OR_RETURN(const Dense terms, context.NewTensor(DType::kFloat32, o.index.shape()));
  ABSL_ASSIGN_OR_RETURN(const Scratch scratch, context.NewScratch(size * 16));
  ABSL_RETURN_IF_ERROR(Convert(context, o.index, indices));
  ABSL_RETURN_IF_ERROR(Convert(context, o.values, terms));
  seen.Include(RangeOf(indices.data<int64_t>(), size));
  if (!seen.range().Within(0, o.table.dim(o.axis))) return absl::OkStatus();

  auto* places = scratch.get<hwy::uint128_t>();
  const int64_t* index = indices.data<int64_t>();
  const int64_t index_stride = o.table.stride(o.axis) * 2;
  Walk(o.Origins())
      .ForEachGrid(0, size, [&](const Grid& grid, int64_t rows, int64_t length, int64_t i) {
        for (int64_t row = 0; row < rows; ++row) {
          for (int64_t column = 0; column < length; ++column, ++i) {
            const int64_t offset = (grid.start - o.table.bytes()) + row * grid.row_stride +
                                   column * grid.step + index[i] * index_stride;
            places[i] = {.lo = static_cast<uint64_t>(i), .hi = static_cast<uint64_t>(offset)};
          }
        }
      });
  hwy::VQSort(places, size, hwy::SortAscending());
  const CastLoop widen = FindCastLoop(o.table.dtype(), DType::kFloat32);
  const CastLoop narrow = FindCastLoop(DType::kFloat32, o.table.dtype());
  for (int64_t i = 0; i < size;) {
    const uint64_t offset = places[i].hi;
    std::byte* place = o.table.bytes() + static_cast<int64_t>(offset);
    float sum = 0;
    widen(place, &sum, 1);
    for (; i < size && places[i].hi == offset; ++i) sum += terms.data<float>()[places[i].lo];
    narrow(&sum, place, 1);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Run(const Context& context, const primitive::Gather& p) {
  SharedRange seen;
  ABSL_ASSIGN_OR_RETURN(const Dense index, CollapseRows(context, p.index, p.axis));
  const IndexedAccess access({p.x, p.axis, index, p.out}, Mode::kGather);
  ABSL_RETURN_IF_ERROR(context.ForEachRange(
      access.size(), 2 * access.width(),
      [&](int64_t begin, int64_t end, int) { seen.Include(access.Run(context, begin, end)); }));
  seen.Report(p.range);
  return absl::OkStatus();
}

absl::Status Run(const Context& context, const primitive::Scatter& p) {
  ABSL_ASSIGN_OR_RETURN(const Dense index, CollapseRows(context, p.index, p.axis));
  const IndexedOperands operands = {p.out, p.axis, index, p.src};
  SharedRange seen;
  if (p.index.size() == 0) {
    seen.Report(p.range);
    return absl::OkStatus();
  }
  if (!p.add || !IsHalf(p.out.dtype())) {
    ABSL_RETURN_IF_ERROR(Scatter(context, operands, p.add ? Mode::kAdd : Mode::kStore, seen));
  } else if (p.out.size() / 32 <= p.index.size()) {
    ABSL_RETURN_IF_ERROR(AddHalvesInCopy(context, operands, seen));
  } else {
    ABSL_RETURN_IF_ERROR(AddHalvesSorted(context, operands, seen));
  }
  seen.Report(p.range);
  return absl::OkStatus();
}

absl::Status Run(const Context& context, const primitive::Stitch& p) {
  if (p.out.size() == 0) return absl::OkStatus();
  std::vector<IndexedOperands> scatters;
  scatters.reserve(p.parts.size());
  for (const auto& [index, rows] : p.parts) {
    scatters.push_back({p.out, 0, index.Unsqueezed(1).BroadcastTo(rows.shape()), rows});
  }
  SharedRange seen;
  return ScatterByTableParts(context, scatters, Mode::kStore, /*clear=*/true, seen);
}

}  // namespace tensord::cpu
