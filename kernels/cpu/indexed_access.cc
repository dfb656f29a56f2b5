#include "kernels/cpu/indexed_access.h"

namespace tensord::cpu {
namespace {

using Mode = IndexedAccess::Mode;

bool MovesWholeRows(const IndexedOperands& o) {
  const int last = o.index.rank() - 1;
  return o.axis != last && o.index.dim(last) > 1 && o.index.stride(last) == 0 &&
         o.table.stride(last) == 1 && o.values.contiguous() && o.values.dtype() == o.table.dtype();
}

Dense FirstColumn(const Dense& x) { return x.Selected(x.rank() - 1, 0); }

IndexedLoop FindLoop(Mode mode, DType dtype, int64_t element_size) {
  if (mode == Mode::kAdd) return FindAddLoop(dtype, element_size);
  return mode == Mode::kGather ? FindGatherLoop(element_size) : FindStoreLoop(element_size);
}

}  // namespace

IndexedOperands IndexedOperands::Sliced(int other_axis, int64_t begin, int64_t end) const {
  const auto slice = [&](const Dense& x) { return x.Sliced(other_axis, begin, end - begin); };
  return {slice(table), axis, slice(index), slice(values)};
}

Dense IndexedOperands::Origins() const {
  Shape strides = table.strides();
  strides[axis] = 0;
  return table.Restrided(index.shape(), std::move(strides));
}

int64_t IndexedAccess::CountAccesses(const IndexedOperands& o) {
  return MovesWholeRows(o) ? o.index.size() / o.index.shape().back() : o.index.size();
}

IndexedAccess::IndexedAccess(const Context& context, const IndexedOperands& operands, Mode mode)
    : IndexedAccess(context, operands, mode, MovesWholeRows(operands)) {}

IndexedAccess::IndexedAccess(const Context& context, const IndexedOperands& o, Mode mode,
                             bool by_rows)
    : context_(context),
      table_(o.table.bytes()),
      width_(by_rows ? o.index.shape().back() : 1),
      size_(CountAccesses(o)),
      limit_(o.table.dim(o.axis)),
      index_stride_(o.table.stride(o.axis) * SizeOf(o.table.dtype())),
      element_size_(width_ * SizeOf(o.table.dtype())),
      loop_(FindLoop(mode, o.table.dtype(), element_size_)),
      indices_(by_rows ? FirstColumn(o.index) : o.index, DType::kInt64),
      values_(o.values, o.table.dtype()),
      origins_(by_rows ? FirstColumn(o.Origins()) : o.Origins()) {}

void IndexedAccess::Access(int64_t begin, int64_t count, const int64_t* indices,
                           const IndexRange& range, IndexedRun run) const {
  constexpr int64_t kNearBytes = 256 << 10;
  Tile<int64_t> offsets;
  run.table = table_;
  run.offsets = offsets.data();
  run.scale = 1;
  origins_.ForEachGrid(begin, count,
                       [&](const Grid& grid, int64_t rows, int64_t length, int64_t done) {
                         if (length == count && grid.step == 0) {
                           run.table = grid.start;
                           run.offsets = indices;
                           run.scale = index_stride_;
                           return;
                         }
                         const int64_t stride = index_stride_;
                         const Grid origins = grid;
                         for (int64_t row = 0; row < rows; ++row) {
                           int64_t origin = (origins.start - table_) + row * origins.row_stride;
                           for (int64_t i = 0; i < length; ++i, ++done, origin += origins.step) {
                             offsets[done] = origin + indices[done] * stride;
                           }
                         }
                       });
  // Whole rows and a gather's results are contiguous, so they come back in place.
  Tile<> values;
  run.values = static_cast<std::byte*>(
      const_cast<void*>(values_.ReadBytes(begin * width_, count * width_, values.data())));
  run.element_size = element_size_;
  run.distant = (range.greatest - range.least) * index_stride_ > kNearBytes;
  run.next_indices = indices_.LookaheadAt(begin + count);
  run.next_values = values_.LookaheadAt((begin + count) * width_);
  run.next_values.step *= width_;
  element_size_ > kWideRowBytes ? AccessWideRows(run) : loop_(run);
}

void IndexedAccess::AccessWideRows(const IndexedRun& run) const {
  for (int64_t i = 0; i < run.count; ++i) {
    const int64_t pair = run.picks != nullptr ? int64_t{run.picks[i]} : i;
    const auto access = [&](int64_t begin, int64_t end) {
      loop_({.table = run.table + begin,
             .offsets = run.offsets + pair,
             .scale = run.scale,
             .values = run.values + pair * element_size_ + begin,
             .element_size = end - begin,
             .count = 1});
    };
    context_.ForEachStretch(0, element_size_, access, kStretchBytes);
  }
}

IndexRange IndexedAccess::Run(int64_t begin, int64_t end) const {
  IndexRange seen;
  ForEachTile(begin, end, [&](int64_t first, int64_t count) {
    if (!context_.cancelled()) seen.Include(RunTile(first, count, 0, limit_));
  });
  return seen;
}

IndexRange IndexedAccess::RangeOfTile(int64_t begin, int64_t count) const {
  Tile<int64_t> tile;
  return RangeOf(indices_.Read(begin, count, tile), count);
}

IndexRange IndexedAccess::RunTile(int64_t begin, int64_t count, int64_t low, int64_t high) const {
  Tile<int64_t> tile;
  const int64_t* indices = indices_.Read(begin, count, tile);
  const IndexRange range = RangeOf(indices, count);
  if (range.Within(low, high)) {
    Access(begin, count, indices, range, {.count = count});
  } else if (range.Within(0, limit_) && !range.Outside(low, high)) {
    Tile<uint32_t> picks;
    const int64_t picked = PickWithin(indices, count, low, high, picks.data());
    Access(begin, count, indices, range, {.count = picked, .picks = picks.data()});
  }
  return range;
}

}  // namespace tensord::cpu
