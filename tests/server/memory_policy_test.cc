// MemoryPolicy with fake calls, a fake pool and a fake clock.

#include "server/schedule/memory_policy.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <list>
#include <map>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "kernels/core/error.h"

namespace tensord {
namespace {

using namespace std::chrono_literals;

constexpr int64_t kMiB = 1 << 20;
constexpr int64_t kLimit = 100 * kMiB;

// Sizes are in MiB.
class Machine {
 public:
  struct FakeCall : MemoryPolicy::Account {
    // "waiting", "granted", "evicted" or the reason of a refusal.
    std::string state;
    int64_t asked = 0;
  };

  explicit Machine(size_t queue_limit = 1000)
      : policy({{"", kLimit, [this] { return used; }, [this] { return resident; }}}, queue_limit) {}

  FakeCall& Open(Caller::Key caller = 0) {
    calls.emplace_back().set_caller({caller});
    return calls.back();
  }

  FakeCall& Ask(FakeCall& call, int64_t size, bool growing = false,
                Priority priority = Priority::kNormal) {
    call.state = "waiting";
    call.asked = size * kMiB;
    if (policy.Ask(call, {0, call.asked, growing, priority}, now)) Resume(call);
    return call;
  }
  FakeCall& Start(int64_t size, bool growing = false) { return Ask(Open(), size, growing); }

  void End(FakeCall& call) {
    policy.Withdraw(call);
    used -= call.held(0);
    policy.Close(call);
    Pass({});
  }

  // Ends a call whose memory stays in use.
  void Keep(FakeCall& call) {
    resident += call.held(0);
    used += call.held(0);
    End(call);
  }

  void Pass(MemoryPolicy::Duration time) {
    const MemoryPolicy::Time end = now + time;
    do {
      now = std::min<MemoryPolicy::Time>(end, now + 50ms);
      const MemoryPolicy::Decisions decisions = policy.Review(now);
      for (auto* call : decisions.woken) Resume(static_cast<FakeCall&>(*call));
      for (auto* call : decisions.evicted) static_cast<FakeCall*>(call)->state = "evicted";
    } while (now < end);
  }

  int64_t used = 0;
  int64_t resident = 0;
  MemoryPolicy::Time now;
  MemoryPolicy policy;
  std::list<FakeCall> calls;

 private:
  void Resume(FakeCall& call) {
    call.state = call.verdict().ok() ? "granted" : ReasonOf(call.verdict());
    if (!call.verdict().ok()) return;
    used += call.asked;
    EXPECT_LE(used, kLimit);
    policy.Taken(call);
  }
};

class MemoryPolicyTest : public testing::Test, protected Machine {};

TEST_F(MemoryPolicyTest, ACallWaitsForRunningWorkAndBlocksNothingThatFits) {
  FakeCall& running = Start(60);
  const FakeCall& waiter = Start(95);
  Pass(1min);
  EXPECT_EQ(waiter.state, "waiting");
  FakeCall& small = Start(40);
  EXPECT_EQ(small.state, "granted");
  End(small);
  End(running);
  EXPECT_EQ(waiter.state, "granted");
}

TEST_F(MemoryPolicyTest, SaysAtOnceWhatCannotFit) {
  EXPECT_EQ(Start(101).state, "TOO_LARGE");
  FakeCall& grower = Start(30, /*growing=*/true);
  EXPECT_EQ(Ask(grower, 71).state, "TOO_LARGE");
  End(grower);
  Keep(Start(50));
  Start(10);
  EXPECT_EQ(Start(51).state, "MEMORY_FULL");
  EXPECT_EQ(Start(50).state, "waiting");
}

TEST_F(MemoryPolicyTest, AWaiterFailsWhenResidentTensorsGrowIntoItsWay) {
  FakeCall& running = Start(60);
  const FakeCall& waiter = Start(60);
  Keep(running);
  EXPECT_EQ(waiter.state, "MEMORY_FULL");
}

TEST_F(MemoryPolicyTest, AStreamOfSmallCallsDoesNotStarveALargeOne) {
  FakeCall* previous = &Start(20);
  const FakeCall& large = Start(90);
  for (int i = 0; i < 3 && large.state == "waiting"; ++i) {
    FakeCall& next = Start(20);
    FakeCall& slight = Start(0);
    EXPECT_EQ(slight.state, "granted");
    End(*std::exchange(previous, &next));
  }
  EXPECT_EQ(large.state, "granted");
}

TEST_F(MemoryPolicyTest, AGuardedWaiterLetsThroughWhatItCanSpare) {
  FakeCall& elder = Start(30);
  const FakeCall& large = Start(80);
  FakeCall& overtaker = Start(30);
  End(elder);
  EXPECT_EQ(Start(15).state, "granted");
  EXPECT_EQ(Start(15).state, "waiting");
  End(overtaker);
  EXPECT_EQ(large.state, "granted");
}

TEST_F(MemoryPolicyTest, CallersTakeTurnsAndPriorityOrdersTheirOwnCalls) {
  FakeCall* running = &Start(60);
  const std::map<FakeCall*, char> names = {{&Ask(Open(1), 60, false, Priority::kLow), 'l'},
                                           {&Ask(Open(1), 60), 'n'},
                                           {&Ask(Open(1), 60, false, Priority::kHigh), 'h'},
                                           {&Ask(Open(2), 60), 'o'}};
  std::string order;
  while (order.size() < names.size()) {
    running->state = "ended";
    End(*running);
    running = &*std::ranges::find(calls, "granted", &FakeCall::state);
    order += names.at(running);
  }
  EXPECT_EQ(order, "honl");
}

TEST(MemoryPolicy, AFullQueueSaysBusyToTheCallerThatFilledIt) {
  Machine machine(/*queue_limit=*/4);
  machine.Start(100);
  EXPECT_EQ(machine.Start(1).state, "waiting");
  Machine::FakeCall& second = machine.Start(1);
  EXPECT_EQ(machine.Start(1).state, "BUSY");
  EXPECT_EQ(machine.Ask(machine.Open(2), 1).state, "waiting");
  machine.End(second);
  EXPECT_EQ(machine.policy.waiting(0), 2);
}

TEST_F(MemoryPolicyTest, OnlyOneLargeCallGrowsAtATime) {
  FakeCall& lead = Start(30, /*growing=*/true);
  const FakeCall& second = Start(30, /*growing=*/true);
  EXPECT_EQ(Start(5, /*growing=*/true).state, "granted");
  Pass(1min);
  EXPECT_EQ(second.state, "waiting");
  EXPECT_EQ(Ask(lead, 30).state, "granted");
  Pass({});
  EXPECT_EQ(second.state, "granted");
}

TEST_F(MemoryPolicyTest, OfWaitersThatHoldWhatTheOthersNeedTheYoungestMakesWay) {
  FakeCall& older = Start(5, /*growing=*/true);
  FakeCall& younger = Start(5, /*growing=*/true);
  Ask(older, 93);
  Ask(younger, 93);
  Pass(2 * MemoryPolicy::kDoubt);
  EXPECT_EQ(younger.state, "BUSY");
  End(younger);
  EXPECT_EQ(older.state, "granted");
}

TEST_F(MemoryPolicyTest, AStalledClientIsWaitedForBrieflyAndLaterEvicted) {
  FakeCall& upload = Start(60);
  MemoryPolicy::Park(upload, /*on_client=*/true, {}, now);
  const FakeCall& first = Start(60);
  Pass(MemoryPolicy::kPatience / 2);
  EXPECT_EQ(first.state, "waiting");
  Pass(MemoryPolicy::kPatience);
  EXPECT_EQ(first.state, "BUSY");
  Pass(1h);
  EXPECT_EQ(upload.state, "granted");
  const FakeCall& second = Start(60);
  Pass(2 * MemoryPolicy::kDoubt);
  EXPECT_EQ(upload.state, "evicted");
  End(upload);
  EXPECT_EQ(second.state, "granted");
}

TEST_F(MemoryPolicyTest, ATrickleKeepsNobodyWaiting) {
  FakeCall& upload = Start(60);
  const FakeCall& waiter = Start(60);
  for (int i = 0; i < 10; ++i) {
    MemoryPolicy::Park(upload, /*on_client=*/true, {}, now);
    Pass(MemoryPolicy::kPatience / 2);
    MemoryPolicy::Unpark(upload, now);
  }
  EXPECT_EQ(waiter.state, "BUSY");
  EXPECT_EQ(upload.state, "granted");
}

TEST_F(MemoryPolicyTest, ALeadThatIsStuckHoldsNobodyBack) {
  FakeCall& lead = Start(30, /*growing=*/true);
  MemoryPolicy::Park(lead, /*on_client=*/false, {}, now);
  const FakeCall& other = Start(30, /*growing=*/true);
  Pass(2 * MemoryPolicy::kPatience);
  EXPECT_EQ(other.state, "granted");
}

TEST_F(MemoryPolicyTest, AReleasedTensorIsWaitedForWhileARunningCallUsesIt) {
  used = 60 * kMiB;
  FakeCall& reader = Open();
  policy.Pin(reader, used);
  const FakeCall& waiter = Start(60);
  Pass(1min);
  EXPECT_EQ(waiter.state, "waiting");
  used = 0;
  End(reader);
  EXPECT_EQ(waiter.state, "granted");
}

// Calls of up to three stages arrive faster than they can run.
class Simulation : public Machine {
 public:
  Simulation(int seed, bool unruly) : random_(seed), unruly_(unruly) {}

  // Counts the calls by how they ended.
  std::map<std::string, int> Run(int count) {
    for (int step = 0; step < 100'000 && (count > 0 || !jobs_.empty()); ++step) {
      if (count > 0 && Below(3) == 0) {
        --count;
        Arrive();
      }
      std::erase_if(jobs_, [&](Job& job) { return Advance(job); });
      if (Below(100) == 0) used -= std::exchange(resident, 0);
      Pass(20ms);
    }
    EXPECT_EQ(jobs_.size(), 0);
    EXPECT_EQ(used, resident);
    EXPECT_EQ(policy.waiting(0), 0);
    EXPECT_EQ(policy.open_accounts(), 0);
    return endings_;
  }

 private:
  struct Job {
    FakeCall* call;
    std::vector<int64_t> stages;
    int64_t total = 0;
    int steps_left = 0;
    bool stalled = false;
  };

  int Below(int64_t bound) { return static_cast<int>(random_() % bound); }

  void Arrive() {
    Job& job = jobs_.emplace_back(&Open(Below(4)));
    int64_t left = job.total = 1 + Below(Below(2) == 0 ? 8 : (unruly_ ? 110 : 87));
    for (int i = Below(3); i > 0; --i) left -= job.stages.emplace_back(Below(left));
    job.stages.push_back(left);
    job.call->state = "granted";
  }

  // Returns whether it has ended.
  bool Advance(Job& job) {
    FakeCall& call = *job.call;
    if (unruly_ && Below(2000) == 0) call.state = "cancelled";
    if (call.state == "waiting" || (call.state == "granted" && job.steps_left-- > 0)) return false;
    if (call.state == "granted" && !job.stages.empty()) {
      job.steps_left = Below(10);
      Ask(call, job.stages.back(), job.stages.size() > 1, static_cast<Priority>(Below(3)));
      job.stages.pop_back();
      return false;
    }
    if (call.state == "granted" && unruly_ && !job.stalled && Below(30) == 0) {
      job.stalled = true;
      job.steps_left = 2000;
      MemoryPolicy::Park(call, /*on_client=*/true, {}, now);
      return false;
    }
    EXPECT_TRUE(call.state != "TOO_LARGE" || job.total * kMiB > kLimit);
    EXPECT_TRUE(call.state != "evicted" || job.stalled);
    ++endings_[call.state];
    if (call.state == "granted" && unruly_ && Below(10) == 0) {
      Keep(call);
    } else {
      End(call);
    }
    return true;
  }

  std::mt19937 random_;
  const bool unruly_;
  std::list<Job> jobs_;
  std::map<std::string, int> endings_;
};

TEST(MemorySimulation, CallsThatFitAloneAllSucceed) {
  for (int seed = 0; seed < 30; ++seed) {
    const std::map<std::string, int> all = {{"granted", 150}};
    EXPECT_EQ(Simulation(seed, /*unruly=*/false).Run(150), all) << seed;
  }
}

TEST(MemorySimulation, EveryCallEndsAmidStallsCancelsAndResidentTensors) {
  std::map<std::string, int> endings;
  for (int seed = 0; seed < 30; ++seed) {
    SCOPED_TRACE(seed);
    endings.merge(Simulation(seed, /*unruly=*/true).Run(150));
  }
  for (const char* ending : {"granted", "cancelled", "BUSY", "MEMORY_FULL", "TOO_LARGE"}) {
    EXPECT_GT(endings[ending], 0) << ending;
  }
}

}  // namespace
}  // namespace tensord
