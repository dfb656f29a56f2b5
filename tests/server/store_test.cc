#include "server/store/store.h"

#include <gtest/gtest.h>

#include <memory>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "server/store/claim.h"
#include "server/store/handle.h"
#include "tests/codec/messages.h"

namespace tensord {
namespace {

using namespace std::chrono_literals;
using enum Reason;

void Ignore(const Store::Record&) {}

std::string Handle(char digit) { return std::string(32, digit); }

class StoreTest : public testing::Test {
 protected:
  // A claim, and whether it has been granted or refused.
  struct Caller {
    explicit Caller(Store& store) : claim(store) {}

    Claim claim;
    Cancellation cancellation;
    bool settled = false;
  };

  Tensor Number(int64_t value) {
    Dense tensor = Dense::Allocate(pool_, DType::kInt64, {}).value();
    *tensor.data<int64_t>() = value;
    return tensor;
  }

  absl::StatusOr<Store::Receipt> Insert(std::string_view digits, int64_t value = 0) {
    std::vector<Tensor> tensors;
    std::vector<std::string> handles;
    for (const char digit : digits) {
      tensors.push_back(Number(value));
      handles.push_back(Handle(digit));
    }
    return store_.Insert(std::move(tensors), handles, 10s, Ignore);
  }

  // Each digit stands for a handle.
  std::unique_ptr<Caller> Ask(std::string_view reads, std::string_view writes = "",
                              bool in_place = false, std::optional<int64_t> if_version = {}) {
    auto caller = std::make_unique<Caller>(store_);
    for (const char digit : reads) caller->claim.AddRead({"x", Handle(digit)});
    for (const char digit : writes) caller->claim.AddWrite({"out", Handle(digit), if_version});
    if (in_place) caller->claim.RequestOverwrite();
    caller->settled = caller->claim.Acquire(caller->cancellation,
                                            [self = caller.get()] { self->settled = true; });
    return caller;
  }

  static int64_t Value(Caller& caller, size_t read = 0) {
    return *std::get<Dense>(caller.claim.TakeRead(read).tensor).data<int64_t>();
  }

  bool Has(char digit) { return store_.Describe(Handle(digit), Ignore).ok(); }

  MemoryPool pool_{{.limit = 1 << 20}};
  Store::Time now_;
  ResidentBytes bytes_;
  Store store_{pool_, bytes_, [this] { return now_; }};
};

TEST(Handles, AreWellFormedAndDistinct) {
  std::set<std::string> seen;
  for (int i = 0; i < 100; ++i)
    EXPECT_THAT(CheckHandle(*seen.insert(RandomHandle()).first), Succeeds());
  EXPECT_EQ(seen.size(), 100);
  EXPECT_THAT(CheckHandle(Handle('A')), FailsWith(kInvalidArgument, "lowercase"));
}

TEST_F(StoreTest, InsertsAllOrNone) {
  ASSERT_THAT(Insert("b"), Succeeds());
  EXPECT_THAT(Insert("ab"), FailsWith(kHandleInUse, Handle('b')));
  EXPECT_THAT(Insert("aa"), FailsWith(kInvalidArgument, "twice"));
  EXPECT_FALSE(Has('a'));
  EXPECT_TRUE(store_.Release(Handle('b')));
  EXPECT_FALSE(store_.Release(Handle('b')));
  EXPECT_EQ(pool_.stats().used, 0);
  EXPECT_EQ(bytes_.On(nullptr), 0);
}

TEST_F(StoreTest, AReceiptSparesALaterTensorOfTheSameHandle) {
  const Store::Receipt receipt = Insert("ab").value();
  const auto reader = Ask("a");
  store_.Release(Handle('a'));
  ASSERT_THAT(Insert("a"), Succeeds());
  store_.Discard(receipt);
  EXPECT_TRUE(Has('a'));
  EXPECT_FALSE(Has('b'));
}

TEST_F(StoreTest, UseRenewsALeaseAndListingDoesNot) {
  ASSERT_THAT(Insert("abcd"), Succeeds());
  now_ += 9s;
  Ask("a");
  EXPECT_TRUE(Has('b'));
  EXPECT_TRUE(store_.Renew(Handle('c'), std::nullopt));
  store_.List("", 10, Ignore);
  now_ += 9s;
  EXPECT_THAT(Ask("d")->claim.status(), FailsWith(kUnknownHandle, "x: unknown handle"));
  EXPECT_EQ(store_.Sweep(), 1s);
  EXPECT_EQ(store_.CountTensors(), 3);
  now_ += 1s;
  EXPECT_EQ(store_.Sweep(), std::nullopt);
  EXPECT_EQ(pool_.stats().used, 0);
}

TEST_F(StoreTest, AShortenedLeaseEndsSooner) {
  ASSERT_THAT(Insert("a"), Succeeds());
  EXPECT_TRUE(store_.Renew(Handle('a'), 2s));
  EXPECT_EQ(store_.Sweep(), 2s);
}

TEST_F(StoreTest, ATensorOutlivesItsLeaseWhileInUse) {
  ASSERT_THAT(Insert("a"), Succeeds());
  auto reader = Ask("a");
  now_ += 1h;
  EXPECT_EQ(store_.CountTensors(), 1);
  now_ += 1h;
  reader = nullptr;
  now_ += 9s;
  EXPECT_TRUE(Has('a'));
}

TEST_F(StoreTest, WritersTakeTurnsWhileReadersSeeTheOldValue) {
  ASSERT_THAT(Insert("a", 1), Succeeds());
  auto first = Ask("a", "a");
  const auto second = Ask("a", "a");
  const auto reader = Ask("a");
  EXPECT_TRUE(first->settled && !second->settled && reader->settled);
  first->claim.Commit({Number(2)}, [](const auto& record) { EXPECT_EQ(record.version, 2); });
  first = nullptr;
  ASSERT_TRUE(second->settled);
  EXPECT_EQ(Value(*second), 2);
  EXPECT_EQ(Value(*reader), 1);
}

TEST_F(StoreTest, TheVersionIsCheckedOnTheWritersTurn) {
  ASSERT_THAT(Insert("a"), Succeeds());
  auto first = Ask("", "a", false, 1);
  const auto retry = Ask("", "a", false, 1);
  first->claim.Commit({Number(2)}, Ignore);
  first = nullptr;
  EXPECT_THAT(retry->claim.status(), FailsWith(kVersionMismatch, "version 2, not 1"));
  EXPECT_TRUE(Ask("", "a")->settled);
}

TEST_F(StoreTest, AnOverwriteWaitsForReadersAndHoldsBackNewOnes) {
  ASSERT_THAT(Insert("ab"), Succeeds());
  auto early = Ask("a");
  auto writer = Ask("a", "a", true);
  const auto late = Ask("a");
  EXPECT_TRUE(!writer->settled && !late->settled && Ask("b")->settled);
  early = nullptr;
  EXPECT_TRUE(writer->settled && writer->claim.may_overwrite() && !late->settled);
  writer = nullptr;
  EXPECT_TRUE(late->settled);
}

TEST_F(StoreTest, ASharedBufferIsNotOverwritten) {
  ASSERT_THAT(Insert("a"), Succeeds());
  const Store::Record download = Ask("a")->claim.TakeRead(0);
  const auto writer = Ask("a", "a", true);
  EXPECT_TRUE(writer->settled && !writer->claim.may_overwrite());
  EXPECT_TRUE(Ask("a")->settled);
}

TEST_F(StoreTest, CrossedClaimsAreGrantedInOrderOfArrival) {
  ASSERT_THAT(Insert("ab"), Succeeds());
  auto first = Ask("", "a");
  auto second = Ask("", "ba");
  auto third = Ask("", "b");
  const auto fourth = Ask("ab", "ab", true);
  EXPECT_TRUE(!second->settled && !third->settled);
  first = nullptr;
  EXPECT_TRUE(second->settled && !third->settled);
  second = nullptr;
  EXPECT_TRUE(third->settled && !fourth->settled);
  third = nullptr;
  EXPECT_TRUE(fourth->settled);
}

TEST_F(StoreTest, ACancelledWaiterLetsThoseBehindItGo) {
  ASSERT_THAT(Insert("a"), Succeeds());
  const auto early = Ask("a");
  const auto writer = Ask("a", "a", true);
  const auto late = Ask("a");
  writer->cancellation.Cancel();
  store_.Withdraw(writer->cancellation);
  EXPECT_THAT(writer->claim.status(), FailsWith(kCancelled, ""));
  EXPECT_TRUE(late->settled);
}

TEST_F(StoreTest, AReleaseSparesRunningCallsButNotWaitingOnes) {
  ASSERT_THAT(Insert("a", 7), Succeeds());
  auto running = Ask("a", "a");
  auto waiting = Ask("", "a");
  store_.Release(Handle('a'));
  EXPECT_EQ(Value(*running), 7);
  running->claim.Commit({Number(8)}, Ignore);
  running = nullptr;
  EXPECT_THAT(waiting->claim.status(), FailsWith(kUnknownHandle, "out"));
  waiting = nullptr;
  EXPECT_EQ(pool_.stats().used, 0);
}

TEST_F(StoreTest, RandomClaimsExcludeEachOtherAndAllEnd) {
  ASSERT_THAT(Insert("abc"), Succeeds());
  struct Asked {
    std::string reads;
    std::string writes;
    std::unique_ptr<Caller> caller;
  };
  std::mt19937 random(1);
  const auto some = [&] { return std::string("abcab").substr(random() % 3, random() % 3); };
  const auto holds = [](const Asked& a) {
    return a.caller->settled && a.caller->claim.status().ok();
  };
  std::vector<Asked> live;
  for (int step = 0; step < 5000 || !live.empty(); ++step) {
    if (step < 5000 && live.size() < 12) {
      Asked& asked = live.emplace_back(some(), some());
      asked.caller = Ask(asked.reads, asked.writes, !asked.writes.empty() && random() % 2 == 0);
    }
    for (const Asked& writer : live) {
      for (const Asked& other : live) {
        if (&writer == &other || !holds(writer) || !holds(other)) continue;
        ASSERT_EQ(other.writes.find_first_of(writer.writes), std::string::npos);
        ASSERT_FALSE(writer.caller->claim.may_overwrite() &&
                     other.reads.find(writer.writes[0]) != std::string::npos);
      }
    }
    // Nothing that came later may hold the oldest back.
    ASSERT_TRUE(live.front().caller->settled);
    if (random() % 3 == 0) continue;
    const auto leaver = live.begin() + static_cast<ptrdiff_t>(random() % live.size());
    leaver->caller->cancellation.Cancel();
    store_.Withdraw(leaver->caller->cancellation);
    ASSERT_TRUE(leaver->caller->settled);
    leaver->caller = nullptr;
    live.erase(leaver);
  }
}

TEST_F(StoreTest, TheWaitingListIsBounded) {
  ASSERT_THAT(Insert("a"), Succeeds());
  std::vector<std::unique_ptr<Caller>> callers;
  for (int i = 0; i <= 1024; ++i) callers.push_back(Ask("", "a"));
  EXPECT_THAT(Ask("", "a")->claim.status(), FailsWith(kBusy, "retry"));
  for (auto& caller : callers) {
    ASSERT_TRUE(caller->settled);
    caller = nullptr;
  }
}

}  // namespace
}  // namespace tensord
