#ifndef TENSORD_TESTS_KERNELS_SUPPORT_MACHINE_H_
#define TENSORD_TESTS_KERNELS_SUPPORT_MACHINE_H_

// Runs ops and primitives for tests, and compares what they return. They run on the CPU or, when
// TENSORD_TEST_PLUGIN holds the path of a plug-in, on its first device.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "kernels/core/memory_pool.h"
#include "kernels/cpu/cpu_backend.h"
#include "kernels/ops/op.h"
#include "tests/kernels/support/call.h"

namespace tensord::test {

inline constexpr CpuOptions kOneThread = {.threads = 1};
// Splits even the smallest work, and unevenly.
inline constexpr CpuOptions kTinyGrain = {.threads = 3, .grain = 8};
inline constexpr CpuOptions kManyThreads = {.threads = 8, .grain = 2048};

// Where operands lie in memory.
struct Placement {
  // The number of elements before each operand in its buffer.
  int64_t offset = 0;
  // Of sparse coordinates, where they fit.
  DType index_dtype = DType::kInt64;
};

// The tensor is in no pool that a test watches.
Tensor ToTensor(const Array& array, Placement placement = {});
Dense ToDense(const Array& array, Placement placement = {});
// Takes strided views too, on the host. Fails the test if a tensor claims to be canonical and is
// not.
Array ToArray(const Tensor& tensor);
// Fails the test if the call has a field that the op lacks.
std::vector<Argument> ToArguments(const Op& op, const Call& call, Placement placement = {});

// Empty if they are equal, and otherwise the first difference. NaN equals NaN, and complex numbers
// may differ by `complex_ulps`.
std::string Difference(const Array& actual, const Array& expected, Tolerance tolerance = {});
std::string Difference(const Arrays& actual, const Arrays& expected, Tolerance tolerance = {});

// Whether they have the same dtypes, shapes, layouts and bytes.
bool SameBits(const std::vector<Tensor>& a, const std::vector<Tensor>& b);

// Null when the tests run on the CPU.
Backend* TestDevice();

// Calls `run` on each SIMD target that both the build and this CPU have, or once for a device.
void ForEachTarget(absl::FunctionRef<void(std::string_view name)> run);

// A back end on a poisoned pool. It fails the test if memory is still in use at its end. On a
// device all machines share one back end, so they must end in the reverse order of their starts.
class Machine {
 public:
  explicit Machine(CpuOptions options = kOneThread, std::optional<int64_t> memory_limit = {});
  ~Machine();

  MemoryPool& pool() { return backend().pool(); }
  Backend& backend() { return cpu_ != nullptr ? *cpu_ : *TestDevice(); }

  // Puts the tensors where this machine needs no copy of them.
  std::vector<Argument> Place(std::vector<Argument> arguments);

  absl::StatusOr<std::vector<Tensor>> Run(std::string_view op, const Call& call,
                                          Placement placement = {});
  // These fail the test on an error, and their tensors are on the host.
  void Run(const Primitive& step);
  Dense Allocate(DType dtype, const Shape& shape);

 private:
  MemoryPool pool_;
  std::unique_ptr<Backend> cpu_;
  // Fills what a device has beyond `memory_limit`.
  std::shared_ptr<Buffer> ballast_;
  int64_t used_at_start_ = 0;
};

}  // namespace tensord::test

#endif  // TENSORD_TESTS_KERNELS_SUPPORT_MACHINE_H_
