#include "server/rpc/computation.h"

#include <chrono>
#include <utility>

#include "absl/functional/bind_front.h"
#include "absl/status/status_macros.h"
#include "kernels/core/error.h"
#include "server/rpc/merged_run.h"
#include "server/rpc/relocate.h"
#include "server/store/handle.h"

namespace tensord {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::string_view kKeepRemedy = "set options.keep and use Download";

// Rough nanoseconds to store one result, for the scheduler.
constexpr int64_t kKeepCost = 1000;

}  // namespace

absl::Status Computation::CheckOptions() { return WithContext("options", DecodeOptions()); }

Task<> Computation::Run(Routine routine, OpArguments arguments, Hold operands) {
  hold_ = std::move(operands);
  const absl::StatusOr<InlineFormat> format =
      InlineFormat::Of(options_, arguments.encoding.value_or(Encoding::kRaw));
  CO_RETURN_IF_ERROR(WithContext("options", format.status()));
  format_ = *format;
  CO_RETURN_IF_ERROR(co_await Compute(routine, arguments));
  // Results that went to `out` are in the response already.
  if (!options_.out().empty()) co_return absl::OkStatus();
  if (!keep_) {
    CO_RETURN_IF_ERROR(co_await EncodeOutputs());
  }
  if (keep_) {
    CO_RETURN_IF_ERROR(co_await KeepOutputs());
  }
  co_return absl::OkStatus();
}

void Computation::Respond() {
  call_.DiscardIfCancelled(TakeReceipt());
  call_.Respond(result_);
}

absl::Status Computation::DecodeOptions() {
  ABSL_ASSIGN_OR_RETURN(device_, runtime_.devices.Find(options_.device()));
  ABSL_ASSIGN_OR_RETURN(const Priority priority, DecodePriority(options_.priority()));
  call_.set_priority(priority);
  ABSL_ASSIGN_OR_RETURN(lease_, LeaseOf(options_, runtime_));
  keep_ = options_.keep();
  if (keep_ || !options_.out().empty()) {
    ABSL_RETURN_IF_ERROR(call_.CheckMayWrite("ask for the results inline, with keep off"));
  }
  return DecodeHandles();
}

absl::Status Computation::DecodeHandles() {
  const bool has_prefix = !options_.handle_prefix().empty();
  if (options_.handles().empty() && !has_prefix) return absl::OkStatus();
  if (!options_.out().empty() || !(keep_ || options_.keep_if_large())) {
    return Error(Reason::kInvalidArgument, has_prefix ? "handle_prefix" : "handles",
                 " names kept results, so it needs keep or keep_if_large, and no out");
  }
  if (has_prefix) {
    if (options_.handles().empty()) return CheckHandlePrefix(options_.handle_prefix());
    return Error(Reason::kInvalidArgument, "give handles or handle_prefix, not both");
  }
  handles_.assign(options_.handles().begin(), options_.handles().end());
  return call_.store().CheckFree(handles_);
}

// Leaves the results in `outputs_`, or in the targets of `out`.
Task<> Computation::Compute(const Routine& routine, OpArguments& arguments) {
  Claim claim(call_.store());
  CO_RETURN_IF_ERROR(AddUses(arguments, claim));
  if (!claim.empty()) {
    CO_RETURN_IF_ERROR(co_await call_.Acquire(claim));
  }
  CO_RETURN_IF_ERROR(TakeResidents(claim, arguments));
  const Clock::time_point start = Clock::now() - call_.waited();
  CO_ASSIGN_OR_RETURN(OpRun::Outcome outcome, co_await RunClaimed(routine, arguments, claim));
  hold_ = std::move(outcome.hold);
  outputs_ = std::move(outcome.results);
  std::chrono::nanoseconds copy_time = outcome.copy_time;
  result_.set_compute_nanos((Clock::now() - call_.waited() - start - copy_time).count());
  std::vector<Hold> replacements;
  for (size_t i = 0; i < claim.write_count(); ++i) {
    Device& home = runtime_.devices.Holding(claim.Target(i));
    CO_ASSIGN_OR_RETURN(Relocation moved, co_await Relocate(call_, {&outputs_[i], 1}, home));
    copy_time += moved.time;
    replacements.push_back(std::move(moved.hold));
  }
  if (claim.write_count() == 0 && !keep_ && !outcome.device->is_cpu()) {
    CO_ASSIGN_OR_RETURN(Relocation moved, co_await Relocate(call_, outputs_, runtime_.devices.cpu(),
                                                            GrowthToEncode()));
    copy_time += moved.time;
    hold_ = std::move(moved.hold);
  }
  result_.set_device(outcome.device->name());
  result_.set_queue_nanos(call_.waited().count());
  result_.set_copy_nanos(copy_time.count());
  // Even if the call is cancelled by now: a target may have been written in place.
  if (!options_.out().empty())
    claim.Commit(std::move(outputs_), absl::bind_front(&Computation::Describe, this));
  co_return absl::OkStatus();
}

Task<absl::StatusOr<OpRun::Outcome>> Computation::RunClaimed(const Routine& routine,
                                                             OpArguments& arguments,
                                                             const Claim& claim) {
  const bool may_merge = routine.op != nullptr && !arguments.references.empty() &&
                         (options_.merge() || !options_.has_merge()) &&
                         MayMerge(*routine.op, arguments.values);
  if (may_merge) {
    co_return co_await RunMerged(call_, *routine.op, RunOptions(claim), std::move(arguments.values),
                                 std::move(hold_));
  }
  OpRun run(call_, routine, RunOptions(claim));
  co_return co_await run.Run(std::move(arguments.values), std::move(hold_));
}

absl::Status Computation::AddUses(const OpArguments& arguments, Claim& claim) const {
  for (int i = 0; i < options_.out_size(); ++i) {
    const v1::Target& target = options_.out(i);
    claim.AddWrite({absl::StrCat("options.out[", i, "]"), target.handle(), IfVersionOf(target)});
  }
  for (const OpArguments::Reference& reference : arguments.references) {
    if (reference.role == Parameter::Role::kOverwritable && !options_.out().empty() &&
        reference.handle == options_.out(0).handle()) {
      claim.RequestOverwrite();
    }
  }
  return AddReads(arguments, claim);
}

absl::Status Computation::TakeResidents(Claim& claim, OpArguments& arguments) {
  ABSL_RETURN_IF_ERROR(tensord::TakeResidents(claim, runtime_.devices, arguments));
  for (size_t i = 0; i < claim.write_count(); ++i) {
    ABSL_RETURN_IF_ERROR(WithContext("options.out", runtime_.devices.CheckAlive(claim.Target(i))));
  }
  return absl::OkStatus();
}

Growth Computation::GrowthToEncode() const {
  const bool lists = format_.encoding == Encoding::kLists && !keep_ && options_.out().empty();
  return lists ? Growth::kMore : Growth::kLast;
}

OpRun::Options Computation::RunOptions(const Claim& claim) {
  const Device* destination = keep_ ? nullptr : &runtime_.devices.cpu();
  if (claim.write_count() > 0) destination = &runtime_.devices.Holding(claim.Target(0));
  return {.device = device_,
          .destination = destination,
          .execution = {claim.may_overwrite(), options_.allow_tf32()},
          .growth = GrowthToEncode(),
          .check_outputs = [this, &claim](std::span<const Tensor> planned) {
            return CheckDestination(planned, claim);
          }};
}

// Refuses, before they are computed, results that would have nowhere to go.
absl::Status Computation::CheckDestination(std::span<const Tensor> planned, const Claim& claim) {
  if (!options_.out().empty()) return claim.CheckWrites(planned);
  if (!handles_.empty() && handles_.size() != planned.size()) {
    return Error(Reason::kInvalidArgument, "options.handles has ", handles_.size(),
                 " handles, but there are ", planned.size(), " results; give one for each");
  }
  return keep_ ? absl::OkStatus() : CheckInlineSize(format_.LeastBytes(planned));
}

absl::Status Computation::CheckInlineSize(int64_t bytes) {
  if (bytes <= format_.max_bytes) return absl::OkStatus();
  if (call_.grant().read_only) {
    return format_.TooLarge(bytes,
                            "raise max_inline_bytes, since a read-only token cannot keep results");
  }
  keep_ = options_.keep_if_large();
  return keep_ ? absl::OkStatus() : format_.TooLarge(bytes, kKeepRemedy);
}

// Sets `keep_` instead, if they turn out too large.
Task<> Computation::EncodeOutputs() {
  CO_ASSIGN_OR_RETURN(Hold lists, co_await PrepareToEncode(call_, outputs_, format_.encoding));
  for (const Tensor& output : outputs_) {
    EncodeTensor(output, format_.encoding, *result_.add_outputs());
  }
  const auto bytes = static_cast<int64_t>(result_.ByteSizeLong());
  CO_RETURN_IF_ERROR(CheckInlineSize(bytes));
  if (keep_) {
    result_.clear_outputs();
    co_return absl::OkStatus();
  }
  const bool lent = format_.encoding == Encoding::kRaw;
  call_.KeepUntilSent(std::move(lent ? hold_ : lists));
  if (!lent && bytes >= kLargeListBytes) {
    outputs_.clear();
    runtime_.pool.Trim({});
  }
  co_return absl::OkStatus();
}

Task<> Computation::KeepOutputs() {
  CO_RETURN_IF_ERROR(co_await call_.MakeTimeFor(std::ssize(outputs_) * kKeepCost));
  if (!options_.handle_prefix().empty()) {
    CO_ASSIGN_OR_RETURN(handles_, NumberedHandles(options_.handle_prefix(), outputs_.size()));
  }
  // The store counts each result in full, even if a program has given them all the same memory.
  int64_t unreserved = -hold_.bytes();
  for (const Tensor& output : outputs_)
    unreserved += DeviceOf(output) == nullptr ? SizeBytes(output) : 0;
  Hold shared;
  if (outputs_.size() > 1 && unreserved > MemoryPolicy::kTinyBytes) {
    CO_ASSIGN_OR_RETURN(shared, co_await call_.Charge(unreserved, Growth::kLast));
  }
  const auto describe = absl::bind_front(&Computation::Describe, this);
  CO_ASSIGN_OR_RETURN(Store::Receipt receipt,
                      co_await KeepTensors(call_, std::move(outputs_), handles_, lease_, describe));
  // A client with gRPC's default limit would drop this response, and so lose the handles.
  const auto bytes = static_cast<int64_t>(result_.ByteSizeLong());
  if (!options_.has_max_inline_bytes() && bytes > format_.max_bytes) {
    call_.store().Discard(receipt);
    co_return format_.TooLarge(bytes, "ask for fewer results");
  }
  receipt_ = std::move(receipt);
  co_return absl::OkStatus();
}

void Computation::Describe(const Store::Record& record) {
  DescribeRecord(record, runtime_, *result_.add_outputs()->mutable_resident());
}

}  // namespace tensord
