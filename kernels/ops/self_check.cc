#include "kernels/ops/self_check.h"

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "kernels/core/error.h"
#include "kernels/core/transfer.h"
#include "kernels/ops/execution.h"

namespace tensord {
namespace {

using enum DType;

// More than one block of threads, and not a multiple of any vector's length.
constexpr int64_t kSize = 20011;
constexpr int64_t kSide = 67;
// Enough for a GPU to compile the program instead of interpreting it.
constexpr int64_t kCompiledSide = 1031;

class Operands {
 public:
  // Whole numbers from 0 up to `limit`, in no order.
  Dense Numbers(DType dtype, Shape shape, int64_t limit) {
    Dense x = *Dense::Allocate(MemoryPool::Unlimited(), dtype, std::move(shape));
    // Converting each of a million elements would take longer than the whole check.
    const int64_t period = std::min(x.size(), kSize) * SizeOf(dtype);
    for (int64_t at = 0; at < period; at += SizeOf(dtype)) {
      state_ = state_ * 6364136223846793005U + 1442695040888963407U;
      std::ignore = StoreScalar((state_ >> 33U) % limit, dtype, x.bytes() + at);
    }
    for (int64_t at = period; at < x.size_bytes(); at += period) {
      std::copy_n(x.bytes(), std::min(period, x.size_bytes() - at), x.bytes() + at);
    }
    return x;
  }

  Dense Values(Shape shape, DType dtype = kFloat32) { return Numbers(dtype, std::move(shape), 8); }

  // Unsorted, with repeats.
  Sparse Coo() {
    constexpr int64_t kEntries = 3001;
    Dense keys = Numbers(kInt64, {kEntries, 2}, kSide);
    return Sparse::Unchecked({kSide, kSide}, {}, keys, Values({kEntries}), /*canonical=*/false);
  }

  // Its first row holds every entry.
  Sparse Csr() {
    const Dense offsets = Numbers(kInt64, {3}, 1);
    std::ranges::fill(offsets.span<int64_t>().subspan(1), kSide);
    Dense columns = Numbers(kInt64, {kSide, 1}, kSide);
    return Sparse::Unchecked({2, kSide}, offsets, columns, Values({kSide}), /*canonical=*/false);
  }

 private:
  uint64_t state_ = 0;
};

struct Trial {
  std::string_view op;
  std::vector<Argument> arguments;
};

std::vector<Trial> Trials() {
  Operands make;
  const auto tensor = [](auto value) { return Argument(Operand(std::move(value))); };
  const auto values = [&](Shape shape, DType dtype = kFloat32) {
    return tensor(make.Values(std::move(shape), dtype));
  };
  const auto indices = [&](int64_t limit) { return tensor(make.Numbers(kInt64, {kSize}, limit)); };
  const Argument none;
  const Argument zero = int64_t{0};
  const Argument last_axis = std::vector<int64_t>{-1};
  std::vector<Trial> trials = {
      {"Flip", {values({kSide, kSide}), last_axis}},
      {"BroadcastMul", {values({kSide, kSide}, kFloat16), values({kSide}, kInt8), last_axis}},
      {"BroadcastAdd",
       {values({kCompiledSide, kCompiledSide}), values({kCompiledSide}), last_axis}},
      {"Histc", {values({kSize}), int64_t{5}, 0.0, 0.0}},
      {"Bincount", {indices(200), none, zero}},
      {"Gather", {values({kSide}), zero, indices(kSide)}},
      {"Scatter", {values({kSize}), zero, indices(kSize), values({kSize})}},
      {"ScatterAdd", {values({kSide}), zero, indices(kSide), values({kSize})}},
      {"Nonzero", {values({kSize, 2})}},
      {"DynamicPartition", {values({kSize, 2}), indices(5), int64_t{5}}},
      {"DynamicStitch",
       {std::vector<Operand>{make.Numbers(kInt32, {kSize}, kSize)},
        std::vector<Operand>{make.Values({kSize, 2})}}},
      {"Search", {values({kSize, 5}), values({3, 5}), int64_t{7}, std::string("l2"), none}},
      {"SparseMaximum", {tensor(make.Coo()), tensor(make.Coo())}},
      {"SparseDenseMatmul", {tensor(make.Coo()), values({kSide, 33}), false, false}},
      {"SparseDenseMatmul", {tensor(make.Csr()), values({2, 33}), true, false}},
  };
  for (const DType dtype : {kInt32, kFloat16, kFloat32, kFloat64, kComplex64}) {
    trials.push_back({"Bmm", {values({2, 33, 31}, dtype), values({2, 31, kSide}, dtype)}});
  }
  return trials;
}

bool SameBytes(const Dense& a, const Dense& b) {
  if (!a || !b) return !a && !b;
  return a.shape() == b.shape() && std::equal(a.bytes(), a.bytes() + a.size_bytes(), b.bytes());
}

bool SameElements(const Tensor& a, const Tensor& b) {
  if (const auto* dense = std::get_if<Dense>(&a)) return SameBytes(*dense, std::get<Dense>(b));
  const auto& x = std::get<Sparse>(a);
  const auto& y = std::get<Sparse>(b);
  return SameBytes(x.row_offsets(), y.row_offsets()) && SameBytes(x.keys(), y.keys()) &&
         SameBytes(x.values(), y.values());
}

absl::Status Check(const Trial& trial, Backend& device, Backend& reference) {
  const Op& op = *FindOp(trial.op);
  ABSL_ASSIGN_OR_RETURN(std::vector<Tensor> actual, Execute(op, trial.arguments, device));
  ABSL_ASSIGN_OR_RETURN(const std::vector<Tensor> expected,
                        Execute(op, trial.arguments, reference));
  for (Tensor& output : actual) {
    ABSL_ASSIGN_OR_RETURN(output, BringTo(reference.pool(), output));
  }
  if (std::ranges::equal(actual, expected, SameElements)) return absl::OkStatus();
  return Error(Reason::kDeviceError, op.name, ": its ", DTypeOf(expected.front()),
               " result differs from that of ", reference.description().name);
}

}  // namespace

absl::Status CheckAgreement(Backend& device, Backend& reference) {
  for (const Trial& trial : Trials()) {
    ABSL_RETURN_IF_ERROR(Check(trial, device, reference));
  }
  return absl::OkStatus();
}

}  // namespace tensord
