#include "kernels/cuda/kernels.h"

#include <variant>

#include "kernels/cuda/steps.h"

namespace tensord::cuda {

absl::Status RunPortable(const Context& context, const Primitive& step) {
  if (const auto* map = std::get_if<primitive::Map>(&step)) return Run(context, *map);
  if (const auto* copy = std::get_if<primitive::Copy>(&step)) return Run(context, *copy);
  return absl::InternalError("the step has no portable kernel");
}

int64_t PortableScratchBytes(const Primitive& step, int /*multiprocessors*/) {
  const auto* map = std::get_if<primitive::Map>(&step);
  return map == nullptr ? 0 : ScratchBytes(*map);
}

}  // namespace tensord::cuda
