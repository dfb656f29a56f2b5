// Seeded coordinates. Entries are placed in row-major order, with random gaps between them, so
// their number is exact and none repeats without any sorting.

#include <algorithm>
#include <array>
#include <bit>
#include <ranges>

#include "kernels/ops/operands/fill.h"
#include "kernels/ops/operands/random.h"

namespace tensord {
namespace {

// The cells that entries may take: all of a shape, or evenly spaced ones where a double could not
// number them all.
struct Grid {
  explicit Grid(const Shape& shape) : sizes(shape), spacing(shape.size(), 1) {
    while (cells() > int64_t{1} << 52) {
      const auto longest = std::ranges::max_element(sizes) - sizes.begin();
      sizes[longest] /= 2;
      spacing[longest] *= 2;
    }
  }

  int64_t cells() const { return ElementCount(sizes); }

  void Unravel(int64_t cell, int64_t* coordinates) const {
    for (auto axis = std::ssize(sizes) - 1; axis > 0; --axis) {
      coordinates[axis] = cell % sizes[axis] * spacing[axis];
      cell /= sizes[axis];
    }
    if (!sizes.empty()) coordinates[0] = cell * spacing[0];
  }

  Shape sizes;
  Shape spacing;
};

// The rising cells of the entries. Any block of them can be worked out alone.
class Pattern {
 public:
  Pattern(int64_t cells, int64_t entries, uint64_t key, double skew)
      : entries_(entries), spare_(cells - entries), key_(key), skew_(skew) {}

  int64_t CellOf(int64_t entry) {
    Load(entry / kBlock);
    return cells_[entry % kBlock];
  }

  int64_t EntriesBefore(int64_t cell) {
    if (entries_ == 0) return 0;
    const auto later = std::views::iota(int64_t{1}, CeilDiv(entries_, kBlock));
    const auto starts_by_then = [&](int64_t block) { return Place(block * kBlock, 0, 0) <= cell; };
    if (block_ < 0 || cell < cells_[0] || cell > cells_[count_ - 1]) {
      Load(std::ranges::partition_point(later, starts_by_then) - later.begin());
    }
    return block_ * kBlock +
           (std::lower_bound(cells_.begin(), cells_.begin() + count_, cell) - cells_.begin());
  }

 private:
  static constexpr int64_t kBlock = 1024;

  // Close to exponential, as the gaps between uniform points are.
  static int64_t Gap(uint64_t bits) {
    return int64_t{std::countl_zero(bits)} << 16U | static_cast<int64_t>(bits & 0xFFFFU);
  }

  // The cell of entry `first` + `i`, which has come `progress` entries' worth through its block.
  // The entries before it take a cell each, and the spare cells are spread by `progress`.
  int64_t Place(int64_t first, int64_t i, double progress) const {
    const double share =
        skew_((static_cast<double>(first) + progress) / static_cast<double>(entries_));
    const auto skipped = static_cast<int64_t>(share * static_cast<double>(spare_ + 1));
    return first + i + std::min(skipped, spare_);
  }

  void Load(int64_t block) {
    if (block == block_) return;
    block_ = block;
    const int64_t first = block * kBlock;
    count_ = std::min(kBlock, entries_ - first);
    int64_t total = 0;
    for (int64_t i = 0; i < count_; ++i) cells_[i] = total += Gap(random::Bits(key_, first + i));
    // The closing gap keeps the progress below that at which the next block starts.
    total += 1 + Gap(random::Bits(~key_, block));
    const double scale = static_cast<double>(count_) / static_cast<double>(total);
    for (int64_t i = 0; i < count_; ++i) {
      cells_[i] = Place(first, i, static_cast<double>(cells_[i]) * scale);
    }
  }

  int64_t entries_;
  int64_t spare_;
  uint64_t key_;
  random::Skew skew_;
  int64_t block_ = -1;
  int64_t count_ = 0;
  std::array<int64_t, kBlock> cells_{};
};

void WriteRowOffsets(const Sparse& out, const Grid& grid, Pattern pattern, int64_t begin,
                     int64_t end) {
  auto* offsets = out.row_offsets().data<int64_t>();
  for (int64_t row = begin; row < end; ++row) {
    const int64_t grid_row = std::min(CeilDiv(row, grid.spacing[0]), grid.sizes[0]);
    offsets[row] = pattern.EntriesBefore(grid_row * grid.sizes[1]);
  }
}

void WriteColumns(const Sparse& out, const Grid& grid, Pattern pattern, uint64_t order,
                  int64_t begin, int64_t end) {
  const auto* offsets = out.row_offsets().data<int64_t>();
  auto* columns = out.keys().data<int64_t>();
  for (int64_t entry = begin; entry < end; ++entry) {
    std::array<int64_t, 2> at{};
    grid.Unravel(pattern.CellOf(entry), at.data());
    uint64_t place = entry;
    if (!out.canonical()) {
      const int64_t first = offsets[at[0]];
      place = first + random::Shuffled(random::Bits(order, at[0]), offsets[at[0] + 1] - first,
                                       entry - first);
    }
    columns[place] = at[1];
  }
}

void WriteKeys(const Sparse& out, const Grid& grid, Pattern pattern, uint64_t order, int64_t begin,
               int64_t end) {
  auto* keys = out.keys().data<int64_t>();
  const int64_t entries = out.nnz();
  for (int64_t entry = begin; entry < end; ++entry) {
    const uint64_t place = out.canonical() ? entry : random::Shuffled(order, entries, entry);
    grid.Unravel(pattern.CellOf(entry), keys + place * grid.sizes.size());
  }
}

}  // namespace

int64_t MostEntries(const Shape& shape) { return Grid(shape).cells(); }

std::vector<Fill> FillCoordinates(const Sparse& out, uint64_t key, double skew) {
  constexpr int64_t kRowGrain = 2048;
  constexpr int64_t kEntryGrain = 16384;
  const Grid grid(out.shape());
  const auto pattern = [=] { return Pattern(grid.cells(), out.nnz(), key, skew); };
  std::vector<Fill> fills;
  if (out.is_csr()) {
    fills.push_back(FillInRanges(out.dim(0) + 1, kRowGrain, [=](int64_t begin, int64_t end) {
      WriteRowOffsets(out, grid, pattern(), begin, end);
    }));
  }
  const auto write = out.is_csr() ? WriteColumns : WriteKeys;
  const uint64_t order = random::Bits(key, -2);
  fills.push_back(FillInRanges(out.nnz(), kEntryGrain, [=](int64_t begin, int64_t end) {
    write(out, grid, pattern(), order, begin, end);
  }));
  return fills;
}

}  // namespace tensord
