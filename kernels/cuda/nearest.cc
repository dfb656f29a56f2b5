// Nearest, in rounds over ever more rows. A round lists the rows that beat each query's k-th best
// so far, and then cuts the lists back to k. Keys are distinct, so the order of a list does not
// matter.

#include <bit>

#include "kernels/core/ranking.h"
#include "kernels/cuda/batch.h"
#include "kernels/cuda/scalars.h"
#include "kernels/cuda/steps.h"
#include "kernels/cuda/system.h"

namespace tensord::cuda {
namespace {

using Metric = primitive::Nearest::Metric;
using ranking::Key;

// The candidates of all queries of a batch; more only for a large k.
constexpr int64_t kMostCandidates = int64_t{1} << 24;
constexpr int64_t kMostBatch = 256;
constexpr int64_t kFirstRound = 4096;
constexpr int64_t kRoundGrowth = 16;

struct NearestLayout {
  explicit NearestLayout(const primitive::Nearest& p)
      : k(Min(p.scores.dim(1), p.rows.dim(0))),
        padded_k(static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(k)))),
        batch(Min(p.queries.dim(0), kMostBatch)),
        round(Min(p.rows.dim(0), Min(Max(kMostCandidates / batch, k), int64_t{1} << 30))),
        room(k + round) {}

  int64_t k;
  int64_t padded_k;
  int64_t batch;
  // The most rows of one round.
  int64_t round;
  int64_t room;
};

// Of one batch of queries.
struct Candidates {
  int64_t count;
  int64_t depth;
  int64_t room;
  float* queries;
  Key* keys;
  uint32_t* sizes;
  // Only a greater key is worth listing.
  Key* floors;
};

struct StartQuery {
  TENSORD_DEVICE void operator()(int64_t query) const {
    const float* vector = from + query * lists.depth;
    const double factor = normalizes ? ranking::InverseLength(vector, lists.depth) : 1;
    for (int64_t i = 0; i < lists.depth; ++i) {
      lists.queries[query * lists.depth + i] = static_cast<float>(vector[i] * factor);
    }
    lists.sizes[query] = 0;
    lists.floors[query] = 0;
  }

  const float* from;
  bool normalizes;
  Candidates lists;
};

// A block takes kThreads rows and kQueries queries, and each thread sums one row. Rows pass through
// shared memory, so that a warp reads adjacent elements.
template <int kQueries>
struct ScoreRows {
  static constexpr int kRowsOfThread = kThreads / kWarps;

  struct Shared {
    // Padded, so that a column spreads over the banks.
    float rows[kThreads][kLanes + 1];
    alignas(16) float queries[kLanes][kQueries];
  };
  struct Sums {
    float scores[kQueries];
    float squares;
  };

  TENSORD_DEVICE void operator()(const Block& block, Shared& shared) const {
    const int64_t groups = (lists.count + kQueries - 1) / kQueries;
    const int64_t first_row = begin + block.index / groups * kThreads;
    const int64_t first_query = block.index % groups * kQueries;
    PerThread<Sums> sums;
    block.Each([&](int thread) { sums[thread] = {}; });
    for (int64_t column = 0; column < lists.depth; column += kLanes) {
      block.Each([&](int thread) { Stage(thread, first_row, first_query, column, shared); });
      block.Each([&](int thread) { AddTerms(shared, thread, sums[thread]); });
    }
    block.Each([&](int thread) { List(first_row + thread, first_query, sums[thread]); });
  }

  TENSORD_DEVICE void Stage(int thread, int64_t first_row, int64_t first_query,
                            int64_t first_column, Shared& shared) const {
    constexpr int kItems = 8;
    const int lane = thread % kLanes;
    const int warp = thread / kLanes;
    const bool inside = first_column + lane < lists.depth;
    const int64_t column = Min(first_column + lane, lists.depth - 1);
    for (int row = warp * kRowsOfThread; row < (warp + 1) * kRowsOfThread; row += kItems) {
      int64_t offsets[kItems];
      TENSORD_UNROLL
      for (int i = 0; i < kItems; ++i)
        offsets[i] = Min(first_row + row + i, end - 1) * lists.depth + column;
      float values[kItems];
      LoadBatch(dtype, rows, offsets, values);
      TENSORD_UNROLL
      for (int i = 0; i < kItems; ++i) shared.rows[row + i][lane] = inside ? values[i] : 0;
    }
    for (int i = warp; i < kQueries; i += kWarps) {
      const int64_t query = Min(first_query + i, lists.count - 1);
      shared.queries[lane][i] = inside ? lists.queries[query * lists.depth + column] : 0;
    }
  }

  TENSORD_DEVICE void AddTerms(const Shared& shared, int thread, Sums& sums) const {
    for (int column = 0; column < kLanes; ++column) {
      const float x = shared.rows[thread][column];
      const float* queries = shared.queries[column];
      if (metric == Metric::kSquaredDistance) {
        TENSORD_UNROLL
        for (int i = 0; i < kQueries; ++i) {
          sums.scores[i] = fma(queries[i] - x, x - queries[i], sums.scores[i]);
        }
      } else {
        sums.squares = fma(x, x, sums.squares);
        TENSORD_UNROLL
        for (int i = 0; i < kQueries; ++i) sums.scores[i] = fma(x, queries[i], sums.scores[i]);
      }
    }
  }

  TENSORD_DEVICE void List(int64_t row, int64_t first_query, const Sums& sums) const {
    if (row >= end || (mask != nullptr && !mask[row])) return;
    const auto element = [&](int64_t column) {
      const int64_t offsets[1] = {row * lists.depth + column};
      float values[1];
      LoadBatch(dtype, rows, offsets, values);
      return values[0];
    };
    const float factor =
        metric == Metric::kCosine ? ranking::InverseLength(sums.squares, lists.depth, element) : 1;
    TENSORD_UNROLL
    for (int i = 0; i < kQueries; ++i) {
      const int64_t query = first_query + i;
      const Key key = ranking::KeyOf(sums.scores[i] * factor, row);
      if (query < lists.count && key > lists.floors[query]) {
        lists.keys[query * lists.room + AtomicAdd(&lists.sizes[query], 1U)] = key;
      }
    }
  }

  const std::byte* rows;
  DType dtype;
  const bool* mask;
  Metric metric;
  int64_t begin;
  int64_t end;
  Candidates lists;
};

// A block finds the k-th greatest key of one query, a byte at a time, and keeps those from it up:
// both in `best`, padded with zeros, and at the front of the list.
struct CullCandidates {
  struct Shared {
    uint32_t counts[kThreads];
    uint32_t kept;
    uint32_t wanted;
    Key floor;
  };

  TENSORD_DEVICE void operator()(const Block& block, Shared& shared) const {
    Key* keys = lists.keys + block.index * lists.room;
    Key* kept = best + block.index * padded_k;
    const int64_t size = lists.sizes[block.index];
    block.Each([&](int thread) {
      if (thread == 0) shared = {.wanted = static_cast<uint32_t>(k)};
    });
    for (int shift = 56; shift >= 0 && size > k; shift -= 8)
      FindByte(block, keys, size, shift, shared);
    block.Each([&](int thread) {
      for (int64_t i = thread; i < size; i += kThreads) {
        if (keys[i] >= shared.floor) kept[AtomicAdd(&shared.kept, 1U)] = keys[i];
      }
    });
    block.Each([&](int thread) {
      for (int64_t i = thread; i < shared.kept; i += kThreads) keys[i] = kept[i];
      for (int64_t i = int64_t{shared.kept} + thread; i < padded_k; i += kThreads) kept[i] = 0;
      if (thread != 0) return;
      lists.sizes[block.index] = shared.kept;
      if (size > k) lists.floors[block.index] = shared.floor;
    });
  }

  TENSORD_DEVICE static void FindByte(const Block& block, const Key* keys, int64_t size, int shift,
                                      Shared& shared) {
    block.Each([&](int thread) { shared.counts[thread] = 0; });
    block.Each([&](int thread) {
      for (int64_t i = thread; i < size; i += kThreads) {
        const Key byte = (keys[i] ^ shared.floor) >> shift;
        if (byte < kThreads) AtomicAdd(&shared.counts[byte], 1U);
      }
    });
    block.Each([&](int thread) {
      if (thread != 0) return;
      Key byte = kThreads - 1;
      for (; shared.counts[byte] < shared.wanted; --byte) shared.wanted -= shared.counts[byte];
      shared.floor |= byte << shift;
    });
  }

  Candidates lists;
  int64_t k;
  int64_t padded_k;
  Key* best;
};

// A block sorts the best of one query, with a bitonic network, and writes its results.
struct WriteBest {
  struct Shared {};

  TENSORD_DEVICE void operator()(const Block& block, Shared& /*shared*/) const {
    Key* keys = best + block.index * padded_k;
    for (int64_t run = 2; run <= padded_k; run *= 2) {
      for (int64_t gap = run / 2; gap > 0; gap /= 2) {
        block.Each([&](int thread) {
          for (int64_t pair = thread; pair < padded_k / 2; pair += kThreads) {
            const int64_t i = 2 * pair - (pair & (gap - 1));
            const Key a = keys[i];
            const Key b = keys[i + gap];
            const bool descends = (i & run) == 0;
            keys[i] = descends ? Max(a, b) : Min(a, b);
            keys[i + gap] = descends ? Min(a, b) : Max(a, b);
          }
        });
      }
    }
    block.Each([&](int thread) {
      for (int64_t i = thread; i < places; i += kThreads) {
        const Key key = i < padded_k ? keys[i] : 0;
        scores[block.index * places + i] = ranking::ResultOf(key, is_distance);
        indices[block.index * places + i] = ranking::RowOf(key);
      }
    });
  }

  Key* best;
  int64_t padded_k;
  int64_t places;
  bool is_distance;
  float* scores;
  int64_t* indices;
};

template <int kQueries>
absl::Status ScoreRound(const Context& context, const primitive::Nearest& p, int64_t begin,
                        int64_t end, const Candidates& lists) {
  const bool* mask = p.mask ? p.mask.data<bool>() : nullptr;
  return ForEachBlock(
      context, CeilDiv(end - begin, kThreads) * CeilDiv(lists.count, kQueries),
      ScoreRows<kQueries>{p.rows.bytes(), p.rows.dtype(), mask, p.metric, begin, end, lists});
}

absl::Status RankBatch(const Context& context, const primitive::Nearest& p,
                       const NearestLayout& layout, int64_t first, const Candidates& lists,
                       Key* best) {
  const float* queries = p.queries.data<float>() + first * lists.depth;
  ABSL_RETURN_IF_ERROR(
      ForEach(context, lists.count, StartQuery{queries, p.metric == Metric::kCosine, lists}));
  const auto score = lists.count <= 2 ? ScoreRound<2> : ScoreRound<16>;
  int64_t begin = 0;
  do {
    const int64_t length = Min(Max(begin * kRoundGrowth, Max(kFirstRound, layout.k)), layout.round);
    const int64_t end = Min(begin + length, p.rows.dim(0));
    ABSL_RETURN_IF_ERROR(begin >= layout.round && begin > 0 ? NextPiece(context)
                                                            : absl::OkStatus());
    ABSL_RETURN_IF_ERROR(score(context, p, begin, end, lists));
    ABSL_RETURN_IF_ERROR(
        ForEachBlock(context, lists.count, CullCandidates{lists, layout.k, layout.padded_k, best}));
    begin = end;
  } while (begin < p.rows.dim(0));
  const int64_t places = p.scores.dim(1);
  return ForEachBlock(context, lists.count,
                      WriteBest{best, layout.padded_k, places, p.metric == Metric::kSquaredDistance,
                                p.scores.data<float>() + first * places,
                                p.indices.data<int64_t>() + first * places});
}

}  // namespace

absl::Status Run(const Context& context, const primitive::Nearest& p) {
  if (p.scores.size() == 0) return absl::OkStatus();
  const NearestLayout layout(p);
  Scratch scratch(context);
  Candidates lists = {.depth = p.rows.dim(1), .room = layout.room};
  ABSL_ASSIGN_OR_RETURN(lists.queries, scratch.New<float>(layout.batch * lists.depth));
  ABSL_ASSIGN_OR_RETURN(lists.keys, scratch.New<Key>(layout.batch * layout.room));
  ABSL_ASSIGN_OR_RETURN(lists.sizes, scratch.New<uint32_t>(layout.batch));
  ABSL_ASSIGN_OR_RETURN(lists.floors, scratch.New<Key>(layout.batch));
  ABSL_ASSIGN_OR_RETURN(Key* const best, scratch.New<Key>(layout.batch * layout.padded_k));
  for (int64_t first = 0; first < p.queries.dim(0); first += layout.batch) {
    ABSL_RETURN_IF_ERROR(first > 0 ? NextPiece(context) : absl::OkStatus());
    lists.count = Min(layout.batch, p.queries.dim(0) - first);
    ABSL_RETURN_IF_ERROR(RankBatch(context, p, layout, first, lists, best));
  }
  return absl::OkStatus();
}

int64_t ScratchBytes(const primitive::Nearest& p) {
  if (p.scores.size() == 0) return 0;
  const NearestLayout layout(p);
  return Scratch::Bytes<float>(layout.batch * p.rows.dim(1)) +
         Scratch::Bytes<Key>(layout.batch * layout.room) + Scratch::Bytes<uint32_t>(layout.batch) +
         Scratch::Bytes<Key>(layout.batch) + Scratch::Bytes<Key>(layout.batch * layout.padded_k);
}

}  // namespace tensord::cuda
