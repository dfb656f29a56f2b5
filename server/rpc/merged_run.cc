#include "server/rpc/merged_run.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "kernels/core/error.h"
#include "kernels/ops/row.h"

namespace tensord {
namespace {

using Clock = std::chrono::steady_clock;
using Role = MergeQueues::Member::Role;

// A pass over a smaller operand takes less than gathering the calls that could share it.
constexpr int64_t kLeastMergedElements = int64_t{1} << 20;

struct Member : MergeQueues::Member {
  std::span<const Argument> arguments;
  // What its leader leaves for it, without a hold.
  OpRun::Outcome outcome;
  std::chrono::nanoseconds pass_time{};
};

// A bad call must fail alone.
absl::Status Check(const Op& op, const OpRun::Options& options, std::vector<Argument> arguments) {
  Execution execution(op, std::move(arguments));
  ABSL_RETURN_IF_ERROR(execution.Plan());
  return options.check_outputs(*execution.planned_outputs());
}

MergeQueues::Kind KindOf(const Call& call, const Op& op, const OpRun::Options& options,
                         std::span<const Argument> arguments, const Merging::Offer& offer) {
  const auto address = [](const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); };
  MergeQueues::Kind kind = {address(&op), address(options.device),
                            static_cast<uintptr_t>(offer.kind),
                            static_cast<uintptr_t>(call.priority()), options.execution.allow_tf32};
  for (size_t position : op.merging->shared) {
    kind.push_back(address(DenseIn(arguments[position]).buffer().get()));
  }
  return kind;
}

// Runs the leader's call and those of `others` as one, and leaves each of them its results.
Task<absl::StatusOr<OpRun::Outcome>> RunPass(Call& call, const Op& op, OpRun::Options options,
                                             std::vector<Argument> arguments,
                                             std::span<MergeQueues::Member* const> others) {
  const size_t count = arguments.size();
  for (MergeQueues::Member* other : others) {
    const std::span<const Argument> own = static_cast<Member*>(other)->arguments;
    arguments.insert(arguments.end(), own.begin(), own.end());
    for (size_t position : op.merging->shared) arguments[arguments.size() - count + position] = {};
  }
  options.check_outputs = nullptr;
  const Op together = {.name = op.name, .dtypes = op.dtypes, .lower = op.merging->lower};
  OpRun run(call, together, std::move(options));
  const Clock::time_point start = Clock::now() - call.waited();
  CO_ASSIGN_OR_RETURN(OpRun::Outcome outcome, co_await run.Run(std::move(arguments)));
  const std::chrono::nanoseconds time = Clock::now() - call.waited() - start;

  std::vector<Tensor>& results = outcome.results;
  const int64_t each = std::ssize(results) / (std::ssize(others) + 1);
  auto next = std::make_move_iterator(results.begin() + each);
  for (MergeQueues::Member* other : others) {
    auto& member = *static_cast<Member*>(other);
    member.outcome = {{}, {next, next + each}, outcome.device, outcome.copy_time};
    member.pass_time = time;
    next += each;
  }
  results.resize(each);
  outcome.hold.Resize(std::min(outcome.hold.bytes(), FootprintOn(*outcome.device, results)));
  co_return outcome;
}

}  // namespace

bool MayMerge(const Op& op, std::span<const Argument> arguments) {
  if (op.merging == nullptr) return false;
  const auto* shared =
      std::get_if<Dense>(std::get_if<Operand>(&arguments[op.merging->shared.front()]));
  return shared != nullptr && shared->size() >= kLeastMergedElements;
}

Task<absl::StatusOr<OpRun::Outcome>> RunMerged(Call& call, const Op& op, OpRun::Options options,
                                               std::vector<Argument> arguments, Hold operands) {
  CO_RETURN_IF_ERROR(Check(op, options, arguments));
  OpRun alone(call, op, options);
  const std::optional<Merging::Offer> offer = op.merging->offer(arguments);
  if (!offer) co_return co_await alone.Run(std::move(arguments), std::move(operands));

  MergeQueues& queues = call.runtime().merge_queues;
  const MergeQueues::Kind kind = KindOf(call, op, options, arguments, *offer);
  Member self = {{offer->weight, &call.cancellation()}, arguments};
  const auto join = [&](absl::AnyInvocable<void()> wake) {
    self.wake = std::move(wake);
    return queues.Join(kind, self);
  };
  CO_RETURN_IF_ERROR(co_await call.WaitForOthers(join));
  if (self.role == Role::kServed) {
    call.NoteWorkByOthers(self.pass_time);
    self.outcome.hold =
        call.Adopt(*self.outcome.device, FootprintOn(*self.outcome.device, self.outcome.results));
    co_return std::move(self.outcome);
  }
  if (self.role == Role::kLeader) {
    const std::vector<MergeQueues::Member*> others =
        queues.Gather(kind, offer->capacity - offer->weight);
    // Unless the pass ends well or fails by itself, another member leads it again.
    Role verdict = Role::kLeader;
    const absl::Cleanup finish = [&] { queues.Finish(kind, others, verdict); };
    if (others.empty()) co_return co_await alone.Run(std::move(arguments), std::move(operands));
    absl::StatusOr<OpRun::Outcome> outcome = co_await RunPass(call, op, options, arguments, others);
    if (outcome.ok()) verdict = Role::kServed;
    if (outcome.ok() || call.cancellation().cancelled()) co_return outcome;
    // There may be room for one call at a time.
    verdict = Role::kAlone;
  }
  co_return co_await alone.Run(std::move(arguments), std::move(operands));
}

}  // namespace tensord
