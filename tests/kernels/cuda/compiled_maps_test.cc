// CompiledMaps with the real NVRTC, and a CUDA runtime that only records what it is asked.

#include "kernels/cuda/nvrtc/compiled_maps.h"

#include <cuda_runtime_api.h>

#include <chrono>
#include <cstdlib>
#include <future>
#include <string_view>
#include <utility>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "kernels/core/error.h"
#include "kernels/core/memory_pool.h"
#include "kernels/cuda/nvrtc/launch.h"
#include "kernels/ops/expr.h"

struct CUkern_st {};
struct CUlib_st {
  CUkern_st kernel;
};

namespace {

struct {
  int loads = 0;
  int unloads = 0;
  int launches = 0;
  unsigned blocks = 0;
  int64_t first_word = 0;
  cudaError_t load_error = cudaSuccess;
  cudaError_t launch_error = cudaSuccess;
  cudaError_t last_error = cudaSuccess;
} runtime;

}  // namespace

cudaError_t cudaLibraryLoadData(cudaLibrary_t* library, const void* code, cudaJitOption*, void**,
                                unsigned, cudaLibraryOption*, void**, unsigned) {
  EXPECT_EQ(std::string_view(static_cast<const char*>(code), 4), "\177ELF");
  if (runtime.load_error != cudaSuccess) return runtime.last_error = runtime.load_error;
  ++runtime.loads;
  *library = new CUlib_st;
  return cudaSuccess;
}

cudaError_t cudaLibraryGetKernel(cudaKernel_t* kernel, cudaLibrary_t library, const char*) {
  *kernel = &library->kernel;
  return cudaSuccess;
}

cudaError_t cudaLibraryUnload(cudaLibrary_t library) {
  ++runtime.unloads;
  delete library;
  return cudaSuccess;
}

cudaError_t cudaLaunchKernel(const void*, dim3 grid, dim3, void** arguments, size_t, cudaStream_t) {
  if (runtime.launch_error != cudaSuccess) return runtime.last_error = runtime.launch_error;
  ++runtime.launches;
  runtime.blocks = grid.x;
  runtime.first_word = *static_cast<const int64_t*>(arguments[0]);
  return cudaSuccess;
}

cudaError_t cudaGetLastError() { return std::exchange(runtime.last_error, cudaSuccess); }

const char* cudaGetErrorString(cudaError_t) { return "injected"; }

namespace tensord::cuda {
namespace {

using primitive::Map;
using testing::HasSubstr;

constexpr CompiledMaps::Options kAlways = {.least_elements = 1, .falls_back = false};

Map Fill(DType dtype, int64_t size = 100, int64_t value = 1) {
  const Dense out = Dense::Allocate(MemoryPool::Unlimited(), dtype, {size}).value();
  const Expr constant = Expr::Constant(value, dtype);
  return Expr::Compile({&out, 1}, {&constant, 1});
}

class CompiledMapsTest : public testing::Test {
 protected:
  CompiledMapsTest() { runtime = {}; }
  ~CompiledMapsTest() override { EXPECT_EQ(runtime.unloads, runtime.loads); }
};

TEST_F(CompiledMapsTest, CompilesOnceForAllSizesAndConstants) {
  CompiledMaps maps(90, kAlways);
  for (int64_t size : {100, 5000, 70001}) {
    const Map map = Fill(DType::kInt32, size, size);
    EXPECT_NE(maps.TryRun(map, nullptr).value(), nullptr);
    EXPECT_EQ(runtime.blocks, MapLaunch(map).blocks);
    EXPECT_EQ(runtime.first_word, size / 4);
  }
  EXPECT_EQ(runtime.loads, 1);
  EXPECT_EQ(runtime.launches, 3);
}

TEST_F(CompiledMapsTest, LeavesSmallMapsAndVeryLongPrograms) {
  CompiledMaps maps(90, {.least_elements = 100, .falls_back = false});
  EXPECT_EQ(maps.TryRun(Fill(DType::kInt8, 99), nullptr).value(), nullptr);
  Map map = Fill(DType::kInt8, 100);
  EXPECT_NE(maps.TryRun(map, nullptr).value(), nullptr);
  map.instructions.resize(5000, map.instructions.front());
  EXPECT_EQ(maps.TryRun(map, nullptr).value(), nullptr);
}

TEST_F(CompiledMapsTest, KeepsAnEvictedKernelWhileItIsHeld) {
  CompiledMaps maps(90, {.least_elements = 1, .falls_back = false, .cached_kernels = 1});
  LoadedKernel in_flight = maps.TryRun(Fill(DType::kInt8), nullptr).value();
  ASSERT_TRUE(maps.TryRun(Fill(DType::kInt16), nullptr).ok());
  EXPECT_EQ(runtime.unloads, 0);
  in_flight = nullptr;
  EXPECT_EQ(runtime.unloads, 1);
}

TEST_F(CompiledMapsTest, FallsBackFromEachFailureAndLeavesNoError) {
  const Map map = Fill(DType::kInt8);
  EXPECT_EQ(CompiledMaps(1, {.least_elements = 1}).TryRun(map, nullptr).value(), nullptr);

  CompiledMaps maps(90, {.least_elements = 1});
  for (cudaError_t* error : {&runtime.load_error, &runtime.launch_error}) {
    *error = cudaErrorMemoryAllocation;
    EXPECT_EQ(maps.TryRun(map, nullptr).value(), nullptr);
    EXPECT_EQ(runtime.last_error, cudaSuccess);
    *error = cudaSuccess;
  }
  EXPECT_NE(maps.TryRun(map, nullptr).value(), nullptr);
}

TEST_F(CompiledMapsTest, ShowsFailuresWhenForced) {
  const absl::Status status = CompiledMaps(1, kAlways).TryRun(Fill(DType::kInt8), nullptr).status();
  EXPECT_TRUE(HasReason(status, Reason::kDeviceError));
  EXPECT_THAT(status.message(), HasSubstr("gpu-architecture"));
}

TEST(CompiledMapsOptions, ComeFromTheEnvironment) {
  const auto read = [](const char* value) {
    setenv("TENSORD_CUDA_COMPILE", value, 1);
    return CompiledMaps::Options::FromEnvironment();
  };
  EXPECT_EQ(read("always")->least_elements, 1);
  EXPECT_FALSE(read("always")->falls_back);
  EXPECT_EQ(read("never")->least_elements, kMaxInt64);
  EXPECT_THAT(read("yes").status().message(), HasSubstr("auto, always or never"));
  EXPECT_TRUE(read("auto")->falls_back);
}

TEST(KernelCache, DropsTheLeastRecentlyUsed) {
  KernelCache cache(2);
  std::string built;
  for (char source : std::string_view("abacabc")) {
    const auto build = [&]() -> absl::StatusOr<LoadedKernel> {
      built += source;
      return std::make_shared<CUkern_st>();
    };
    ASSERT_TRUE(cache.Get({source}, build).ok());
  }
  EXPECT_EQ(built, "abcbc");
}

TEST(KernelCache, RemembersAFailure) {
  KernelCache cache(2);
  int builds = 0;
  const auto build = [&]() -> absl::StatusOr<LoadedKernel> {
    ++builds;
    return absl::InternalError("broken");
  };
  for (int i = 0; i < 2; ++i) EXPECT_EQ(cache.Get("a", build).status().message(), "broken");
  EXPECT_EQ(builds, 1);
}

TEST(KernelCache, ServesOthersDuringABuildAndBuildsOnce) {
  KernelCache cache(2);
  const auto get_later = [&](const char* source) {
    return std::async(std::launch::async, [&cache, source] {
      return cache.Get(source, [] { return std::make_shared<CUkern_st>(); }).value();
    });
  };
  std::future<LoadedKernel> same;
  std::future<LoadedKernel> other;
  const auto slow_build = [&] {
    same = get_later("slow");
    other = get_later("other");
    EXPECT_EQ(other.wait_for(std::chrono::minutes(1)), std::future_status::ready);
    return std::make_shared<CUkern_st>();
  };
  const LoadedKernel slow = cache.Get("slow", slow_build).value();
  EXPECT_EQ(same.get(), slow);
}

}  // namespace
}  // namespace tensord::cuda
