// What ops refuse, and how they say so.

#include <limits>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "kernels/core/error.h"
#include "kernels/ops/execution.h"
#include "tests/kernels/records/record.h"
#include "tests/kernels/support/machine.h"

namespace tensord::test {
namespace {

using enum DType;
using enum Reason;

constexpr int64_t kVast = int64_t{1} << 45;
constexpr int64_t kMinInt64 = std::numeric_limits<int64_t>::min();
constexpr double kInfinity = std::numeric_limits<double>::infinity();

Array Zeros(const Shape& shape, DType dtype = kFloat32) { return Array::Zeros(dtype, shape); }

Array Ints(const std::vector<int64_t>& values, DType dtype = kInt64) {
  return Array::Integers({std::ssize(values)}, values, dtype);
}

// Every entry is `value`.
Array Coo(const Shape& shape, const std::vector<Shape>& coordinates = {}, int64_t value = 1) {
  const std::vector<Number> values(coordinates.size(), Number::Integer(value));
  return {kInt32, shape, values, Layout::kCoo, coordinates};
}

// The fields without presence that `call` leaves out get their zero, as they would on the wire.
Call Completed(std::string_view op, Call call) {
  const std::vector<Record> records = AllRecords();
  Sampler sampler({.size = 1});
  const Call sample = std::ranges::find(records, op, &Record::op)->sample(sampler);
  for (const auto& [name, value] : sample.fields()) {
    if (call.Find(name) != nullptr || name == "bins" || op == "Cross") continue;
    if (std::holds_alternative<int64_t>(value)) call.Set({name, 0});
    if (std::holds_alternative<double>(value)) call.Set({name, 0.0});
    if (std::holds_alternative<bool>(value)) call.Set({name, false});
    if (std::holds_alternative<std::string>(value)) call.Set({name, ""});
  }
  return call;
}

// The message must start with the op, and have `word` (as a rule, the operand at fault) in it.
void Refuses(std::string_view op, const Call& call, Reason reason, std::string_view word) {
  SCOPED_TRACE(absl::StrCat(op, ": ", call.ToString()));
  Machine machine(kTinyGrain);
  const absl::Status status = machine.Run(op, Completed(op, call)).status();
  EXPECT_EQ(ReasonOf(status), ReasonName(reason)) << status;
  EXPECT_THAT(std::string(status.message()),
              testing::ContainsRegex(absl::StrCat("^", op, ":.*\\b", word, "\\b")));
  // A device's pool has the peak of earlier tests.
  if (reason == kTooLarge && TestDevice() == nullptr) {
    EXPECT_LT(machine.pool().stats().peak_used, 1 << 20) << "it did work before refusing";
  }
}

TEST(Rules, OfCounting) {
  const Array x = Zeros({2, 3});
  Refuses("Flip", {{"x", x}, {"axes", Shape{2}}}, kInvalidArgument, "axes");
  Refuses("Flip", {{"x", x}, {"axes", Shape{kMinInt64}}}, kInvalidArgument, "axes");
  Refuses("Flip", {{"x", x}, {"axes", Shape{1, -1}}}, kInvalidArgument, "axes");
  Refuses("Flip", {{"x", Coo({2})}}, kInvalidArgument, "x");
  Refuses("Histc", {{"x", x}, {"bins", 0}}, kInvalidArgument, "bins");
  Refuses("Histc", {{"x", x}, {"min", 2.0}, {"max", 1.0}}, kInvalidArgument, "min");
  Refuses("Histc", {{"x", x}, {"max", kInfinity}}, kInvalidArgument, "finite");
  Refuses("Histc", {{"x", Array{kFloat32, {1}, {{kInfinity}}}}}, kInvalidArgument, "finite");
  Refuses("Bincount", {{"x", Ints({1, -1})}}, kIndexOutOfRange, "x");
  Refuses("Bincount", {{"x", Zeros({2})}}, kUnsupportedDtype, "x");
  Refuses("Bincount", {{"x", Zeros({2, 2}, kInt8)}}, kShapeMismatch, "x");
  Refuses("Bincount", {{"x", Ints({1})}, {"weights", Zeros({2})}}, kShapeMismatch, "weights");
  Refuses("Bincount", {{"x", Ints({1})}, {"minlength", -1}}, kInvalidArgument, "minlength");
  Refuses("Meshgrid", {{"tensors", Arrays{x}}}, kShapeMismatch, "tensors");
  Refuses("Meshgrid", {{"tensors", Arrays{}}}, kInvalidArgument, "tensors");
  Refuses("Meshgrid", {{"tensors", Arrays(33, Ints({1}))}}, kInvalidArgument, "32");
  Refuses("Meshgrid", {{"tensors", Arrays{Ints({1})}}, {"indexing", "yx"}}, kInvalidArgument,
          "indexing");
}

TEST(Rules, OfIndexing) {
  for (std::string_view op : {"Gather", "Scatter", "ScatterAdd"}) {
    const auto with = [&](const Call::Field& field) {
      Call call = {{"x", Zeros({3})}, {"index", Ints({0, 1})}};
      if (op != "Gather") call.Set({"src", Zeros({2})});
      return call.Set(field);
    };
    Refuses(op, with({"index", Ints({0, 3})}), kIndexOutOfRange, "index");
    Refuses(op, with({"index", Ints({-1, 0}, kInt8)}), kIndexOutOfRange, "index");
    Refuses(op, with({"index", Ints({0, kMinInt64}, kUint64)}), kIndexOutOfRange, "index");
    Refuses(op, with({"index", Ints({0, int64_t{1} << 32})}), kIndexOutOfRange, "index");
    Refuses(op, with({"x", Zeros({0})}), kIndexOutOfRange, "index");
    Refuses(op, with({"index", Zeros({2})}), kUnsupportedDtype, "index");
    Refuses(op, with({"index", Zeros({2}, kBool)}), kUnsupportedDtype, "index");
    Refuses(op, with({"index", Zeros({1, 2}, kInt8)}), kShapeMismatch, "index");
    Refuses(op, with({"axis", 1}), kInvalidArgument, "axis");
    if (op == "Gather") continue;
    Refuses(op, with({"src", Zeros({1})}), kShapeMismatch, "src");
    Refuses(op, with({"src", Zeros({2}, kFloat64)}), kUnsupportedDtype, "src");
  }
  Refuses("Gather", {{"x", Zeros({2, 2})}, {"index", Zeros({1, 3}, kInt8)}}, kShapeMismatch,
          "index");
  Refuses("Scatter",
          {{"x", Ints({0}, kInt8)}, {"index", Ints({0})}, {"src", Array::FromScalar(0.5)}},
          kInvalidArgument, "src");
}

TEST(Rules, OfBroadcasts) {
  const Array x = Zeros({2, 3}, kInt8);
  Refuses("BroadcastAdd", {{"x", x}, {"y", Zeros({2})}, {"axes", Shape{1}}}, kShapeMismatch, "y");
  Refuses("BroadcastAdd", {{"x", x}, {"y", Zeros({3})}}, kShapeMismatch, "y");
  Refuses("BroadcastMul", {{"x", x}, {"y", x}, {"axes", Shape{0, 0}}}, kInvalidArgument, "axes");
  Refuses("BroadcastSub", {{"x", x}, {"y", Array::FromScalar(int64_t{300})}}, kInvalidArgument,
          "y");
  Refuses("BroadcastDiv", {{"x", x}}, kInvalidArgument, "y");
}

TEST(Rules, OfDataFlow) {
  const auto partition = [](const Array& ids, int64_t count) {
    return Call{{"data", Zeros({2, 3})}, {"partitions", ids}, {"num_partitions", count}};
  };
  Refuses("DynamicPartition", partition(Ints({0, 2}), 2), kIndexOutOfRange, "partitions");
  Refuses("DynamicPartition", partition(Ints({-1, 0}), 2), kIndexOutOfRange, "partitions");
  Refuses("DynamicPartition", partition(Ints({0, 0, 0}), 2), kShapeMismatch, "partitions");
  Refuses("DynamicPartition", partition(Ints({0, 0}), 0), kInvalidArgument, "num_partitions");
  Refuses("DynamicPartition", partition(Ints({0, 0}), 65537), kInvalidArgument, "num_partitions");
  const auto stitch = [](const Arrays& indices, const Arrays& data) {
    return Call{{"indices", indices}, {"data", data}};
  };
  const Array one = Ints({1});
  Refuses("DynamicStitch", stitch({Ints({-1})}, {one}), kIndexOutOfRange, "indices");
  Refuses("DynamicStitch", stitch({one}, {Zeros({2})}), kShapeMismatch, "data");
  Refuses("DynamicStitch", stitch({one, one}, {one, Zeros({1, 2})}), kShapeMismatch, "data");
  Refuses("DynamicStitch", stitch({one, one}, {one}), kShapeMismatch, "data");
  Refuses("DynamicStitch", stitch({}, {}), kInvalidArgument, "indices");
}

Call Factors(const Shape& a, const Shape& b) { return {{"a", Zeros(a)}, {"b", Zeros(b)}}; }

TEST(Rules, OfProducts) {
  Refuses("Mm", Factors({8, 64}, {32, 10}), kShapeMismatch, "b");
  Refuses("Mm", Factors({3}, {3, 1}), kShapeMismatch, "a");
  Refuses("Mv", Factors({2, 3}, {3, 1}), kShapeMismatch, "b");
  Refuses("Mv", Factors({2, 3}, {2}), kShapeMismatch, "b");
  Refuses("Ger", Factors({}, {2}), kShapeMismatch, "a");
  Refuses("Bmm", Factors({1, 2, 2}, {3, 2, 2}), kShapeMismatch, "b");
  Refuses("Addmm", Factors({2, 1}, {1, 3}).Set({"x", Zeros({2})}), kShapeMismatch, "x");
  Refuses("Addmv", Factors({1, 2}, {2}).Set({"x", Zeros({3})}), kShapeMismatch, "x");
  Refuses("Addbmm", Factors({2, 1, 1}, {2, 1, 1}).Set({"x", Zeros({2, 1, 1})}), kShapeMismatch,
          "x");
  const Array bytes = Ints({1}, kUint8);
  Refuses("Addr", {{"x", bytes}, {"a", bytes}, {"b", bytes}, {"alpha", Scalar(int64_t{-1})}},
          kInvalidArgument, "alpha");
  Refuses("Cross", Factors({2}, {2}), kShapeMismatch, "a");
  Refuses("Cross", Factors({2, 3}, {4, 3}), kShapeMismatch, "b");
  Refuses("Cross", Factors({3}, {3}).Set({"axis", -2}), kInvalidArgument, "axis");
  Refuses("Diag", {{"x", Zeros({1, 1, 1})}}, kShapeMismatch, "x");
}

TEST(Rules, OfSparseOps) {
  const Array x = Coo({2, 3}, {{0, 1}});
  Refuses("SparseMaximum", {{"a", x}, {"b", Coo({3, 2})}}, kShapeMismatch, "b");
  Refuses("SparseMinimum", {{"a", x}, {"b", Zeros({2, 3})}}, kInvalidArgument, "b");
  Refuses("SparseAdd", {{"a", x}, {"b", Zeros({3})}}, kShapeMismatch, "b");
  Refuses("SparseAdd", Factors({2}, {2}), kInvalidArgument, "dense");
  Refuses("SparseConcat", {{"tensors", Arrays{x, Coo({2, 4})}}}, kShapeMismatch, "tensors");
  Refuses("SparseConcat", {{"tensors", Arrays{x, Coo({2})}}}, kShapeMismatch, "tensors");
  Refuses("SparseConcat", {{"tensors", Arrays(2, Coo({kMaxInt64}))}}, kShapeMismatch, "axis");
  Refuses("SparseFillEmptyRows", {{"x", Coo({2, 0})}, {"default_value", Scalar(1.0)}},
          kShapeMismatch, "x");
  Refuses("SparseFillEmptyRows", {{"x", x}, {"default_value", Scalar(0.5)}}, kInvalidArgument,
          "default_value");
  const auto merge = [](const Array& ids, const Array& values) {
    return Call{{"ids", ids}, {"values", values}, {"vocab_size", 4}};
  };
  const Array twice = Coo({2, 3}, {{0, 1}, {0, 1}});
  Refuses("SparseMerge", merge(Coo({2, 3}, {{0, 1}}, 4), x), kIndexOutOfRange, "ids");
  Refuses("SparseMerge", merge(Coo({2, 3}, {{0, 1}}, -1), x), kIndexOutOfRange, "ids");
  Refuses("SparseMerge", merge(x, Coo({2, 3}, {{0, 2}})), kShapeMismatch, "values");
  Refuses("SparseMerge", merge(twice, twice), kInvalidArgument, "ids");
  Refuses("SparseReduceSum", {{"x", x}, {"axes", Shape{-3}}}, kInvalidArgument, "axes");
  Refuses("SparseResetShape", {{"x", x}, {"shape", Shape{2, 2}}}, kShapeMismatch, "shape");
  Refuses("SparseResetShape", {{"x", x}, {"shape", Shape{6}}}, kShapeMismatch, "shape");
  Refuses("SparseDenseMatmul", {{"a", x}, {"b", Zeros({3, 1})}, {"adjoint_a", true}},
          kShapeMismatch, "b");
  Refuses("ToSparse", {{"x", Zeros({2})}, {"layout", "csr"}}, kShapeMismatch, "x");
  Refuses("ToSparse", {{"x", x}, {"layout", "csc"}}, kInvalidArgument, "layout");
}

TEST(Rules, RefuseAtOnceWhatCanNeverFit) {
  const auto too_large = [](std::string_view op, const Call& call) {
    Refuses(op, call, kTooLarge, "fit");
  };
  const Array one = Ints({1});
  for (int64_t size : {kVast, kMaxInt64}) {
    too_large("Bincount", {{"x", Ints({size})}});
    too_large("Bincount", {{"x", one}, {"minlength", size}});
    too_large("Histc", {{"x", one}, {"bins", size}});
    too_large("DynamicStitch", {{"indices", Arrays{Ints({size})}}, {"data", Arrays{one}}});
    too_large("Diag", {{"x", one}, {"diagonal", size}});
    too_large("Diag", {{"x", one}, {"diagonal", -size - 1}});
    const Array vast = Coo({size, 3}, {{1, 2}, {0, 1}});
    too_large("ToDense", {{"x", vast}});
    too_large("ToSparse", {{"x", vast}, {"layout", "csr"}});
    too_large("SparseReduceSum", {{"x", vast}, {"axes", Shape{1}}});
    too_large("SparseFillEmptyRows", {{"x", vast}, {"default_value", Scalar(1.0)}});
    too_large("SparseDenseMatmul", {{"a", vast}, {"b", Zeros({3, 2})}});
  }
  too_large("Mm", Factors({kVast, 0}, {0, kVast}));
  too_large("Bmm", Factors({1 << 20, 1 << 20, 0}, {1 << 20, 0, 2}));
  too_large("Ger", Factors({100000}, {100000}));
  too_large("Meshgrid", {{"tensors", Arrays(32, Zeros({100}))}});
}

TEST(Rules, SpendNothingOnVastAxesOfEmptyTensors) {
  const auto gives = [](std::string_view op, const Call& call, const Shape& shape) {
    Machine machine;
    const auto outputs = machine.Run(op, Completed(op, call));
    ASSERT_EQ(outputs.status(), absl::OkStatus());
    EXPECT_EQ(ShapeOf(outputs->front()), shape) << op;
  };
  const Array empty = Zeros({kVast, 0});
  gives("Flip", {{"x", empty}}, {kVast, 0});
  gives("BroadcastAdd", {{"x", empty}, {"y", empty}}, {kVast, 0});
  gives("Nonzero", {{"x", empty}}, {0, 2});
  gives("Gather", {{"x", empty}, {"index", Zeros({kVast, 0}, kInt8)}}, {kVast, 0});
  gives("Mm", Factors({0, kVast}, {kVast, 0}), {0, 0});
  gives("Addbmm", Factors({kVast, 2, 0}, {kVast, 0, 2}).Set({"x", Zeros({})}), {2, 2});
  gives("Diag", {{"x", Zeros({2, 2})}, {"diagonal", kMinInt64}}, {0});
  gives("SparseDenseMatmul", {{"a", Coo({kVast, 2}, {{5, 1}})}, {"b", Zeros({2, 0})}}, {kVast, 0});
}

}  // namespace
}  // namespace tensord::test
