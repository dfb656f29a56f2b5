// How `tensorctl bench` gets its figures: statistics, load and comparison.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <random>
#include <thread>
#include <vector>

#include "client/cli/bench/compare.h"
#include "client/cli/bench/load.h"
#include "client/cli/bench/samples.h"
#include "client/cli/bench/tally.h"
#include "gtest/gtest.h"

namespace tensord::cli::bench {
namespace {

using Done = std::function<void(const Outcome&)>;

const LoadLevel kOneAtATime = {"resident", 1};
const LoadLevel kThousandASecond = {"resident", 0, 1000};

TEST(Histogram, QuantilesAreWithinABucketOfThoseOfTheSortedSamples) {
  std::mt19937 random(1);
  std::lognormal_distribution<> draw(12, 3);
  for (int count : {1, 2, 7, 100, 20000}) {
    std::vector<double> samples(count);
    Histogram histogram;
    for (double& sample : samples) histogram.Add(sample = 1 + draw(random));
    std::sort(samples.begin(), samples.end());
    for (int percent : {1, 50, 90, 99, 100}) {
      const double exact = samples[(percent * count + 99) / 100 - 1];
      EXPECT_NEAR(histogram.Quantile(percent / 100.0) / exact, 1, 0.011) << count << " " << percent;
    }
    EXPECT_EQ(histogram.max(), samples.back());
  }
  EXPECT_EQ(Histogram().Quantile(0.5), 0);
}

// Requests one after the other, the i-th of which takes latency(i).
Tally InTurn(int count, double (*latency)(int), const Outcome& outcome = {}) {
  Tally tally;
  double now = 0;
  for (int i = 0; i < count; ++i) {
    tally.Add({now, now, now, now + latency(i)}, outcome);
    now += latency(i);
  }
  return tally;
}

TEST(Tally, SplitsTheMeanLatency) {
  const LoadResult result =
      InTurn(1000, [](int) { return 1e6; }, {"", 1e5, 2e5, 3e5}).Summary(kOneAtATime, 0, 0.1);
  EXPECT_DOUBLE_EQ(result.requests_per_second, 1000);
  EXPECT_DOUBLE_EQ(result.latency.p99_nanos, 1e6);
  EXPECT_DOUBLE_EQ(result.split.wire_nanos, 4e5);
  EXPECT_DOUBLE_EQ(result.split.queue_nanos, 1e5);
  EXPECT_DOUBLE_EQ(result.split.copy_nanos, 2e5);
  EXPECT_DOUBLE_EQ(result.split.compute_nanos, 3e5);
  EXPECT_TRUE(result.stable);
  EXPECT_FALSE(result.client_bound);
}

TEST(Tally, IsUnstableWithDriftOrFewAnswersButNotWithOneHiccup) {
  EXPECT_FALSE(InTurn(1024, [](int i) { return i < 512 ? 1e6 : 2e6; }).IsStable(kOneAtATime));
  EXPECT_FALSE(InTurn(5, [](int) { return 1e6; }).IsStable(kOneAtATime));
  EXPECT_TRUE(InTurn(1024, [](int i) { return i == 300 ? 1e8 : 1e6; }).IsStable(kOneAtATime));
}

TEST(Tally, RefusalsDoNotFlatterTheLatencyAndTimeOutsCount) {
  Tally tally = InTurn(1, [](int) { return 1e6; });
  for (int i = 0; i < 10; ++i) tally.Add({0, 0, 0, 10}, {"BUSY"});
  tally.Add({0, 0, 0, 5e9}, {"DEADLINE_EXCEEDED"});
  const LoadResult result = tally.Summary(kOneAtATime, 0, 0);
  EXPECT_NEAR(result.latency.p50_nanos, 1e6, 1e4);
  EXPECT_EQ(result.latency.p99_nanos, 5e9);
  EXPECT_EQ(result.errors,
            (std::map<std::string, int64_t>{{"BUSY", 10}, {"DEADLINE_EXCEEDED", 1}}));
}

TEST(Tally, RequestsThatWereNeverSentCountWithTheirWait) {
  Tally tally = InTurn(1000, [](int) { return 1e6; });
  EXPECT_FALSE(tally.Summary(kThousandASecond, 1e9, 0).overloaded);
  tally.AddUnsent(3000, 4e9, 1e9);
  const LoadResult result = tally.Summary(kThousandASecond, 4e9, 0);
  EXPECT_EQ(result.unsent, 3000);
  EXPECT_NEAR(result.latency.p50_nanos, 2e9, 3e7);
  EXPECT_TRUE(result.overloaded);
}

TEST(Tally, IsOverloadedByLateAnswersButNotBySlowOnes) {
  Tally slow;
  Tally late;
  for (int i = 0; i < 100; ++i) {
    const double due = i * 1e6;
    slow.Add({due, due, due, due + 3e8}, {});
    late.Add({due, 3e8, 3e8 + i, 3e8 + i + 1}, {});
  }
  EXPECT_FALSE(slow.Summary(kThousandASecond, 1e8, 0).overloaded);
  EXPECT_TRUE(late.Summary(kThousandASecond, 1e8, 0).overloaded);
}

TEST(Tally, BlamesTheClientOnlyWhenItIsBusyOrLate) {
  const auto steady = [](int) { return 1e5; };
  EXPECT_TRUE(InTurn(100, steady, {"", 0, 0, 1e3}).Summary(kOneAtATime, 0, 0.99).client_bound);
  EXPECT_FALSE(InTurn(100, steady, {"", 0, 0, 9e4}).Summary(kOneAtATime, 0, 0.99).client_bound);
  Tally late;
  late.Add({0, 0, 5e7, 6e7}, {});
  EXPECT_TRUE(late.Summary(kThousandASecond, 1e6, 0).client_bound);
  Tally held_back;
  held_back.Add({0, 5e7, 5e7, 6e7}, {});
  EXPECT_FALSE(held_back.Summary(kThousandASecond, 1e6, 0).client_bound);
}

// Answers each request from a thread of its own.
class SlowServer {
 public:
  explicit SlowServer(std::function<int(int request)> milliseconds)
      : milliseconds_(std::move(milliseconds)) {}

  LoadRun Run(const LoadPlan& plan) {
    return RunLoad(plan, [this](int64_t slot, Done done) {
      EXPECT_FALSE(taken_.at(slot).exchange(true));
      const int wait = milliseconds_(requests_++);
      threads_.emplace_back([this, slot, wait, done = std::move(done)] {
        std::this_thread::sleep_for(std::chrono::milliseconds(wait));
        taken_[slot] = false;
        done({});
      });
    });
  }

 private:
  std::function<int(int)> milliseconds_;
  // More than four outstanding requests would throw.
  std::array<std::atomic<bool>, 4> taken_ = {};
  int requests_ = 0;
  std::vector<std::jthread> threads_;
};

TEST(Load, AStallCountsForEveryRequestThatFellDueInIt) {
  SlowServer server([](int request) { return request < 4 ? 300 : 0; });
  const LoadResult result =
      server.Run({.level = kThousandASecond, .max_outstanding = 4, .seconds = 0.1}).result;
  EXPECT_EQ(result.answered + result.unsent, 100);
  // Only four were in flight, but all were due by 100 ms and none was answered before 300.
  EXPECT_GE(result.latency.p50_nanos, 2e8);
}

TEST(Load, GivesUpOnABacklog) {
  SlowServer server([](int) { return 1200; });
  const LoadRun run =
      server.Run({.level = {"inline", 0, 1e7}, .max_outstanding = 4, .seconds = 0.1});
  EXPECT_LE(run.requests_sent, 4);
  EXPECT_EQ(run.result.unsent + run.requests_sent, 1'000'000);
  EXPECT_GE(run.result.latency.p50_nanos, 1e9);
}

TEST(Load, AnOverloadedWarmUpDoesNotHideTheThroughput) {
  SlowServer server([](int) { return 50; });
  const LoadRun run = server.Run(
      {.level = {"inline", 0, 1e6}, .max_outstanding = 4, .warmup_seconds = 0.01, .seconds = 0.01});
  EXPECT_EQ(run.result.answered + run.result.unsent, 10'000);
  // Those of the warm-up ended after it, so every answer counts.
  EXPECT_NEAR(run.result.requests_per_second * run.result.seconds, run.requests_sent, 0.01);
}

TEST(Load, LeavesTheWarmUpOut) {
  for (bool poisson : {false, true}) {
    const LoadResult result =
        RunLoad({.level = {"inline", 0, 1000, poisson}, .warmup_seconds = 0.02, .seconds = 0.03},
                [](int64_t, const Done& done) { done({}); })
            .result;
    EXPECT_EQ(result.answered + result.unsent, 30);
  }
}

TEST(Load, KeepsItsConcurrency) {
  SlowServer server([](int) { return 1; });
  const LoadRun run = server.Run({.level = {"inline", 4}, .seconds = 0.01});
  // The first four warm up.
  EXPECT_EQ(run.result.answered, run.requests_sent - 4);
  EXPECT_GE(run.result.answered, 4);
}

TEST(Load, StopsWhenAskedAndDoesNotRecurseOnInstantFailures) {
  constexpr int kRequests = 200'000;
  std::stop_source stop;
  int sent = 0;
  const LoadRun run = RunLoad({.level = kOneAtATime, .seconds = 600, .stop = stop.get_token()},
                              [&](int64_t, const Done& done) {
                                if (++sent == kRequests) stop.request_stop();
                                done({"BUSY"});
                              });
  EXPECT_EQ(run.requests_sent, kRequests);
}

// In microseconds.
Report WithTime(double median, double half_width = 0, const std::string& address = "a:1") {
  BenchmarkResult device = {.operands = {{"x", "float32", {8}, "dense"}}};
  device.timing = {.median_nanos = 1e3 * median,
                   .p10_nanos = 1e3 * (median - half_width),
                   .p90_nanos = 1e3 * (median + half_width)};
  return {.hosts = {{address, {"cpu"}}}, .cases = {{.op = "flip", .device = device}}};
}

std::string VerdictOf(const Report& old, const Report& now) {
  const Comparison comparison = Compare(old, now, 0.1);
  return comparison.changes.empty() ? "unmatched" : comparison.changes.back().verdict;
}

TEST(Compare, AllowsForTheThresholdAndBothSpreads) {
  EXPECT_EQ(VerdictOf(WithTime(1000), WithTime(1090)), "same");
  EXPECT_EQ(VerdictOf(WithTime(1), WithTime(2)), "same");
  EXPECT_EQ(VerdictOf(WithTime(1000), WithTime(1200)), "worse");
  EXPECT_EQ(VerdictOf(WithTime(1200), WithTime(1000)), "better");
  EXPECT_EQ(VerdictOf(WithTime(1000, 150), WithTime(1200)), "same");
  EXPECT_EQ(VerdictOf(WithTime(1000), WithTime(1200, 150)), "same");
  EXPECT_EQ(VerdictOf(WithTime(1000, 1e6), WithTime(3000, 1e6)), "worse");
}

TEST(Compare, OtherWorkExcusesOnlySoMuch) {
  for (const auto& [median, verdict] : {std::pair(2000, "unclear"), {20000, "worse"}}) {
    Report now = WithTime(median);
    now.cases[0].device->interference = {true, 0, 0.5};
    EXPECT_EQ(VerdictOf(WithTime(1000), now), verdict);
  }
}

TEST(Compare, MatchesTheWorkAndTheDeviceButNotThePort) {
  EXPECT_EQ(VerdictOf(WithTime(1000), WithTime(1000, 0, "a:2")), "same");
  const std::vector<void (*)(Report&)> edits = {
      [](Report& r) { r.hosts[0].platform.device = "cuda:0"; },
      [](Report& r) { r.cases[0].op = "diag"; }, [](Report& r) { r.cases[0].variant.skew = 1; },
      [](Report& r) { r.cases[0].device->operands[0].shape = {9}; },
      [](Report& r) { r.cases[0].device->parameters["axes"] = "[0]"; }};
  for (const auto edit : edits) {
    Report now = WithTime(1000);
    edit(now);
    EXPECT_EQ(VerdictOf(WithTime(1000), now), "unmatched");
  }
}

TEST(Compare, PairsHostsByAddressBeforeOrder) {
  Report old = WithTime(1000, 0, "fast:1");
  const Report slow = WithTime(9000, 0, "slow:1");
  old.hosts.push_back(slow.hosts[0]);
  old.cases.emplace_back(slow.cases[0]).host = 1;
  EXPECT_EQ(VerdictOf(old, slow), "same");
  EXPECT_EQ(VerdictOf(old, WithTime(9000, 0, "other:1")), "worse");
}

TEST(Compare, JudgesThroughputAndErrors) {
  Report old = WithTime(1000);
  old.cases[0].loads = {
      {.level = {"inline", 8}, .answered = 100, .requests_per_second = 100, .latency = {1e6}}};
  Report now = old;
  now.cases[0].loads[0].requests_per_second = 50;
  EXPECT_EQ(VerdictOf(old, now), "worse");
  EXPECT_EQ(VerdictOf(now, old), "better");
  now = old;
  now.cases[0].loads[0].errors["BUSY"] = 10;
  EXPECT_EQ(VerdictOf(old, now), "worse");
}

TEST(Compare, ASecondMeasurementClearsASuspect) {
  const Report old = WithTime(1000);
  Report now = WithTime(2000);
  const Comparison first = Compare(old, now, 0.1);
  ASSERT_EQ(SuspectCases(first), std::vector<int64_t>{0});
  KeepBetter(first, 0, WithTime(3000).cases[0], now.cases[0]);
  EXPECT_EQ(now.cases[0].device->timing.median_nanos, 2e6);
  KeepBetter(first, 0, WithTime(1010).cases[0], now.cases[0]);
  EXPECT_EQ(VerdictOf(old, now), "same");
}

}  // namespace
}  // namespace tensord::cli::bench
