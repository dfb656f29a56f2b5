#include "client/cpp/resident.h"

#include <ctime>
#include <optional>

#include "client/cpp/internal/lease_keeper.h"
#include "tests/client/cpp/client_fixture.h"

namespace tensord {
namespace {

using absl::StatusCode;
using testing::ElementsAre;

TEST_F(ClientTest, TheLastCopyReleasesTheTensor) {
  std::optional<Resident> first = Ok(client_.Put(Ints{1, 2}));
  std::optional<Resident> second = first;
  first.reset();
  EXPECT_THAT(Elements<int64_t>(client_.Get(*second)), ElementsAre(1, 2));
  EXPECT_THAT(Ok(client_.Describe(second->handle())).shape, ElementsAre(2));
  second.reset();
  EXPECT_EQ(ResidentCount(), 0);
}

TEST_F(ClientTest, PutCopiesAResidentTensor) {
  std::optional<Resident> original = Ok(client_.Put(Ints{1, 2}));
  const Resident copy = Ok(client_.Put(*original, {.device = "cpu"}));
  original.reset();
  EXPECT_THAT(Elements<int64_t>(client_.Get(copy)), ElementsAre(1, 2));
  EXPECT_EQ(ResidentCount(), 1);
}

TEST_F(ClientTest, ATensorMayOutliveItsClient) {
  std::optional<Resident> x = Ok(Connect().Put(Count(kLarge)));
  EXPECT_TRUE(Elements<int64_t>(client_.Get(*x)) == Count(kLarge));
  x.reset();
  EXPECT_EQ(ResidentCount(), 0);
}

TEST_F(ClientTest, ResultsStayWhereTheirOperandsAre) {
  const Resident x = Ok(client_.Put(Ints{1, 2}));
  const Value kept = Ok(client_.Flip(x));
  EXPECT_THAT(kept.ToVector<int64_t>(), FailsWith(StatusCode::kInvalidArgument, "Client::Get"));
  EXPECT_THAT(Elements<int64_t>(client_.Get(kept)), ElementsAre(2, 1));
  EXPECT_THAT(Elements<int64_t>(client_.Flip(x, {}, {.keep = false})), ElementsAre(2, 1));
  const Value asked = Ok(client_.Flip(Ints{1}, {}, {.keep = true, .lease = absl::Minutes(7)}));
  EXPECT_EQ(asked.resident()->info().lease, absl::Minutes(7));
  EXPECT_EQ(ResidentCount(), 3);
}

TEST_F(ClientTest, OutWritesInPlaceAndChecksTheVersion) {
  const Resident x = Ok(client_.Put(Ints{1, 2}));
  EXPECT_EQ(Ok(client_.BroadcastAdd(x, 10, {}, {.out = {{x, 1}}})).resident()->handle(),
            x.handle());
  EXPECT_EQ(x.info().version, 2);
  EXPECT_THAT(client_.BroadcastAdd(x, 10, {}, {.out = {{x, 1}}}),
              FailsWith(StatusCode::kAborted, "version"));
  EXPECT_THAT(Elements<int64_t>(client_.Get(x)), ElementsAre(11, 12));
  Ok(Connect({.max_inline_bytes = 0}).Put(Ints{5, 6}, {.out = {{x, 2}}}));
  EXPECT_THAT(Elements<int64_t>(client_.Get(x)), ElementsAre(5, 6));
  EXPECT_EQ(x.info().version, 3);
}

TEST_F(ClientTest, DetachedTensorsStayUntilAdoptedOrReleased) {
  const std::string first = Ok(Connect().Put(Ints{1})).Detach();
  const std::string second = Ok(client_.Put(Ints{2})).Detach();
  EXPECT_THAT(Elements<int64_t>(client_.Get(Resident::Unowned(first))), ElementsAre(1));
  EXPECT_TRUE(client_.Renew({first}, {.lease = absl::Minutes(9)}).ok());
  EXPECT_EQ(Ok(client_.Adopt(first)).info().lease, absl::Minutes(9));
  EXPECT_EQ(ResidentCount(), 1);
  const absl::Status status = client_.Release({first, second});
  EXPECT_TRUE(absl::IsNotFound(status));
  EXPECT_THAT(status.message(), testing::HasSubstr(first));
  EXPECT_EQ(ResidentCount(), 0);
}

TEST_F(ClientTest, AStaleOwnerDoesNotReleaseAReusedHandle) {
  const CallOptions chosen = {.handles = {std::string(32, 'a')}};
  Ok(client_.Put(Ints{0}, chosen));
  std::optional<Resident> stale = Ok(client_.Put(Ints{1}, chosen));
  EXPECT_THAT(client_.Put(Ints{2}, chosen), FailsWith(StatusCode::kAlreadyExists, "aaaa"));
  ASSERT_TRUE(client_.Release({stale->handle()}).ok());
  const Resident fresh = Ok(client_.Put(Ints{3}, chosen));
  stale.reset();
  Ok(client_.Adopt(fresh.handle()));
  EXPECT_EQ(ResidentCount(), 1);
}

TEST_F(ClientTest, ListsMoreThanOnePage) {
  const std::vector<Value> parts =
      Ok(client_.DynamicPartition(Ints{1}, Ints{0}, 2500, {.keep = true}));
  EXPECT_EQ(ResidentCount(), parts.size());
}

TEST_F(ClientTest, ALeaseIsRenewedWhileItsOwnerLives) {
  const CallOptions brief = {.lease = absl::Seconds(4)};
  const Resident owned = Ok(client_.Put(Ints{1}, brief));
  Ok(client_.Put(Ints{2}, brief)).Detach();
  // The detached tensor is younger, so without renewals it would expire last.
  ASSERT_TRUE(Eventually([&] { return ResidentCount() < 2; }));
  EXPECT_THAT(Elements<int64_t>(client_.Get(owned)), ElementsAre(1));
}

TEST(MemoryTest, DroppedTensorsMakeRoomForTheNextCall) {
  ServerOptions options = TestServer::DefaultOptions();
  options.memory.limit = kLarge * 8 * 7 / 2;
  const TestServer server(options);
  const Client client = Ok(Client::Connect(server.address()));
  Value x = Ok(client.Put(Count(kLarge)));
  for (int i = 0; i < 30; ++i) x = Ok(client.BroadcastAdd(x, 1));
  EXPECT_EQ(Elements<int64_t>(client.Get(x)).front(), 30);
}

TEST(LeaseKeeperTest, ReleasesEachDroppedTensorOnceBeforeItEnds) {
  std::vector<std::string> released;
  {
    LeaseKeeper keeper(
        [](const auto&) {},
        [&](const auto& batch) { released.insert(released.end(), batch.begin(), batch.end()); });
    for (const char* handle : {"a", "forgotten", "b"}) {
      const LeaseKeeper::Ticket ticket = keeper.Hold(handle, absl::InfiniteDuration());
      keeper.Forget("forgotten");
      keeper.Drop(handle, ticket, 8);
    }
  }
  EXPECT_THAT(released, ElementsAre("a", "b"));
}

TEST(LeaseKeeperTest, SleepsWhenNothingIsDue) {
  LeaseKeeper keeper([](const auto&) {}, [](const auto&) {});
  keeper.Discard("a");
  keeper.AwaitReleases(0, absl::InfiniteFuture());
  // Processor time, which load cannot add to. A thread that spins would use all of the pause.
  const std::clock_t before = std::clock();
  absl::SleepFor(absl::Seconds(1));
  EXPECT_LT(std::clock() - before, CLOCKS_PER_SEC / 10);
}

}  // namespace
}  // namespace tensord
