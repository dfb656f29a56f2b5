#include "tests/kernels/cuda/rig.h"

#include "absl/status/status_macros.h"
#include "tests/kernels/support/machine.h"

namespace tensord::test {

void EmulatedTest::SetUp() { cuda::emulator::Install({{}}); }

void EmulatedTest::TearDown() {
  cuda::emulator::Intercept(nullptr);
  EXPECT_EQ(cuda::emulator::TakeCensus().objects, 0);
}

std::unique_ptr<Backend> OpenGpu(int ordinal, const cuda::GemmLimits& limits) {
  return cuda::OpenBackend(ordinal, {.memory = {.poison = true, .strict_scratch = true}}, limits)
      .value();
}

absl::StatusOr<Array> RunOn(Backend& backend, std::string_view op, const Call& call,
                            const Cancellation& cancellation, ExecutionOptions options) {
  const Op& row = *FindOp(op);
  ABSL_ASSIGN_OR_RETURN(const std::vector<Tensor> results,
                        Execute(row, ToArguments(row, call), backend, cancellation, options));
  ABSL_ASSIGN_OR_RETURN(const Tensor result, BringTo(MemoryPool::Unlimited(), results.front()));
  return ToArray(result);
}

std::string DifferenceFromCpu(Backend& backend, std::string_view op, const Call& call) {
  const absl::StatusOr<Array> actual = RunOn(backend, op, call);
  if (!actual.ok()) return actual.status().ToString();
  MemoryPool pool({});
  return Difference(*actual, RunOn(*MakeCpuBackend(pool, kOneThread), op, call).value());
}

}  // namespace tensord::test
