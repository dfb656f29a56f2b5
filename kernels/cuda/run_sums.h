#ifndef TENSORD_KERNELS_CUDA_RUN_SUMS_H_
#define TENSORD_KERNELS_CUDA_RUN_SUMS_H_

// Sums the runs of equal keys in a sorted list of terms, each a row of some width. Every block
// takes the same number of terms, however long the runs are. It finishes the runs inside its tile,
// and carries its first and last over to a much shorter list, which is summed in the same way. So
// the order of the additions depends on nothing but the keys and the shape.
//
// A Problem has a type `Sum`, and these:
//   Load(positions, column, terms)  fills a batch of terms.
//   Store(key, column, sum)         is called once for each run and column.

#include <bit>
#include <cstdint>

#include "kernels/cuda/algorithms.h"
#include "kernels/cuda/segments.h"

namespace tensord::cuda {

// Four columns of float32 as one, for wider loads.
struct alignas(16) Quad {
  float x;
  float y;
  float z;
  float w;
};

template <typename T>
TENSORD_DEVICE T Plus(T a, T b) {
  return formulas::Add()(a, b);
}
TENSORD_DEVICE Quad Plus(Quad a, Quad b) { return {a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w}; }

// -0.0 is the one float that adding leaves everything unchanged by.
template <typename T>
TENSORD_DEVICE T NoTerm() {
  if constexpr (formulas::kSame<T, Quad>) {
    return {-0.0F, -0.0F, -0.0F, -0.0F};
  } else if constexpr (formulas::ComplexNumber<T>) {
    return {-0.0F, -0.0F};
  } else {
    return static_cast<T>(-0.0F);
  }
}

// The key of each term: listed, or else the segment that holds its position.
struct RunKeys {
  Numbers listed;
  Segments segments;
};

// How terms of some width are cut into tiles. A block has groups of `lanes()` threads, and each
// group takes kItems consecutive terms, a column to a thread.
struct RunTiling {
  static constexpr int kItems = 8;

  RunTiling(int64_t terms, int64_t width)
      : terms(terms),
        lane_bits(BitsBelow(Min(width, kLanes))),
        tiles(CeilDiv(terms, int64_t{kItems} * groups())) {}

  TENSORD_HOST_DEVICE int lanes() const { return 1 << lane_bits; }
  TENSORD_HOST_DEVICE int groups() const { return kThreads >> lane_bits; }
  int64_t carried() const { return tiles > 1 ? 2 * tiles : 0; }
  // Wide rows go in slabs of columns that just fill the device, which bounds the scratch.
  int64_t SlabWidth(int64_t width) const { return Min(width, Max((1 << 14) / tiles, 1) * lanes()); }

  int64_t terms;
  int lane_bits;
  int64_t tiles;
};

template <typename Sum>
struct Carries {
  int64_t* keys = nullptr;
  // [terms, slab width]
  Sum* sums = nullptr;
};

template <typename Problem>
struct SumTile {
  using Sum = Problem::Sum;
  static constexpr int kItems = RunTiling::kItems;
  // Groups in a team, whose sum lets a long run be added up in few steps.
  static constexpr int kTeam = 16;

  struct Shared {
    // The sum of the last run of each group, and of each team.
    Sum tails[kThreads];
    Sum team_tails[kThreads / kTeam];
    int64_t first_keys[kThreads];
    int64_t last_keys[kThreads];
  };
  struct Place {
    int64_t tile;
    int group;
    int lane;
    int64_t column;
  };
  struct Terms {
    int64_t keys[kItems];
    // Running, within each run.
    Sum sums[kItems];
  };

  TENSORD_DEVICE void operator()(const Block& block, Shared& shared) const {
    const int64_t tile = column_tiles.Divide(block.index);
    const int64_t column = (block.index - tile * column_tiles.value()) * tiling.lanes();
    const auto each = [&](const auto& phase) {
      block.Each([&](int thread) {
        const int lane = thread & (tiling.lanes() - 1);
        const Place at = {tile, thread >> tiling.lane_bits, lane, column + lane};
        if (at.column < slab_width) phase(thread, at);
      });
    };
    PerThread<Terms> terms;
    each([&](int thread, const Place& at) {
      Load(at, terms[thread]);
      shared.tails[thread] = terms[thread].sums[kItems - 1];
      if (at.lane != 0) return;
      shared.first_keys[at.group] = terms[thread].keys[0];
      shared.last_keys[at.group] = terms[thread].keys[kItems - 1];
    });
    each([&](int /*thread*/, const Place& at) {
      if (at.group % kTeam == kTeam - 1) SumTeam(at, shared);
    });
    each([&](int thread, const Place& at) { FinishRuns(at, terms[thread], shared); });
  }

  TENSORD_DEVICE void Load(const Place& at, Terms& terms) const {
    const Batch<kItems> batch((at.tile * tiling.groups() + at.group) * kItems, 1, tiling.terms);
    if (from.keys != nullptr) {
      TENSORD_UNROLL
      for (int i = 0; i < kItems; ++i) {
        terms.keys[i] = from.keys[batch.positions[i]];
        terms.sums[i] = from.sums[batch.positions[i] * slab_width + at.column];
      }
    } else {
      problem.Load(batch.positions, slab_start + at.column, terms.sums);
      LoadKeys(batch, terms.keys);
    }
    TENSORD_UNROLL
    for (int i = 0; i < kItems; ++i) {
      // What is past the end makes a run that is never stored.
      if (i >= batch.size) terms.keys[i] = INT64_MAX;
    }
    TENSORD_UNROLL
    for (int i = 1; i < kItems; ++i) {
      if (terms.keys[i] == terms.keys[i - 1])
        terms.sums[i] = Plus(terms.sums[i - 1], terms.sums[i]);
    }
  }

  TENSORD_DEVICE void LoadKeys(const Batch<kItems>& batch, int64_t (&loaded)[kItems]) const {
    if (!keys.listed) return keys.segments.Holding(batch.positions, loaded);
    TENSORD_UNROLL
    for (int i = 0; i < kItems; ++i) loaded[i] = keys.listed[batch.positions[i]];
  }

  TENSORD_DEVICE void SumTeam(const Place& at, Shared& shared) const {
    const int64_t key = shared.last_keys[at.group];
    Sum sum = NoTerm<Sum>();
    for (int group = at.group; group > at.group - kTeam && shared.last_keys[group] == key;
         --group) {
      sum = Plus(shared.tails[Slot(group, at)], sum);
    }
    shared.team_tails[Slot(at.group / kTeam, at)] = sum;
  }

  // Of the tile's terms with `key` in the groups before this one.
  TENSORD_DEVICE Sum SumBefore(const Place& at, int64_t key, const Shared& shared) const {
    Sum sum = NoTerm<Sum>();
    for (int group = at.group - 1; group >= 0 && shared.last_keys[group] == key;) {
      const bool ends_team = group % kTeam == kTeam - 1;
      sum = Plus(
          ends_team ? shared.team_tails[Slot(group / kTeam, at)] : shared.tails[Slot(group, at)],
          sum);
      group -= ends_team ? kTeam : 1;
    }
    return sum;
  }

  TENSORD_DEVICE int Slot(int row, const Place& at) const { return row * tiling.lanes() + at.lane; }

  // Those that end in this group.
  TENSORD_DEVICE void FinishRuns(const Place& at, const Terms& terms, const Shared& shared) const {
    const bool goes_on =
        at.group + 1 < tiling.groups() && shared.first_keys[at.group + 1] == terms.keys[kItems - 1];
    uint32_t ends = goes_on ? 0 : 1U << (kItems - 1);
    TENSORD_UNROLL
    for (int i = 0; i + 1 < kItems; ++i)
      ends |= (terms.keys[i] != terms.keys[i + 1] ? 1U : 0U) << i;
    for (; ends != 0; ends &= ends - 1) {
      // Registers cannot be indexed.
      int64_t key = terms.keys[0];
      Sum sum = terms.sums[0];
      TENSORD_UNROLL
      for (int i = 1; i < kItems; ++i) {
        key = (ends << (32 - i)) == 0 ? terms.keys[i] : key;
        sum = (ends << (32 - i)) == 0 ? terms.sums[i] : sum;
      }
      if (key == terms.keys[0]) sum = Plus(SumBefore(at, key, shared), sum);
      Finish(at, key, sum, shared);
    }
  }

  TENSORD_DEVICE void Finish(const Place& at, int64_t key, Sum sum, const Shared& shared) const {
    const bool first = key == shared.first_keys[0];
    const bool last = key == shared.last_keys[tiling.groups() - 1];
    if (to.keys != nullptr && (first || last)) {
      if (first) Carry(2 * at.tile, at, key, sum);
      if (last) Carry(2 * at.tile + 1, at, key, first ? NoTerm<Sum>() : sum);
    } else if (IsBelow(key, key_limit)) {
      problem.Store(key, slab_start + at.column, sum);
    }
  }

  TENSORD_DEVICE void Carry(int64_t position, const Place& at, int64_t key, Sum sum) const {
    if (at.column == 0) to.keys[position] = key;
    to.sums[position * slab_width + at.column] = sum;
  }

  Problem problem;
  RunKeys keys;
  int64_t key_limit;
  RunTiling tiling;
  int64_t slab_start;
  int64_t slab_width;
  Divisor column_tiles;
  // Without `from` the terms are the problem's, and without `to` this tile is the only one.
  Carries<Sum> from;
  Carries<Sum> to;
};

// For a `width` of elements, whether or not they go as quads.
inline int64_t RunSumScratchBytes(int64_t terms, int64_t width) {
  if (terms == 0 || width == 0) return 0;
  const auto bytes = [terms](int64_t columns) {
    const RunTiling first(terms, columns);
    int64_t total = 0;
    for (int64_t count : {first.carried(), RunTiling(first.carried(), columns).carried()}) {
      total +=
          Scratch::Bytes<int64_t>(count) + Scratch::Bytes<Quad>(count * first.SlabWidth(columns));
    }
    return total;
  };
  return Max(bytes(width), bytes(CeilDiv(width, 4)));
}

// There is at least one term and one column. Runs whose keys are not below `key_limit` are dropped.
template <typename Problem>
absl::Status SumRuns(const Context& context, const RunKeys& keys, int64_t key_limit, int64_t terms,
                     int64_t width, const Problem& problem) {
  using Sum = Problem::Sum;
  const RunTiling first(terms, width);
  const int64_t slab_width = first.SlabWidth(width);
  Scratch scratch(context);
  Carries<Sum> lists[2];
  int64_t count = terms;
  for (Carries<Sum>& list : lists) {
    count = RunTiling(count, width).carried();
    ABSL_ASSIGN_OR_RETURN(list.keys, scratch.New<int64_t>(count));
    ABSL_ASSIGN_OR_RETURN(list.sums, scratch.New<Sum>(count * slab_width));
  }
  for (int64_t start = 0; start < width; start += slab_width) {
    if (start > 0) {
      ABSL_RETURN_IF_ERROR(NextPiece(context));
    }
    const int64_t columns = Min(slab_width, width - start);
    const int64_t column_tiles = CeilDiv(columns, first.lanes());
    SumTile<Problem> kernel = {
        problem, keys, key_limit, first, start, columns, Divisor(column_tiles)};
    for (int level = 0; kernel.tiling.terms > 0; ++level) {
      kernel.from = kernel.to;
      kernel.to = kernel.tiling.tiles > 1 ? lists[level % 2] : Carries<Sum>();
      ABSL_RETURN_IF_ERROR(ForEachBlock(context, kernel.tiling.tiles * column_tiles, kernel));
      kernel.tiling = RunTiling(kernel.tiling.carried(), width);
    }
  }
  return absl::OkStatus();
}

}  // namespace tensord::cuda

#endif  // TENSORD_KERNELS_CUDA_RUN_SUMS_H_
