#ifndef TENSORD_TESTS_KERNELS_CUDA_RIG_H_
#define TENSORD_TESTS_KERNELS_CUDA_RIG_H_

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "gtest/gtest.h"
#include "kernels/cuda/runtime/backend.h"
#include "kernels/ops/execution.h"
#include "tests/kernels/cuda/emulator/emulator.h"
#include "tests/kernels/support/call.h"

namespace tensord::test {

// Starts with one emulated GPU, and fails the test if anything of CUDA's outlives it.
class EmulatedTest : public testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override;
};

// Its memory is poisoned, and strict about scratch.
std::unique_ptr<Backend> OpenGpu(int ordinal = 0, const cuda::GemmLimits& limits = {});

// The op's first result, on the host.
absl::StatusOr<Array> RunOn(Backend& backend, std::string_view op, const Call& call,
                            const Cancellation& cancellation = Cancellation::Never(),
                            ExecutionOptions options = {});

// The error, or how the result differs from the CPU's; empty if all is well.
std::string DifferenceFromCpu(Backend& backend, std::string_view op, const Call& call);

}  // namespace tensord::test

#endif  // TENSORD_TESTS_KERNELS_CUDA_RIG_H_
