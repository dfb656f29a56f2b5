#ifndef TENSORD_KERNELS_OPS_PLAN_H_
#define TENSORD_KERNELS_OPS_PLAN_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "kernels/core/primitives.h"
#include "kernels/core/sparse.h"

namespace tensord {

// What a Builder records and an Execution runs.
struct Plan {
  struct Step {
    Primitive primitive;
    // It writes over an operand, so it must not stop halfway.
    bool overwrites_operand;
  };

  // The stage that is to run next.
  std::vector<Step> steps;
  // The tensor whose elements the lowering is waiting for, if it is.
  Dense awaited;
  // Tensors and their canonical forms, to cache once the stage has run.
  std::vector<std::pair<Sparse, Sparse>> canonical_forms;

  // The buffers of all stages so far. Those from `bound_buffers` on have no memory yet.
  std::vector<std::shared_ptr<Buffer>> buffers;
  size_t bound_buffers = 0;
  std::span<const std::shared_ptr<Buffer>> unbound() const {
    return std::span(buffers).subspan(bound_buffers);
  }
  // What each earlier stage measured.
  std::vector<std::vector<int64_t>> measurements;
  // What the lowering found in caches, which other calls may fill between stages.
  std::vector<std::optional<Sparse>> cache_lookups;

  // The operand's buffer that the op may write over, if any.
  Buffer* overwritable = nullptr;
};

}  // namespace tensord

#endif  // TENSORD_KERNELS_OPS_PLAN_H_
