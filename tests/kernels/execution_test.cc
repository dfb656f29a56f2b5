#include "kernels/ops/execution.h"

#include <functional>

#include "gtest/gtest.h"
#include "kernels/core/error.h"
#include "tests/kernels/records/record.h"
#include "tests/kernels/support/machine.h"

namespace tensord::test {
namespace {

constexpr ExecutionOptions kInPlace = {.may_overwrite = true};

// Calls a hook before each step that it passes on.
class WatchedBackend final : public Backend {
 public:
  WatchedBackend(Backend& inner, std::function<void(const Primitive&)> hook)
      : inner_(inner), hook_(std::move(hook)) {}

  const Description& description() const override { return inner_.description(); }
  MemoryPool& pool() override { return inner_.pool(); }
  int64_t ScratchBytes(const Primitive& step) const override { return inner_.ScratchBytes(step); }
  int64_t EstimateNanoseconds(const Primitive& step) const override {
    return inner_.EstimateNanoseconds(step);
  }
  absl::Status Enqueue(const Primitive& step, const StepContext& context) override {
    hook_(step);
    return inner_.Enqueue(step, context);
  }
  absl::Status Synchronize() override { return inner_.Synchronize(); }

 private:
  Backend& inner_;
  std::function<void(const Primitive&)> hook_;
};

template <typename T = Dense>
T OperandAt(const std::vector<Argument>& arguments, int position) {
  return std::get<T>(std::get<Operand>(arguments[position]));
}

class Overwriting : public testing::TestWithParam<std::tuple<const char*, DType>> {
 protected:
  static constexpr int64_t kSize = 1 << 18;

  static const Op& op() { return *FindOp(std::get<0>(GetParam())); }
  static DType dtype() { return std::get<1>(GetParam()); }

  // Writes 7 and 8 into zeros, so that Scatter and ScatterAdd agree.
  std::vector<Argument> Arguments(int64_t first, int64_t second) {
    return machine_.Place(ToArguments(op(), {{"x", Array::Zeros(dtype(), {kSize})},
                                             {"axis", 0},
                                             {"index", Array::Integers({2}, {first, second})},
                                             {"src", Array::Integers({2}, {7, 8}, dtype())}}));
  }

  static Array Updated() {
    Array x = Array::Zeros(dtype(), {kSize});
    x.values[5] = Number::Integer(7);
    x.values[kSize - 1] = Number::Integer(8);
    return x;
  }

  static bool IsUntouched(const Dense& x) {
    return Difference(ToArray(x), Array::Zeros(dtype(), {kSize})).empty();
  }

  Machine machine_ = Machine(kTinyGrain);
};

TEST_P(Overwriting, UpdatesInPlaceWithMemoryForTheUpdateAlone) {
  const std::vector<Argument> arguments = Arguments(5, kSize - 1);
  const auto outputs =
      Execute(op(), arguments, machine_.backend(), Cancellation::Never(), kInPlace);
  ASSERT_EQ(outputs.status(), absl::OkStatus());
  EXPECT_EQ(std::get<Dense>(outputs->front()).bytes(), OperandAt(arguments, 0).bytes());
  EXPECT_EQ(Difference(ToArray(outputs->front()), Updated()), "");
  // A device's pool has the peak of earlier tests.
  if (TestDevice() == nullptr) {
    EXPECT_LT(machine_.pool().stats().peak_used, kSize / 2);
  }
}

TEST_P(Overwriting, NeedsPermission) {
  const std::vector<Argument> arguments = Arguments(5, kSize - 1);
  EXPECT_EQ(Difference(ToArray(Execute(op(), arguments, machine_.backend())->front()), Updated()),
            "");
  EXPECT_TRUE(IsUntouched(OperandAt(arguments, 0)));
}

TEST_P(Overwriting, ChangesNothingWhenTheLastIndexIsBad) {
  const std::vector<Argument> arguments = Arguments(5, kSize);
  const auto outputs =
      Execute(op(), arguments, machine_.backend(), Cancellation::Never(), kInPlace);
  EXPECT_EQ(ReasonOf(outputs.status()), "INDEX_OUT_OF_RANGE");
  EXPECT_TRUE(IsUntouched(OperandAt(arguments, 0)));
}

TEST_P(Overwriting, ReadsTheOldValuesOfAnOperandThatIsAlsoTheTarget) {
  std::vector<Argument> arguments =
      ToArguments(op(), {{"x", Array::Integers({3}, {1, 2, 4}, dtype())},
                         {"axis", 0},
                         {"index", Array::Integers({3}, {1, 2, 0})}});
  arguments[3] = arguments[0];
  const auto outputs =
      Execute(op(), arguments, machine_.backend(), Cancellation::Never(), kInPlace);
  ASSERT_EQ(outputs.status(), absl::OkStatus());
  const auto expected =
      op().name == "Scatter" ? std::vector<int64_t>{4, 1, 2} : std::vector<int64_t>{5, 3, 6};
  EXPECT_EQ(Difference(ToArray(outputs->front()), Array::Integers({3}, expected, dtype())), "");
  EXPECT_EQ(Difference(ToArray(OperandAt(arguments, 0)), Array::Integers({3}, {1, 2, 4}, dtype())),
            "");
}

TEST_P(Overwriting, IsAllOrNothingWheneverItIsCancelled) {
  for (int steps = 0, seen = 1; seen > steps; ++steps) {
    const std::vector<Argument> arguments = Arguments(5, kSize - 1);
    Cancellation cancellation;
    seen = 0;
    WatchedBackend backend(machine_.backend(), [&](const Primitive&) {
      if (seen++ == steps) cancellation.Cancel();
    });
    if (Execute(op(), arguments, backend, cancellation, kInPlace).ok()) {
      EXPECT_EQ(Difference(ToArray(OperandAt(arguments, 0)), Updated()), "");
    } else {
      EXPECT_TRUE(IsUntouched(OperandAt(arguments, 0)));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, Overwriting,
                         testing::Combine(testing::Values("Scatter", "ScatterAdd"),
                                          testing::Values(DType::kFloat32, DType::kBfloat16)));

TEST(Execution, StopsAndFreesItsMemoryWhenCancelledAtAnyStep) {
  for (const Record& record : AllRecords()) {
    const Op& op = *FindOp(record.op);
    Sampler sampler({.dtype = record.usual_dtype(), .size = 100, .order = Order::kRepeated});
    const Call call = record.sample(sampler);
    SCOPED_TRACE(std::string(op.name) + ": " + call.ToString());
    for (int steps = 0;; ++steps) {
      Machine machine(kTinyGrain);
      Cancellation cancellation;
      int seen = 0;
      WatchedBackend backend(machine.backend(), [&](const Primitive&) {
        if (seen++ == steps) cancellation.Cancel();
      });
      const absl::Status status =
          Execute(op, ToArguments(op, call), backend, cancellation).status();
      // The last step may be so short that it finishes all the same.
      if (status.ok() && seen <= steps + 1) break;
      ASSERT_EQ(ReasonOf(status), "CANCELLED") << "at step " << steps;
    }
  }
}

TEST(Execution, FailsCleanlyWhereverMemoryRunsOut) {
  for (const Record& record : AllRecords()) {
    Sampler sampler({.dtype = record.usual_dtype(), .size = 100, .order = Order::kRepeated});
    const Call call = record.sample(sampler);
    SCOPED_TRACE(std::string(record.op) + ": " + call.ToString());
    for (int64_t limit = 64;; limit += limit / 2) {
      Machine machine(kTinyGrain, limit);
      const auto outputs = machine.Run(record.op, call);
      if (outputs.ok()) {
        Arrays actual;
        for (const Tensor& output : *outputs) actual.push_back(ToArray(output));
        EXPECT_EQ(Difference(actual, record.reference(call), record.tolerance), "");
        break;
      }
      ASSERT_EQ(outputs.status().code(), absl::StatusCode::kResourceExhausted) << outputs.status();
    }
  }
}

TEST(Execution, PlansWithoutMemoryAndTellsWhatItWillNeed) {
  const Op& op = *FindOp("Mm");
  const Array a = Array::Zeros(DType::kFloat32, {64, 64});
  Machine machine;
  Execution execution(op, ToArguments(op, {{"a", a}, {"b", a}}));
  ASSERT_EQ(execution.Plan(), absl::OkStatus());
  ASSERT_EQ(execution.PlaceOn(machine.backend()), absl::OkStatus());
  EXPECT_GT(execution.cost(), 0);
  const int64_t needed = execution.MemoryNeeded(machine.backend());
  EXPECT_GE(needed, 64 * 64 * 4);
  EXPECT_EQ(machine.pool().stats().used, 0);
  ASSERT_NE(execution.planned_outputs(), nullptr);
  EXPECT_EQ(ShapeOf(execution.planned_outputs()->front()), a.shape);
  ASSERT_EQ(execution.Reserve(machine.backend()), absl::OkStatus());
  EXPECT_EQ(machine.pool().stats().used, needed);
  EXPECT_FALSE(execution.done());
  ASSERT_EQ(execution.Run(machine.backend(), Cancellation::Never()), absl::OkStatus());
  EXPECT_TRUE(execution.done());
  EXPECT_EQ(Difference(ToArray(execution.TakeOutputs()[0]), a), "");
}

TEST(Execution, SortsASparseTensorOnceAndLeavesItsEntriesAsGiven) {
  const Op& op = *FindOp("SparseMaximum");
  for (Layout layout : {Layout::kCoo, Layout::kCsr}) {
    const Array a = Sampler({.layout = layout, .order = Order::kRepeated}).Sparse({9, 9});
    const Array b = Array::FromEntries(a.dtype, a.shape, layout, a.Entries());
    Machine machine;
    int sorts = 0;
    WatchedBackend backend(machine.backend(), [&](const Primitive& step) {
      sorts += std::holds_alternative<primitive::SortRows>(step) ? 1 : 0;
    });
    const std::vector<Argument> arguments = machine.Place(ToArguments(op, {{"a", a}, {"b", b}}));
    for (int call = 0; call < 2; ++call) {
      EXPECT_EQ(Difference(ToArray(Execute(op, arguments, backend)->front()), b), "");
      EXPECT_EQ(sorts, 1);
    }
    EXPECT_EQ(Difference(ToArray(OperandAt<Sparse>(arguments, 0)), a), "");
  }
}

}  // namespace
}  // namespace tensord::test
