#ifndef TENSORD_KERNELS_CUDA_WRITES_H_
#define TENSORD_KERNELS_CUDA_WRITES_H_

// Puts order into numbered writes that may go to the same cell. Time and scratch follow the number
// of writes, however many cells there are.

#include <cstdint>

#include "kernels/cuda/algorithms.h"
#include "kernels/cuda/batch.h"

namespace tensord::cuda {

// Where a kernel records the writes: in pairs of cell and write to be sorted, or, if only the last
// write to each cell matters and the cells are few, in a table.
struct WriteLog {
  struct Entry {
    int64_t cell;
    // Negative if the cell has no write, or has a later one.
    int64_t write;
  };

  // A pair holds `payloads[i]`, and the table always the write's position.
  template <int kItems>
  TENSORD_DEVICE void Record(const Batch<kItems>& batch, const int64_t (&cells)[kItems],
                             const int64_t (&payloads)[kItems]) const {
    TENSORD_UNROLL
    for (int i = 0; i < kItems; ++i) {
      if (i >= batch.size) continue;
      if (table == nullptr) {
        pairs.keys.Set(batch.positions[i], cells[i]);
        pairs.values.Set(batch.positions[i], payloads[i]);
      } else if (i + 1 >= batch.size || cells[Min(i + 1, kItems - 1)] != cells[i]) {
        AtomicMax(table + cells[i], static_cast<uint32_t>(batch.positions[i] + 1));
      }
    }
  }

  // Once the log is in order, entries 0 to `size` hold each cell's last write once.
  TENSORD_DEVICE Entry operator[](int64_t i) const {
    if (table != nullptr) return {i, int64_t{table[i]} - 1};
    const int64_t cell = pairs.keys[i];
    return {cell, i + 1 == size || pairs.keys[i + 1] != cell ? pairs.values[i] : -1};
  }

  uint32_t* table = nullptr;
  Pairs pairs;
  int64_t size = 0;
};

class WriteOrder {
 public:
  enum class Keep : uint8_t { kAll, kLast };

  WriteOrder(int64_t writes, int64_t cells, Keep keep)
      : writes_(writes),
        cells_(cells),
        tabled_(keep == Keep::kLast && cells / 4 <= writes && writes < UINT32_MAX) {}

  int64_t ScratchBytes() const {
    return tabled_ ? Scratch::Bytes<uint32_t>(cells_)
                   : PairSorter::ScratchBytes(writes_, BitsBelow(cells_));
  }

  // Gives an empty log.
  absl::StatusOr<WriteLog> Start(const Context& context, Scratch& scratch) {
    if (tabled_) {
      ABSL_ASSIGN_OR_RETURN(table_, scratch.New<uint32_t>(cells_));
      ABSL_RETURN_IF_ERROR(Zero(context, table_, cells_ * sizeof(*table_)));
    } else {
      ABSL_ASSIGN_OR_RETURN(sorter_, PairSorter::Make(scratch, writes_, BitsBelow(cells_)));
    }
    return log();
  }

  // Gives the log in order.
  absl::StatusOr<WriteLog> Finish(const Context& context) {
    if (!tabled_) {
      ABSL_RETURN_IF_ERROR(sorter_.Sort(context));
    }
    return log();
  }

 private:
  WriteLog log() const { return {table_, sorter_.pairs(), tabled_ ? cells_ : writes_}; }

  int64_t writes_;
  int64_t cells_;
  bool tabled_;
  uint32_t* table_ = nullptr;
  PairSorter sorter_;
};

}  // namespace tensord::cuda

#endif  // TENSORD_KERNELS_CUDA_WRITES_H_
