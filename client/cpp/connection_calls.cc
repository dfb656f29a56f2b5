// The methods of Connection that run ops or move tensors, waiting or not.

#include <optional>
#include <system_error>
#include <thread>
#include <utility>

#include "absl/status/status_macros.h"
#include "client/cpp/connection.h"
#include "client/cpp/internal/op_call.h"
#include "client/cpp/internal/program_state.h"
#include "client/cpp/internal/promise.h"
#include "client/cpp/internal/session.h"
#include "client/cpp/internal/transfer.h"
#include "client/cpp/program.h"

namespace tensord::inline client {
namespace {

// Everything that an asynchronous call needs after its caller has returned.
struct Job {
  Job(std::shared_ptr<const Session> shared_session, const CallOptions& call_options)
      : session(std::move(shared_session)),
        options(call_options),
        limits{LimitsOf(options).deadline, promise->stop_token()},
        on_stop(options.stop, [this] { promise->Cancel(); }) {}

  const std::shared_ptr<Promise> promise = std::make_shared<Promise>();
  const std::shared_ptr<const Session> session;
  const CallOptions options;
  const Limits limits;
  const std::stop_callback<std::function<void()>> on_stop;
  // Of the call's op.
  std::shared_ptr<const void> owner;
  std::optional<OpCall> call;
  // The work, when it has to wait for the network.
  std::function<absl::StatusOr<CallResult>(Job&)> blocking_work;
};

// Whoever gets the result may end the process, so the job's tensors are dropped first.
void Complete(std::unique_ptr<Job> job, absl::StatusOr<CallResult> result) {
  const std::shared_ptr<Promise> promise = job->promise;
  job.reset();
  promise->Fulfil(std::move(result));
}

// Streams get a thread each, which costs little beside megabytes of data.
void RunOnOwnThread(std::unique_ptr<Job> job,
                    std::function<absl::StatusOr<CallResult>(Job&)> work) {
  const std::shared_ptr<Promise> promise = job->promise;
  promise->MarkOwnThread();
  job->blocking_work = std::move(work);
  try {
    std::thread([job = std::move(job)]() mutable {
      absl::StatusOr<CallResult> result = job->blocking_work(*job);
      Complete(std::move(job), std::move(result));
    }).detach();
  } catch (const std::system_error&) {
    promise->Fulfil(
        absl::ResourceExhaustedError("cannot start a thread; keep fewer calls in flight"));
  }
}

template <typename T>
absl::StatusOr<CallResult> AsResult(const absl::StatusOr<T>& output) {
  if (!output.ok()) return output.status();
  return CallResult{.outputs = {Value(*output)}};
}

absl::StatusOr<Value> GetValue(const Session& session, const Value& tensor,
                               const CallOptions& options, const Limits& limits) {
  if (tensor.resident() == nullptr) return tensor;
  return Fetch(session, *tensor.resident(), /*release=*/false, options, limits);
}

Arguments AsArguments(const Inputs& inputs) {
  Arguments arguments;
  arguments.reserve(inputs.size());
  for (const auto& [name, value] : inputs) arguments.push_back({name, value});
  return arguments;
}

}  // namespace

absl::StatusOr<CallResult> Connection::Call(const OpSchema& op, Arguments arguments,
                                            const CallOptions& options) const {
  const Limits limits = LimitsOf(options);
  return OpCall(*session_, op, std::move(arguments), options, limits).Run();
}

FutureBase Connection::Start(const OpSchema& op, Arguments arguments, const CallOptions& options,
                             std::shared_ptr<const void> owner) const {
  auto job = std::make_unique<Job>(session_, options);
  job->owner = std::move(owner);
  FutureBase future(job->promise);
  OpCall& call = job->call.emplace(*session_, op, std::move(arguments), job->options, job->limits);
  if (!call.can_start_at_once()) {
    RunOnOwnThread(std::move(job), [](Job& running) { return running.call->Run(); });
    return future;
  }
  call.Start([job = std::move(job)](const absl::Status& status) mutable {
    if (job->call->must_wait_to_finish(status)) {
      RunOnOwnThread(std::move(job),
                     [status](Job& running) { return running.call->Finish(status); });
      return;
    }
    absl::StatusOr<CallResult> result = job->call->Finish(status);
    Complete(std::move(job), std::move(result));
  });
  return future;
}

absl::StatusOr<CallResult> Connection::Call(std::string_view op, Arguments arguments,
                                            const CallOptions& options) const {
  ABSL_ASSIGN_OR_RETURN(const OpSchema* schema, FindOp(op));
  return Call(*schema, std::move(arguments), options);
}

Future<CallResult> Connection::CallAsync(std::string_view op, Arguments arguments,
                                         const CallOptions& options) const {
  const absl::StatusOr<const OpSchema*> schema = FindOp(op);
  if (schema.ok()) return Future<CallResult>(Start(**schema, std::move(arguments), options));
  auto promise = std::make_shared<Promise>();
  promise->Fulfil(schema.status());
  return Future<CallResult>(FutureBase(std::move(promise)));
}

absl::StatusOr<CallResult> Connection::Run(const Program& program, const Inputs& inputs,
                                           const CallOptions& options) const {
  return Call(program.schema(), AsArguments(inputs), options);
}

Future<CallResult> Connection::RunAsync(const Program& program, const Inputs& inputs,
                                        const CallOptions& options) const {
  return Future<CallResult>(
      Start(program.schema(), AsArguments(inputs), options, std::make_shared<Program>(program)));
}

absl::StatusOr<Program> Connection::Register(const Program& program,
                                             const CallOptions& options) const {
  const ProgramState& state = program.state();
  v1::RegisterRequest request;
  *request.mutable_program() = state.message;
  v1::RegisterResponse response;
  ABSL_RETURN_IF_ERROR(
      session_->channel.Call(kRegisterMethod, request, response, LimitsOf(options)));
  return Program(std::make_shared<ProgramState>(state.message, state.inputs, state.residents,
                                                response.program_id()));
}

absl::Status Connection::Unregister(const Program& program, const CallOptions& options) const {
  v1::UnregisterRequest request;
  request.set_program_id(program.id());
  v1::UnregisterResponse response;
  return session_->channel.Call("/tensord.v1.ProgramService/Unregister", request, response,
                                LimitsOf(options));
}

absl::StatusOr<Resident> Connection::Put(const Value& tensor, const CallOptions& options) const {
  return Store(*session_, tensor, options, LimitsOf(options));
}

Future<Resident> Connection::PutAsync(const Value& tensor, const CallOptions& options) const {
  auto job = std::make_unique<Job>(session_, options);
  Future<Resident> future{FutureBase(job->promise)};
  RunOnOwnThread(std::move(job), [tensor](Job& running) {
    return AsResult(Store(*running.session, tensor, running.options, running.limits));
  });
  return future;
}

absl::StatusOr<Value> Connection::Get(const Value& tensor, const CallOptions& options) const {
  return GetValue(*session_, tensor, options, LimitsOf(options));
}

Future<Value> Connection::GetAsync(const Value& tensor, const CallOptions& options) const {
  auto job = std::make_unique<Job>(session_, options);
  Future<Value> future{FutureBase(job->promise)};
  RunOnOwnThread(std::move(job), [tensor](Job& running) {
    return AsResult(GetValue(*running.session, tensor, running.options, running.limits));
  });
  return future;
}

}  // namespace tensord::inline client
