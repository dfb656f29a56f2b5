#include "kernels/core/memory_pool.h"

#include <thread>
#include <vector>

#include "gtest/gtest.h"
#include "kernels/core/error.h"

namespace tensord {
namespace {

constexpr int64_t kMiB = 1 << 20;

TEST(MemoryPool, TellsNeverFromNotNow) {
  MemoryPool pool({.limit = 4 * kMiB});
  EXPECT_EQ(ReasonOf(pool.Allocate(4 * kMiB + 1).status()), "TOO_LARGE");
  EXPECT_EQ(ReasonOf(pool.Allocate(kMaxInt64).status()), "TOO_LARGE");
  auto held = pool.Allocate(3 * kMiB).value();
  EXPECT_EQ(ReasonOf(pool.Allocate(2 * kMiB).status()), "MEMORY_FULL");
  EXPECT_EQ(pool.stats().used, 3 * kMiB);
  held.reset();
  EXPECT_TRUE(pool.Allocate(4 * kMiB).ok());
  EXPECT_EQ(pool.stats().used, 0);
  EXPECT_EQ(pool.stats().peak_used, 4 * kMiB);
}

TEST(MemoryPool, CountsChargesUntilTheyAreDropped) {
  MemoryPool pool({.limit = 4 * kMiB});
  auto charge = pool.Charge(3 * kMiB).value();
  EXPECT_EQ(ReasonOf(pool.Allocate(2 * kMiB).status()), "MEMORY_FULL");
  charge.reset();
  EXPECT_TRUE(pool.Allocate(2 * kMiB).ok());
}

TEST(MemoryPool, AlignsAndPoisonsNewAndReusedBlocks) {
  MemoryPool pool({.poison = true});
  for (int64_t size : {int64_t{1}, int64_t{100}, kMiB, kMiB, 3 * kMiB + 1}) {
    const auto buffer = pool.Allocate(size).value();
    EXPECT_EQ(reinterpret_cast<uintptr_t>(buffer->data()) % 64, 0);
    EXPECT_NE(buffer->data()[size - 1], std::byte{0});
    buffer->data()[size - 1] = std::byte{0};
  }
}

TEST(MemoryPool, ReusesLargeBlocksUntilTrimmedOrPressed) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "sanitizer builds bypass the pool";
#endif
  MemoryPool pool({.limit = 4 * kMiB});
  const std::byte* first = pool.Allocate(3 * kMiB).value()->data();
  EXPECT_EQ(pool.stats().pooled, 3 * kMiB);
  EXPECT_EQ(pool.Allocate(3 * kMiB - 100).value()->data(), first);
  pool.Trim(std::chrono::hours(1));
  EXPECT_EQ(pool.stats().pooled, 3 * kMiB);
  EXPECT_TRUE(pool.Allocate(2 * kMiB).ok());
  EXPECT_EQ(pool.stats().pooled, 2 * kMiB);
  pool.Trim({});
  EXPECT_EQ(pool.stats().pooled, 0);
}

std::vector<std::shared_ptr<Buffer>> Unbound(std::initializer_list<int64_t> sizes) {
  std::vector<std::shared_ptr<Buffer>> buffers;
  for (int64_t size : sizes) buffers.push_back(std::make_shared<Buffer>(size));
  return buffers;
}

TEST(MemoryPool, BindsAllOrNothingAndMayBeAskedAgain) {
  MemoryPool pool({.limit = 4 * kMiB});
  EXPECT_EQ(ReasonOf(pool.Bind(Unbound({3 * kMiB, 2 * kMiB}))), "TOO_LARGE");
  EXPECT_EQ(ReasonOf(pool.Bind(Unbound({kMaxInt64, kMaxInt64, 1}))), "TOO_LARGE");
  auto held = pool.Allocate(2 * kMiB).value();
  const auto buffers = Unbound({kMiB, 100, kMiB});
  EXPECT_EQ(ReasonOf(pool.Bind(buffers)), "MEMORY_FULL");
  for (const auto& buffer : buffers) EXPECT_EQ(buffer->data(), nullptr);
  EXPECT_EQ(pool.stats().peak_used, 2 * kMiB);
  held.reset();
  ASSERT_EQ(pool.Bind(buffers), absl::OkStatus());
  for (const auto& buffer : buffers) EXPECT_NE(buffer->data(), nullptr);
  EXPECT_EQ(pool.stats().used, 2 * kMiB + pool.Footprint(100));
}

TEST(MemoryPool, UndoesABindThatTheSystemRefusesMidway) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "the sanitizer aborts on a request this large";
#endif
  MemoryPool pool({});
  const auto buffers = Unbound({kMiB, int64_t{1} << 60, 100});
  EXPECT_EQ(ReasonOf(pool.Bind(buffers)), "MEMORY_FULL");
  for (const auto& buffer : buffers) EXPECT_EQ(buffer->data(), nullptr);
  EXPECT_EQ(pool.stats().used, 0);
}

TEST(MemoryPool, TakesALargerPooledBlockOnlyIfTheRestStillFits) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "sanitizer builds bypass the pool";
#endif
  constexpr int64_t kLarger = 2 * kMiB + kMiB / 8;
  MemoryPool pool({.limit = 4 * kMiB});
  const std::byte* pooled = pool.Allocate(kLarger).value()->data();
  auto buffers = Unbound({2 * kMiB, kMiB});
  ASSERT_EQ(pool.Bind(buffers), absl::OkStatus());
  EXPECT_EQ(buffers[0]->data(), pooled);
  EXPECT_EQ(pool.stats().used, kLarger + kMiB);

  buffers = Unbound({2 * kMiB, 2 * kMiB});
  ASSERT_EQ(pool.Bind(buffers), absl::OkStatus());
  EXPECT_EQ(pool.stats().used, 4 * kMiB);
  EXPECT_EQ(pool.stats().pooled, 0);
}

TEST(MemoryPool, TellsItsListenerOnceTheMemoryCanBeTaken) {
  MemoryPool pool({.limit = 4 * kMiB});
  std::vector<int64_t> used;
  pool.set_release_listener([&] { used.push_back(pool.stats().used); });
  auto buffer = pool.Allocate(2 * kMiB).value();
  auto charge = pool.Charge(kMiB).value();
  EXPECT_FALSE(pool.Allocate(2 * kMiB).ok());
  EXPECT_TRUE(used.empty());
  buffer.reset();
  charge.reset();
  EXPECT_EQ(used, (std::vector<int64_t>{kMiB, 0}));
}

TEST(MemoryPool, KeepsItsLimitAndItsCountAmongThreads) {
  MemoryPool pool({.limit = 2 * kMiB});
  const auto churn = [&](int id) {
    for (int64_t i = 0; i < 300; ++i) {
      const auto buffer = pool.Allocate((1 + (i + id) % 4) * kMiB / 4);
      if (buffer.ok()) (*buffer)->data()[0] = std::byte(id);
      const MemoryPool::Stats stats = pool.stats();
      EXPECT_LE(stats.used + stats.pooled, pool.limit());
      EXPECT_TRUE(!buffer.ok() || (*buffer)->data()[0] == std::byte(id));
    }
  };
  std::vector<std::jthread> threads(4);
  for (int id = 0; id < 4; ++id) threads[id] = std::jthread(churn, id);
  threads.clear();
  EXPECT_EQ(pool.stats().used, 0);
}

}  // namespace
}  // namespace tensord
