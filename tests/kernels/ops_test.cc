// The tests that every op gets from its record.

#include <algorithm>
#include <set>

#include "gtest/gtest.h"
#include "kernels/core/error.h"
#include "kernels/ops/execution.h"
#include "tests/kernels/records/record.h"
#include "tests/kernels/support/machine.h"

namespace tensord::test {
namespace {

constexpr int64_t kLargeSize = 100003;

TEST(Records, AreTheSameSetAsTheRows) {
  std::multiset<std::string_view> rows;
  std::multiset<std::string_view> records;
  for (const Op& op : AllOps()) rows.insert(op.name);
  for (const Record& record : AllRecords()) records.insert(record.op);
  EXPECT_EQ(rows, records);
}

// Whether one of the call's tensors passes `test`, which also gets the tensor's parameter.
bool AnyTensor(const Op& op, const Call& call,
               absl::FunctionRef<bool(const Parameter&, const Array&)> test) {
  return std::ranges::any_of(op.parameters, [&](const Parameter& parameter) {
    const auto passes = [&](const Array& array) { return test(parameter, array); };
    const Call::Value* value = call.Find(parameter.name);
    if (const auto* list = std::get_if<Arrays>(value)) return std::ranges::any_of(*list, passes);
    const auto* array = std::get_if<Array>(value);
    return array != nullptr && passes(*array);
  });
}

// The records whose samples have a tensor that passes `test`.
std::vector<Record> RecordsWith(absl::FunctionRef<bool(const Parameter&, const Array&)> test) {
  std::vector<Record> records = AllRecords();
  std::erase_if(records, [&](const Record& record) {
    const Op* op = FindOp(record.op);
    for (uint64_t seed = 0; op != nullptr && seed < 8; ++seed) {
      Sampler sampler({.size = 1, .seed = seed});
      if (AnyTensor(*op, record.sample(sampler), test)) return false;
    }
    return true;
  });
  return records;
}

class EveryOp : public testing::TestWithParam<Record> {
 protected:
  void SetUp() override { ASSERT_NE(FindOp(GetParam().op), nullptr); }

  static const Op& op() { return *FindOp(GetParam().op); }

  static std::vector<DType> DTypes(Kind least = Kind::kBool) {
    std::vector<DType> dtypes;
    for (DType dtype : kAllDTypes) {
      if (op().dtypes.contains(dtype) && KindOf(dtype) >= least) dtypes.push_back(dtype);
    }
    return dtypes;
  }

  // Checks `samples` samples on each SIMD target: one thread against the reference, and several
  // against the bits of one. Odd seeds put the operands at an unaligned offset.
  static void Check(Variation variation, int samples) {
    for (int i = 0; i < samples && !HasFailure(); ++i, ++variation.seed) {
      Sampler sampler(variation);
      const Call call = GetParam().sample(sampler);
      SCOPED_TRACE(variation.ToString() + ": " + call.ToString());
      const Placement placement = {static_cast<int64_t>(variation.seed % 2), sampler.index_dtype()};
      Arrays expected;
      if (variation.values != Values::kRounding) expected = GetParam().reference(call);
      CheckCall(call, placement, expected, variation.size > 2000 ? kManyThreads : kTinyGrain);
    }
  }

 private:
  static void CheckCall(const Call& call, Placement placement, const Arrays& expected,
                        CpuOptions threads) {
    Machine serial;
    Machine parallel(threads);
    // Two sets, or the second machine would find canonical forms that the first has cached.
    const std::vector<Argument> arguments = ToArguments(op(), call, placement);
    const std::vector<Argument> same_arguments = ToArguments(op(), call, placement);
    std::vector<Tensor> verified;
    ForEachTarget([&](std::string_view target) {
      SCOPED_TRACE(target);
      const auto outputs = Execute(op(), arguments, serial.backend());
      ASSERT_EQ(outputs.status(), absl::OkStatus());
      if (!expected.empty() && !SameBits(*outputs, verified)) {
        Arrays actual;
        for (const Tensor& output : *outputs) {
          const auto* dense = std::get_if<Dense>(&output);
          ASSERT_TRUE(dense == nullptr || dense->contiguous());
          actual.push_back(ToArray(output));
        }
        ASSERT_EQ(Difference(actual, expected, GetParam().tolerance), "");
        verified = *outputs;
      }
      const auto again = Execute(op(), same_arguments, parallel.backend());
      ASSERT_EQ(again.status(), absl::OkStatus());
      ASSERT_TRUE(SameBits(*again, *outputs)) << "on " << threads.threads << " threads";
    });
  }
};

TEST_P(EveryOp, MatchesItsReferenceInEveryDTypeAtEdgeSizes) {
  for (DType dtype : DTypes()) {
    for (int64_t size : {0, 1, 31, 32, 33}) Check({dtype, size}, 4);
    Check({dtype, 1025}, 2);
    Check({dtype, 16385, static_cast<uint64_t>(dtype)}, 1);
  }
}

TEST_P(EveryOp, MatchesItsReferenceAtALargeSize) {
  Check({GetParam().usual_dtype(), kLargeSize}, 2);
}

TEST_P(EveryOp, PromotesEveryPairOfDTypes) {
  for (DType dtype : DTypes()) {
    for (DType other : DTypes()) Check({.dtype = dtype, .size = 3, .other_dtype = other}, 1);
  }
}

TEST_P(EveryOp, HandlesNanInfinityAndNegativeZero) {
  for (DType dtype : DTypes(Kind::kFloat)) {
    for (int64_t size : {3, 67})
      Check({.dtype = dtype, .size = size, .values = Values::kSpecial}, 4);
  }
}

TEST_P(EveryOp, RoundsAlikeOnAnyNumberOfThreads) {
  for (DType dtype : DTypes(Kind::kFloat)) {
    Check({.dtype = dtype, .size = 1025, .values = Values::kRounding}, 2);
  }
  Check({.dtype = GetParam().usual_dtype(),
         .size = kLargeSize,
         .seed = 2,
         .values = Values::kRounding},
        2);
}

TEST_P(EveryOp, TakesTheDTypesOfItsRowAndNoOthers) {
  Machine machine;
  for (DType dtype : kAllDTypes) {
    for (uint64_t seed = 0; seed < 4; ++seed) {
      Sampler sampler({.dtype = dtype, .size = 2, .seed = seed});
      const Call call = GetParam().sample(sampler);
      const bool refused = AnyTensor(op(), call, [](const Parameter& parameter, const Array& x) {
        const bool own_dtypes =
            parameter.role == Parameter::Role::kIndex || parameter.role == Parameter::Role::kApart;
        return !own_dtypes && !op().dtypes.contains(x.dtype);
      });
      const absl::Status status = machine.Run(op().name, call).status();
      ASSERT_EQ(ReasonOf(status), refused ? "UNSUPPORTED_DTYPE" : "") << call.ToString() << status;
    }
  }
}

class EveryOpWithIndices : public EveryOp {};

TEST_P(EveryOpWithIndices, TakesEveryIntegerDTypeForThem) {
  for (DType dtype : kAllDTypes) {
    if (!IsInteger(dtype)) continue;
    for (int64_t size : {33, 300}) {
      Check({.size = size, .seed = static_cast<uint64_t>(dtype) * 4, .index_dtype = dtype}, 4);
    }
  }
}

class EverySparseOp : public EveryOp {};

TEST_P(EverySparseOp, TakesEveryLayoutAndOrder) {
  for (Layout layout : {Layout::kCoo, Layout::kCsr}) {
    for (Order order : {Order::kCanonical, Order::kUnsorted, Order::kRepeated}) {
      for (int64_t size : {0, 1, 33, 1025}) {
        Check({.size = size, .layout = layout, .order = order}, 8);
      }
    }
  }
}

bool IsSparse(const Parameter&, const Array& x) { return x.sparse(); }
bool HasIndices(const Parameter& parameter, const Array& x) {
  return parameter.role == Parameter::Role::kIndex || x.sparse();
}

INSTANTIATE_TEST_SUITE_P(, EveryOp, testing::ValuesIn(AllRecords()),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(, EveryOpWithIndices, testing::ValuesIn(RecordsWith(HasIndices)),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(, EverySparseOp, testing::ValuesIn(RecordsWith(IsSparse)),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace tensord::test
