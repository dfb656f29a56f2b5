#ifndef TENSORD_SERVER_RPC_MERGED_RUN_H_
#define TENSORD_SERVER_RPC_MERGED_RUN_H_

#include <vector>

#include "server/rpc/op_run.h"

namespace tensord {

// Whether the op can merge, and its shared operand is large enough for that to pay.
bool MayMerge(const Op& op, std::span<const Argument> arguments);

// OpRun::Run for such a call, in one pass with the calls like it that wait at the same time.
Task<absl::StatusOr<OpRun::Outcome>> RunMerged(Call& call, const Op& op, OpRun::Options options,
                                               std::vector<Argument> arguments, Hold operands);

}  // namespace tensord

#endif  // TENSORD_SERVER_RPC_MERGED_RUN_H_
