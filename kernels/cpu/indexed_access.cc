#include "kernels/cpu/indexed_access.h"

namespace tensord::cpu {
namespace {

using Mode = IndexedAccess::Mode;

bool MovesWholeRows(const IndexedOperands& o, Mode mode) {
  const int last = o.index.rank() - 1;
  return mode != Mode::kAdd && o.axis != last && o.index.dim(last) > 1 &&
         o.index.stride(last) == 0 && o.table.stride(last) == 1 && o.values.contiguous() &&
         o.values.dtype() == o.table.dtype();
}

Dense FirstColumn(const Dense& x) { return x.Selected(x.rank() - 1, 0); }

IndexedLoop FindLoop(Mode mode, DType dtype, int64_t element_size) {
  if (mode == Mode::kAdd) return FindAddLoop(dtype);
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

IndexedAccess::IndexedAccess(const IndexedOperands& operands, Mode mode)
    : IndexedAccess(operands, mode, MovesWholeRows(operands, mode)) {}

IndexedAccess::IndexedAccess(const IndexedOperands& o, Mode mode, bool by_rows)
    : width_(by_rows ? o.index.shape().back() : 1),
      size_(o.index.size() / width_),
      limit_(o.table.dim(o.axis)),
      index_stride_(o.table.stride(o.axis) * SizeOf(o.table.dtype())),
      element_size_(width_ * SizeOf(o.table.dtype())),
      loop_(FindLoop(mode, o.table.dtype(), element_size_)),
      indices_(by_rows ? FirstColumn(o.index) : o.index, DType::kInt64),
      values_(o.values, o.table.dtype()),
      origins_(by_rows ? FirstColumn(o.Origins()) : o.Origins()) {}

IndexRange IndexedAccess::RunMasked(const Context& context, int64_t begin, int64_t end,
                                    int64_t mask_begin, int64_t mask_end) const {
  IndexRange seen;
  Tile<int64_t> index_tile;
  Tile<> value_tile;
  ForEachTile(begin, end, [&](int64_t first, int64_t count) {
    if (context.cancelled()) return;
    const int64_t* indices = indices_.Read(first, count, index_tile);
    const IndexRange range = RangeOf(indices, count);
    seen.Include(range);
    if (!range.Within(0, limit_) || range.Outside(mask_begin, mask_end)) return;
    // Whole rows and a gather's results are contiguous, so they come back in place.
    auto* values = static_cast<std::byte*>(
        const_cast<void*>(values_.ReadBytes(first * width_, count * width_, value_tile.data())));
    origins_.ForEachGrid(
        first, count, [&](const Grid& grid, int64_t rows, int64_t length, int64_t done) {
          loop_({grid, rows, length, indices + done, index_stride_, values + done * element_size_,
                 element_size_, !range.Within(mask_begin, mask_end), mask_begin, mask_end});
        });
  });
  return seen;
}

}  // namespace tensord::cpu
