#ifndef TENSORD_SERVER_PROGRAM_FUSION_H_
#define TENSORD_SERVER_PROGRAM_FUSION_H_

#include <memory>
#include <optional>
#include <vector>

#include "kernels/ops/plan.h"

namespace tensord::program {

// The primitives of consecutive ops, none of which writes over an operand.
struct Window {
  struct Entry {
    // Left out once it is fused away.
    std::optional<Primitive> primitive;
    // The step of the program that it comes from.
    int origin;
    // How many of `buffers` must have memory by the time it runs.
    size_t buffers_before;
    // It alone writes all of one buffer, from tensors that no later primitive changes.
    bool movable = false;
  };

  // Moves the stage that `plan` holds to the end. `finished` says that it is the op's last.
  void Append(Plan& plan, int origin, bool finished);

  std::vector<Entry> entries;
  std::vector<std::shared_ptr<Buffer>> buffers;
};

// Has elementwise primitives compute their operands, or read through the views that those are, in
// place of storing them; and removes those whose results nobody reads. A result counts as read for
// as long as anything outside the window holds its buffer.
void Fuse(Window& window);

}  // namespace tensord::program

#endif  // TENSORD_SERVER_PROGRAM_FUSION_H_
