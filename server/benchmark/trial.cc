#include "server/benchmark/trial.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <optional>
#include <utility>

#include "kernels/cpu/fork_join.h"
#include "kernels/ops/rules.h"
#include "server/rpc/op_run.h"
#include "server/rpc/relocate.h"

namespace tensord::benchmark {
namespace {

using Clock = std::chrono::steady_clock;

// Sends a long loop back to the queue after each slice of its time.
class Pacer {
 public:
  Pacer(Call& call, Device& device) : call_(call), device_(device) {}

  // `cost` is that of the next step, if it may be longer than a slice.
  Task<> BeforeStep(int64_t cost = 0) {
    if (--steps_left_ > 0 && Clock::now() + std::chrono::nanoseconds(cost) < slice_end_) {
      co_return call_.cancellation().cancelled() ? CallCancelled() : absl::OkStatus();
    }
    CO_RETURN_IF_ERROR(co_await call_.Yield(device_, std::max(cost, kSlice.count())));
    slice_end_ = Clock::now() + kSlice;
    steps_left_ = kMostSteps;
    co_return absl::OkStatus();
  }

 private:
  static constexpr std::chrono::nanoseconds kSlice = std::chrono::milliseconds(5);
  // Without tail calls, the stack grows with each step that never suspends.
  static constexpr int kMostSteps = 64;

  Call& call_;
  Device& device_;
  Clock::time_point slice_end_;
  int steps_left_ = 0;
};

// Calls `visit` with the name and the place of each operand that is a tensor.
template <typename Arguments, typename Visitor>
void ForEachTensor(const Op& op, Arguments& arguments, const Visitor& visit) {
  for (size_t i = 0; i < arguments.size(); ++i) {
    const std::string_view name = op.parameters[i].name;
    if (auto* one = std::get_if<Operand>(&arguments[i])) {
      if (!std::holds_alternative<Scalar>(*one)) visit(std::string(name), *one);
    } else if (auto* list = std::get_if<std::vector<Operand>>(&arguments[i])) {
      for (size_t item = 0; item < list->size(); ++item) {
        auto& operand = (*list)[item];
        if (!std::holds_alternative<Scalar>(operand)) visit(ItemName(name, item), operand);
      }
    }
  }
}

Tensor ToTensor(const Operand& operand) {
  if (const auto* dense = std::get_if<Dense>(&operand)) return *dense;
  return std::get<Sparse>(operand);
}

absl::Status CheckDuration(const Execution& execution, const Device& device) {
  const double seconds =
      static_cast<double>(SaturatingAdd(execution.EstimateNanoseconds(device.backend()),
                                        execution.EstimateLaterStages(device.backend()))) /
      1e9;
  if (seconds <= kLongestSeconds) return absl::OkStatus();
  return Error(Reason::kTooLarge, "one run would take about ", std::ceil(seconds), " s on ",
               device.name(), ", over the limit of ", kLongestSeconds, " s; use smaller operands");
}

int64_t FootprintIn(const MemoryPool& pool, const Blueprint& blueprint) {
  int64_t bytes = 0;
  for (const auto& buffer : blueprint.buffers) {
    bytes = SaturatingAdd(bytes, pool.Footprint(buffer->size()));
  }
  return bytes;
}

}  // namespace

Task<> Trial::Check(const Blueprint& blueprint, bool to_run) {
  int64_t bytes = FootprintIn(device_.pool(), blueprint);
  CO_RETURN_IF_ERROR(WithContext("the operands", device_.pool().CheckCouldFit(bytes)));
  Execution execution(routine_, blueprint.arguments);
  CO_ASSIGN_OR_RETURN(const Hold charge,
                      co_await call_.Charge(execution.bookkeeping_bytes(), Growth::kMore));
  CO_RETURN_IF_ERROR(execution.Plan());
  if (!to_run) co_return absl::OkStatus();
  bytes = SaturatingAdd(bytes, execution.MemoryNeeded(device_.backend()));
  CO_RETURN_IF_ERROR(WithContext("the operands and results", device_.pool().CheckCouldFit(bytes)));
  co_return CheckDuration(execution, device_);
}

Task<> Trial::Make(Blueprint blueprint, bool to_run) {
  Device& host = call_.runtime().devices.cpu();
  Pacer pacer(call_, host);
  CO_RETURN_IF_ERROR(co_await pacer.BeforeStep());
  CO_RETURN_IF_ERROR(co_await Check(blueprint, to_run));
  const auto bind = [&] { return host.pool().Bind(blueprint.buffers); };
  CO_ASSIGN_OR_RETURN(Hold hold, co_await call_.Reserve(host, FootprintIn(host.pool(), blueprint),
                                                        Growth::kMore, bind));
  blueprint.buffers.clear();

  const int threads = host.backend().description().threads;
  const int64_t batch = 32 * int64_t{threads};
  for (const Fill& fill : std::exchange(blueprint.fills, {})) {
    for (int64_t first = 0; first < fill.pieces; first += batch) {
      CO_RETURN_IF_ERROR(co_await pacer.BeforeStep());
      cpu::ForkJoin(threads, static_cast<int>(std::min(batch, fill.pieces - first)),
                    [&](int piece) { fill.run(first + piece); });
    }
  }
  co_return co_await Adopt(std::move(blueprint.arguments), std::move(hold));
}

Task<> Trial::Adopt(std::vector<Argument> arguments, Hold hold) {
  arguments_ = std::move(arguments);
  std::vector<Operand*> elsewhere;
  ForEachTensor(op_, arguments_, [&](const std::string&, Operand& operand) {
    if (DeviceOf(ToTensor(operand)) != device_.pool().device()) elsewhere.push_back(&operand);
  });
  Pacer pacer(call_, device_);
  for (Operand* operand : elsewhere) {
    CO_RETURN_IF_ERROR(co_await pacer.BeforeStep());
    Tensor tensor = ToTensor(*operand);
    CO_ASSIGN_OR_RETURN(Relocation moved,
                        co_await Relocate(call_, {&tensor, 1}, device_, Growth::kMore));
    hold_.Absorb(std::move(moved.hold));
    *operand = ToOperand(tensor);
  }
  if (device_.is_cpu()) hold_.Absorb(std::move(hold));
  co_return absl::OkStatus();
}

std::vector<NamedTensor> Trial::Operands() const {
  std::vector<NamedTensor> operands;
  ForEachTensor(op_, arguments_, [&](std::string name, const Operand& operand) {
    operands.push_back({std::move(name), ToTensor(operand)});
  });
  return operands;
}

Task<absl::StatusOr<double>> Trial::RunOnce(bool allow_tf32, bool count_work,
                                            Measurement& measurement) {
  measurement.results.clear();
  OpRun::Options options = {.device = &device_, .execution = {.allow_tf32 = allow_tf32}};
  std::optional<WorkMeter> meter;
  Clock::duration counting{};
  if (count_work) {
    std::vector<Tensor> operands;
    for (NamedTensor& operand : Operands()) operands.push_back(std::move(operand.tensor));
    meter.emplace(operands);
    options.on_stage = [&](const Execution& execution) {
      const Clock::time_point start = Clock::now();
      for (const Plan::Step& step : execution.planned_steps()) meter->Add(step.primitive);
      absl::Status status = CheckDuration(execution, device_);
      counting += Clock::now() - start;
      return status;
    };
  }
  OpRun run(call_, routine_, std::move(options));
  std::vector<Argument> arguments = arguments_;
  const Clock::time_point start = Clock::now() - call_.waited();
  CO_ASSIGN_OR_RETURN(OpRun::Outcome outcome, co_await run.Run(std::move(arguments)));
  measurement.results = std::move(outcome.results);
  const std::chrono::nanoseconds time = Clock::now() - call_.waited() - start - counting;
  if (meter) measurement.work = meter->Finish(measurement.results);
  co_return std::max(static_cast<double>(time.count()), 1.0);
}

Task<absl::StatusOr<Measurement>> Trial::Measure(RepeatLimits limits, bool allow_tf32) {
  Repeats repeats(limits);
  CO_ASSIGN_OR_RETURN(const Hold charge, co_await call_.Charge(repeats.memory(), Growth::kMore));
  Measurement measurement;
  Pacer pacer(call_, device_);
  std::optional<Watch> watch(call_.runtime().workload);
  const Clock::time_point start = Clock::now();
  double nanos = 0;
  for (int64_t run = 0; !repeats.done(); ++run) {
    CO_RETURN_IF_ERROR(co_await pacer.BeforeStep(static_cast<int64_t>(nanos)));
    // The second run is like all later ones, since the first has filled the operands' caches.
    CO_ASSIGN_OR_RETURN(nanos, co_await RunOnce(allow_tf32, /*count_work=*/run < 2, measurement));
    const bool was_warming_up = repeats.warming_up();
    repeats.Add(nanos, std::chrono::duration<double>(Clock::now() - start).count());
    if (was_warming_up && !repeats.warming_up()) watch.emplace(call_.runtime().workload);
  }
  measurement.interference = watch->SoFar();
  measurement.timing = repeats.Summarize();
  co_return measurement;
}

}  // namespace tensord::benchmark
