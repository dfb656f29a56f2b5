#include "server/rpc/pipeline_batch.h"

#include <algorithm>
#include <utility>

#include "kernels/core/error.h"
#include "kernels/ops/rules.h"
#include "server/program/program_planner.h"
#include "server/rpc/computation.h"

namespace tensord {
namespace {

using program::External;
using program::Slot;

// Rough nanoseconds, for the scheduler.
constexpr int64_t kStepCost = 1500;
constexpr int kStepsInTurn = 256;

absl::Status CheckStepOptions(const v1::CallOptions& options, const v1::Step& step) {
  if (options.keep() || options.keep_if_large() || !options.handles().empty() ||
      !options.handle_prefix().empty()) {
    return Error(Reason::kInvalidArgument, step.op(),
                 ": options: a pipeline keeps every result; give its handle in results");
  }
  if (options.out().empty() || step.results().empty()) return absl::OkStatus();
  return Error(Reason::kInvalidArgument, step.op(), ": a step with options.out has no results");
}

}  // namespace

Unkept::~Unkept() {
  Store::Receipt receipt;
  for (auto& [handle, entry] : entries_) receipt.push_back(std::move(entry));
  store_.Discard(receipt);
}

void Unkept::Add(std::span<const std::string> handles, Store::Receipt receipt) {
  store_.SuspendLeases(receipt, true);
  for (size_t i = 0; i < receipt.size(); ++i) entries_[handles[i]] = std::move(receipt[i]);
  if (entries_.size() < next_pruning_) return;
  absl::erase_if(entries_, [](const auto& entry) { return entry.second.expired(); });
  next_pruning_ = std::max(next_pruning_, 2 * entries_.size());
}

void Unkept::Forget(std::string_view handle) {
  if (auto node = entries_.extract(handle)) store_.SuspendLeases({std::move(node.mapped())}, false);
}

Task<> PipelineBatch::Run() {
  // The steps before one that cannot be read still run.
  const absl::Status unreadable = co_await ReadSteps();
  FindLastReads();
  while (done_ < std::ssize(options_)) {
    const auto has_options = [](const auto& options) { return options != nullptr; };
    const auto next = std::find_if(options_.begin() + done_, options_.end(), has_options);
    CO_RETURN_IF_ERROR(
        co_await RunOrSplit(std::max(static_cast<int>(next - options_.begin()), done_ + 1)));
  }
  co_return unreadable;
}

Task<> PipelineBatch::ReadSteps() {
  for (v1::Step& step : *message_.mutable_steps()) {
    if (const auto read = static_cast<int>(options_.size()); read % kStepsInTurn == 0) {
      const int64_t cost = std::min(message_.steps_size() - read, kStepsInTurn) * kStepCost;
      CO_RETURN_IF_ERROR(co_await call_.GoOn(call_.runtime().devices.cpu(), cost));
    }
    CO_ASSIGN_OR_RETURN(std::unique_ptr<v1::CallOptions> options,
                        co_await reader_.ReadPipelined(step));
    if (options != nullptr) {
      CO_RETURN_IF_ERROR(CheckStepOptions(*options, step));
    }
    if (step.results().empty() && (options == nullptr || options->out().empty())) {
      co_return Error(Reason::kInvalidArgument, step.op(),
                      ": results is empty; give a handle for each");
    }
    options_.push_back(std::move(options));
  }
  co_return absl::OkStatus();
}

void PipelineBatch::FindLastReads() {
  program::Program& all = reader_.program();
  uses_.resize(all.slot_count);
  const auto mark = [&](const auto& handles, bool transient) {
    for (const std::string& handle : handles) {
      if (const std::optional<Slot> slot = reader_.FindHandle(handle))
        uses_[*slot].transient = transient;
    }
  };
  mark(message_.release(), true);
  mark(message_.fetch(), false);
  mark(message_.describe(), false);
  for (const External& external : all.externals) {
    uses_[external.slot].stored = external.kind == External::Kind::kResident;
    if (external.kind == External::Kind::kConstant)
      uses_[external.slot].constant = &all.constants[external.constant];
  }
  for (int index = 0; index < std::ssize(options_); ++index) {
    const auto note = [&](Slot slot) { uses_[slot].last = index; };
    all.steps[index].ForEachRead(note);
    std::ranges::for_each(all.steps[index].results, note);
    if (options_[index] == nullptr) continue;
    for (const v1::Target& target : options_[index]->out()) {
      if (const std::optional<Slot> slot = reader_.FindHandle(target.handle())) note(*slot);
    }
  }
}

// A program that fails changes nothing, so halving it finds the step to blame, and runs those
// before.
Task<> PipelineBatch::RunOrSplit(int end) {
  const int begin = done_;
  CO_RETURN_IF_ERROR(co_await call_.GoOn(call_.runtime().devices.cpu(), (end - begin) * kStepCost));
  if (end - begin == 1) {
    CO_RETURN_IF_ERROR(co_await RunAlone());
  } else if (const absl::Status status = co_await RunFused(end); !status.ok()) {
    CO_RETURN_IF_ERROR(co_await RunOrSplit((begin + end) / 2));
    co_return co_await RunOrSplit(end);
  }
  done_ = end;
  ReleaseSpent(begin);
  co_return absl::OkStatus();
}

Task<> PipelineBatch::RunFused(int end) {
  const std::vector<program::Step>& all = reader_.program().steps;
  program::Program part = {.steps = {all.begin() + done_, all.begin() + end}};
  v1::CallOptions options = CommonOptions();
  std::vector<Slot> sources;
  std::vector<std::string> unstored;
  const auto renumber = [&](Slot& slot) {
    Use& use = uses_[slot];
    if (use.fused < 0) {
      use.fused = part.slot_count++;
      sources.push_back(slot);
    }
    slot = use.fused;
  };
  for (program::Step& step : part.steps) {
    step.ForEachRead([&](Slot& slot) {
      if (uses_[slot].fused < 0) part.externals.push_back({.slot = part.slot_count});
      renumber(slot);
    });
    for (Slot& slot : step.results) {
      if (!uses_[slot].transient || uses_[slot].last >= end) {
        part.outputs.push_back(part.slot_count);
        options.add_handles(reader_.NameOf(slot));
      } else {
        unstored.push_back(reader_.NameOf(slot));
      }
      renumber(slot);
    }
  }
  for (Slot slot : sources) uses_[slot].fused = -1;
  CO_RETURN_IF_ERROR(call_.store().CheckFree(unstored));
  part.FindDrops();

  OpArguments arguments;
  arguments.values.resize(part.externals.size());
  for (size_t i = 0; i < part.externals.size(); ++i) {
    const Slot slot = sources[part.externals[i].slot];
    Operand& place = arguments.values[i].emplace<Operand>();
    if (uses_[slot].constant != nullptr) {
      place = *uses_[slot].constant;
    } else {
      arguments.references.emplace_back("", reader_.NameOf(slot), &place);
    }
  }
  CO_RETURN_IF_ERROR(co_await Compute(program::RoutineOf("Pipeline", part), std::move(arguments),
                                      std::move(options)));
  for (Slot output : part.outputs) uses_[sources[output]].stored = true;
  co_return absl::OkStatus();
}

// As its own RPC would run, so that it may write in place, or merge with other calls.
Task<> PipelineBatch::RunAlone() {
  const program::Step& step = reader_.program().steps[done_];
  OpArguments arguments;
  program::BindArguments(step, [&](Slot slot) { return uses_[slot].constant; }, arguments.values);
  for (size_t i = 0; i < step.fields.size(); ++i) {
    const Parameter& parameter = step.op->parameters[i];
    const auto refer = [&](const program::Source& source, std::string field, Operand& place) {
      const Slot* slot = std::get_if<Slot>(&source);
      if (slot == nullptr || uses_[*slot].constant != nullptr) return;
      arguments.references.emplace_back(std::move(field), reader_.NameOf(*slot), &place,
                                        parameter.role);
    };
    if (const auto* one = std::get_if<program::Source>(&step.fields[i])) {
      refer(*one, std::string(parameter.name), std::get<Operand>(arguments.values[i]));
    } else if (const auto* list = std::get_if<std::vector<program::Source>>(&step.fields[i])) {
      auto& places = std::get<std::vector<Operand>>(arguments.values[i]);
      for (size_t item = 0; item < places.size(); ++item) {
        refer((*list)[item], ItemName(parameter.name, item), places[item]);
      }
    }
  }
  v1::CallOptions options = CommonOptions();
  if (options_[done_] != nullptr) options.MergeFrom(*options_[done_]);
  for (Slot slot : step.results) options.add_handles(reader_.NameOf(slot));
  const absl::Status status = co_await Compute(*step.op, std::move(arguments), std::move(options));
  if (!status.ok()) co_return StartingWith(step.op->name, status);
  for (Slot slot : step.results) uses_[slot].stored = true;
  co_return absl::OkStatus();
}

Task<> PipelineBatch::Compute(Routine routine, OpArguments arguments, v1::CallOptions options) {
  const std::vector<std::string> handles(options.handles().begin(), options.handles().end());
  options.set_keep(options.out().empty());
  // Its response is not sent.
  options.set_max_inline_bytes(kMaxInt64);
  Computation computation(call_, std::move(options));
  CO_RETURN_IF_ERROR(computation.CheckOptions());
  CO_RETURN_IF_ERROR(co_await computation.Run(std::move(routine), std::move(arguments), {}));
  unkept_.Add(handles, computation.TakeReceipt());
  co_return absl::OkStatus();
}

// Frees what the message releases as soon as its steps are done with it.
void PipelineBatch::ReleaseSpent(int begin) {
  const auto release = [&](Slot slot) {
    Use& use = uses_[slot];
    if (use.transient && use.last < done_ && std::exchange(use.stored, false)) {
      call_.store().Release(reader_.NameOf(slot));
    }
  };
  for (program::Step& step : std::span(reader_.program().steps).subspan(begin, done_ - begin)) {
    step.ForEachRead(release);
    std::ranges::for_each(step.results, release);
  }
}

v1::CallOptions PipelineBatch::CommonOptions() const {
  const v1::CallOptions& given = message_.options();
  v1::CallOptions options;
  options.set_device(given.device());
  options.set_priority(given.priority());
  options.set_allow_tf32(given.allow_tf32());
  if (given.has_lease_seconds()) options.set_lease_seconds(given.lease_seconds());
  if (given.has_merge()) options.set_merge(given.merge());
  return options;
}

}  // namespace tensord
