#include "server/access/tenants.h"

#include "gtest/gtest.h"
#include "kernels/core/error.h"
#include "server/schedule/fair_shares.h"
#include "server/sizes.h"
#include "server/store/claim.h"

namespace tensord {
namespace {

class TenantsTest : public testing::Test {
 protected:
  TenantsTest() {
    tenants_.SetTokens({{"large", {.tokens = {{"first"}, {"second"}}, .share = 3}},
                        {"small", {.tokens = {{"third"}}, .memory = 4096}}});
  }

  Grant GrantOf(const std::string& token) {
    return tenants_.Authenticate("Bearer " + token).value();
  }
  Caller CallerOf(const std::string& token) { return GrantOf(token).caller.value_or(Caller()); }

  MemoryPool pool_{{}};
  Stores stores_{pool_};
  Tenants tenants_{stores_};
};

TEST_F(TenantsTest, ShareByWeightHoweverManyTokensTheyUse) {
  FairShares shares;
  for (const char* token : {"first", "second", "third"}) shares.Enter(CallerOf(token));
  int small_turns = 0;
  for (int turn = 0; turn < 400; ++turn) {
    const bool small = shares.Next() == CallerOf("third").key;
    small_turns += small ? 1 : 0;
    shares.Charge(CallerOf(small ? "third" : "second"), 1);
  }
  EXPECT_NEAR(small_turns, 100, 1);
}

TEST_F(TenantsTest, AReleasedTensorCountsWhileADownloadHoldsIt) {
  Store& store = *GrantOf("third").store;
  const std::string handle(32, 'a');
  const Dense tensor = Dense::Allocate(pool_, DType::kUint8, {3000}).value();
  ASSERT_TRUE(store.Insert({tensor}, {&handle, 1}, std::chrono::hours(1), [](auto&) {}).ok());
  Store::Record snapshot;
  {
    Claim claim(store);
    claim.AddRead({"handle", handle});
    ASSERT_TRUE(claim.Acquire(Cancellation::Never(), [] {}));
    snapshot = claim.TakeRead(0);
  }
  EXPECT_TRUE(store.Release(handle));
  const Quota::Share call(store.quota());
  EXPECT_EQ(ReasonOf(call.CheckRoom(3000)), "MEMORY_FULL");
  snapshot = {};
  EXPECT_EQ(call.CheckRoom(4096), absl::OkStatus());
}

TEST(ParseSize, ReadsDecimalAndBinaryUnits) {
  EXPECT_EQ(ParseSize("4096"), 4096);
  EXPECT_EQ(ParseSize("12 B"), 12);
  EXPECT_EQ(ParseSize("8GB"), 8'000'000'000);
  EXPECT_EQ(ParseSize("2k"), 2000);
  EXPECT_EQ(ParseSize("1.5 MiB"), 1'572'864);
  EXPECT_EQ(ParseSize("1Gi"), 1'073'741'824);
  for (const char* bad : {"", "B", "GiB", "1iB", "-1", "nan", "inf", "8EiB", "1 lot"}) {
    EXPECT_EQ(ParseSize(bad), std::nullopt) << bad;
  }
}

}  // namespace
}  // namespace tensord
