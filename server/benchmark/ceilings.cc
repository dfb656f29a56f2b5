#include "server/benchmark/ceilings.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <ranges>

#include "kernels/cpu/fork_join.h"
#include "kernels/cpu/multiply_add.h"
#include "kernels/ops/probes.h"
#include "server/benchmark/trial.h"

namespace tensord::benchmark {
namespace {

// A probe runs at each size from `least` to `usual` elements. It goes on up to `most` while a run
// is so short that starting it counts, as on a GPU.
struct Ladder {
  const Op& op;
  int64_t least;
  int64_t usual;
  int64_t most;
  int64_t factor;
  double enough_nanos;
};

constexpr RepeatLimits kProbeLimits = {.max_seconds = 0.01, .min_runs = 4, .max_runs = 200};

bool IsShortage(const absl::Status& status) {
  return HasReason(status, Reason::kTooLarge) || HasReason(status, Reason::kMemoryFull) ||
         HasReason(status, Reason::kBusy);
}

Task<absl::StatusOr<Measurement>> Probe(Call& call, Device& device, const Op& op, DType dtype,
                                        int64_t size) {
  const Recipe recipe = {.size = size, .dtype = dtype};
  CO_ASSIGN_OR_RETURN(Blueprint blueprint,
                      DrawUp(op, recipe, std::vector<Argument>(op.parameters.size())));
  Trial trial(call, op, device);
  CO_RETURN_IF_ERROR(co_await trial.Make(std::move(blueprint), /*to_run=*/true));
  co_return co_await trial.Measure(kProbeLimits);
}

Task<absl::StatusOr<std::map<int64_t, double>>> Climb(Call& call, Device& device,
                                                      std::optional<DType> fma_dtype) {
  const Ladder ladder = fma_dtype ? Ladder{ProductProbe(), 1 << 20, 1 << 20, 1 << 26, 4, 20e6}
                                  : Ladder{CopyProbe(), 1 << 15, 1 << 25, 1 << 29, 2, 1e6};
  std::map<int64_t, double> rates;
  // Starting with the largest that is needed finds a shortage at once.
  std::vector<int64_t> sizes = {ladder.usual};
  for (int64_t size = ladder.least; size < ladder.usual; size *= ladder.factor) {
    sizes.push_back(size);
  }
  for (size_t i = 0; i < sizes.size(); ++i) {
    const int64_t size = sizes[i];
    const absl::StatusOr<Measurement> probe =
        co_await Probe(call, device, ladder.op, fma_dtype.value_or(DType::kFloat32), size);
    if (size > ladder.usual && IsShortage(probe.status())) break;
    CO_RETURN_IF_ERROR(probe.status());
    const Work& work = probe->work;
    const double nanos = probe->timing.min;
    rates[work.bytes] = (fma_dtype ? work.operations() : static_cast<double>(work.bytes)) / nanos;
    if (size >= ladder.usual && size < ladder.most && nanos < ladder.enough_nanos) {
      sizes.push_back(size * ladder.factor);
    }
  }
  co_return rates;
}

// A product would hide a BLAS that does not suit the processor, and at best stays a tenth below
// this.
Task<absl::StatusOr<double>> SpinProcessors(Call& call, Device& device, DType dtype) {
  constexpr int kRounds = 16;
  constexpr int kPiecesPerThread = 16;
  constexpr int64_t kSteps = 150'000;
  constexpr int64_t kRoundCost = 5'000'000;
  const int threads = device.backend().description().threads;
  double best = 0;
  for (int round = 0; round < kRounds; ++round) {
    CO_RETURN_IF_ERROR(co_await call.Yield(device, kRoundCost));
    std::atomic<int64_t> operations = 0;
    const auto start = std::chrono::steady_clock::now();
    cpu::ForkJoin(threads, threads * kPiecesPerThread,
                  [&](int) { operations += cpu::SpinMultiplyAdds(dtype, kSteps); });
    const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
    best = std::max(best, static_cast<double>(operations) / time.count());
  }
  co_return best;
}

// Over the sizes from the last one that is at most `bytes`.
double BestFrom(const std::map<int64_t, double>& rates, int64_t bytes) {
  auto first = rates.upper_bound(bytes);
  if (first != rates.begin()) --first;
  return std::ranges::max(std::ranges::subrange(first, rates.end()) | std::views::values);
}

}  // namespace

bool IsWorthRetrying(std::chrono::nanoseconds age, const Interference& just_now) {
  const bool seen_quiet = just_now.other_process_share && !just_now.disturbed();
  return seen_quiet || age >= std::chrono::seconds(30);
}

Task<absl::StatusOr<CeilingCache::Entry>> CeilingCache::Find(Call& call, Device& device,
                                                             std::optional<DType> fma_dtype,
                                                             const Interference& just_now) {
  const Key key = {&device, fma_dtype};
  if (const std::scoped_lock lock(mutex_); known_.contains(key)) {
    const Entry& entry = known_[key];
    const auto age = std::chrono::steady_clock::now() - entry.measured;
    if (!entry.disturbed || !IsWorthRetrying(age, just_now)) co_return entry;
  }
  const Watch watch(call.runtime().workload);
  std::map<int64_t, double> rates;
  if (fma_dtype && device.is_cpu()) {
    CO_ASSIGN_OR_RETURN(rates[0], co_await SpinProcessors(call, device, *fma_dtype));
  } else {
    CO_ASSIGN_OR_RETURN(rates, co_await Climb(call, device, fma_dtype));
  }
  const bool disturbed = watch.SoFar().disturbed();
  const std::scoped_lock lock(mutex_);
  Entry& entry = known_[key];
  // A disturbance only ever lowers a rate.
  for (const auto& [bytes, rate] : rates) entry.rates[bytes] = std::max(entry.rates[bytes], rate);
  entry.disturbed &= disturbed;
  entry.measured = std::chrono::steady_clock::now();
  co_return entry;
}

Task<absl::StatusOr<std::optional<Ceilings>>> CeilingCache::Get(Call& call, Device& device,
                                                                int64_t bytes, DType fma_dtype,
                                                                const Interference& just_now) {
  const absl::StatusOr<Entry> copy = co_await Find(call, device, std::nullopt, just_now);
  absl::StatusOr<Entry> fma = copy;
  if (copy.ok()) fma = co_await Find(call, device, fma_dtype, just_now);
  if (IsShortage(fma.status())) co_return std::nullopt;
  CO_RETURN_IF_ERROR(fma.status());
  co_return Ceilings{BestFrom(copy->rates, kMaxInt64), BestFrom(copy->rates, bytes),
                     BestFrom(fma->rates, 0), copy->disturbed || fma->disturbed};
}

}  // namespace tensord::benchmark
