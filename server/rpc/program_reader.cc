#include "server/rpc/program_reader.h"

#include <algorithm>
#include <utility>

#include "absl/functional/overload.h"
#include "codec/status.h"
#include "kernels/core/error.h"
#include "kernels/ops/rules.h"
#include "server/store/handle.h"

namespace tensord {
namespace {

using program::External;
using program::Slot;

// Generous sizes of what a program keeps, and rough nanoseconds for the scheduler.
constexpr int64_t kStepBytes = 512;
constexpr int64_t kSlotBytes = 256;
constexpr int64_t kItemBytes = 32;
constexpr int64_t kStepCost = 1000;
// Memory is counted in installments of at least this size.
constexpr int64_t kUncountedBytes = 64 << 10;
// Parsing a request this short needs no survey.
constexpr size_t kShortRequest = 1024;

template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return Error(Reason::kInvalidArgument, parts...);
}

absl::StatusOr<const OpBinding*> BindingOf(const v1::Step& message) {
  absl::StatusOr<const OpBinding*> binding = FindBinding(message.op());
  if (!binding.ok() || message.request().type_url().empty()) return binding;
  const absl::Status status = CheckTypeUrl(**binding, message.request().type_url());
  return status.ok() ? binding : status;
}

}  // namespace

Task<> ProgramReader::ReadProgram(v1::Program& message) {
  if (message.outputs().empty()) co_return Invalid("outputs is empty; name at least one result");
  CO_RETURN_IF_ERROR(co_await ReadSteps(*message.mutable_steps(), /*loop=*/-1, /*depth=*/0));
  for (const std::string& name : message.outputs()) {
    const std::string field = ItemName("outputs", program_.outputs.size());
    program_.outputs.push_back(Lookup(External::Kind::kInput, name, /*step=*/-1, field, false));
  }
  program_.bytes += message.outputs_size() * kItemBytes;
  if (const int64_t steps = program_.CountStepsRun(); steps > program::kMostStepsRun) {
    co_return Invalid("the program would run ", steps == kMaxInt64 ? "over " : "", steps,
                      " steps, over the limit of ", program::kMostStepsRun,
                      "; repeat fewer times, and call it again");
  }
  program_.FindDrops();
  co_return co_await CountMemory();
}

absl::Status ProgramReader::CheckStepCount() const {
  if (std::ssize(program_.steps) < program::kMostSteps) return absl::OkStatus();
  return Invalid("there are over ", program::kMostSteps,
                 " steps, the limit; use repeat, or split them");
}

Task<> ProgramReader::ReadSteps(Steps& steps, int loop, int depth) {
  if (loop < 0) program_.steps.reserve(std::min<int64_t>(steps.size(), program::kMostSteps));
  for (int position = 0; position < steps.size(); ++position) {
    constexpr int kStepsInTurn = 256;
    if (program_.steps.size() % kStepsInTurn == 0) {
      const int64_t cost = std::min(steps.size() - position, kStepsInTurn) * kStepCost;
      CO_RETURN_IF_ERROR(co_await call_.GoOn(call_.runtime().devices.cpu(), cost));
      CO_RETURN_IF_ERROR(co_await CountMemory());
    }
    CO_RETURN_IF_ERROR(CheckStepCount());
    v1::Step& message = steps[position];
    if (message.has_repeat()) {
      CO_RETURN_IF_ERROR(co_await ReadLoop(message, loop, position, depth));
      continue;
    }
    program::Step step = {.op = &program::RenamingOp(), .loop = loop, .position = position};
    absl::Status status;
    if (message.values().empty()) {
      const absl::StatusOr<const OpBinding*> binding = BindingOf(message);
      if (!binding.ok()) co_return WithContext(program_.PathTo(loop, position), binding.status());
      step.op = &(*binding)->op();
      std::unique_ptr<v1::CallOptions> options;
      status = co_await ReadRequest(**binding, *message.mutable_request(), step, options);
      if (options != nullptr) status.Update(Invalid("a step has no options; give them to Run"));
    } else {
      status = ReadValues(message, step);
    }
    for (const std::string& name : message.results()) {
      if (name.empty()) status.Update(Invalid("results has an empty name"));
      const auto [known, added] = by_name_.try_emplace(name, program_.slot_count);
      step.results.push_back(added ? NewSlot(name) : known->second);
    }
    program_.bytes += kStepBytes + message.results_size() * kItemBytes;
    program_.steps.push_back(std::move(step));
    if (!status.ok())
      co_return WithContext(program_.Label(static_cast<int>(program_.steps.size()) - 1), status);
  }
  co_return absl::OkStatus();
}

absl::Status ProgramReader::ReadValues(const v1::Step& message, program::Step& step) {
  const auto index = static_cast<int>(program_.steps.size());
  std::vector<program::Source> sources;
  for (const std::string& name : message.values()) {
    sources.emplace_back(
        Lookup(External::Kind::kInput, name, index, ItemName("values", sources.size()), false));
  }
  program_.bytes += std::ssize(sources) * kItemBytes;
  step.fields.emplace_back(std::move(sources));
  if (message.op().empty() && !message.has_request()) return absl::OkStatus();
  return Invalid("a step with values has no op or request");
}

Task<> ProgramReader::ReadLoop(v1::Step& message, int parent, int position, int depth) {
  v1::Repeat& repeat = *message.mutable_repeat();
  const auto refuse = [&](const auto&... parts) {
    return Invalid(program_.PathTo(parent, position), ": ", parts...);
  };
  if (!message.op().empty() || message.has_request() || !message.results().empty() ||
      !message.values().empty()) {
    co_return refuse("a step with repeat has no other field");
  }
  if (repeat.times() < 1)
    co_return refuse("repeat.times is ", repeat.times(), "; it must be at least 1");
  if (repeat.steps().empty()) co_return refuse("repeat has no steps");
  if (depth == program::kDeepestLoop) {
    co_return refuse("loops nest over ", program::kDeepestLoop, " deep, the limit");
  }
  const auto loop = static_cast<int>(program_.loops.size());
  program_.loops.push_back(
      {repeat.times(), static_cast<int>(program_.steps.size()), 0, parent, position});
  CO_RETURN_IF_ERROR(co_await ReadSteps(*repeat.mutable_steps(), loop, depth + 1));
  CO_RETURN_IF_ERROR(CheckStepCount());
  const int last = program_.loops[loop].last = static_cast<int>(program_.steps.size());
  program::Step end = {.loop = loop};
  if (!repeat.until().empty()) {
    end.fields.emplace_back(
        program::Source(Lookup(External::Kind::kInput, repeat.until(), last, "until", false)));
  }
  program_.bytes += kStepBytes;
  program_.steps.push_back(std::move(end));
  co_return absl::OkStatus();
}

Task<absl::StatusOr<std::unique_ptr<v1::CallOptions>>> ProgramReader::ReadPipelined(
    v1::Step& message) {
  CO_RETURN_IF_ERROR(CheckStepCount());
  if (message.has_repeat() || !message.values().empty())
    co_return Invalid("a pipeline has only ops; use Run");
  CO_ASSIGN_OR_RETURN(const OpBinding* const binding, BindingOf(message));
  program::Step step = {.op = &binding->op(), .position = static_cast<int>(program_.steps.size())};
  std::unique_ptr<v1::CallOptions> options;
  absl::Status status = co_await ReadRequest(*binding, *message.mutable_request(), step, options);
  if (!by_name_.empty())
    status.Update(Invalid("a pipeline has no refs; use a resident tensor's handle"));
  for (const std::string& handle : message.results()) {
    status.Update(CheckHandle(handle));
    if (!by_handle_.try_emplace(handle, program_.slot_count).second)
      status.Update(HandleInUse(handle));
    step.results.push_back(NewSlot(handle));
  }
  program_.bytes += kStepBytes;
  if (program_.bytes - charged_bytes_ > kUncountedBytes) status.Update(co_await CountMemory());
  if (!status.ok()) co_return WithContext(binding->op().name, status);
  program_.steps.push_back(std::move(step));
  co_return options;
}

Task<> ProgramReader::ReadRequest(const OpBinding& binding, google::protobuf::Any& packed,
                                  program::Step& step, std::unique_ptr<v1::CallOptions>& options) {
  std::unique_ptr<OpBinding::Message>& request = requests_[&binding.prototype()];
  if (request == nullptr) request = binding.NewRequest();
  const bool is_short = packed.value().size() <= kShortRequest;
  Hold parsed;
  // The slower way words the error.
  if (!is_short || !request->ParseFromString(packed.value())) {
    CO_RETURN_IF_ERROR(
        co_await call_.Parse(absl::Cord(std::move(*packed.mutable_value())), *request, parsed));
  }
  if (binding.HasOptions(*request))
    options = std::make_unique<v1::CallOptions>(binding.TakeOptions(*request));
  if (options != nullptr && options->ByteSizeLong() == 0) options = nullptr;
  CO_ASSIGN_OR_RETURN(Hold constants,
                      co_await DecodeOperands(call_, binding, *request, arguments_));
  constants_hold_.Absorb(std::move(constants));
  constant_bytes_ += arguments_.inline_bytes;
  if (!program_.encoding) program_.encoding = arguments_.encoding;
  TakeFields(step);
  if (is_short) co_return absl::OkStatus();
  request = nullptr;
  co_return co_await CountMemory();
}

void ProgramReader::TakeFields(program::Step& step) {
  size_t next_reference = 0;
  step.fields.reserve(arguments_.values.size());
  for (Argument& argument : arguments_.values) {
    std::visit(absl::Overload{[&](Operand& operand) {
                                step.fields.emplace_back(TakeSource(operand, next_reference));
                              },
                              [&](std::vector<Operand>& operands) {
                                std::vector<program::Source> sources;
                                sources.reserve(operands.size());
                                for (Operand& operand : operands)
                                  sources.push_back(TakeSource(operand, next_reference));
                                program_.bytes += std::ssize(sources) * kItemBytes;
                                step.fields.emplace_back(std::move(sources));
                              },
                              [&]<typename T>(T& plain) {
                                if constexpr (requires { plain.size(); })
                                  program_.bytes += std::ssize(plain) * 8;
                                step.fields.emplace_back(std::in_place_type<T>, std::move(plain));
                              }},
               argument);
  }
}

// References come in the order of their places.
program::Source ProgramReader::TakeSource(Operand& operand, size_t& next_reference) {
  const auto step = static_cast<int>(program_.steps.size());
  const auto& references = arguments_.references;
  if (next_reference < references.size() && references[next_reference].place == &operand) {
    const OpArguments::Reference& reference = references[next_reference++];
    return Lookup(reference.is_ref ? External::Kind::kInput : External::Kind::kResident,
                  reference.handle, step, reference.field,
                  reference.role == Parameter::Role::kIndex);
  }
  if (const auto* scalar = std::get_if<Scalar>(&operand)) return *scalar;
  const Slot slot = NewSlot("");
  program_.externals.push_back({.kind = External::Kind::kConstant,
                                .slot = slot,
                                .step = step,
                                .constant = program_.constants.size()});
  program_.constants.push_back(std::move(operand));
  program_.bytes += 4 * static_cast<int64_t>(sizeof(Operand));
  return slot;
}

Slot ProgramReader::NewSlot(std::string name) {
  program_.bytes += kSlotBytes + 3 * std::ssize(name);
  names_.push_back(std::move(name));
  return program_.slot_count++;
}

Slot ProgramReader::Lookup(External::Kind kind, const std::string& name, int step,
                           std::string_view field, bool is_index) {
  Slots& slots = kind == External::Kind::kInput ? by_name_ : by_handle_;
  const auto [known, added] = slots.try_emplace(name, program_.slot_count);
  if (added)
    program_.externals.push_back({kind, NewSlot(name), name, step, std::string(field), is_index});
  return known->second;
}

Task<> ProgramReader::CountMemory() {
  const int64_t uncounted = program_.bytes - charged_bytes_;
  if (uncounted <= kUncountedBytes) co_return absl::OkStatus();
  CO_ASSIGN_OR_RETURN(Hold charge, co_await call_.Charge(uncounted, Growth::kMore));
  charges_.push_back(std::move(charge));
  charged_bytes_ = program_.bytes;
  co_return absl::OkStatus();
}

}  // namespace tensord
