// Prints what this machine can do with all its cores: bytes per second through memory, bytes
// per second written alone, then float32 operations per second.

#include <sched.h>
#include <sys/mman.h>

#include <algorithm>
#include <barrier>
#include <chrono>
#include <cstdio>
#include <functional>
#include <thread>
#include <vector>

#include "kernels/cpu/multiply_add.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tests/bench/native/limits.cc"
#include "hwy/cache_control.h"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::bench::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// Reads `a` and `b` and streams their sum to `out`.
void Add(const float* a, const float* b, float* out, size_t count) {
  const hn::ScalableTag<float> d;
  for (size_t i = 0; i < count; i += hn::Lanes(d)) {
    hn::Stream(hn::Add(hn::Load(d, a + i), hn::Load(d, b + i)), d, out + i);
  }
  hwy::FlushStream();
}

// Many processors write far more slowly than they read.
void Fill(float* out, size_t count) {
  const hn::ScalableTag<float> d;
  for (size_t i = 0; i < count; i += hn::Lanes(d)) hn::Stream(hn::Set(d, 1.0F), d, out + i);
  hwy::FlushStream();
}

// Reads four quarters of `a` side by side, which keeps more loads in flight than one stream does.
void Read(const float* a, float* out, size_t count) {
  const hn::ScalableTag<float> d;
  const size_t quarter = count / 4;
  auto sum = hn::Zero(d);
  for (const float* p = a; p < a + quarter; p += hn::Lanes(d)) {
    const auto first = hn::Or(hn::Load(d, p), hn::Load(d, p + quarter));
    const auto second = hn::Or(hn::Load(d, p + 2 * quarter), hn::Load(d, p + 3 * quarter));
    sum = hn::Or(sum, hn::Or(first, second));
  }
  hn::Store(sum, d, out);
}

}  // namespace tensord::bench::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::bench {
namespace {

HWY_EXPORT(Add);
HWY_EXPORT(Fill);
HWY_EXPORT(Read);

// The size of the operands in the kernel table, so that caches help the limit as they help the ops.
constexpr size_t kElements = size_t{1} << 24;

// Runs `work` on each of `threads` threads, repeatedly. It returns the amount that it did, and the
// result is the median amount per second of all threads together.
double MedianRate(size_t threads, const std::function<size_t(size_t)>& work) {
  constexpr int kRepeats = 41;
  std::barrier meeting(static_cast<std::ptrdiff_t>(threads));
  std::vector<double> rates;
  auto repeat = [&](size_t thread) {
    for (int i = 0; i < kRepeats; ++i) {
      meeting.arrive_and_wait();
      const auto start = std::chrono::steady_clock::now();
      const size_t amount = work(thread) * threads;
      meeting.arrive_and_wait();
      const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
      if (thread == 0) rates.push_back(static_cast<double>(amount) / elapsed.count());
    }
  };
  std::vector<std::jthread> helpers;
  for (size_t thread = 1; thread < threads; ++thread) helpers.emplace_back(repeat, thread);
  repeat(0);
  std::ranges::sort(rates);
  return rates[kRepeats / 2];
}

int PrintLimits() {
  cpu_set_t cpus;
  sched_getaffinity(0, sizeof(cpus), &cpus);
  const size_t threads = CPU_COUNT(&cpus);
  const size_t share = kElements / threads / 1024 * 1024;

  constexpr size_t kBytes = 3 * kElements * sizeof(float);
  void* memory = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) {
    std::perror("mmap");
    return 1;
  }
  madvise(memory, kBytes, MADV_HUGEPAGE);
  auto* a = static_cast<float*>(memory);
  float* b = a + kElements;
  float* out = b + kElements;
  std::fill_n(a, 3 * kElements, 1.0F);

  const double add = MedianRate(threads, [&](size_t thread) {
    const size_t first = thread * share;
    HWY_DYNAMIC_DISPATCH(Add)(a + first, b + first, out + first, share);
    return 3 * share * sizeof(float);
  });
  const double read = MedianRate(threads, [&](size_t thread) {
    HWY_DYNAMIC_DISPATCH(Read)(a + thread * share, out + thread * share, share);
    return share * sizeof(float);
  });
  const double write = MedianRate(threads, [&](size_t thread) {
    HWY_DYNAMIC_DISPATCH(Fill)(out + thread * share, share);
    return share * sizeof(float);
  });
  const double flops =
      MedianRate(threads, [](size_t) { return cpu::SpinMultiplyAdds(DType::kFloat32, 4'000'000); });
  std::printf("%g %g %g\n", std::max(add, read), write, flops);
  return 0;
}

}  // namespace
}  // namespace tensord::bench

int main() { return tensord::bench::PrintLimits(); }
#endif  // HWY_ONCE
