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
    // The operand that it writes over, if any. It must then not stop halfway.
    Buffer* overwritten = nullptr;
    // How many buffers the plan had when the step was added.
    size_t buffers_before = 0;
  };

  // Gives the lowering the elements that it awaits, if it does.
  void Answer(std::vector<int64_t> elements) {
    if (!awaited) return;
    awaited = Dense();
    measurements.push_back(std::move(elements));
  }

  // Readies it for another op, keeping the room of its lists. `steps` must be empty.
  void Reset() {
    buffers.clear();
    bound_buffers = 0;
    measurements.clear();
    cache_lookups.clear();
  }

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
  // It will never run; see Builder::shapes_only.
  bool shapes_only = false;
};

}  // namespace tensord

#endif  // TENSORD_KERNELS_OPS_PLAN_H_
