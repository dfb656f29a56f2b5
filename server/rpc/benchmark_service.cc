// BenchmarkService.

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/status/status_macros.h"
#include "codec/status.h"
#include "kernels/ops/rules.h"
#include "server/benchmark/ceilings.h"
#include "server/benchmark/messages.h"
#include "server/benchmark/trial.h"
#include "server/rpc/fields.h"
#include "server/rpc/program_call.h"
#include "server/rpc/services.h"
#include "server/store/handle.h"

namespace tensord {
namespace {

using benchmark::Measurement;
using benchmark::Trial;

constexpr size_t kMostListedOperands = 2048;
constexpr size_t kMostListedResults = 16;

// Rough nanoseconds to draw up the longest lists of operands, or to read the system's counters.
constexpr int64_t kSetUpCost = 1'000'000;

constexpr std::string_view kBuild =
#ifndef __clang__
    "GCC "
#endif
    __VERSION__
#ifdef __OPTIMIZE__
    ", optimized"
#else
    ", not optimized"
#endif
#ifdef __SANITIZE_ADDRESS__
    ", with sanitizers"
#endif
    ;

absl::StatusOr<Device*> ChooseDevice(const Devices& devices, std::string_view name) {
  ABSL_ASSIGN_OR_RETURN(Device* const named, devices.Find(name));
  if (named != nullptr) return named;
  for (const auto& gpu : devices.all().subspan(1)) {
    if (gpu->health().ok()) return gpu.get();
  }
  return &devices.cpu();
}

absl::Status CheckRange(std::string_view name, double value, double least, double most) {
  if (value >= least && value <= most) return absl::OkStatus();
  return Error(Reason::kInvalidArgument, name, " is ", value, "; it must be from ", least, " to ",
               most);
}

absl::StatusOr<benchmark::RepeatLimits> DecodeLimits(const v1::BenchmarkRequest& request) {
  benchmark::RepeatLimits limits;
  if (request.has_max_seconds()) limits.max_seconds = request.max_seconds();
  if (request.has_max_runs()) limits.max_runs = request.max_runs();
  limits.min_runs =
      request.has_min_runs() ? request.min_runs() : std::min(limits.min_runs, limits.max_runs);
  if (request.has_tolerance()) limits.tolerance = request.tolerance();
  ABSL_RETURN_IF_ERROR(
      CheckRange("max_seconds", limits.max_seconds, 0, benchmark::kLongestSeconds));
  ABSL_RETURN_IF_ERROR(CheckRange("max_runs", limits.max_runs, 1, benchmark::kMostRuns));
  ABSL_RETURN_IF_ERROR(CheckRange("min_runs", limits.min_runs, 1, limits.max_runs));
  ABSL_RETURN_IF_ERROR(CheckRange("tolerance", limits.tolerance, 0, 1));
  return limits;
}

Task<> AdoptArguments(Call& call, OpArguments arguments, Hold hold, Trial& trial) {
  // The claim ends here, so that no writer waits for the benchmark. A writer copies a buffer that
  // has another owner, which leaves these operands as they are.
  std::optional<Claim> claim(call.store());
  CO_RETURN_IF_ERROR(AddReads(arguments, *claim));
  CO_RETURN_IF_ERROR(co_await call.Acquire(*claim));
  for (size_t i = 0; i < arguments.references.size(); ++i) call.KeepCounted(claim->PeekRead(i));
  CO_RETURN_IF_ERROR(TakeResidents(*claim, call.runtime().devices, arguments));
  claim.reset();
  co_return co_await trial.Adopt(std::move(arguments.values), std::move(hold));
}

Task<> AdoptOwnRequest(Call& call, const OpBinding& binding, google::protobuf::Any& packed,
                       Trial& trial) {
  std::unique_ptr<OpBinding::Message> request = binding.NewRequest();
  CO_RETURN_IF_ERROR(CheckTypeUrl(binding, packed.type_url()));
  CO_RETURN_IF_ERROR(co_await call.Parse(absl::Cord(std::move(*packed.mutable_value())), *request));
  OpArguments arguments;
  CO_ASSIGN_OR_RETURN(Hold hold, co_await DecodeOperands(call, binding, *request, arguments));
  request = nullptr;
  call.DropMessage();
  co_return co_await AdoptArguments(call, std::move(arguments), std::move(hold), trial);
}

void EncodePlatform(const Device& device, v1::Platform& message) {
  const Backend::Description& description = device.backend().description();
  message.set_device(description.name);
  message.set_hardware(description.hardware);
  message.set_threads(description.threads);
  message.set_version(TENSORD_VERSION);
  message.set_build(kBuild);
}

void EncodeTiming(const Measurement& measurement, v1::Timing& message) {
  const benchmark::Timing& timing = measurement.timing;
  message.set_median_nanos(timing.median);
  message.set_min_nanos(timing.min);
  message.set_p10_nanos(timing.p10);
  message.set_p90_nanos(timing.p90);
  message.set_max_nanos(timing.max);
  message.set_first_nanos(timing.first);
  message.set_runs(timing.runs);
  message.set_warmup_runs(timing.warmup_runs);
  message.set_uncertainty(timing.uncertainty);
  message.set_stable(timing.stable);
  message.set_operands_cached(measurement.work.cached);
}

void EncodeMeasurement(const Measurement& measurement, v1::BenchmarkResponse& response) {
  for (size_t i = 0; i < std::min(measurement.results.size(), kMostListedResults); ++i) {
    benchmark::Summarize(ItemName("outputs", i), measurement.results[i], *response.add_results());
  }
  EncodeTiming(measurement, *response.mutable_timing());
  const Work& work = measurement.work;
  response.set_bytes(work.bytes);
  response.set_flops(work.operations());
  response.set_gigabytes_per_second(static_cast<double>(work.bytes) / measurement.timing.median);
  response.set_gigaflops_per_second(work.operations() / measurement.timing.median);
  const benchmark::Interference& seen = measurement.interference;
  v1::Interference& interference = *response.mutable_interference();
  interference.set_disturbed(seen.disturbed());
  interference.set_other_calls(seen.other_calls);
  if (seen.other_process_share) interference.set_other_process_share(*seen.other_process_share);
}

template <typename Response>
void EncodeOperands(const Op& op, const Trial& trial, Response& response) {
  for (const auto& [name, tensor] : trial.Operands()) {
    if (std::cmp_equal(response.operands_size(), kMostListedOperands)) break;
    benchmark::Summarize(name, tensor, *response.add_operands());
  }
  benchmark::EncodeParameters(op, trial.arguments(), *response.mutable_parameters());
}

// Fills all of the response that needs no ceiling. The tensors are gone when it returns.
Task<absl::StatusOr<Measurement>> Measure(Trial& trial, const Op& op, const Device& device,
                                          const v1::BenchmarkRequest& request,
                                          benchmark::RepeatLimits limits,
                                          v1::BenchmarkResponse& response) {
  CO_ASSIGN_OR_RETURN(Measurement measurement,
                      co_await trial.Measure(limits, request.allow_tf32()));
  response.set_op(request.op());
  EncodePlatform(device, *response.mutable_platform());
  EncodeOperands(op, trial, response);
  EncodeMeasurement(measurement, response);
  measurement.results.clear();
  co_return measurement;
}

Task<absl::StatusOr<Measurement>> TimeOp(Call& call, v1::BenchmarkRequest& request, Device& device,
                                         v1::BenchmarkResponse& response) {
  CO_ASSIGN_OR_RETURN(const OpBinding* const found, FindBinding(request.op()));
  const OpBinding& binding = *found;
  CO_ASSIGN_OR_RETURN(const benchmark::RepeatLimits limits, DecodeLimits(request));
  CO_RETURN_IF_ERROR(co_await call.MakeTimeFor(kSetUpCost));
  Trial trial(call, binding.op(), device);
  if (request.has_request()) {
    CO_RETURN_IF_ERROR(co_await AdoptOwnRequest(call, binding, *request.mutable_request(), trial));
  } else {
    CO_ASSIGN_OR_RETURN(Blueprint blueprint, benchmark::DecodeRecipe(request.recipe(), binding));
    CO_RETURN_IF_ERROR(co_await trial.Make(std::move(blueprint), /*to_run=*/true));
  }
  co_return co_await Measure(trial, binding.op(), device, request, limits, response);
}

Task<absl::StatusOr<Measurement>> TimeProgram(Call& call, v1::BenchmarkRequest& request,
                                              Device& device, v1::BenchmarkResponse& response) {
  CO_ASSIGN_OR_RETURN(const benchmark::RepeatLimits limits, DecodeLimits(request));
  v1::RunRequest run;
  if (!request.request().Is<v1::RunRequest>()) {
    co_return Error(Reason::kInvalidArgument, "Run has no recipe; give a ", run.GetTypeName(),
                    " as request");
  }
  CO_RETURN_IF_ERROR(
      co_await call.Parse(absl::Cord(std::move(*request.mutable_request()->mutable_value())), run));
  ProgramCall program(call);
  OpArguments arguments;
  CO_ASSIGN_OR_RETURN(Hold hold, co_await program.Decode(run, arguments));
  call.DropMessage();
  Op signature = {.name = "Run", .dtypes = kAnyDType};
  for (const program::External& external : program.program().externals) {
    signature.parameters.emplace_back(external.name.empty() ? "constant" : external.name.c_str());
  }
  Trial trial(call, signature, program.routine(), device);
  CO_RETURN_IF_ERROR(co_await AdoptArguments(call, std::move(arguments), std::move(hold), trial));
  co_return co_await Measure(trial, signature, device, request, limits, response);
}

Task<> AddCeilings(Call& call, benchmark::CeilingCache& cache, Device& device,
                   const Measurement& measurement, v1::BenchmarkResponse& response) {
  const Work& work = measurement.work;
  const DType dtype =
      work.float64_operations > work.float32_operations ? DType::kFloat64 : DType::kFloat32;
  CO_ASSIGN_OR_RETURN(
      const std::optional<benchmark::Ceilings> ceilings,
      co_await cache.Get(call, device, work.bytes, dtype, measurement.interference));
  if (!ceilings) co_return absl::OkStatus();
  v1::Ceilings& message = *response.mutable_ceilings();
  message.set_copy_gigabytes_per_second(ceilings->copy);
  message.set_copy_at_size_gigabytes_per_second(ceilings->copy_at_size);
  message.set_fma_gigaflops_per_second(ceilings->fma);
  message.set_fma_dtype(EncodeDType(dtype));
  message.set_disturbed(ceilings->disturbed);
  response.set_copy_share(response.gigabytes_per_second() / ceilings->copy_at_size);
  if (work.operations() > work.integer_operations) {
    response.set_fma_share(response.gigaflops_per_second() / ceilings->fma);
  }
  co_return absl::OkStatus();
}

Task<> Benchmark(Call& call, benchmark::CeilingCache& cache) {
  v1::BenchmarkRequest request;
  CO_RETURN_IF_ERROR(co_await call.ReadRequest(request));
  CO_ASSIGN_OR_RETURN(Device* const device, ChooseDevice(call.runtime().devices, request.device()));
  CO_ASSIGN_OR_RETURN(const Priority priority, DecodePriority(request.priority()));
  call.set_priority(priority);
  v1::BenchmarkResponse response;
  const auto time = request.op() == "Run" ? TimeProgram : TimeOp;
  CO_ASSIGN_OR_RETURN(const Measurement measurement,
                      co_await time(call, request, *device, response));
  if (!request.skip_ceilings()) {
    CO_RETURN_IF_ERROR(co_await AddCeilings(call, cache, *device, measurement, response));
  }
  call.Respond(response);
  co_return absl::OkStatus();
}

Task<absl::StatusOr<std::vector<v1::Resident>>> StoreOperands(Call& call, const Trial& trial,
                                                              std::string_view handle_prefix,
                                                              Store::Duration lease) {
  std::vector<Tensor> tensors;
  for (auto& operand : trial.Operands()) tensors.push_back(std::move(operand.tensor));
  std::vector<std::string> handles;
  if (!handle_prefix.empty()) {
    CO_ASSIGN_OR_RETURN(handles, NumberedHandles(handle_prefix, tensors.size()));
  }
  std::vector<v1::Resident> residents;
  const auto describe = [&](const Store::Record& record) {
    DescribeRecord(record, call.runtime(), residents.emplace_back());
  };
  CO_ASSIGN_OR_RETURN(Store::Receipt receipt,
                      co_await KeepTensors(call, std::move(tensors), handles, lease, describe));
  call.DiscardIfCancelled(std::move(receipt));
  co_return residents;
}

Task<> MakeOperands(Call& call) {
  CO_RETURN_IF_ERROR(call.CheckMayWrite());
  v1::MakeOperandsRequest request;
  CO_RETURN_IF_ERROR(co_await call.ReadRequest(request));
  CO_ASSIGN_OR_RETURN(const OpBinding* const found, FindBinding(request.op()));
  const OpBinding& binding = *found;
  CO_ASSIGN_OR_RETURN(Device* const device, ChooseDevice(call.runtime().devices, request.device()));
  CO_ASSIGN_OR_RETURN(const Store::Duration lease, LeaseOf(request, call.runtime()));
  if (!request.handle_prefix().empty()) {
    CO_RETURN_IF_ERROR(CheckHandlePrefix(request.handle_prefix()));
  }
  CO_RETURN_IF_ERROR(co_await call.MakeTimeFor(kSetUpCost));
  CO_ASSIGN_OR_RETURN(Blueprint blueprint, benchmark::DecodeRecipe(request.recipe(), binding));
  Trial trial(call, binding.op(), *device);
  CO_RETURN_IF_ERROR(co_await trial.Make(std::move(blueprint), /*to_run=*/false));
  CO_ASSIGN_OR_RETURN(const std::vector<v1::Resident> residents,
                      co_await StoreOperands(call, trial, request.handle_prefix(), lease));

  v1::MakeOperandsResponse response;
  const std::unique_ptr<OpBinding::Message> ready = binding.NewRequest();
  benchmark::EncodeRequest(trial.arguments(), residents, *ready);
  std::ignore = response.mutable_request()->PackFrom(*ready);
  for (const v1::Resident& resident : residents) response.add_handles(resident.handle());
  EncodeOperands(binding.op(), trial, response);
  call.Respond(response);
  co_return absl::OkStatus();
}

Task<> ReadActivity(Call& call) {
  v1::ReadActivityRequest request;
  CO_RETURN_IF_ERROR(co_await call.ReadRequest(request));
  CO_RETURN_IF_ERROR(co_await call.MakeTimeFor(kSetUpCost));
  v1::ReadActivityResponse response;
  response.set_calls(static_cast<int64_t>(call.runtime().workload.arrivals()));
  response.set_running_calls(call.runtime().workload.active());
  if (const std::optional<benchmark::ProcessorTime> time = benchmark::ReadProcessorTime()) {
    response.set_other_process_seconds(time->other_process_seconds);
    response.set_processor_seconds(time->total_seconds);
  }
  call.Respond(response);
  co_return absl::OkStatus();
}

}  // namespace

void AddBenchmarkService(Methods& methods) {
  using enum Method::Traffic;
  methods["/tensord.v1.BenchmarkService/Benchmark"] = {
      kTensors, [cache = std::make_shared<benchmark::CeilingCache>()](Call& call) {
        return Benchmark(call, *cache);
      }};
  methods["/tensord.v1.BenchmarkService/MakeOperands"] = {kTensors, MakeOperands};
  methods["/tensord.v1.BenchmarkService/ReadActivity"] = {kControl, ReadActivity};
}

}  // namespace tensord
