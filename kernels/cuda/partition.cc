// Finds where each row goes: by ranking keys in shared memory, or by sorting when there are many
// partitions. A row of one word moves at once, and longer ones in a pass of their own.

#include <vector>

#include "kernels/cuda/algorithms.h"
#include "kernels/cuda/moves.h"
#include "kernels/cuda/sort_rows.h"
#include "kernels/cuda/steps.h"
#include "kernels/cuda/upload.h"

namespace tensord::cuda {
namespace {

constexpr int kMostRankedKeys = kThreads;

struct PartitionRows {
  const std::byte* data;
  int64_t count;
  int64_t row_bytes;
  std::byte* const* outs;
  // For where each row goes, or null to move it.
  std::byte** destinations;
};

// A block walks one block of keys, tile by tile. Each warp has a stretch of the tile.
struct RankKeys {
  static constexpr int kItems = 8;
  using Items = Batch<kItems>;

  struct Shared {
    std::byte* cursors[kMostRankedKeys];
    std::byte* starts[kWarps][kMostRankedKeys];
    int counts[kWarps][kMostRankedKeys];
  };
  struct Ranked {
    int size;
    int keys[kItems];
    // Among the warp's rows with that key.
    int ranks[kItems];
  };

  TENSORD_DEVICE void operator()(const Block& block, Shared& shared) const {
    block.Each([&](int key) {
      if (key >= key_count) return;
      shared.cursors[key] = rows.outs[key] + before[block.index * key_count + key] * rows.row_bytes;
    });
    const int64_t end = Min((block.index + 1) * block_size, rows.count);
    for (int64_t first = block.index * block_size; first < end; first += Items::kTileSize) {
      PerThread<Ranked> ranked;
      block.EachWarp([&](const Warp& warp) {
        int* counts = shared.counts[warp.index];
        warp.Each([&](int thread) {
          for (int key = thread % kLanes; key < key_count; key += kLanes) counts[key] = 0;
          LoadKeys(BatchOf(first, thread, end), ranked[thread]);
        });
        TENSORD_UNROLL
        for (int i = 0; i < kItems; ++i) RankItem(warp, i, ranked, counts);
      });
      block.Each([&](int key) {
        for (int warp = 0; key < key_count && warp < kWarps; ++warp) {
          shared.starts[warp][key] = shared.cursors[key];
          shared.cursors[key] += shared.counts[warp][key] * rows.row_bytes;
        }
      });
      block.Each([&](int thread) {
        Place(BatchOf(first, thread, end), ranked[thread], shared.starts[thread / kLanes]);
      });
    }
  }

  static TENSORD_DEVICE Items BatchOf(int64_t first, int thread, int64_t end) {
    return {first + int64_t{thread / kLanes} * kLanes * kItems + thread % kLanes, kLanes, end};
  }

  TENSORD_DEVICE void LoadKeys(const Items& batch, Ranked& ranked) const {
    ranked.size = batch.size;
    keys.Load(batch.positions, ranked.keys);
  }

  TENSORD_DEVICE void RankItem(const Warp& warp, int i, PerThread<Ranked>& ranked,
                               int* counts) const {
    const uint32_t present = warp.Ballot([&](int thread) { return i < ranked[thread].size; });
    if (present == 0) return;
    // The lanes that have the same key.
    PerThread<uint32_t> peers;
    warp.EachAlone([&](int thread) { peers[thread] = present; });
    for (int bit = 0; bit < key_bits; ++bit) {
      const auto has_bit = [&](int thread) { return ((ranked[thread].keys[i] >> bit) & 1) != 0; };
      const uint32_t ones = warp.Ballot(has_bit);
      warp.EachAlone([&](int thread) { peers[thread] &= has_bit(thread) ? ones : ~ones; });
    }
    warp.Each([&](int thread) {
      const uint32_t earlier = peers[thread] & ((1U << (thread % kLanes)) - 1);
      ranked[thread].ranks[i] = counts[ranked[thread].keys[i]] + PopCount(earlier);
    });
    warp.Each([&](int thread) {
      const bool is_last_peer = peers[thread] >> (thread % kLanes) == 1;
      if (is_last_peer) counts[ranked[thread].keys[i]] = ranked[thread].ranks[i] + 1;
    });
  }

  TENSORD_DEVICE void Place(const Items& batch, const Ranked& ranked,
                            std::byte* const* starts) const {
    Move moves[kItems] = {};
    TENSORD_UNROLL
    for (int i = 0; i < kItems; ++i) {
      if (i >= batch.size) continue;
      moves[i] = {rows.data + batch.positions[i] * rows.row_bytes,
                  starts[ranked.keys[i]] + ranked.ranks[i] * rows.row_bytes};
      if (rows.destinations != nullptr) rows.destinations[batch.positions[i]] = moves[i].to;
    }
    if (rows.destinations == nullptr) MoveBatch(static_cast<int>(rows.row_bytes), moves);
  }

  ViewReader keys;
  PartitionRows rows;
  const int64_t* before;
  int64_t block_size;
  int key_count;
  int key_bits;
};

struct FindKeyStarts {
  TENSORD_DEVICE void operator()(int64_t key) const {
    starts[key] = FirstNot(0, count, [&](int64_t i) { return sorted[i] < key; });
  }

  Numbers sorted;
  int64_t count;
  int64_t* starts;
};

struct PlaceSorted {
  TENSORD_DEVICE void operator()(int64_t i) const {
    const int64_t key = sorted.keys[i];
    const int64_t row = sorted.values[i];
    std::byte* to = rows.outs[key] + (i - starts[key]) * rows.row_bytes;
    if (rows.destinations != nullptr) {
      rows.destinations[row] = to;
    } else {
      MoveBatch(static_cast<int>(rows.row_bytes), {Move{rows.data + row * rows.row_bytes, to}});
    }
  }

  Pairs sorted;
  const int64_t* starts;
  PartitionRows rows;
};

absl::Status PlaceBySorting(const Context& context, const Dense& keys, int64_t key_count,
                            const PartitionRows& rows) {
  Scratch scratch(context);
  ABSL_ASSIGN_OR_RETURN(int64_t* starts, scratch.New<int64_t>(key_count));
  ABSL_ASSIGN_OR_RETURN(const Pairs sorted,
                        SortPositions(context, scratch, keys, BitsBelow(key_count)));
  ABSL_RETURN_IF_ERROR(ForEach(context, key_count, FindKeyStarts{sorted.keys, rows.count, starts}));
  return ForEach(context, rows.count, PlaceSorted{sorted, starts, rows});
}

absl::Status PlaceRows(const Context& context, const primitive::CountKeys& counted,
                       const PartitionRows& rows) {
  const int64_t key_count = counted.before.dim(1);
  if (key_count > kMostRankedKeys) return PlaceBySorting(context, counted.keys, key_count, rows);
  return ForEachBlock(
      context, counted.before.dim(0) - 1,
      RankKeys{ViewReader(counted.keys), rows, counted.before.data<int64_t>(), counted.block_size,
               static_cast<int>(key_count), BitsBelow(key_count)});
}

struct DestinationRoute {
  TENSORD_DEVICE std::byte* Look(int64_t row) const { return rows.destinations[row]; }
  TENSORD_DEVICE Move MoveOf(std::byte* to, int64_t row, int64_t column) const {
    return {rows.data + row * rows.row_bytes + column * word_size, to + column * word_size};
  }

  PartitionRows rows;
  int word_size;
};

}  // namespace

int64_t ScratchBytes(const primitive::Partition& p) {
  if (p.data.size() == 0) return 0;
  const int64_t rows = p.data.dim(0);
  const int64_t keys = std::ssize(p.outs);
  const int64_t sorting =
      Scratch::Bytes<int64_t>(keys) + PairSorter::ScratchBytes(rows, BitsBelow(keys));
  return Scratch::Bytes<std::byte*>(keys) +
         Scratch::Bytes<std::byte*>(p.data.dim(1) > 1 ? rows : 0) +
         (keys > kMostRankedKeys ? sorting : 0);
}

absl::Status Run(const Context& context, const primitive::Partition& p) {
  if (p.data.size() == 0) return absl::OkStatus();
  PartitionRows rows = {p.data.bytes(), p.data.dim(0), p.data.dim(1) * SizeOf(p.data.dtype())};
  std::vector<std::byte*> outs;
  uint64_t bits = AddressBits(rows.data) | rows.row_bytes;
  for (const Dense& out : p.outs) bits |= AddressBits(outs.emplace_back(out.bytes()));
  const int word_size = WidestWord(bits);
  Scratch scratch(context);
  ABSL_ASSIGN_OR_RETURN(rows.outs, Upload(context, scratch, outs));
  if (word_size == rows.row_bytes) return PlaceRows(context, p.counted, rows);
  ABSL_ASSIGN_OR_RETURN(rows.destinations, scratch.New<std::byte*>(rows.count));
  ABSL_RETURN_IF_ERROR(PlaceRows(context, p.counted, rows));
  return MoveRows(context, rows.count, rows.row_bytes / word_size, word_size,
                  DestinationRoute{rows, word_size});
}

}  // namespace tensord::cuda
