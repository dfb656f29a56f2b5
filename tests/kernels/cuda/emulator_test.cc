// The other tests count on the emulator to catch these mistakes.

#include <cuda_runtime_api.h>
#include <sys/mman.h>

#include <array>

#include "gtest/gtest.h"
#include "tests/kernels/cuda/emulator/emulator.h"

namespace tensord::test {
namespace {

class EmulatorDeathTest : public testing::Test {
 protected:
  static constexpr size_t kBytes = 64;

  void SetUp() override {
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    cuda::emulator::Install({{}, {}});
    cudaSetDevice(0);
    cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking);
    cudaMalloc(&device_, kBytes);
    cudaHostAlloc(&pinned_, kBytes, cudaHostAllocDefault);
  }

  void TearDown() override {
    cudaStreamDestroy(stream_);
    cudaFree(device_);
    cudaFreeHost(pinned_);
  }

  void Upload(const void* from, size_t bytes = kBytes) {
    cudaMemcpyAsync(device_, from, bytes, cudaMemcpyHostToDevice, stream_);
  }

  cudaStream_t stream_ = nullptr;
  void* device_ = nullptr;
  void* pinned_ = nullptr;
};

TEST_F(EmulatorDeathTest, RefusesBadCopies) {
  const std::array<char, kBytes> pageable = {};
  EXPECT_DEATH(Upload(pageable.data()), "pageable");
  EXPECT_DEATH(Upload(pinned_, kBytes + 1), "not within one block");
  EXPECT_DEATH((cudaSetDevice(1), Upload(pinned_)), "needs its device to be current");
}

TEST_F(EmulatorDeathTest, ReadsTheSourceOfACopyOnlyWhenTheHostWaits) {
  char& first = *static_cast<char*>(pinned_);
  first = 'a';
  Upload(pinned_);
  first = 'b';
  cudaStreamSynchronize(stream_);
  first = 'c';
  cudaMemcpyAsync(pinned_, device_, kBytes, cudaMemcpyDeviceToHost, stream_);
  EXPECT_EQ(first, 'c');
  cudaStreamSynchronize(stream_);
  EXPECT_EQ(first, 'b');
}

TEST_F(EmulatorDeathTest, KeepsTheHostOutOfDeviceMemory) {
  const int key = pkey_alloc(0, PKEY_DISABLE_ACCESS);
  if (key < 0) GTEST_SKIP() << "this machine has no memory protection keys";
  pkey_free(key);
  EXPECT_DEATH(*static_cast<volatile char*>(device_) = 1, "");
}

}  // namespace
}  // namespace tensord::test
