// A stable counting sort: each piece counts its keys, learns where its rows go, and moves them.

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/status/status_macros.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/range.h"
#include "kernels/cpu/tally.h"
#include "kernels/cpu/tiles.h"

namespace tensord::cpu {
namespace {

struct Rows {
  const std::byte* data;
  const int64_t* keys;
  int64_t count;
  int64_t row_bytes;
  Lookahead next_keys;
};

// Appends each row at its key's cursor, a byte offset in `out`. kSize is 0 for rows of any size.
template <int64_t kSize>
void Distribute(const Rows rows, int64_t* cursors, std::byte* out) {
  const int64_t size = kSize != 0 ? kSize : rows.row_bytes;
  const Lookahead next_rows = {reinterpret_cast<intptr_t>(rows.data) + rows.count * size, size};
  const auto move = [&](int64_t row, int64_t place) {
    std::memcpy(out + place, rows.data + row * size, size);
  };
  int64_t i = 0;
  for (; i + 8 <= rows.count; i += 8) {
    rows.next_keys.Prefetch(i);
    next_rows.Prefetch(i);
    // Reading two cursors before writing either halves the waits between equal keys.
#pragma GCC unroll 4
    for (int64_t row = i; row < i + 8; row += 2) {
      const int64_t first = rows.keys[row];
      const int64_t second = rows.keys[row + 1];
      const int64_t first_place = cursors[first];
      const int64_t second_place = cursors[second] + static_cast<int64_t>(first == second) * size;
      cursors[first] = first_place + size;
      cursors[second] = second_place + size;
      move(row, first_place);
      move(row + 1, second_place);
      Lookahead{reinterpret_cast<intptr_t>(out) + first_place, 1}.Prefetch(256);
    }
  }
  for (; i < rows.count; ++i) {
    move(i, cursors[rows.keys[i]]);
    cursors[rows.keys[i]] += size;
  }
}

}  // namespace

absl::Status Run(const Context& context, const primitive::Partition& p) {
  const int64_t rows = p.keys.size();
  const int64_t key_count = p.starts.size() - 1;
  const int64_t row_bytes = p.data.dim(1) * SizeOf(p.data.dtype());
  const int64_t work = rows + p.data.size();
  // Every piece has a cursor for every key, so it needs many more rows than there are keys.
  const int64_t wanted = std::max<int64_t>(int64_t{4} * context.Workers(work), work >> 20);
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
      position += std::exchange(cursors.get<int64_t>(piece)[key], position * row_bytes);
    }
  }
  p.starts.data<int64_t>()[key_count] = position;
  if (!all.range().Within(0, key_count) || row_bytes == 0) return absl::OkStatus();

  const auto distribute =
      VisitRowSize(row_bytes, []<int64_t kSize>() { return &Distribute<kSize>; });
  return context.ForEachPiece(pieces, workers, [&](int64_t piece, int /*worker*/) {
    for_each_tile(piece, [&](int64_t first, const int64_t* keys, int64_t count) {
      distribute({p.data.bytes() + first * row_bytes, keys, count, row_bytes,
                  reader.LookaheadAt(first + count)},
                 cursors.get<int64_t>(piece), p.out.bytes());
    });
  });
}

}  // namespace tensord::cpu
