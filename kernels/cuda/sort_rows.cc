// Packs columns into keys of only the bits that their limits need. Rows too wide for one key take
// several stable passes, from their last columns to their first.

#include "kernels/cuda/sort_rows.h"

#include <vector>

#include "kernels/cuda/batch.h"
#include "kernels/cuda/steps.h"

namespace tensord::cuda {
namespace {

// The columns from `begin` to `end`, which share a key.
struct Packing {
  int begin;
  int end;
  int total_bits = 0;
  uint8_t bits[kMaxRank] = {};
};

// There is always one, and rows without columns have one of no bits.
std::vector<Packing> PackingsOf(const Shape& limits) {
  const auto width = static_cast<int>(limits.size());
  std::vector<Packing> passes = {{width, width}};
  for (int column = width - 1; column >= 0; --column) {
    const int bits = BitsBelow(limits[column]);
    if (passes.back().total_bits + bits > 64) passes.push_back({column + 1, column + 1});
    Packing& pass = passes.back();
    pass.begin = column;
    pass.total_bits += bits;
    pass.bits[column] = static_cast<uint8_t>(bits);
  }
  return passes;
}

int MostBits(const std::vector<Packing>& passes) {
  int bits = 0;
  for (const Packing& pass : passes) bits = Max(bits, pass.total_bits);
  return bits;
}

struct PackRows {
  TENSORD_DEVICE void operator()(int64_t i) const {
    if (first_pass) pairs.values.Set(i, i);
    const int64_t* row = rows + (first_pass ? i : pairs.values[i]) * width;
    uint64_t key = 0;
    for (int column = packing.begin; column < packing.end; ++column) {
      key = (key << packing.bits[column]) | static_cast<uint64_t>(row[column]);
    }
    pairs.keys.Set(i, static_cast<int64_t>(key));
  }

  const int64_t* rows;
  int64_t width;
  Packing packing;
  bool first_pass;
  Pairs pairs;
};

// The columns of the last pass come from its keys, and only the others are read at random.
struct UnpackRows {
  TENSORD_DEVICE void operator()(int64_t i) const {
    const int64_t source = pairs.values[i];
    auto key = static_cast<uint64_t>(pairs.keys[i]);
    order[i] = source;
    for (int64_t column = width - 1; column >= packing.end; --column) {
      sorted[i * width + column] = rows[source * width + column];
    }
    for (int column = packing.end - 1; column >= 0; --column) {
      const uint64_t mask = (uint64_t{1} << packing.bits[column]) - 1;
      sorted[i * width + column] = static_cast<int64_t>(key & mask);
      key >>= packing.bits[column];
    }
  }

  const int64_t* rows;
  int64_t width;
  Packing packing;
  Pairs pairs;
  int64_t* sorted;
  int64_t* order;
};

struct PairWithPositions {
  TENSORD_DEVICE void operator()(int64_t i) const {
    pairs.keys.Set(i, LoadAs<int64_t>(keys.dtype, keys.data, keys.indexer.Offset(i)));
    pairs.values.Set(i, i);
  }

  ViewReader keys;
  Pairs pairs;
};

}  // namespace

absl::StatusOr<Pairs> SortPositions(const Context& context, Scratch& scratch, const Dense& keys,
                                    int bits) {
  ABSL_ASSIGN_OR_RETURN(auto sorter, PairSorter::Make(scratch, keys.size(), bits));
  ABSL_RETURN_IF_ERROR(
      ForEach(context, keys.size(), PairWithPositions{ViewReader(keys), sorter.pairs()}));
  ABSL_RETURN_IF_ERROR(sorter.Sort(context));
  return sorter.pairs();
}

int64_t ScratchBytes(const primitive::SortRows& p) {
  return PairSorter::ScratchBytes(p.order.size(), MostBits(PackingsOf(p.limits)));
}

absl::Status Run(const Context& context, const primitive::SortRows& p) {
  const int64_t count = p.order.size();
  const int64_t width = p.keys.dim(1);
  const int64_t* rows = p.keys.data<int64_t>();
  const std::vector<Packing> passes = PackingsOf(p.limits);
  Scratch scratch(context);
  ABSL_ASSIGN_OR_RETURN(auto sorter, PairSorter::Make(scratch, count, MostBits(passes)));
  for (const Packing& pass : passes) {
    const bool first = &pass == &passes.front();
    if (!first) {
      ABSL_RETURN_IF_ERROR(NextPiece(context));
    }
    ABSL_RETURN_IF_ERROR(
        ForEach(context, count, PackRows{rows, width, pass, first, sorter.pairs()}));
    ABSL_RETURN_IF_ERROR(sorter.Sort(context, pass.total_bits));
  }
  return ForEach(context, count,
                 UnpackRows{rows, width, passes.back(), sorter.pairs(), p.sorted.data<int64_t>(),
                            p.order.data<int64_t>()});
}

}  // namespace tensord::cuda
