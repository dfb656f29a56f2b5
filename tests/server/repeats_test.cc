#include "server/benchmark/repeats.h"

#include <functional>

#include "gtest/gtest.h"

namespace tensord::benchmark {
namespace {

struct Outcome {
  Timing timing;
  double seconds = 0;
};

// Runs back to back, on a clock that they alone advance.
Outcome Simulate(RepeatLimits limits, const std::function<double(int run)>& seconds_of) {
  Repeats repeats(limits);
  Outcome outcome;
  for (int run = 0; !repeats.done(); ++run) {
    outcome.seconds += seconds_of(run);
    repeats.Add(seconds_of(run) * 1e9, outcome.seconds);
  }
  outcome.timing = repeats.Summarize();
  return outcome;
}

TEST(Repeats, StopsEarlyOnceStableAndKeepsTheFirstRunApart) {
  const auto [timing, seconds] = Simulate({}, [](int run) { return run == 0 ? 0.015 : 0.002; });
  EXPECT_TRUE(timing.stable);
  EXPECT_LT(seconds, 0.2);
  EXPECT_EQ(timing.warmup_runs, 4);
  EXPECT_DOUBLE_EQ(timing.first, 15e6);
  EXPECT_DOUBLE_EQ(timing.max, 2e6);
}

TEST(Repeats, GivesQuantiles) {
  // After one run of warm-up: 11 ms, 10 ms and so on down to 1 ms.
  const Timing timing = Simulate({.max_seconds = 0, .min_runs = 11}, [](int run) {
                          return (12 - run) * 1e-3;
                        }).timing;
  EXPECT_EQ(timing.runs, 11);
  EXPECT_DOUBLE_EQ(timing.min, 1e6);
  EXPECT_DOUBLE_EQ(timing.p10, 2e6);
  EXPECT_DOUBLE_EQ(timing.median, 6e6);
  EXPECT_DOUBLE_EQ(timing.p90, 10e6);
  EXPECT_DOUBLE_EQ(timing.max, 11e6);
}

TEST(Repeats, RareStallsDoNotMoveTheMedian) {
  const Timing timing = Simulate({}, [](int run) { return run % 10 == 9 ? 0.01 : 0.001; }).timing;
  EXPECT_TRUE(timing.stable);
  EXPECT_DOUBLE_EQ(timing.median, 1e6);
}

TEST(Repeats, NoiseOrDriftIsNotStable) {
  const auto noisy = [](int run) { return 0.005 * (1 + run * 7 % 11); };
  const auto drifting = [](int run) { return 1e-4 * (1 + run / 2000.0); };
  for (const Outcome& outcome : {Simulate({}, noisy), Simulate({}, drifting)}) {
    EXPECT_FALSE(outcome.timing.stable);
    EXPECT_GT(outcome.timing.uncertainty, 0.02);
    EXPECT_NEAR(outcome.seconds, 1, 0.06);
  }
}

TEST(Repeats, KeepsItsLimits) {
  const auto constant = [](double seconds) { return [seconds](int) { return seconds; }; };
  EXPECT_EQ(Simulate({.max_runs = 7}, constant(1e-3)).timing.runs, 7);
  EXPECT_NEAR(Simulate({.tolerance = 0}, constant(1e-3)).seconds, 1, 2e-3);

  const Timing slow = Simulate({}, constant(5)).timing;
  EXPECT_EQ(slow.runs, 3);
  EXPECT_FALSE(slow.stable);
  EXPECT_EQ(Simulate({.min_runs = 1000}, constant(5)).seconds, kLongestSeconds);

  const auto [endless, seconds] = Simulate({}, constant(70));
  EXPECT_EQ(seconds, 70);
  EXPECT_EQ(endless.runs, 1);
  EXPECT_DOUBLE_EQ(endless.median, 70e9);
}

}  // namespace
}  // namespace tensord::benchmark
