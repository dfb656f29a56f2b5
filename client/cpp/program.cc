#include "client/cpp/program.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "client/cpp/internal/messages.h"
#include "client/cpp/internal/program_state.h"
#include "kernels/core/error.h"

namespace tensord::inline client {
namespace {

// Results' names start with it, so inputs' may not.
constexpr std::string_view kResultMark = "%";

}  // namespace

ProgramState::ProgramState(v1::Program program, std::vector<std::string> input_names,
                           std::vector<Resident> held, std::string program_id)
    : message(std::move(program)),
      inputs(std::move(input_names)),
      residents(std::move(held)),
      id(std::move(program_id)),
      output_count(absl::StrCat(message.outputs_size())) {
  for (const std::string& name : inputs) parameters.push_back({name, ParameterType::kTensor, true});
  schema = {.name = "Run",
            .snake_name = "run",
            .method = "/tensord.v1.ProgramService/Run",
            .returns_list = true,
            .parameters = parameters,
            .result_count = output_count,
            .program = this};
}

const OpSchema& Program::schema() const { return state_->schema; }
const std::string& Program::id() const { return state_->id; }

struct ProgramBuilder::Draft {
  v1::Program message;
  // Where the next step goes.
  google::protobuf::RepeatedPtrField<v1::Step>* steps = message.mutable_steps();
  std::vector<std::string> inputs;
  std::vector<Resident> residents;
  int64_t names = 0;
};

ProgramBuilder::ProgramBuilder() : draft_(std::make_unique<Draft>()) {}
ProgramBuilder::~ProgramBuilder() = default;

Value ProgramBuilder::Input(std::string name) {
  if (name.empty() || name.starts_with(kResultMark)) {
    status_.Update(Error(Reason::kInvalidArgument,
                         "an input's name must not be empty, or start with ", kResultMark));
  }
  if (std::ranges::count(draft_->inputs, name) == 0) draft_->inputs.push_back(name);
  return StandIn{std::move(name), id_};
}

ProgramBuilder::Values ProgramBuilder::NewNames(size_t count) {
  Values values;
  while (values.size() < count)
    values.emplace_back(StandIn{absl::StrCat(kResultMark, draft_->names++), id_});
  return values;
}

absl::StatusOr<std::string> ProgramBuilder::NameOf(const Value& value,
                                                   std::string_view role) const {
  if (value.stand_in() != nullptr && value.stand_in()->maker == id_) return value.stand_in()->name;
  return Error(Reason::kInvalidArgument, role, " must be an input or a result of this program");
}

absl::StatusOr<ProgramBuilder::Values> ProgramBuilder::AddStep(const OpSchema& op,
                                                               Arguments arguments,
                                                               const CallOptions& options,
                                                               int64_t results) {
  v1::Step& step = *draft_->steps->Add();
  ABSL_RETURN_IF_ERROR(EncodeStep(op, arguments, options, id_, /*as_refs=*/true, step));
  for (Argument& argument : arguments) {
    for (const Value& value : OperandsIn(argument)) {
      if (value.resident() != nullptr) draft_->residents.push_back(*value.resident());
    }
  }
  Values values = NewNames(results);
  for (const Value& value : values) step.add_results(value.stand_in()->name);
  return values;
}

void ProgramBuilder::Assign(const Values& to, const Values& from) {
  if (to.size() != from.size() || to.empty()) {
    status_.Update(Error(Reason::kInvalidArgument, "a loop has ", to.size(),
                         " values in its state, and its body gives ", from.size(),
                         "; they must be equally many, and at least one"));
    return;
  }
  v1::Step& step = *draft_->steps->Add();
  for (size_t i = 0; i < to.size(); ++i) {
    const absl::StatusOr<std::string> name = NameOf(from[i], "a loop's state");
    status_.Update(name.status());
    step.add_values(name.value_or(""));
    step.add_results(to[i].stand_in()->name);
  }
}

ProgramBuilder::Values ProgramBuilder::Loop(int64_t times, const Values& state,
                                            absl::FunctionRef<Round(const Values&)> body) {
  if (times == 0) return state;
  Values carried = NewNames(state.size());
  Assign(carried, state);
  v1::Repeat& repeat = *draft_->steps->Add()->mutable_repeat();
  repeat.set_times(times);
  auto* const outer = std::exchange(draft_->steps, repeat.mutable_steps());
  const Round round = body(carried);
  if (!round.done.empty()) {
    // It may be a part of the state, which is about to change.
    const Values done = NewNames(1);
    Assign(done, {round.done});
    repeat.set_until(done[0].stand_in()->name);
  }
  Assign(carried, round.state);
  draft_->steps = outer;
  return carried;
}

absl::StatusOr<Program> ProgramBuilder::Build(const Values& outputs) const {
  ABSL_RETURN_IF_ERROR(status_);
  v1::Program message = draft_->message;
  for (const Value& output : outputs) {
    ABSL_ASSIGN_OR_RETURN(*message.add_outputs(), NameOf(output, "an output"));
  }
  return Program(
      std::make_shared<ProgramState>(std::move(message), draft_->inputs, draft_->residents));
}

}  // namespace tensord::inline client
