#include <memory>
#include <stop_token>
#include <thread>

#include "absl/synchronization/notification.h"
#include "tests/client/cpp/client_fixture.h"

namespace tensord {
namespace {

using absl::StatusCode;
using testing::ElementsAre;

// Holds a streamed call at its first chunk.
struct Gate {
  CallOptions options() {
    return {.progress = [this](const Progress&) {
      if (!reached.HasBeenNotified()) reached.Notify();
      open.WaitForNotification();
    }};
  }

  absl::Notification reached;
  absl::Notification open;
};

TEST_F(ClientTest, ManyCallsAreInFlightAtOnce) {
  std::vector<Future<Value>> futures;
  for (int64_t i : Count(300)) futures.push_back(client_.FlipAsync(Ints{i, -1}));
  for (int64_t i : Count(300)) EXPECT_THAT(Elements<int64_t>(futures[i].Get()), ElementsAre(-1, i));
  EXPECT_THAT(futures[0].Get(), FailsWith(StatusCode::kFailedPrecondition, "already"));
}

TEST_F(ClientTest, ThreadsShareOneClient) {
  std::vector<std::jthread> threads;
  for (int64_t id : Count(4)) {
    threads.emplace_back([&, id] {
      for (int64_t i : Count(50)) {
        const Value sum = Ok(client_.BroadcastAdd(Ok(client_.Put(Ints{id})), i));
        EXPECT_THAT(Elements<int64_t>(client_.Get(sum)), ElementsAre(id + i));
      }
    });
  }
}

TEST_F(ClientTest, AnswersAndErrorsAreTheSameWithAnySpin) {
  for (const absl::Duration spin : {-absl::Seconds(1), absl::ZeroDuration(), absl::Hours(1)}) {
    const Client client = Connect({.connect_timeout = absl::Minutes(2), .spin = spin});
    EXPECT_THAT(client.Mm(Ints{1}, Ints{1}), FailsWith(StatusCode::kInvalidArgument, "Mm"));
    EXPECT_THAT(Elements<int64_t>(client.Flip(Ints{1, 2})), ElementsAre(2, 1));
  }
}

TEST_F(ClientTest, AsyncCallsStreamToo) {
  Future<Value> large_operand = client_.GatherAsync(Count(kLarge), 0, Ints{kLarge - 1});
  Future<Value> large_result = client_.BincountAsync(Ints{kLarge});
  Future<Resident> stored = client_.PutAsync(Count(kLarge));
  EXPECT_THAT(Elements<int64_t>(large_operand.Get()), ElementsAre(kLarge - 1));
  EXPECT_EQ(Elements<int64_t>(large_result.Get()).at(kLarge), 1);
  EXPECT_TRUE(Elements<int64_t>(client_.GetAsync(Ok(stored.Get())).Get()) == Count(kLarge));
}

TEST_F(ClientTest, AsyncErrorsArriveThroughTheFuture) {
  constexpr auto kInvalid = StatusCode::kInvalidArgument;
  EXPECT_THAT(client_.MmAsync(Ints{1}, Ints{1}).Get(), FailsWith(kInvalid, "Mm"));
  EXPECT_THAT(client_.CallAsync("nothing", {}).Get(), FailsWith(kInvalid, "no op"));
  EXPECT_THAT(client_.CallAsync("flip", {}).Get(), FailsWith(kInvalid, "required"));
  EXPECT_THAT(client_.FlipAsync(Ints{1}, {}, {.timeout = absl::ZeroDuration()}).Get(),
              FailsWith(StatusCode::kDeadlineExceeded, "timed out"));
  std::stop_source stop;
  stop.request_stop();
  EXPECT_THAT(client_.FlipAsync(Ints{1}, {}, {.stop = stop.get_token()}).Get(),
              FailsWith(StatusCode::kCancelled, "cancelled"));
}

TEST_F(ClientTest, CancelStopsACallMidway) {
  Gate gate;
  Future<Value> future = client_.FlipAsync(Count(kLarge), {}, gate.options());
  gate.reached.WaitForNotification();
  EXPECT_FALSE(future.ready());
  future.Cancel();
  gate.open.Notify();
  EXPECT_TRUE(future.WaitFor(absl::InfiniteDuration()));
  EXPECT_THAT(future.Get(), FailsWith(StatusCode::kCancelled, "cancelled"));
}

TEST_F(ClientTest, DroppedFuturesFreeTheirOperandsAndResults) {
  for (int64_t size : {int64_t{10}, int64_t{100'000}, kLarge}) {
    for (int i = 0; i < 10; ++i) {
      const Ints borrowed = Count(size);
      const Future<Value> dropped =
          client_.FlipAsync(Ok(Borrow(borrowed, {size})), {}, {.keep = true});
      dropped.WaitFor(absl::Microseconds(100 * i));
    }
  }
  EXPECT_TRUE(Eventually([&] { return ResidentCount() == 0; }));
}

// Many results keep the answer on its way for long, so that some of these limits cross it.
TEST_F(ClientTest, ListsThatAreBrokenOffAtAnyMomentLeaveNothing) {
  const Arguments arguments = {
      {"data", Value(Ints{1})}, {"partitions", Value(Ints{0})}, {"num_partitions", 500}};
  const absl::Time start = absl::Now();
  EXPECT_EQ(Ok(client_.Call("dynamic_partition", arguments, {.keep = true})).outputs.size(), 500);
  const absl::Duration whole = absl::Now() - start;
  for (int percent = 1; percent <= 100; ++percent) {
    const absl::Duration limit = whole * percent / 100;
    client_.Call("dynamic_partition", arguments, {.keep = true, .timeout = limit}).IgnoreError();
    client_.CallAsync("dynamic_partition", arguments, {.keep = true}).WaitFor(limit);
  }
  EXPECT_TRUE(Eventually([&] { return ResidentCount() == 0; }));
}

TEST_F(ClientTest, CallbacksMayCallAgainAndOutliveTheClient) {
  absl::Notification done;
  Connect().FlipAsync(Ints{1, 2}, {}, {.keep = true}).OnDone([&](absl::StatusOr<Value> kept) {
    EXPECT_THAT(Elements<int64_t>(client_.Get(Ok(std::move(kept)))), ElementsAre(2, 1));
    {
      const Future<Value> dropped = client_.FlipAsync(Ints{1});
    }
    done.Notify();
  });
  done.WaitForNotification();

  Future<Value> ended = client_.FlipAsync(Ints{3});
  ended.WaitFor(absl::InfiniteDuration());
  Ints seen;
  ended.OnDone([&](absl::StatusOr<Value> value) { seen = Elements<int64_t>(std::move(value)); });
  EXPECT_THAT(seen, ElementsAre(3));
}

}  // namespace
}  // namespace tensord
