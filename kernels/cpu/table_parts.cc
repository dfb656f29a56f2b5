#include "kernels/cpu/table_parts.h"

#include <algorithm>
#include <atomic>
#include <vector>

#include "absl/status/status_macros.h"

namespace tensord::cpu {
namespace {

// Until its range is known, a tile may reach any part.
constexpr IndexRange kAnywhere = {0, kMaxInt64};

// Parts skip this many tiles at a glance.
constexpr int64_t kGroupSize = 64;

struct IndexTile {
  const IndexedAccess* access;
  int64_t begin;
  IndexRange range = kAnywhere;

  int64_t count() const { return std::min(kTileSize, access->size() - begin); }
  IndexRange FindRange() const { return access->RangeOfTile(begin, count()); }
  // Right when the indices are in order, and far cheaper.
  IndexRange GuessRange() const {
    IndexRange ends = access->RangeOfTile(begin, 1);
    ends.Include(access->RangeOfTile(begin + count() - 1, 1));
    return ends;
  }
};

Slots TileSlots(int64_t tiles) { return {SaturatingMul(tiles, sizeof(IndexTile))}; }
Slots GroupSlots(int64_t tiles) {
  return {CeilDiv(tiles, kGroupSize) * int64_t{sizeof(IndexRange)}};
}

// Into how many parts a table can be cut before most tiles reach more than one.
class Reach {
 public:
  void Include(const IndexRange& range) {
    ++tiles_;
    rows_ += static_cast<double>(range.greatest) - static_cast<double>(range.least);
  }

  int64_t Parts(int64_t limit) const {
    return static_cast<int64_t>(std::min(tiles_ * static_cast<double>(limit) / rows_ / 4, 1e9));
  }

 private:
  double tiles_ = 1;
  double rows_ = 1;
};

class PartedTable {
 public:
  PartedTable(const Context& context, const IndexedOperands& first, std::span<IndexTile> tiles,
              std::span<IndexRange> groups, int workers)
      : context_(context),
        table_(first.table),
        limit_(table_.dim(first.axis)),
        tiles_(tiles),
        workers_(workers),
        groups_(groups) {
    std::ranges::fill(groups_, kAnywhere);
  }

  absl::Status SetRanges(IndexRange (IndexTile::*range_of)() const, SharedRange& seen) {
    return context_.ForEachPiece(std::ssize(groups_), workers_, [&](int64_t i, int /*worker*/) {
      IndexRange range;
      for (IndexTile& tile : Group(i)) {
        tile.range = (tile.*range_of)();
        range.Include(tile.range);
      }
      groups_[i] = range;
      seen.Include(range);
    });
  }

  absl::Status Write(bool clear, SharedRange& seen) {
    misguessed_ = false;
    const int64_t length = CeilDiv(limit_, CountParts());
    return context_.ForEachPiece(CeilDiv(limit_, length), workers_, [&](int64_t part, int) {
      if (misguessed_) return;
      const int64_t low = part * length;
      const int64_t high = std::min(limit_, low + length);
      const int64_t row_bytes = table_.size_bytes() / limit_;
      if (clear) context_.Zero(table_.bytes() + low * row_bytes, (high - low) * row_bytes);
      seen.Include(WritePart(low, high));
    });
  }

  // Whether Write met a tile with indices outside its range, and gave up.
  bool misguessed() const { return misguessed_; }

 private:
  // Where neighbouring indices lie close together, parts fit the cache and skip most tiles.
  // Otherwise each worker takes one part and reads every tile.
  int64_t CountParts() const {
    constexpr int64_t kCachedBytes = 512 << 10;
    constexpr int64_t kMostParts = 1024;
    constexpr int64_t kMostRereads = 16;
    Reach reach;
    for (const IndexTile& tile : tiles_) reach.Include(tile.range);
    const int64_t wanted = std::max(reach.Parts(limit_), std::min<int64_t>(workers_, kMostRereads));
    return std::clamp<int64_t>(table_.size_bytes() / kCachedBytes, 1, std::min(wanted, kMostParts));
  }

  std::span<IndexTile> Group(int64_t i) const {
    return tiles_.subspan(i * kGroupSize,
                          std::min(kGroupSize, std::ssize(tiles_) - i * kGroupSize));
  }

  IndexRange WritePart(int64_t low, int64_t high) {
    IndexRange seen;
    for (int64_t i = 0; i < std::ssize(groups_) && !context_.cancelled(); ++i) {
      if (groups_[i].Outside(low, high)) continue;
      for (const IndexTile& tile : Group(i)) {
        if (tile.range.Outside(low, high) || context_.cancelled()) continue;
        const IndexRange range = tile.access->RunTile(tile.begin, tile.count(), low, high);
        if (tile.range != kAnywhere && tile.range != range) misguessed_ = true;
        seen.Include(range);
      }
    }
    return seen;
  }

  const Context& context_;
  const Dense& table_;
  int64_t limit_;
  std::span<IndexTile> tiles_;
  int workers_;
  std::span<IndexRange> groups_;
  std::atomic<bool> misguessed_ = false;
};

}  // namespace

int64_t CountTiles(const IndexedOperands& scatter) {
  return CeilDiv(IndexedAccess::CountAccesses(scatter), kTileSize);
}

int64_t TablePartsBytes(int64_t tiles) {
  return SaturatingAdd(TileSlots(tiles).bytes(), GroupSlots(tiles).bytes());
}

absl::Status ScatterByTableParts(const Context& context, std::span<const IndexedOperands> scatters,
                                 IndexedAccess::Mode mode, bool clear, SharedRange& seen) {
  const IndexedOperands& first = scatters.front();
  std::vector<IndexedAccess> accesses;
  accesses.reserve(scatters.size());
  int64_t tile_count = 0;
  int64_t work = clear ? first.table.size() : 0;
  for (const IndexedOperands& scatter : scatters) {
    accesses.emplace_back(context, scatter, mode);
    tile_count += CountTiles(scatter);
    work += 2 * scatter.index.size();
  }
  ABSL_ASSIGN_OR_RETURN(const Scratch tile_memory, context.NewScratch(TileSlots(tile_count)));
  ABSL_ASSIGN_OR_RETURN(const Scratch group_memory, context.NewScratch(GroupSlots(tile_count)));
  const std::span tiles(tile_memory.get<IndexTile>(), tile_count);
  const std::span groups(group_memory.get<IndexRange>(), CeilDiv(tile_count, kGroupSize));
  auto next = tiles.begin();
  for (const IndexedAccess& access : accesses) {
    ForEachTile(0, access.size(), [&](int64_t begin, int64_t) { *next++ = {&access, begin}; });
  }

  // Finding the range of every tile costs a pass, so a sample says whether it will pay.
  Reach reach;
  bool guesses_hold = true;
  for (int64_t i = 0; i < tile_count; i += 1 + tile_count / 32) {
    const IndexRange range = tiles[i].FindRange();
    reach.Include(range);
    guesses_hold = guesses_hold && range == tiles[i].GuessRange();
  }
  PartedTable table(context, first, tiles, groups, context.Workers(work));
  if (reach.Parts(first.table.dim(first.axis)) <= 2) return table.Write(clear, seen);
  // A table that is cleared first can simply be written again after a wrong guess.
  if (clear && guesses_hold) {
    ABSL_RETURN_IF_ERROR(table.SetRanges(&IndexTile::GuessRange, seen));
    ABSL_RETURN_IF_ERROR(table.Write(clear, seen));
    if (!table.misguessed()) return absl::OkStatus();
  }
  ABSL_RETURN_IF_ERROR(table.SetRanges(&IndexTile::FindRange, seen));
  return table.Write(clear, seen);
}

}  // namespace tensord::cpu
