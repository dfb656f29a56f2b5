#include "client/cli/bench/workload.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/time/clock.h"
#include "client/cli/command_line.h"
#include "client/cli/errors.h"

namespace tensord::cli::bench {
namespace {

// The kernel's share of this client's own traffic shows as other work, so a little is usual.
constexpr double kDisturbingShare = 0.15;
// The system counts processor time in ticks of 10 ms.
constexpr double kLeastProcessorSeconds = 0.2;

// `visit` gets names such as "x" and "tensors[1]". Plain numbers are left out.
absl::Status ForEachTensor(Arguments& arguments,
                           absl::FunctionRef<absl::Status(const std::string&, Value&)> visit) {
  for (Argument& argument : arguments) {
    const auto apply = [&](const std::string& name, Value& value) {
      if (value.scalar() != nullptr) return absl::OkStatus();
      return WithContext(FlagOf(argument.name), visit(name, value));
    };
    if (auto* value = std::get_if<Value>(&argument.value)) {
      ABSL_RETURN_IF_ERROR(apply(std::string(argument.name), *value));
    } else if (auto* list = std::get_if<std::vector<Value>>(&argument.value)) {
      for (size_t i = 0; i < list->size(); ++i) {
        ABSL_RETURN_IF_ERROR(apply(absl::StrCat(argument.name, "[", i, "]"), (*list)[i]));
      }
    }
  }
  return absl::OkStatus();
}

// Asks for operands that go with the given ones, which are resident.
absl::Status FitRecipe(const Connection& server, const CallOptions& options,
                       OperandRecipe& recipe) {
  for (const Argument& argument : recipe.arguments) {
    if (const auto* list = std::get_if<std::vector<Value>>(&argument.value)) {
      recipe.list_length = std::ssize(*list);
    }
  }
  return ForEachTensor(recipe.arguments, [&](const std::string& name, Value& value) {
    const absl::StatusOr<ResidentInfo> given = server.Describe(value.resident()->handle(), options);
    if (!given.ok()) return given.status();
    recipe.shapes[name] = given->shape;
    // Integers may be indices.
    if (!recipe.dtype && KindOf(given->dtype) >= Kind::kFloat) recipe.dtype = given->dtype;
    if (given->storage != Storage::kDense && !recipe.size && !recipe.density) {
      recipe.size = std::max<int64_t>(given->nnz, 1);
    }
    return absl::OkStatus();
  });
}

// Each input that a program lacks is made as the operand of a unary op would be.
absl::StatusOr<Arguments> MakeInputs(const Connection& server, const OpSchema& program,
                                     const OperandRecipe& recipe, const CallOptions& options) {
  for (const auto& [name, shape] : recipe.shapes) {
    if (std::ranges::count(program.parameters, name, &ParameterSchema::name) > 0) continue;
    return Error(Reason::kInvalidArgument, "--shape names ", name,
                 ", which is not an input of the program");
  }
  Arguments inputs = recipe.arguments;
  for (const ParameterSchema& input : program.parameters) {
    if (std::ranges::count(inputs, input.name, &Argument::name) > 0) continue;
    OperandRecipe own = {
        .size = recipe.size, .dtype = recipe.dtype, .seed = recipe.seed + inputs.size()};
    const auto shape = recipe.shapes.find(std::string(input.name));
    if (shape != recipe.shapes.end()) own.shapes["x"] = shape->second;
    ABSL_ASSIGN_OR_RETURN(const Arguments made, server.MakeOperands("Flip", own, options));
    inputs.push_back({input.name, made.front().value});
  }
  return inputs;
}

Outcome OutcomeOf(const absl::StatusOr<CallResult>& result) {
  if (!result.ok()) {
    const std::string reason = ReasonOf(result.status());
    return {reason.empty() ? absl::StatusCodeToString(result.status().code()) : reason};
  }
  return {"", absl::ToDoubleNanoseconds(result->queue_time),
          absl::ToDoubleNanoseconds(result->copy_time),
          absl::ToDoubleNanoseconds(result->compute_time)};
}

// Tensors that are too large for one message may each travel in a call of their own.
int64_t MostTransfers(std::span<const Value> tensors) {
  constexpr int64_t kFramingBytes = 512;
  int64_t bytes = 0;
  for (const Value& tensor : tensors) {
    if (tensor.dense() != nullptr) bytes += tensor.dense()->size_bytes() + kFramingBytes;
    if (tensor.sparse() != nullptr) bytes += tensor.sparse()->size_bytes() + kFramingBytes;
  }
  return bytes > ClientOptions().max_inline_bytes ? std::ssize(tensors) : 0;
}

// Sends the requests of one load.
class Sender {
 public:
  Sender(const Connection& server, const OpSchema& op, const Arguments& arguments,
         const CallOptions& options, int64_t slots)
      : server_(server), op_(op), arguments_(arguments), slots_(slots, options) {}

  void Send(int64_t slot, std::function<void(const Outcome&)> done) {
    server_.CallAsync(op_, arguments_, slots_[slot])
        .OnDone([this, slot, done = std::move(done)](absl::StatusOr<CallResult> result) {
          const Outcome outcome = OutcomeOf(result);
          Take(slots_[slot], std::move(result));
          done(outcome);
        });
  }

  const absl::Status& first_error() const { return first_error_; }
  int64_t downloads() const { return downloads_; }

 private:
  // A slot overwrites its first results from then on, so no release travels between requests, and
  // the server never holds more results than there are slots.
  void Take(CallOptions& slot, absl::StatusOr<CallResult> result) {
    const std::scoped_lock lock(mutex_);
    first_error_.Update(result.status());
    if (!result.ok()) return;
    const CallResult answer = *std::move(result);
    downloads_ = MostTransfers(answer.outputs);
    if (!slot.keep.value_or(false)) return;
    for (const Value& output : answer.outputs) {
      if (output.resident() != nullptr) slot.out.push_back({*output.resident()});
    }
    slot.keep = false;
    slot.lease.reset();
  }

  const Connection& server_;
  const OpSchema& op_;
  const Arguments& arguments_;
  std::vector<CallOptions> slots_;
  std::mutex mutex_;
  absl::Status first_error_;
  int64_t downloads_ = 0;
};

// This client may share the server's machine, so its own processor time never counts as others'.
BenchmarkResult::Interference OthersBetween(const ServerActivity& before,
                                            const ServerActivity& after, int64_t own_calls,
                                            double own_seconds) {
  BenchmarkResult::Interference others = {
      .other_calls = std::max<int64_t>(after.calls - before.calls - own_calls, 0) +
                     std::min(before.running_calls, after.running_calls)};
  const double total = after.processor_seconds.value_or(0) - before.processor_seconds.value_or(0);
  if (total >= kLeastProcessorSeconds && before.other_process_seconds &&
      after.other_process_seconds) {
    const double taken = *after.other_process_seconds - *before.other_process_seconds - own_seconds;
    others.other_process_share = std::clamp(taken / total, 0.0, 1.0);
  }
  others.disturbed =
      others.other_calls > 0 || others.other_process_share.value_or(0) > kDisturbingShare;
  return others;
}

}  // namespace

bool LacksOperands(const OpSchema& op, const Arguments& given) {
  return std::ranges::any_of(op.parameters, [&](const ParameterSchema& parameter) {
    return IsOperand(parameter) && parameter.required &&
           std::ranges::count(given, parameter.name, &Argument::name) == 0;
  });
}

absl::StatusOr<Workload> Workload::Create(const Connection& server, const OpSchema& op,
                                          OperandRecipe recipe, const CallOptions& options) {
  Workload workload(server, op, options);
  workload.inline_ = recipe.arguments;
  ABSL_RETURN_IF_ERROR(
      ForEachTensor(recipe.arguments, [&](const std::string&, Value& value) -> absl::Status {
        if (value.resident() != nullptr) return absl::OkStatus();
        ABSL_ASSIGN_OR_RETURN(value, server.Put(value, options));
        return absl::OkStatus();
      }));
  workload.resident_ = recipe.arguments;
  if (!LacksOperands(op, recipe.arguments)) return workload;
  ABSL_RETURN_IF_ERROR(FitRecipe(server, options, recipe));
  ABSL_ASSIGN_OR_RETURN(workload.resident_, op.program != nullptr
                                                ? MakeInputs(server, op, recipe, options)
                                                : server.MakeOperands(op.name, recipe, options));
  for (const Argument& argument : workload.resident_) {
    if (std::ranges::count(workload.inline_, argument.name, &Argument::name) == 0) {
      workload.inline_.push_back(argument);
    }
  }
  return workload;
}

absl::StatusOr<BenchmarkResult> Workload::TimeOnDevice(const BenchmarkLimits& limits) const {
  return server_.Benchmark(*op_, resident_, limits, options_);
}

absl::Status Workload::PrepareInline(absl::Duration patience) {
  const absl::Time deadline = absl::Now() + std::min(patience, options_.timeout);
  const auto in_time = [&] {
    return CallOptions{.device = options_.device,
                       .keep = false,
                       .allow_tf32 = options_.allow_tf32,
                       .timeout = deadline - absl::Now(),
                       .stop = options_.stop};
  };
  ABSL_RETURN_IF_ERROR(
      ForEachTensor(inline_, [&](const std::string&, Value& value) -> absl::Status {
        ABSL_ASSIGN_OR_RETURN(value, server_.Get(value, in_time()));
        return absl::OkStatus();
      }));
  return server_.Call(*op_, inline_, in_time()).status();
}

absl::StatusOr<LoadResult> Workload::Load(const LoadPlan& plan,
                                          absl::Duration request_timeout) const {
  const bool resident = plan.level.operands == "resident";
  Arguments arguments = resident ? resident_ : inline_;
  CallOptions options = options_;
  options.keep = resident;
  options.timeout = request_timeout;
  if (!resident) options.lease.reset();
  Sender sender(server_, *op_, arguments, options,
                std::max(plan.level.concurrency, plan.max_outstanding));

  ABSL_ASSIGN_OR_RETURN(const ServerActivity before, server_.ReadActivity(options_));
  LoadRun run = RunLoad(plan, [&](int64_t slot, std::function<void(const Outcome&)> done) {
    sender.Send(slot, std::move(done));
  });
  if (run.result.answered == 0 && !sender.first_error().ok()) return sender.first_error();

  // The figures stand even if the server has just gone.
  options.timeout = absl::Seconds(3);
  const absl::StatusOr<ServerActivity> after = server_.ReadActivity(options);
  if (!after.ok()) return std::move(run.result);
  int64_t calls_per_request = 1;
  if (!resident) {
    std::vector<Value> operands;
    ABSL_RETURN_IF_ERROR(ForEachTensor(arguments, [&](const std::string&, Value& operand) {
      operands.push_back(operand);
      return absl::OkStatus();
    }));
    calls_per_request += MostTransfers(operands) + sender.downloads();
  }
  run.result.interference =
      OthersBetween(before, *after, run.requests_sent * calls_per_request, run.client_seconds);
  return std::move(run.result);
}

}  // namespace tensord::cli::bench
