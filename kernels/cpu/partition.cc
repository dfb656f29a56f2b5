// A stable counting sort: each block counts its keys, learns where its rows go, and moves them.

#include <algorithm>
#include <cstring>

#include "absl/status/status_macros.h"
#include "kernels/cpu/few_keys.h"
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

// Appends each row at its key's cursor. kSize is 0 for rows of any size.
template <int64_t kSize>
void Distribute(const Rows rows, std::byte** cursors) {
  const int64_t size = kSize != 0 ? kSize : rows.row_bytes;
  const Lookahead next_rows = {reinterpret_cast<intptr_t>(rows.data) + rows.count * size, size};
  const auto move = [&](int64_t row, std::byte* place) {
    CopyRow<kSize>(place, rows.data + row * size, size);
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
      std::byte* first_place = cursors[first];
      std::byte* second_place = cursors[second] + static_cast<int64_t>(first == second) * size;
      cursors[first] = first_place + size;
      cursors[second] = second_place + size;
      move(row, first_place);
      move(row + 1, second_place);
      Lookahead{reinterpret_cast<intptr_t>(first_place), 1}.Prefetch(256);
    }
  }
  for (; i < rows.count; ++i) {
    move(i, cursors[rows.keys[i]]);
    cursors[rows.keys[i]] += size;
  }
}

void DistributeWide(const Context& context, const Rows& rows, std::byte** cursors) {
  for (int64_t row = 0; row < rows.count; ++row) {
    const std::byte* from = rows.data + row * rows.row_bytes;
    std::byte*& to = cursors[rows.keys[row]];
    const auto copy = [&](int64_t begin, int64_t end) {
      std::memcpy(to + begin, from + begin, end - begin);
    };
    context.ForEachStretch(0, rows.row_bytes, copy, kStretchBytes);
    to += rows.row_bytes;
  }
}

// Calls `visit(first, keys, count)` for each tile of a block of keys, until the call is cancelled.
template <typename Key = int64_t, typename Visitor>
void ForEachTileOfBlock(const Context& context, const primitive::CountKeys& p,
                        const TileReader& reader, int64_t block, const Visitor& visit) {
  Tile<Key> tile;
  ForEachTile(block * p.block_size, std::min(p.keys.size(), (block + 1) * p.block_size),
              [&](int64_t first, int64_t count) {
                if (!context.cancelled()) visit(first, reader.Read(first, count, tile), count);
              });
}

int64_t WorkersFor(const CpuOptions& options, const primitive::CountKeys& p, int64_t work) {
  return std::clamp<int64_t>(p.before.dim(0) - 1, 1, Workers(options, work));
}

// These two have a slot for each worker.
Slots Tallies(const CpuOptions& options, const primitive::CountKeys& p) {
  return {Tally::SizeBytes(p.before.dim(1)), WorkersFor(options, p, p.keys.size())};
}
Slots Cursors(const CpuOptions& options, const primitive::Partition& p) {
  return {SaturatingMul(p.counted.before.dim(1), sizeof(std::byte*)),
          WorkersFor(options, p.counted, SaturatingAdd(p.counted.keys.size(), p.data.size()))};
}

}  // namespace

int64_t ScratchBytes(const CpuOptions& options, const primitive::CountKeys& p) {
  return Tallies(options, p).bytes();
}

absl::Status Run(const Context& context, const primitive::CountKeys& p) {
  const int64_t key_count = p.before.dim(1);
  const Slots slots = Tallies(context.options(), p);
  const auto workers = static_cast<int>(slots.count);
  ABSL_ASSIGN_OR_RETURN(const Scratch tallies, context.NewScratch(slots));
  const TileReader reader(p.keys, DType::kInt64);
  const std::span<int64_t> before = p.before.span<int64_t>();
  context.Zero(before.data(), p.before.size_bytes());
  SharedRange all;
  ABSL_RETURN_IF_ERROR(
      context.ForEachPiece(p.before.dim(0) - 1, workers, [&](int64_t block, int worker) {
        context.Zero(tallies.get(worker), slots.slot_bytes);
        Tally tally(tallies.get(worker), key_count);
        IndexRange seen;
        int64_t* counts = &before[(block + 1) * key_count];
        const auto count_tile = [&](int64_t first, const int64_t* keys, int64_t count) {
          seen.Include(RangeOf(keys, count));
          if (!seen.Within(0, key_count)) return;
          const Lookahead next = reader.LookaheadAt(first + count);
          if (key_count > kFewKeys) return tally.Count(keys, count, next);
          CountFewKeys(keys, count, next, {counts, static_cast<size_t>(key_count)});
        };
        ForEachTileOfBlock(context, p, reader, block, count_tile);
        all.Include(seen);
        tally.AddTo(counts, 0, key_count);
      }));
  all.Report(p.range);
  context.ForEachStretch(key_count, std::ssize(before), [=](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) before[i] += before[i - key_count];
  });
  return context.status();
}

int64_t ScratchBytes(const CpuOptions& options, const primitive::Partition& p) {
  return p.data.size() == 0 ? 0 : Cursors(options, p).bytes();
}

absl::Status Run(const Context& context, const primitive::Partition& p) {
  if (p.data.size() == 0) return absl::OkStatus();
  const primitive::CountKeys& counted = p.counted;
  const auto key_count = std::ssize(p.outs);
  const int64_t row_bytes = p.data.dim(1) * SizeOf(p.data.dtype());
  const Slots slots = Cursors(context.options(), p);
  const auto workers = static_cast<int>(slots.count);
  ABSL_ASSIGN_OR_RETURN(const Scratch scratch, context.NewScratch(slots));
  const SplitLoop split = FindSplitLoop(row_bytes, key_count);
  const bool narrow = split != nullptr && row_bytes == 4;
  const TileReader reader(counted.keys, narrow ? DType::kInt32 : DType::kInt64);
  const auto distribute =
      VisitRowSize(row_bytes, []<int64_t kSize>() { return &Distribute<kSize>; });
  return context.ForEachPiece(counted.before.dim(0) - 1, workers, [&](int64_t block, int worker) {
    auto* cursors = scratch.get<std::byte*>(worker);
    const int64_t* before = counted.before.data<int64_t>() + block * key_count;
    for (int64_t key = 0; key < key_count; ++key)
      cursors[key] = p.outs[key].bytes() + before[key] * row_bytes;
    const auto split_tile = [&](int64_t first, const void* keys, int64_t count) {
      split(keys, p.data.bytes() + first * row_bytes, count, reader.LookaheadAt(first + count),
            {cursors, p.outs.size()});
    };
    if (narrow) return ForEachTileOfBlock<int32_t>(context, counted, reader, block, split_tile);
    if (split != nullptr) return ForEachTileOfBlock(context, counted, reader, block, split_tile);
    const auto move_tile = [&](int64_t first, const int64_t* keys, int64_t count) {
      const Rows rows = {p.data.bytes() + first * row_bytes, keys, count, row_bytes,
                         reader.LookaheadAt(first + count)};
      row_bytes > kWideRowBytes ? DistributeWide(context, rows, cursors)
                                : distribute(rows, cursors);
    };
    ForEachTileOfBlock(context, counted, reader, block, move_tile);
  });
}

}  // namespace tensord::cpu
