#ifndef TENSORD_KERNELS_OPS_OPERANDS_FILL_H_
#define TENSORD_KERNELS_OPS_OPERANDS_FILL_H_

// Seeded elements for contiguous host tensors. Each element is a function of a key and its
// position, so neither the machine nor the way the work is split changes a bit.

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "kernels/core/sparse.h"

namespace tensord {

// Work in pieces of a few milliseconds at most, which may run in any order and at once.
struct Fill {
  int64_t pieces;
  std::function<void(int64_t piece)> run;
};

// Splits `count` items into pieces of `grain`.
Fill FillInRanges(int64_t count, int64_t grain,
                  std::function<void(int64_t begin, int64_t end)> run);

struct ValueDraw {
  // The share that is nonzero. Left out, it is all of them, or half for bool.
  std::optional<double> density;
  double skew = 0;
};
Fill FillValues(const Dense& out, uint64_t key, ValueDraw draw);

struct IndexDraw {
  int64_t bound;
  double skew = 0;
  // The one axis along which the indices vary, if there is just one.
  std::optional<int> only_axis;
};
Fill FillIndices(const Dense& out, uint64_t key, IndexDraw draw);

// One of `hands` tensors that share out the numbers below hands * rounds, given the same key.
struct Deal {
  int64_t hand;
  int64_t hands;
  int64_t rounds;
  // Otherwise each hand rises.
  bool shuffled;
};
Fill FillDealt(const Dense& out, uint64_t key, Deal deal);

// The most entries that FillCoordinates can place in this shape.
int64_t MostEntries(const Shape& shape);
// Distinct coordinates, in row-major order if `out` claims to be canonical and otherwise shuffled.
std::vector<Fill> FillCoordinates(const Sparse& out, uint64_t key, double skew);

}  // namespace tensord

#endif  // TENSORD_KERNELS_OPS_OPERANDS_FILL_H_
