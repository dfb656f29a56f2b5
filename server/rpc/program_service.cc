// ProgramService. pipeline.cc has its stream.

#include <openssl/sha.h>

#include <array>
#include <utility>

#include "absl/strings/escaping.h"
#include "server/rpc/computation.h"
#include "server/rpc/pipeline.h"
#include "server/rpc/program_call.h"
#include "server/rpc/services.h"

namespace tensord {
namespace {

using program::External;
using program::Program;

// Rough nanoseconds, for the scheduler.
constexpr int64_t kHashedByteCost = 2;

Task<> Run(Call& call) {
  auto arena = std::make_unique<google::protobuf::Arena>();
  v1::RunRequest& request = *google::protobuf::Arena::Create<v1::RunRequest>(arena.get());
  CO_RETURN_IF_ERROR(co_await call.ReadRequest(request));
  ProgramCall program(call);
  Computation computation(call, request.options());
  CO_RETURN_IF_ERROR(computation.CheckOptions());
  OpArguments arguments;
  CO_ASSIGN_OR_RETURN(Hold inputs,
                      co_await program.Decode(request, arguments, computation.named_tensors()));
  arena = nullptr;
  call.DropMessage();
  CO_RETURN_IF_ERROR(
      co_await computation.Run(program.routine(), std::move(arguments), std::move(inputs)));
  computation.Respond();
  co_return absl::OkStatus();
}

std::string Sha256(std::string_view bytes) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), digest.data());
  return absl::BytesToHexString({reinterpret_cast<const char*>(digest.data()), digest.size()});
}

// Gives a program that counts against the memory limit and the tenant's quota until it is dropped.
Task<absl::StatusOr<std::shared_ptr<const Program>>> ReadToKeep(Call& call, v1::Program& message) {
  struct Kept {
    std::shared_ptr<Buffer> charge;
    std::shared_ptr<const void> counted;
    Program program;
  };
  ProgramReader reader(call);
  CO_RETURN_IF_ERROR(co_await reader.ReadProgram(message));
  const int64_t bytes = reader.program().bytes;
  absl::StatusOr<std::shared_ptr<Buffer>> charge;
  const auto count = [&] { return (charge = call.runtime().pool.Charge(bytes)).status(); };
  CO_RETURN_IF_ERROR(
      (co_await call.Reserve(call.runtime().devices.cpu(), bytes, Growth::kLast, count)).status());
  const auto kept = std::make_shared<Kept>(*std::move(charge),
                                           call.store().CountOther(bytes + reader.constant_bytes()),
                                           std::move(reader.program()));
  co_return std::shared_ptr<const Program>(kept, &kept->program);
}

Task<> Register(Call& call) {
  CO_RETURN_IF_ERROR(call.CheckMayWrite("send the program with each Run"));
  v1::RegisterRequest request;
  CO_RETURN_IF_ERROR(co_await call.ReadRequest(request));
  const auto size = static_cast<int64_t>(request.program().ByteSizeLong());
  v1::RegisterResponse response;
  {
    CO_ASSIGN_OR_RETURN(const Hold copy, co_await call.Charge(size, Growth::kMore));
    CO_RETURN_IF_ERROR(co_await call.MakeTimeFor(size * kHashedByteCost));
    response.set_program_id(Sha256(request.program().SerializeAsString()));
  }
  program::Registry& registry = call.runtime().programs;
  std::shared_ptr<const Program> program = registry.Find(call.store(), response.program_id());
  if (program == nullptr) {
    CO_ASSIGN_OR_RETURN(program, co_await ReadToKeep(call, *request.mutable_program()));
    CO_RETURN_IF_ERROR(registry.Add(call.store(), response.program_id(), program));
  }
  for (const External& external : program->externals) {
    if (external.kind == External::Kind::kInput) response.add_inputs(external.name);
  }
  call.Respond(response);
  co_return absl::OkStatus();
}

Task<> Unregister(Call& call) {
  CO_RETURN_IF_ERROR(call.CheckMayWrite());
  v1::UnregisterRequest request;
  CO_RETURN_IF_ERROR(co_await call.ReadRequest(request));
  call.runtime().programs.Remove(call.store(), request.program_id());
  call.Respond(v1::UnregisterResponse());
  co_return absl::OkStatus();
}

}  // namespace

void AddProgramService(Methods& methods) {
  using enum Method::Traffic;
  const std::string service = "/tensord.v1.ProgramService/";
  methods[service + "Run"] = {kTensors, Run};
  methods[service + "Register"] = {kTensors, Register};
  methods[service + "Unregister"] = {kControl, Unregister};
  methods[service + "Pipeline"] = {kTensors, ServePipeline};
}

}  // namespace tensord
