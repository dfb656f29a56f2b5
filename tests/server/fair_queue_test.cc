#include "server/schedule/fair_queue.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <random>
#include <string>
#include <vector>

namespace tensord {
namespace {

using enum Priority;

class FairQueueTest : public testing::Test {
 protected:
  // The caller is named by `name`.
  void Flood(char name, int count, double cost = 1, Priority priority = kNormal,
             double weight = 1) {
    for (int i = 0; i < count; ++i)
      queue_.Push({static_cast<Caller::Key>(name), weight}, priority, cost, name);
  }

  std::string Pop(int count) {
    std::string order;
    for (int i = 0; i < count; ++i) order += queue_.Pop();
    return order;
  }

  double Count(char name, int pops) {
    return static_cast<double>(std::ranges::count(Pop(pops), name));
  }

  FairQueue<char> queue_;
};

TEST_F(FairQueueTest, SharesByCost) {
  Flood('a', 1000, /*cost=*/9);
  Flood('b', 1000, /*cost=*/1);
  EXPECT_NEAR(Count('a', 500), 50, 1);
}

TEST_F(FairQueueTest, SharesByWeight) {
  Flood('a', 1000, 1, kNormal, /*weight=*/3);
  Flood('b', 1000);
  EXPECT_NEAR(Count('a', 400), 300, 1);
}

TEST_F(FairQueueTest, HighPriorityGainsNothingFromOtherCallersAndLowMakesWay) {
  Flood('h', 1000, 1, kHigh);
  Flood('n', 1000);
  Flood('l', 1000, 1, kLow);
  const std::string order = Pop(900);
  EXPECT_NEAR(std::ranges::count(order, 'h'), 400, 1);
  EXPECT_NEAR(std::ranges::count(order, 'l'), 100, 1);
}

TEST_F(FairQueueTest, ANewcomerGoesAheadOfAFloodButSavesNothingUp) {
  Flood('a', 1000);
  Pop(500);
  Flood('b', 100);
  EXPECT_EQ(Pop(1), "b");
  EXPECT_NEAR(Count('b', 100), 50, 1);
}

TEST_F(FairQueueTest, ComingBackDoesNotWipeADebt) {
  Flood('a', 1000);
  Flood('b', 1, /*cost=*/100);
  EXPECT_EQ(Count('b', 2), 1);
  Flood('b', 1, /*cost=*/100);
  EXPECT_EQ(Count('b', 90), 0);
  EXPECT_EQ(Count('b', 20), 1);
}

TEST_F(FairQueueTest, EverNewCallersStarveNobody) {
  Flood('a', 100, /*cost=*/5);
  int served = 0;
  for (Caller::Key key = 1000; key < 1200;) {
    queue_.Push({key++}, kHigh, 1, 'n');
    while (queue_.Pop() == 'a') ++served;
  }
  EXPECT_GE(served, 10);
}

TEST_F(FairQueueTest, ACallersOwnItemsGoByPriorityAndNoneStarves) {
  for (int i = 0; i < 200; ++i) {
    queue_.Push({}, kLow, 1, 'l');
    queue_.Push({}, kNormal, 1, 'n');
    queue_.Push({}, kHigh, 1, 'h');
  }
  EXPECT_EQ(Pop(18), std::string(FairQueue<char>::kMostPasses, 'h') + "nl");
  EXPECT_NEAR(Count('l', 170), 10, 1);
}

TEST_F(FairQueueTest, RemovalKeepsTheOrderOfTheRest) {
  std::vector<FairQueue<char>::Position> positions;
  for (const char name : {'a', 'b', 'c'}) positions.push_back(queue_.Push({}, kNormal, 1, name));
  EXPECT_EQ(queue_.Remove(positions[1]), 'b');
  EXPECT_EQ(Pop(2), "ac");
  EXPECT_TRUE(queue_.empty());
}

TEST_F(FairQueueTest, WaitingCallersStayWithinOneItemOfEachOther) {
  constexpr double kDearest = 100;
  std::mt19937 random(1);
  FairQueue<std::pair<size_t, double>> queue;
  const auto push = [&](size_t key) {
    const double cost = std::uniform_real_distribution(1.0, kDearest)(random);
    queue.Push({key}, random() % 2 == 0 ? kHigh : kNormal, cost, {key, cost});
  };
  std::array<double, 5> served{};
  for (size_t key = 0; key < served.size(); ++key) {
    for (size_t i = 0; i < 2 + 50 * key; ++i) push(key);
  }
  for (int i = 0; i < 5000; ++i) {
    const auto [key, cost] = queue.Pop();
    served[key] += cost;
    push(key);
    ASSERT_LE(std::ranges::max(served) - std::ranges::min(served), kDearest);
  }
}

TEST(Places, NoFloodTakesThemAll) {
  Places places(1200);
  const auto take_all = [&](Caller::Key key) {
    int taken = 0;
    while (places.Take({key})) ++taken;
    return taken;
  };
  EXPECT_EQ(take_all(1), 600);
  EXPECT_EQ(take_all(2), 300);
  EXPECT_TRUE(places.Take({3}));
  for (int i = 0; i < 600; ++i) places.Return({1});
  EXPECT_EQ(take_all(2), 300);
}

}  // namespace
}  // namespace tensord
