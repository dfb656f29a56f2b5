#include "kernels/cpu/cpu_backend.h"

#include <algorithm>
#include <fstream>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "hwy/targets.h"
#include "kernels/cpu/kernels.h"

namespace tensord {
namespace {

std::string ProcessorName() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    if (line.starts_with("model name")) {
      return std::string(absl::StripAsciiWhitespace(line.substr(line.find(':') + 1)));
    }
  }
  return "CPU";
}

std::string InstructionSet() {
  // Highway gives better targets lower bits.
  const int64_t usable = hwy::SupportedTargets() & HWY_TARGETS;
  const int64_t best = usable & -usable;
  return best == HWY_AVX3 ? "AVX-512" : hwy::TargetName(best);
}

class CpuBackend final : public Backend {
 public:
  CpuBackend(MemoryPool& pool, CpuOptions options)
      : pool_(pool),
        options_(options),
        description_{"cpu", absl::StrCat(ProcessorName(), ", ", InstructionSet()),
                     options.threads} {}

  const Description& description() const override { return description_; }
  MemoryPool& pool() override { return pool_; }

  int64_t ScratchBytes(const Primitive& step) const override {
    return std::visit([&](const auto& p) { return cpu::ScratchBytes(options_, p); }, step);
  }

  int64_t EstimateNanoseconds(const Primitive& step) const override {
    const int64_t cost = EstimateCost(step);
    return cost / std::clamp<int64_t>(cost / options_.grain, 1, options_.threads);
  }

  absl::Status Enqueue(const Primitive& step, const StepContext& step_context) override {
    const cpu::Context context(pool_, options_, step_context);
    return std::visit([&](const auto& primitive) { return cpu::Run(context, primitive); }, step);
  }

  absl::Status Synchronize() override { return absl::OkStatus(); }

 private:
  MemoryPool& pool_;
  const CpuOptions options_;
  const Description description_;
};

}  // namespace

std::unique_ptr<Backend> MakeCpuBackend(MemoryPool& pool, CpuOptions options) {
  return std::make_unique<CpuBackend>(pool, options);
}

}  // namespace tensord
