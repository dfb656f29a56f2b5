#include "server/schedule/scheduler.h"

#include <gtest/gtest.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <latch>
#include <optional>
#include <string>
#include <vector>

#include "codec/spinner.h"

namespace tensord {
namespace {

constexpr int64_t kShort = 100'000;
constexpr int64_t kLong = 10'000'000'000;

// Starts with the one runner for long jobs occupied.
class BlockedScheduler : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_TRUE(scheduler_->Submit({.cost = kLong, .run = [this] {
                                      started_.count_down();
                                      gate_.wait();
                                    }}));
    started_.wait();
  }
  void TearDown() override {
    if (scheduler_) Drain();
  }

  bool Queue(char name, Priority priority, bool must_run = false, Caller::Key caller = 0) {
    return scheduler_->Submit({.cost = kLong,
                               .caller = {caller},
                               .priority = priority,
                               .must_run = must_run,
                               .run = [this, name] { order_ += name; }});
  }

  // Returns the order in which the queued jobs ran.
  std::string Drain() {
    gate_.count_down();
    scheduler_.reset();
    return order_;
  }

  std::latch started_{1};
  std::latch gate_{1};
  std::latch ran_{1};
  Cancellation cancellation_;
  std::string order_;
  std::optional<Scheduler> scheduler_{
      Scheduler::Options{.runners = 1, .queue_limit = 8, .inline_cost = 10}};
};

TEST_F(BlockedScheduler, RunsByPriorityThenArrival) {
  EXPECT_TRUE(Queue('d', Priority::kLow));
  EXPECT_TRUE(Queue('b', Priority::kNormal));
  EXPECT_TRUE(Queue('c', Priority::kNormal));
  EXPECT_TRUE(Queue('a', Priority::kHigh));
  EXPECT_EQ(Drain(), "abcd");
}

TEST_F(BlockedScheduler, AFullQueueRefusesOnlyNewJobsOfItsOwnCost) {
  for (const char name : {'a', 'b', 'c', 'd'}) EXPECT_TRUE(Queue(name, Priority::kNormal));
  EXPECT_FALSE(Queue('x', Priority::kHigh));
  EXPECT_TRUE(Queue('e', Priority::kNormal, /*must_run=*/true));
  ASSERT_TRUE(scheduler_->Submit({.cost = kShort, .run = [this] { ran_.count_down(); }}));
  ran_.wait();
  EXPECT_EQ(Drain(), "abcde");
}

TEST_F(BlockedScheduler, AnotherCallerFindsAPlaceAndDoesNotWaitOutAFlood) {
  for (int i = 0; i < 8; ++i) EXPECT_EQ(Queue('a', Priority::kHigh), i < 4);
  EXPECT_TRUE(Queue('b', Priority::kNormal, /*must_run=*/false, /*caller=*/1));
  EXPECT_EQ(scheduler_->load().waiting, 5);
  EXPECT_EQ(Drain(), "abaaa");
}

TEST_F(BlockedScheduler, ACancelledJobLeavesTheQueueAtOnce) {
  ASSERT_TRUE(scheduler_->Submit(
      {.cost = kLong, .cancellation = &cancellation_, .run = [this] { ran_.count_down(); }}));
  for (const char name : {'a', 'b', 'c'}) EXPECT_TRUE(Queue(name, Priority::kNormal));
  cancellation_.Cancel();
  scheduler_->Withdraw(cancellation_);
  ran_.wait();
  EXPECT_TRUE(Queue('d', Priority::kNormal));
  EXPECT_EQ(Drain(), "abcd");
}

TEST_F(BlockedScheduler, AJobCancelledBeforehandDoesNotWait) {
  cancellation_.Cancel();
  ASSERT_TRUE(scheduler_->Submit(
      {.cost = kLong, .cancellation = &cancellation_, .run = [this] { ran_.count_down(); }}));
  ran_.wait();
  EXPECT_EQ(Drain(), "");
}

TEST_F(BlockedScheduler, EachThreadTakesOnlyWorkOfItsOwnLengthOrLess) {
  EXPECT_TRUE(scheduler_->MayRunHere(10));
  EXPECT_FALSE(scheduler_->MayRunHere(11));
  EXPECT_FALSE(scheduler_->OnRunner());
  const int niceness = getpriority(PRIO_PROCESS, getpid());
  ASSERT_TRUE(scheduler_->Submit({.cost = kShort, .run = [&] {
                                    EXPECT_TRUE(scheduler_->OnRunner());
                                    EXPECT_TRUE(scheduler_->MayRunHere(kShort));
                                    EXPECT_FALSE(scheduler_->MayRunHere(kLong));
                                    EXPECT_EQ(getpriority(PRIO_PROCESS, gettid()),
                                              std::min(niceness + 10, 19));
                                    ran_.count_down();
                                  }}));
  ran_.wait();
}

TEST(Spinner, PollsEverMoreRarelyWhileItFindsNothing) {
  Spinner spinner(std::chrono::microseconds(1));
  std::vector<int> polled;
  for (int wait = 0; wait < 40; ++wait) {
    EXPECT_FALSE(spinner.Spin([&] {
      if (polled.empty() || polled.back() != wait) polled.push_back(wait);
      return false;
    }));
  }
  EXPECT_EQ(polled, (std::vector{0, 1, 3, 7, 15, 31}));
  int polls = 0;
  EXPECT_TRUE(Spinner(std::chrono::hours(1)).Spin([&] { return ++polls == 3; }));
  EXPECT_FALSE(Spinner(std::chrono::microseconds(0)).Spin([] { return true; }));
}

}  // namespace
}  // namespace tensord
