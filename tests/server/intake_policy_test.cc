// IntakePolicy with fake calls and a fake clock.

#include "server/schedule/intake_policy.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <list>
#include <random>
#include <vector>

namespace tensord {
namespace {

using namespace std::chrono_literals;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using Ticket = IntakePolicy::Ticket;

constexpr int64_t kLarge = 64 << 20;

class IntakePolicyTest : public testing::Test {
 protected:
  Ticket& Begin(Caller::Key caller, bool gated = true) {
    Ticket& ticket = tickets_.emplace_back();
    ticket.set_caller({caller});
    answer_ = policy_.BeginRead(ticket, gated, now_);
    return ticket;
  }

  // Leaves no room in the line's part of the budget.
  std::vector<Ticket*> LandTwoLarge() {
    const std::vector<Ticket*> landed = {&Begin(1), &Begin(1)};
    for (Ticket* ticket : landed) EXPECT_TRUE(policy_.EndRead(*ticket, kLarge));
    return landed;
  }

  IntakePolicy policy_{{.budget = 3 * kLarge, .largest_message = kLarge, .queue_limit = 1000}};
  IntakePolicy::Time now_;
  IntakePolicy::Answer answer_{};
  std::list<Ticket> tickets_;
};

TEST_F(IntakePolicyTest, AMessageCountsUntilItIsDropped) {
  const std::vector<Ticket*> landed = LandTwoLarge();
  Ticket& third = Begin(1);
  EXPECT_THAT(policy_.Advance(now_ + 1h), IsEmpty());
  policy_.End(*landed[0]);
  EXPECT_THAT(policy_.Advance(now_), ElementsAre(&third));
}

TEST_F(IntakePolicyTest, ControlCallsAndCallersOfSmallCallsPassAFullLine) {
  ASSERT_TRUE(policy_.EndRead(Begin(2), 100));
  LandTwoLarge();
  EXPECT_TRUE(IntakePolicy::IsInLine(Begin(3)));
  EXPECT_TRUE(IntakePolicy::IsReading(Begin(3, /*gated=*/false)));
  Ticket& light = Begin(2);
  ASSERT_TRUE(IntakePolicy::IsReading(light));
  EXPECT_TRUE(policy_.EndRead(light, kLarge));
  policy_.End(light);
  EXPECT_TRUE(IntakePolicy::IsInLine(Begin(2)));
}

TEST_F(IntakePolicyTest, ANewCallNeedNotWaitOutACrowd) {
  const std::vector<Ticket*> landed = LandTwoLarge();
  Ticket& oldest = Begin(10);
  for (Caller::Key caller = 11; caller < 300; ++caller) Begin(caller);
  Ticket& newest = Begin(2);
  for (Ticket* ticket : landed) policy_.End(*ticket);
  EXPECT_THAT(policy_.Advance(now_), testing::UnorderedElementsAre(&oldest, &newest));
}

TEST_F(IntakePolicyTest, InAJamNewCallsAreReadAndFailOnlyIfTheyAreLarge) {
  LandTwoLarge();
  now_ += IntakePolicy::kLongestJam;
  EXPECT_TRUE(policy_.EndRead(Begin(2), kLarge));
  EXPECT_TRUE(policy_.EndRead(Begin(3), kLarge));
  EXPECT_FALSE(policy_.EndRead(Begin(4), kLarge));
  Ticket& small = Begin(5);
  ASSERT_TRUE(IntakePolicy::IsReading(small));
  EXPECT_TRUE(policy_.EndRead(small, 100));
}

TEST_F(IntakePolicyTest, StalledSendersLoseTheirSlotsEverSooner) {
  for (Caller::Key caller = 0; caller < 300; ++caller) Begin(caller);
  for (const auto end = now_ + 6s; now_ < end; now_ += 10ms) policy_.Advance(now_);
  EXPECT_EQ(policy_.waiting(), 0);
}

TEST_F(IntakePolicyTest, OneCallerCannotFillTheLine) {
  LandTwoLarge();
  for (int i = 0; i <= 500; ++i) Begin(1);
  EXPECT_EQ(answer_, IntakePolicy::Answer::kBusy);
  Begin(2);
  EXPECT_EQ(answer_, IntakePolicy::Answer::kWait);
}

TEST_F(IntakePolicyTest, SheddingStartsWithOldReadsThatHaveNoSlot) {
  Ticket& in_slot = Begin(1);
  Begin(1);
  Ticket& in_line = Begin(1);
  Ticket& old = Begin(2, /*gated=*/false);
  EXPECT_THAT(policy_.ChooseToShed(9, now_), IsEmpty());
  now_ += IntakePolicy::kYoungestShed;
  Begin(3, /*gated=*/false);
  EXPECT_THAT(policy_.ChooseToShed(0, now_), ElementsAre(&old));
  EXPECT_THAT(policy_.ChooseToShed(1, now_), ElementsAre(&old, &in_line));
  EXPECT_THAT(policy_.ChooseToShed(9, now_), Contains(&in_slot));
}

TEST_F(IntakePolicyTest, ABurstOfPromptSendersIsReadInFullAndNearTheBudget) {
  std::mt19937 random(1);
  std::list<std::pair<Ticket*, int64_t>> landed;
  std::vector<Ticket*> reading;
  int64_t bytes = 0;
  int done = 0;
  constexpr int kCalls = 400;
  for (int step = 0; step < 100'000 && done < kCalls; ++step, now_ += 1ms) {
    if (step < kCalls && IntakePolicy::IsReading(Begin(random() % 20))) {
      reading.push_back(&tickets_.back());
    }
    if (!reading.empty() && random() % 4 == 0) {
      const int64_t size = random() % 2 == 0 ? 100 : static_cast<int64_t>(random() % kLarge);
      ASSERT_TRUE(policy_.EndRead(*landed.emplace_back(reading.front(), size).first, size));
      reading.erase(reading.begin());
      bytes += size > IntakePolicy::kSmallBytes ? size : 0;
    }
    if (!landed.empty() && random() % 8 == 0) {
      const auto [ticket, size] = landed.front();
      policy_.End(*ticket);
      bytes -= size > IntakePolicy::kSmallBytes ? size : 0;
      landed.pop_front();
      ++done;
    }
    for (Ticket* ticket : policy_.Advance(now_)) reading.push_back(ticket);
    ASSERT_LE(bytes + std::ssize(reading) * kLarge, 3 * kLarge);
  }
  EXPECT_EQ(done, kCalls);
  EXPECT_TRUE(policy_.idle());
}

}  // namespace
}  // namespace tensord
