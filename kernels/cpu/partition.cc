// A stable counting sort: each piece counts its keys, learns where its rows go, and moves them.

#include <algorithm>

#include "absl/status/status_macros.h"
#include "kernels/cpu/indexed_loops.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/range.h"
#include "kernels/cpu/tally.h"
#include "kernels/cpu/tiles.h"

namespace tensord::cpu {
namespace {

// Reading several cursors before writing any keeps equal keys from waiting on each other.
void AssignPlaces(const int64_t* keys, int64_t count, int64_t* cursors, int64_t* places) {
  int64_t i = 0;
  for (; i + 2 <= count; i += 2) {
    const int64_t first = keys[i];
    const int64_t second = keys[i + 1];
    const int64_t first_place = cursors[first];
    const int64_t second_place = cursors[second] + (first == second ? 1 : 0);
    cursors[first] = first_place + 1;
    cursors[second] = second_place + 1;
    places[i] = first_place;
    places[i + 1] = second_place;
  }
  if (i < count) places[i] = cursors[keys[i]]++;
}

}  // namespace

absl::Status Run(const Context& context, const primitive::Partition& p) {
  const int64_t rows = p.keys.size();
  const int64_t key_count = p.starts.size() - 1;
  const int64_t row_bytes = p.data.dim(1) * SizeOf(p.data.dtype());
  const int64_t work = rows + p.data.size();
  // Every piece has a cursor for every key, so it needs many more rows than there are keys.
  const int64_t wanted = std::max<int64_t>(4 * context.Workers(work), work >> 20);
  const int64_t length = std::max(CeilDiv(rows, wanted), 8 * key_count);
  const int64_t pieces = CeilDiv(rows, length);
  const auto workers = static_cast<int>(std::clamp<int64_t>(pieces, 1, context.Workers(work)));
  ABSL_ASSIGN_OR_RETURN(const Scratch cursors, context.NewScratch(key_count * 8, pieces));
  ABSL_ASSIGN_OR_RETURN(const Scratch tallies,
                        context.NewScratch(Tally::SizeBytes(key_count), workers));
  const TileReader reader(p.keys, DType::kInt64);
  const auto for_each_tile = [&](int64_t piece, const auto& visit) {
    Tile<int64_t> tile;
    ForEachTile(piece * length, std::min(rows, (piece + 1) * length),
                [&](int64_t first, int64_t count) {
                  visit(first, reader.Read(first, count, tile), count);
                });
  };

  SharedRange all;
  ABSL_RETURN_IF_ERROR(context.ForEachPiece(pieces, workers, [&](int64_t piece, int worker) {
    Tally tally(tallies.get(worker), key_count);
    tally.Clear();
    IndexRange seen;
    for_each_tile(piece, [&](int64_t first, const int64_t* keys, int64_t count) {
      seen.Include(RangeOf(keys, count));
      if (seen.Within(0, key_count)) tally.Count(keys, count, reader.LookaheadAt(first + count));
    });
    all.Include(seen);
    std::fill_n(cursors.get<int64_t>(piece), key_count, 0);
    tally.AddTo(cursors.get<int64_t>(piece), 0, key_count);
  }));
  all.Report(p.range);

  int64_t position = 0;
  for (int64_t key = 0; key < key_count; ++key) {
    p.starts.data<int64_t>()[key] = position;
    for (int64_t piece = 0; piece < pieces; ++piece) {
      position += std::exchange(cursors.get<int64_t>(piece)[key], position);
    }
  }
  p.starts.data<int64_t>()[key_count] = position;
  if (!all.range().Within(0, key_count) || row_bytes == 0) return absl::OkStatus();

  const IndexedLoop store = FindStoreLoop(row_bytes);
  return context.ForEachPiece(pieces, workers, [&](int64_t piece, int /*worker*/) {
    auto* next = cursors.get<int64_t>(piece);
    Tile<int64_t> places;
    for_each_tile(piece, [&](int64_t first, const int64_t* keys, int64_t count) {
      AssignPlaces(keys, count, next, places.data());
      store(
          {.table = p.out.bytes(),
           .offsets = places.data(),
           .scale = row_bytes,
           .values = p.data.bytes() + first * row_bytes,
           .element_size = row_bytes,
           .count = count,
           .next_indices = reader.LookaheadAt(first + count),
           .next_values = {reinterpret_cast<intptr_t>(p.data.bytes()) + (first + count) * row_bytes,
                           row_bytes}});
    });
  });
}

}  // namespace tensord::cpu
