// The CUDA back end on the emulated runtime: devices, memory, copies, threads and failures.

#include <cuda_runtime_api.h>

#include <algorithm>
#include <atomic>
#include <latch>
#include <set>
#include <thread>

#include "absl/status/status_macros.h"
#include "gmock/gmock.h"
#include "kernels/core/error.h"
#include "kernels/cuda/runtime/staging.h"
#include "kernels/ops/self_check.h"
#include "tests/kernels/cuda/rig.h"
#include "tests/kernels/support/machine.h"
#include "tests/kernels/support/sampler.h"

namespace tensord::test {
namespace {

namespace emulator = cuda::emulator;
using emulator::TakeCensus;
using testing::HasSubstr;

using CudaBackend = EmulatedTest;

constexpr int64_t kMib = 1 << 20;
constexpr size_t kChunk = cuda::Staging::kChunkBytes;

MATCHER_P2(FailsWith, reason, words, "") {
  return HasReason(arg, reason) && testing::Value(std::string(arg.message()), HasSubstr(words));
}

FoundDevices Find(const DeviceOptions& options = {}) {
  FoundDevices found;
  TensordFindDevices(options, found);
  return found;
}

// It takes a kernel of ours, one of cuBLAS, scratch, and copies both ways.
Call Product(uint64_t seed = 0) {
  Sampler s({.seed = seed});
  return {{"x", s.Dense({5})}, {"a", s.Dense({4, 3}, DType::kInt8)}, {"b", s.Dense({3, 5})}};
}

std::vector<std::byte> Noise(size_t bytes) {
  std::vector<std::byte> noise(bytes);
  for (size_t i = 0; i < bytes; ++i) noise[i] = static_cast<std::byte>(i * 2654435761U >> 21U);
  return noise;
}

TEST_F(CudaBackend, NamesEachDeviceAndWhyItIsNotUsed) {
  emulator::Install({{.sm = 75}, {.sm = 80, .memory_mib = 64}, {.taken = true}, {.sm = 120}});
  const std::vector<FoundDevice> found = Find({.memory = {.limit = 100 * kMib}}).value();
  ASSERT_EQ(found.size(), 4);
  EXPECT_EQ(found[0].name, "cuda:0");
  EXPECT_THAT(found[0].backend.status(), FailsWith(Reason::kNoSuchDevice, "is sm_75"));
  EXPECT_THAT(found[2].backend.status().message(), HasSubstr("cudaErrorDevicesUnavailable"));
  Backend& small = *found[1].backend.value();
  EXPECT_EQ(small.description().name, "cuda:1");
  EXPECT_EQ(small.description().hardware, "Emulated GPU, sm_80, 64 MiB");
  EXPECT_EQ(small.pool().limit(), 48 * kMib);
  EXPECT_EQ(found[3].backend.value()->pool().limit(), 100 * kMib);
  EXPECT_EQ(DifferenceFromCpu(small, "Addmm", Product()), "");
}

TEST_F(CudaBackend, SaysWhyThereIsNoDevice) {
  emulator::Install({});
  EXPECT_THAT(Find().status(), FailsWith(Reason::kNoSuchDevice, "found no GPU"));
  emulator::Intercept([](std::string_view) { return cudaErrorInsufficientDriver; });
  EXPECT_THAT(Find().status(), FailsWith(Reason::kNoSuchDevice, "supports CUDA 12.4"));
}

TEST_F(CudaBackend, MeetsNvrtcAndCublasInTheStartUpCheckWithinTheLeastMemoryLimit) {
  const FoundDevices found = Find({.memory = {.limit = 32 * kMib, .strict_scratch = true}});
  std::set<std::string> calls;
  emulator::Intercept([&](std::string_view call) {
    calls.emplace(call);
    return 0;
  });
  const auto cpu = MakeCpuBackend(MemoryPool::Unlimited(), kOneThread);
  EXPECT_EQ(CheckAgreement(*found.value().front().backend.value(), *cpu), absl::OkStatus());
  emulator::Intercept(nullptr);
  EXPECT_THAT(calls, testing::Contains(emulator::kCompile));
  EXPECT_THAT(calls, testing::Contains("cublasGemm"));
}

TEST_F(CudaBackend, CopiesAcrossTheEdgesOfChunksWithTwoInFlight) {
  const auto gpu = OpenGpu();
  DeviceMemory& memory = *gpu->pool().device();
  for (size_t bytes : {size_t{0}, size_t{1}, kChunk - 1, kChunk, kChunk + 1, 2 * kChunk,
                       2 * kChunk + 1, 5 * kChunk - 1}) {
    const auto buffer = gpu->pool().Allocate(static_cast<int64_t>(bytes) + 2).value();
    std::vector<std::byte> expected = Noise(bytes);
    ASSERT_EQ(memory.Write(expected, buffer->data() + 1), absl::OkStatus());
    // The poison on both sides stays, and the copy is whole for another thread's stream.
    expected.insert(expected.begin(), std::byte{0xA5});
    expected.push_back(std::byte{0xA5});
    std::vector<std::byte> read(bytes + 2);
    std::jthread([&] { EXPECT_EQ(memory.Read(buffer->data(), read), absl::OkStatus()); }).join();
    EXPECT_TRUE(read == expected) << bytes;
  }
  EXPECT_EQ(TakeCensus().most_pending_copies, 2);
}

TEST_F(CudaBackend, KeepsFreedMemoryUntilTrimmedAndFreesWithoutCallingCuda) {
  const auto gpu = cuda::OpenBackend(0, {}).value();
  MemoryPool& pool = gpu->pool();
  auto buffer = pool.Allocate(kMib).value();
  std::atomic<int> calls = 0;
  emulator::Intercept([&](std::string_view) { return ++calls, 0; });
  std::jthread([&] { buffer = nullptr; }).join();
  EXPECT_EQ(pool.stats().pooled, kMib);
  buffer = pool.Allocate(kMib).value();
  EXPECT_EQ(pool.stats().pooled, 0);
  EXPECT_EQ(calls, 0);
  emulator::Intercept(nullptr);
  buffer = nullptr;
  std::jthread([&] { pool.Trim({}); }).join();
  EXPECT_EQ(pool.stats().pooled, 0);
}

TEST_F(CudaBackend, RunsOutOfMemoryAndRecovers) {
  emulator::Install({{.memory_mib = 128}});
  const auto gpu = OpenGpu();
  MemoryPool& pool = gpu->pool();
  EXPECT_THAT(pool.Allocate(97 * kMib).status(), FailsWith(Reason::kTooLarge, "cuda:0"));
  emulator::Occupy(0, 118 * kMib);
  auto held = pool.Allocate(8 * kMib).value();
  EXPECT_THAT(pool.Allocate(9 * kMib).status(), FailsWith(Reason::kMemoryFull, "another program"));
  EXPECT_THAT(RunOn(*gpu, "Addmm", Product()).status(), FailsWith(Reason::kMemoryFull, "cuBLAS"));
  held = nullptr;
  EXPECT_EQ(pool.Allocate(9 * kMib).status(), absl::OkStatus());
  emulator::Occupy(0, 0);
  EXPECT_EQ(DifferenceFromCpu(*gpu, "Addmm", Product()), "");
  EXPECT_EQ(pool.stats().used, 0);
}

// Enqueues copies between tensors that nobody else holds.
absl::Status EnqueueCopies(Backend& gpu, int count) {
  Workspace workspace(gpu.pool(), nullptr);
  const auto tensor = [&] { return Dense::Allocate(gpu.pool(), DType::kInt8, {256}).value(); };
  for (int i = 0; i < count; ++i) {
    ABSL_RETURN_IF_ERROR(
        gpu.Enqueue(primitive::Copy{tensor(), tensor()}, {Cancellation::Never(), workspace}));
  }
  return absl::OkStatus();
}

TEST_F(CudaBackend, HoldsTheBuffersOfAStepUntilItHasRun) {
  const auto gpu = OpenGpu();
  ASSERT_EQ(EnqueueCopies(*gpu, 1), absl::OkStatus());
  std::jthread([&] { EXPECT_EQ(gpu->Synchronize(), absl::OkStatus()); }).join();
  EXPECT_EQ(TakeCensus().running_kernels, 1);
  EXPECT_EQ(gpu->pool().stats().used, 512);
  EXPECT_EQ(gpu->Synchronize(), absl::OkStatus());
  EXPECT_EQ(TakeCensus().running_kernels, 0);
  EXPECT_EQ(gpu->pool().stats().used, 0);
}

TEST_F(CudaBackend, StaysOnlyMillisecondsAheadOfTheDevice) {
  const auto gpu = OpenGpu();
  ASSERT_EQ(EnqueueCopies(*gpu, 2000), absl::OkStatus());
  EXPECT_EQ(gpu->Synchronize(), absl::OkStatus());
  EXPECT_THAT(TakeCensus().most_running_kernels, testing::AllOf(testing::Gt(99), testing::Lt(500)));
}

TEST_F(CudaBackend, SleepsThroughALongWait) {
  const auto gpu = OpenGpu();
  ASSERT_EQ(EnqueueCopies(*gpu, 1), absl::OkStatus());
  int polls = 0;
  bool slept = false;
  emulator::Intercept([&](std::string_view call) {
    slept |= call == "cudaEventSynchronize";
    return call == "cudaEventQuery" && ++polls < 100'000'000 ? cudaErrorNotReady : cudaSuccess;
  });
  EXPECT_EQ(gpu->Synchronize(), absl::OkStatus());
  EXPECT_TRUE(slept);
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
}

TEST_F(CudaBackend, ServesThreadsOnTwoDevicesAndReleasesTheirStreams) {
  emulator::Install({{}, {.sm = 80}});
  const std::array gpus = {OpenGpu(0), OpenGpu(1)};
  const emulator::Census idle = TakeCensus();
  constexpr int kThreads = 6;
  std::latch all_have_run(kThreads);
  std::latch counted(1);
  std::vector<std::jthread> threads(kThreads);
  for (int i = 0; i < kThreads; ++i) {
    threads[i] = std::jthread([&, i] {
      for (int round = 0; round < 40; ++round) {
        EXPECT_EQ(DifferenceFromCpu(*gpus[round % 2], "Addmm", Product(100 * i + round)), "");
      }
      all_have_run.count_down();
      counted.wait();
    });
  }
  all_have_run.wait();
  EXPECT_EQ(TakeCensus().streams, idle.streams + 2 * int64_t{kThreads});
  counted.count_down();
  threads.clear();
  for (const auto& gpu : gpus) gpu->pool().Trim({});
  EXPECT_EQ(TakeCensus().objects, idle.objects);
}

TEST_F(CudaBackend, MovesATensorBetweenDevices) {
  emulator::Install({{}, {}});
  const std::array gpus = {OpenGpu(0), OpenGpu(1)};
  const Array x = Sampler({}).Dense({7, 9});
  const Tensor first = BringTo(gpus[0]->pool(), ToTensor(x)).value();
  const Tensor second = BringTo(gpus[1]->pool(), first).value();
  EXPECT_EQ(DeviceOf(second)->name(), "cuda:1");
  EXPECT_EQ(Difference(ToArray(second), x), "");
}

TEST_F(CudaBackend, MayEndBeforeAThreadThatUsedIt) {
  auto gpu = OpenGpu();
  std::latch has_run(1);
  std::latch has_ended(1);
  const std::jthread thread([&] {
    EXPECT_EQ(DifferenceFromCpu(*gpu, "Addmm", Product()), "");
    has_run.count_down();
    has_ended.wait();
  });
  has_run.wait();
  gpu = nullptr;
  EXPECT_EQ(TakeCensus().objects, 0);
  has_ended.count_down();
}

// Runs a product on a fresh device, with `fault` in place of each of its calls in turn. Gives the
// names of those calls.
std::set<std::string> FailEachCall(
    const std::function<int()>& fault,
    const std::function<void(const absl::Status&, Backend&)>& check) {
  std::set<std::string> failed;
  for (int position = 0;; ++position) {
    emulator::Install({{}});
    auto gpu = OpenGpu();
    std::string name;
    emulator::Intercept([&, calls = 0](std::string_view call) mutable {
      if (calls++ != position) return 0;
      name = call;
      return fault();
    });
    const absl::StatusOr<Array> result = RunOn(*gpu, "Addmm", Product());
    emulator::Intercept(nullptr);
    if (name.empty()) return failed;
    SCOPED_TRACE(absl::StrCat(name, ", call ", position));
    failed.insert(name);
    EXPECT_EQ(gpu->pool().stats().used, 0);
    EXPECT_EQ(TakeCensus().running_kernels, 0);
    check(result.status(), *gpu);
    gpu = nullptr;
    EXPECT_EQ(TakeCensus().objects, 0);
  }
}

TEST_F(CudaBackend, FailsOnlyTheCallThatMeetsAPassingError) {
  int failures = 0;
  const auto check = [&](const absl::Status& status, Backend& gpu) {
    // The back end can do without a few calls, such as the one that measures the pool.
    if (!status.ok()) {
      EXPECT_THAT(status, FailsWith(Reason::kDeviceError, "failed on cuda:0"));
      ++failures;
    }
    EXPECT_EQ(cudaGetLastError(), cudaSuccess);
    EXPECT_EQ(gpu.pool().device()->health(), absl::OkStatus());
    EXPECT_EQ(DifferenceFromCpu(gpu, "Addmm", Product()), "");
  };
  EXPECT_THAT(FailEachCall([] { return cudaErrorInvalidValue; }, check),
              testing::IsSupersetOf({"cudaMallocFromPoolAsync", "cudaHostAlloc", "cudaMemcpyAsync",
                                     "launch", "cublasCreate", "cublasGemm", "cudaEventQuery"}));
  EXPECT_GT(failures, 40);
}

TEST_F(CudaBackend, IsLostForGoodAfterAStickyErrorAtAnyCall) {
  // CUDA documents the first as sticky. The second shows it only by staying.
  for (cudaError_t error : {cudaErrorIllegalAddress, cudaErrorUnknown}) {
    const auto crash = [&] { return emulator::Crash(0, error), 0; };
    FailEachCall(crash, [&](const absl::Status& status, Backend& gpu) {
      const auto is_lost = FailsWith(Reason::kDeviceLost, cudaGetErrorName(error));
      EXPECT_THAT(status, is_lost);
      EXPECT_THAT(gpu.pool().device()->health(), is_lost);
      EXPECT_THAT(gpu.pool().Allocate(1).status(), is_lost);
      EXPECT_THAT(gpu.Synchronize(), is_lost);
      EXPECT_EQ(gpu.pool().stats().pooled, 0);
    });
  }
}

TEST_F(CudaBackend, GoesOnWithTheOtherDeviceWhenOneIsLost) {
  emulator::Install({{}, {}});
  const std::array gpus = {OpenGpu(0), OpenGpu(1)};
  emulator::Crash(0, cudaErrorIllegalAddress);
  EXPECT_THAT(RunOn(*gpus[0], "Addmm", Product()).status(),
              FailsWith(Reason::kDeviceLost, "cuda:0 has failed"));
  EXPECT_EQ(DifferenceFromCpu(*gpus[1], "Addmm", Product()), "");
}

TEST_F(CudaBackend, LeavesNothingBehindWhenItFailsToOpen) {
  bool opened = false;
  for (int position = 0; !opened; ++position) {
    emulator::Intercept([&, calls = 0](std::string_view) mutable {
      return calls++ == position ? cudaErrorInvalidValue : cudaSuccess;
    });
    opened = cuda::OpenBackend(0, {}).ok();
    EXPECT_TRUE(!opened || position > 5);
    EXPECT_EQ(TakeCensus().objects, 0);
  }
}

TEST_F(CudaBackend, EstimatesTimesFromTheDevicesProperties) {
  const auto gpu = OpenGpu();
  const auto tensor = [](const Shape& shape) {
    return Dense(std::make_shared<Buffer>(0), DType::kFloat32, shape);
  };
  // The emulated card peaks at 3352 GB/s, and its 3 multiprocessors at 760 billion multiply-adds.
  const Dense gigabyte = tensor({250'000'000});
  const int64_t copy = gpu->EstimateNanoseconds(primitive::Copy{gigabyte, gigabyte});
  EXPECT_GT(copy, 2e9 / 3352);
  EXPECT_LT(copy, 2 * 2e9 / 3352);
  const Dense square = tensor({1, 1000, 1000});
  const int64_t product =
      gpu->EstimateNanoseconds(primitive::Gemm{square, square, 1.0, false, square});
  EXPECT_GT(product, 1e9 / 760);
  EXPECT_LT(product, 2 * 1e9 / 760);
}

}  // namespace
}  // namespace tensord::test
