#include "kernels/ops/op.h"

#include <algorithm>
#include <iterator>

#include "kernels/ops/row.h"

namespace tensord {

std::span<const Op> AllOps() {
  static const auto* const kOps = [] {
    auto* ops = new std::vector<Op>;
    for (auto family : {IndexingOps, BroadcastOps, DataFlowOps, ProductOps, SparseOps,
                        ElementwiseOps, SearchOps}) {
      std::ranges::move(family(), std::back_inserter(*ops));
    }
    return ops;
  }();
  return *kOps;
}

const Op* FindOp(std::string_view name) {
  const std::span<const Op> ops = AllOps();
  const auto op = std::ranges::find(ops, name, &Op::name);
  return op == ops.end() ? nullptr : &*op;
}

}  // namespace tensord
