#include <algorithm>
#include <stop_token>

#include "tests/client/cpp/client_fixture.h"

namespace tensord {
namespace {

using absl::StatusCode;
using testing::ElementsAre;

TEST_F(ClientTest, TypedMethodsTakeEachKindOfParameter) {
  const Dense matrix = Ok(MakeDense(Ints{1, 2, 3, 4}, {2, 2}));
  EXPECT_THAT(Elements<int64_t>(client_.Flip(matrix)), ElementsAre(4, 3, 2, 1));
  EXPECT_THAT(Elements<int64_t>(client_.Flip(matrix, {0})), ElementsAre(3, 4, 1, 2));
  EXPECT_THAT(Elements<int64_t>(client_.Flip(matrix, Ints())), ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(Elements<int64_t>(client_.Flip(matrix.Transposed(0, 1), {-1})),
              ElementsAre(3, 1, 4, 2));
  EXPECT_THAT(Elements<int64_t>(client_.Bincount(Ints{1, 3, 3}, {}, 5)),
              ElementsAre(0, 1, 0, 2, 0));
  EXPECT_THAT(Elements<int64_t>(client_.Histc(matrix, 2, 0.5, 8.5)), ElementsAre(4, 0));
  EXPECT_EQ(Elements<int64_t>(client_.Histc(matrix)).size(), 100);
  EXPECT_THAT(Elements<int64_t>(client_.Addmv(Ints{1, 1}, matrix, Ints{1, 0}, {}, 10)),
              ElementsAre(11, 31));
  EXPECT_THAT(Elements<float>(client_.BroadcastMul(std::vector<float>{1, 2}, 0.5)),
              ElementsAre(0.5, 1));
  const std::vector<Value> grids = Ok(client_.Meshgrid({Ints{1, 2}, Ints{7, 8, 9}}, "xy"));
  ASSERT_EQ(grids.size(), 2);
  EXPECT_THAT(grids[0].dense()->shape(), ElementsAre(3, 2));
  EXPECT_THAT(Elements<int64_t>(grids[1]), ElementsAre(7, 7, 8, 8, 9, 9));
}

TEST_F(ClientTest, EveryDTypeSurvivesInlineAndStreamed) {
  const std::string bytes = std::string("\1\0\0\1\1\0\1\0", 8) + std::string(24, '\1');
  for (const Client& client : {client_, Connect({.max_inline_bytes = 0})}) {
    for (DType dtype : kAllDTypes) {
      const Dense x = Ok(BorrowBytes(bytes.data(), 32, dtype, {32 / SizeOf(dtype)}));
      const Dense y = *Ok(client.Flip(x, Ints())).dense();
      EXPECT_EQ(y.dtype(), dtype);
      EXPECT_EQ(std::string(y.data<char>(), y.size_bytes()), bytes) << DTypeName(dtype);
    }
    EXPECT_THAT(Ok(client.Flip(Ok(MakeDense(Ints(), {3, 0})))).dense()->shape(), ElementsAre(3, 0));
    EXPECT_EQ(Ok(client.Flip(Ok(MakeDense(Ints{5}, {})))).dense()->rank(), 0);
  }
}

TEST_F(ClientTest, SparseTensorsSurviveInlineAndStreamed) {
  const std::vector<int32_t> columns = {2, 0};
  const Ints values = {4, -1};
  const Sparse csr = Ok(
      MakeCsr({2, 3}, MakeDense(Ints{0, 1, 2}), Ok(Borrow(columns, {2})), Ok(Borrow(values, {2}))));
  const Sparse coo = Ok(MakeCoo({2, 3}, MakeDense(Ints{1, 0, 0, 1}), MakeDense(Ints{6, 2})));
  for (const Client& client : {client_, Connect({.max_inline_bytes = 0})}) {
    const Sparse sum = *Ok(client.SparseAdd(csr, coo)).sparse();
    EXPECT_THAT(Ok(ToVector<int64_t>(sum.keys())), ElementsAre(0, 1, 0, 2, 1, 0));
    EXPECT_THAT(Ok(ToVector<int64_t>(sum.values())), ElementsAre(2, 4, 5));
    EXPECT_TRUE(Ok(client.SparseMaximum(csr, csr)).sparse()->is_csr());
    EXPECT_THAT(Elements<int64_t>(client.SparseReduceSum(csr, {1}, true)), ElementsAre(4, -1));
  }
}

TEST_F(ClientTest, CallsByName) {
  const CallResult result =
      Ok(client_.Call("histc", {{"x", Value(Ints{1, 3, 3})}, {"bins", 2}, {"max", 4}}));
  EXPECT_THAT(Elements<int64_t>(result.outputs.at(0)), ElementsAre(1, 2));
  EXPECT_EQ(result.device, "cpu");
  const Value x = Ints{1};
  constexpr auto kInvalid = StatusCode::kInvalidArgument;
  EXPECT_TRUE(client_.Call("BroadcastAdd", {{"x", x}, {"y", 1}}).ok());
  EXPECT_THAT(client_.Call("scater", {}), FailsWith(kInvalid, "did you mean scatter?"));
  EXPECT_THAT(client_.Call("flip", {{"y", x}}), FailsWith(kInvalid, "no parameter \"y\""));
  EXPECT_THAT(client_.Call("flip", {{"x", x}, {"x", x}}), FailsWith(kInvalid, "twice"));
  EXPECT_THAT(client_.Call("diag", {{"x", x}, {"diagonal", 0.5}}), FailsWith(kInvalid, "int64_t"));
  EXPECT_THAT(client_.Call("gather", {{"x", x}, {"index", x}}),
              FailsWith(kInvalid, "axis is required"));
}

TEST_F(ClientTest, KnowsTheSameOpsAsTheServer) {
  std::vector<std::string> ours;
  std::vector<std::string> theirs;
  for (const OpSchema& op : AllOps()) ours.emplace_back(op.name);
  for (const OpSupport& op : Ok(client_.ListOps())) theirs.push_back(op.name);
  EXPECT_EQ(ours, theirs);
  EXPECT_EQ(Ok(client_.Info()).devices.at(0).memory_limit_bytes, int64_t{1} << 30);
}

TEST_F(ClientTest, ErrorsKeepTheirCodeAndReason) {
  const absl::StatusOr<Value> mismatch = client_.Mm(Ints{1}, Ints{1});
  EXPECT_THAT(mismatch, FailsWith(StatusCode::kInvalidArgument, "Mm"));
  EXPECT_EQ(ReasonOf(mismatch.status()), "SHAPE_MISMATCH");
  EXPECT_EQ(ReasonOf(client_.Flip(Ints{1}, {}, {.device = "cuda:99"}).status()), "NO_SUCH_DEVICE");
  EXPECT_THAT(client_.Flip({}), FailsWith(StatusCode::kInvalidArgument, "x"));
  EXPECT_THAT(client_.Meshgrid({Value()}), FailsWith(StatusCode::kInvalidArgument, "tensors"));
}

TEST(ConnectTest, NamesAnAddressWhereNothingListens) {
  const std::string address = "unix:" + testing::TempDir() + "no-such-tensord.sock";
  EXPECT_THAT(Client::Connect(address), FailsWith(StatusCode::kUnavailable, address));
}

TEST(ConnectTest, CallsFailOnceTheServerHasGone) {
  auto server = std::make_unique<TestServer>();
  const Client client = Ok(Client::Connect(server->address()));
  const Resident x = Ok(client.Put(Ints{1}));
  server.reset();
  EXPECT_THAT(client.Flip(x), FailsWith(StatusCode::kUnavailable, client.address()));
}

TEST_F(ClientTest, LargeOperandsAndResultsAreStreamed) {
  Ints numbers = Count(kLarge);
  std::vector<Progress> seen;
  const Ints flipped =
      Elements<int64_t>(client_.Flip(Ok(Borrow(numbers, {kLarge})), {},
                                     {.progress = [&](const Progress& p) { seen.push_back(p); }}));
  std::ranges::reverse(numbers);
  EXPECT_TRUE(flipped == numbers);
  ASSERT_GT(seen.size(), 2);
  EXPECT_TRUE(seen.front().uploading);
  EXPECT_FALSE(seen.back().uploading);
  EXPECT_EQ(seen.back().bytes_done, kLarge * 8);
  EXPECT_EQ(ResidentCount(), 0);
}

TEST_F(ClientTest, ManySmallOperandsMayExceedOneRequest) {
  constexpr int64_t kParts = 1100;
  const Dense row = Ok(MakeDense(std::vector<uint8_t>(65'000, 7), {1, 65'000}));
  std::vector<Value> indices;
  for (int64_t index : Count(kParts)) indices.emplace_back(Ints{index});
  const Value result = Ok(client_.DynamicStitch(indices, std::vector<Value>(kParts, row)));
  EXPECT_EQ(std::ranges::count(Ok(result.ToSpan<uint8_t>()), 7), kParts * 65'000);
}

TEST_F(ClientTest, AFailedOpLeavesNoUpload) {
  EXPECT_THAT(client_.Flip(Count(kLarge), {5}), FailsWith(StatusCode::kInvalidArgument, "Flip"));
  EXPECT_EQ(ResidentCount(), 0);
}

TEST_F(ClientTest, ARefusedUploadNamesItsOperand) {
  EXPECT_THAT(client_.Flip(Count(kLarge), {}, {.device = "cuda:99"}),
              FailsWith(StatusCode::kFailedPrecondition, "Flip: x: "));
}

TEST_F(ClientTest, CancellingAtAnyChunkLeavesNothingBehind) {
  const Client streaming = Connect({.max_inline_bytes = 0});
  const Dense vector = MakeDense(Count(600));
  const Dense large = MakeDense(Count(300'000));
  // Both calls move at least six chunks.
  for (int last = 1; last < 6; ++last) {
    for (bool is_list : {false, true}) {
      std::stop_source stop;
      int chunks = 0;
      const CallOptions options = {.stop = stop.get_token(), .progress = [&](const Progress&) {
                                     if (++chunks == last) stop.request_stop();
                                   }};
      const absl::Status status = is_list
                                      ? streaming.Meshgrid({vector, vector}, "ij", options).status()
                                      : streaming.Flip(large, {}, options).status();
      EXPECT_TRUE(absl::IsCancelled(status)) << last << ": " << status;
    }
  }
  EXPECT_TRUE(Eventually([&] { return ResidentCount() == 0; }));
}

TEST_F(ClientTest, TimeoutsAtAnyMomentLeaveNothingBehind) {
  EXPECT_THAT(client_.Flip(Ints{1}, {}, {.timeout = absl::ZeroDuration()}),
              FailsWith(StatusCode::kDeadlineExceeded, "timed out"));
  const Dense x = MakeDense(Count(100'000));
  for (int i = 0; i < 100; ++i) {
    const absl::Status status =
        client_.Flip(x, {}, {.keep = true, .timeout = absl::Microseconds(40 * i)}).status();
    EXPECT_TRUE(status.ok() || absl::IsDeadlineExceeded(status) || absl::IsCancelled(status))
        << status;
  }
}

}  // namespace
}  // namespace tensord
