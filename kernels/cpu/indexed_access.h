#ifndef TENSORD_KERNELS_CPU_INDEXED_ACCESS_H_
#define TENSORD_KERNELS_CPU_INDEXED_ACCESS_H_

#include <cstdint>

#include "kernels/core/dense.h"
#include "kernels/cpu/context.h"
#include "kernels/cpu/indexed_loops.h"
#include "kernels/cpu/range.h"
#include "kernels/cpu/tiles.h"

namespace tensord::cpu {

// The operands of a gather or a scatter. `index` and `values` have one shape, and so has `table`
// except on `axis`.
struct IndexedOperands {
  // The part that some positions on another axis than `axis` touch.
  IndexedOperands Sliced(int other_axis, int64_t begin, int64_t end) const;
  // Where each element would be in the table with index 0.
  Dense Origins() const;

  Dense table;
  int axis;
  Dense index;
  Dense values;
};

// Moves elements between the values and the table, in row-major order. Thread-safe.
class IndexedAccess {
 public:
  enum class Mode : uint8_t { kGather, kStore, kAdd };

  // A gather's values are contiguous and of the table's dtype.
  IndexedAccess(const Context& context, const IndexedOperands& operands, Mode mode);

  // What size() would be. Reads no memory.
  static int64_t CountAccesses(const IndexedOperands& operands);

  // The number of accesses, and the elements in each. Where an index stands still along whole rows,
  // one access moves a row.
  int64_t size() const { return size_; }
  int64_t width() const { return width_; }

  // Makes accesses [begin, end), and returns the range of their indices. Tiles with a bad index are
  // skipped, and so is everything once the call is cancelled.
  IndexRange Run(int64_t begin, int64_t end) const;

  // The same for one tile, of which a scatter makes only the accesses with an index in [low, high).
  IndexRange RunTile(int64_t begin, int64_t count, int64_t low, int64_t high) const;
  IndexRange RangeOfTile(int64_t begin, int64_t count) const;

 private:
  IndexedAccess(const Context& context, const IndexedOperands& operands, Mode mode, bool by_rows);

  // `run` says which accesses of the tile to make.
  void Access(int64_t begin, int64_t count, const int64_t* indices, const IndexRange& range,
              IndexedRun run) const;
  void AccessWideRows(const IndexedRun& run) const;

  const Context& context_;
  std::byte* table_;
  int64_t width_;
  int64_t size_;
  int64_t limit_;
  int64_t index_stride_;
  int64_t element_size_;
  IndexedLoop loop_;
  TileReader indices_;
  TileReader values_;
  Walk origins_;
};

}  // namespace tensord::cpu

#endif  // TENSORD_KERNELS_CPU_INDEXED_ACCESS_H_
