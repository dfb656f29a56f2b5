#ifndef TENSORD_KERNELS_CPU_PRODUCTS_SCORES_H_
#define TENSORD_KERNELS_CPU_PRODUCTS_SCORES_H_

// The single-threaded kernels of Nearest. A score never depends on where its row is in the block.

#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "kernels/core/primitives.h"

namespace tensord::cpu {

// Both kernels take rows in groups that divide this.
inline constexpr int kRowGroup = 12;

struct RowBlock {
  primitive::Nearest::Metric metric;
  DType dtype;
  int64_t depth;
  // Valid up to the next multiple of kRowGroup.
  const std::byte* const* rows;
  int count;
};

// Takes the place of a row in the block, that of a query, and a score that is not below the query's
// floor. A distance is negated. It may raise the floors.
using OfferScore = absl::FunctionRef<void(int row, int query, float score)>;

// For one query [depth], with vectors along the rows.
void ScoreOne(const RowBlock& block, const float* query, const float* floor, OfferScore offer);

// How many queries lie side by side in a panel, which is [depth, that many].
int PanelWidth();
inline constexpr int kWidestPanel = 32;

// For `count` queries in panels and float32 rows, with vectors across the queries. The panels and
// the floors are padded to a whole panel.
void ScoreMany(const RowBlock& block, const float* panels, int count, const float* floors,
               OfferScore offer);

}  // namespace tensord::cpu

#endif  // TENSORD_KERNELS_CPU_PRODUCTS_SCORES_H_
