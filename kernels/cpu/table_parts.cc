#include "kernels/cpu/table_parts.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "absl/status/status_macros.h"

namespace tensord::cpu {
namespace {

struct IndexTile {
  const IndexedAccess* access;
  int64_t begin;
  // Until it is known, a tile may reach any part.
  IndexRange range = {0, kMaxInt64};

  int64_t count() const { return std::min(kTileSize, access->size() - begin); }
  IndexRange FindRange() const { return access->RangeOfTile(begin, count()); }
};

// Into how many parts the table can be cut before most tiles reach more than one, by a sample.
int64_t PartsWithoutRereads(std::span<const IndexTile> tiles, int64_t limit) {
  double samples = 1;
  double reach = 1;
  for (size_t i = 0; i < tiles.size(); i += 1 + tiles.size() / 32, ++samples) {
    const IndexRange range = tiles[i].FindRange();
    reach += static_cast<double>(range.greatest) - static_cast<double>(range.least);
  }
  return static_cast<int64_t>(std::min(samples * static_cast<double>(limit) / reach / 4, 1e9));
}

}  // namespace

absl::Status ScatterByTableParts(const Context& context, std::span<const IndexedOperands> scatters,
                                 IndexedAccess::Mode mode, bool clear, SharedRange& seen) {
  const Dense& table = scatters.front().table;
  const int64_t limit = table.dim(scatters.front().axis);
  std::vector<IndexedAccess> accesses;
  accesses.reserve(scatters.size());
  int64_t tile_count = 0;
  int64_t work = clear ? table.size() : 0;
  for (const IndexedOperands& scatter : scatters) {
    tile_count += CeilDiv(accesses.emplace_back(scatter, mode).size(), kTileSize);
    work += 2 * scatter.index.size();
  }
  ABSL_ASSIGN_OR_RETURN(const Scratch scratch, context.NewScratch(tile_count * sizeof(IndexTile)));
  const std::span tiles(scratch.get<IndexTile>(), tile_count);
  auto next = tiles.begin();
  for (const IndexedAccess& access : accesses) {
    ForEachTile(0, access.size(), [&](int64_t begin, int64_t) { *next++ = {&access, begin}; });
  }

  // Where neighbouring indices lie close together, parts fit the cache and skip most tiles.
  // Otherwise each worker takes one part and reads every tile.
  constexpr int64_t kCachedBytes = 256 << 10;
  constexpr int64_t kMostParts = 256;
  constexpr int64_t kMostRereads = 16;
  const int workers = context.Workers(work);
  const int64_t useful = std::clamp<int64_t>(table.size_bytes() / kCachedBytes, 1, kMostParts);
  const int64_t local = std::min(useful, PartsWithoutRereads(tiles, limit));
  const int64_t parts = std::max(local, std::min({useful, int64_t{workers}, kMostRereads}));
  if (local > 2) {
    ABSL_RETURN_IF_ERROR(
        context.ForEachRange(tile_count, kTileSize, [&](int64_t begin, int64_t end, int) {
          IndexRange range;
          for (IndexTile& tile : tiles.subspan(begin, end - begin)) {
            tile.range = tile.FindRange();
            range.Include(tile.range);
          }
          seen.Include(range);
        }));
  }
  const int64_t length = CeilDiv(limit, parts);
  return context.ForEachPiece(CeilDiv(limit, length), workers, [&](int64_t part, int /*worker*/) {
    const int64_t low = part * length;
    const int64_t high = std::min(limit, low + length);
    const int64_t row_bytes = table.size_bytes() / limit;
    if (clear) std::memset(table.bytes() + low * row_bytes, 0, (high - low) * row_bytes);
    IndexRange range;
    for (const IndexTile& tile : tiles) {
      if (tile.range.Outside(low, high) || context.cancelled()) continue;
      range.Include(tile.access->RunTile(tile.begin, tile.count(), low, high));
    }
    seen.Include(range);
  });
}

}  // namespace tensord::cpu
