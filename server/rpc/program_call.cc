#include "server/rpc/program_call.h"

#include "absl/status/status_macros.h"
#include "codec/status.h"
#include "kernels/core/error.h"
#include "server/program/program_planner.h"

namespace tensord {
namespace {

using program::External;
using program::Program;
using Inputs = google::protobuf::Map<std::string, v1::Tensor>;

// About what a call keeps for each of a program's externals.
constexpr int64_t kExternalBytes = 1024;

absl::Status BindInput(const Program& program, const External& external, const Inputs& inputs,
                       MemoryPool& pool, Operand& place, OpArguments& arguments) {
  const auto given = inputs.find(external.name);
  if (given == inputs.end()) {
    return Error(Reason::kInvalidArgument, program.Label(external), ": ", Quoted(external.name),
                 " is neither among the inputs nor the result of an earlier step");
  }
  const auto name = [&] { return absl::StrCat("inputs[", Quoted(external.name), "]"); };
  const auto role = external.is_index ? Parameter::Role::kIndex : Parameter::Role::kValue;
  return DecodeInto(place, given->second, name, role, pool, arguments);
}

absl::Status BindExternals(const Program& program, const Inputs& inputs, MemoryPool& pool,
                           OpArguments& arguments) {
  arguments.Clear();
  arguments.values.resize(program.externals.size());
  for (size_t i = 0; i < program.externals.size(); ++i) {
    const External& external = program.externals[i];
    Operand& place = arguments.values[i].emplace<Operand>();
    if (external.kind == External::Kind::kConstant) {
      place = program.constants[external.constant];
    } else if (external.kind == External::Kind::kResident) {
      arguments.references.emplace_back(program.Label(external), external.name, &place);
    } else {
      ABSL_RETURN_IF_ERROR(BindInput(program, external, inputs, pool, place, arguments));
    }
  }
  return absl::OkStatus();
}

Task<absl::StatusOr<Hold>> DecodeInputs(Call& call, const Program& program, const Inputs& inputs,
                                        int64_t other_items, OpArguments& arguments) {
  const Device& host = call.runtime().devices.cpu();
  const int64_t items = std::ssize(program.externals) + other_items;
  if (items * kExternalBytes > MemoryPolicy::kTinyBytes) {
    CO_ASSIGN_OR_RETURN(Hold lists, co_await call.Charge(items * kExternalBytes, Growth::kMore));
    call.KeepUntilSent(std::move(lists));
    CO_RETURN_IF_ERROR(co_await call.MakeTimeFor(items * kExternalBytes));
  }
  int64_t bytes = 0;
  for (const auto& [name, tensor] : inputs) bytes += DecodingBytes(tensor, host.pool());
  const auto bind = [&] { return BindExternals(program, inputs, host.pool(), arguments); };
  CO_ASSIGN_OR_RETURN(Hold hold, co_await call.Reserve(host, bytes, Growth::kMore, bind));
  hold.Resize(std::min(hold.bytes(), arguments.inline_bytes));
  co_return hold;
}

}  // namespace

Task<absl::StatusOr<Hold>> ProgramCall::Decode(v1::RunRequest& request, OpArguments& arguments,
                                               int64_t other_items) {
  if (request.has_program_id()) {
    registered_ = call_.runtime().programs.Find(call_.store(), request.program_id());
    if (registered_ == nullptr) {
      co_return Error(Reason::kUnknownProgram, "unknown program ", Quoted(request.program_id()),
                      "; it was unregistered, its lease ran out, or the server has restarted; "
                      "register it again");
    }
  } else if (request.has_program()) {
    CO_RETURN_IF_ERROR(co_await reader_.ReadProgram(*request.mutable_program()));
  } else {
    co_return Error(Reason::kInvalidArgument, "set program or program_id");
  }
  CO_ASSIGN_OR_RETURN(Hold inputs, co_await DecodeInputs(call_, program(), request.inputs(),
                                                         other_items, arguments));
  if (!arguments.encoding) arguments.encoding = program().encoding;
  co_return inputs;
}

Routine ProgramCall::routine() { return program::RoutineOf("Run", program()); }

}  // namespace tensord
