#include "kernels/cuda/kernels.h"

#include <variant>

#include "kernels/cuda/steps.h"

namespace tensord::cuda {

absl::Status RunPortable(const Context& context, const Primitive& step) {
  const auto run = [&](const auto& p) {
    if constexpr (requires { Run(context, p); }) {
      return Run(context, p);
    } else {
      return absl::InternalError("the step has no portable kernel");
    }
  };
  return std::visit(run, step);
}

int64_t PortableScratchBytes(const Primitive& step, int /*multiprocessors*/) {
  const auto measure = [](const auto& p) -> int64_t {
    if constexpr (requires { ScratchBytes(p); }) return ScratchBytes(p);
    return 0;
  };
  return std::visit(measure, step);
}

}  // namespace tensord::cuda
