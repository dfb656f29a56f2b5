#include "tests/server/fake_device.h"

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "absl/log/check.h"
#include "absl/status/status_macros.h"
#include "kernels/core/error.h"
#include "kernels/cpu/cpu_backend.h"

namespace tensord {

// Opens the memory for as long as it lives.
class FakeDevice::Access {
 public:
  explicit Access(FakeDevice& device) : device_(device) {
    std::array<char, 16> thread{};
    pthread_getname_np(pthread_self(), thread.data(), thread.size());
    CHECK(std::string_view(thread.data()) != "tensord-rpc") << "an RPC thread waits for a GPU";
    Count(1);
  }
  ~Access() { Count(-1); }

 private:
  void Count(int change) {
    const std::scoped_lock lock(device_.mutex_);
    device_.accesses_ += change;
    for (const auto& [block, bytes] : device_.blocks_) device_.Protect(block, bytes);
  }

  FakeDevice& device_;
};

class FakeDevice::FakeBackend final : public Backend {
 public:
  explicit FakeBackend(FakeDevice& device)
      : device_(device),
        description_{device.name_, "a fake", 1},
        pool_({.limit = device.limit_}, &device),
        cpu_(MakeCpuBackend(pool_, {})) {}

  const Description& description() const override { return description_; }
  MemoryPool& pool() override { return pool_; }
  int64_t ScratchBytes(const Primitive& step) const override { return cpu_->ScratchBytes(step); }
  int64_t EstimateNanoseconds(const Primitive& step) const override {
    return 10'000 + EstimateCost(step) / 100;
  }

  absl::Status Enqueue(const Primitive& step, const StepContext& context) override {
    ABSL_RETURN_IF_ERROR(device_.health());
    const Access access(device_);
    const Hook hook = [&] {
      const std::scoped_lock lock(device_.mutex_);
      return device_.hook_;
    }();
    const auto run = [&] { return cpu_->Enqueue(step, context); };
    return hook ? hook(step, context, run) : run();
  }
  absl::Status Synchronize() override { return device_.health(); }

 private:
  FakeDevice& device_;
  const Description description_;
  MemoryPool pool_;
  const std::unique_ptr<Backend> cpu_;
};

FoundDevice FakeDevice::Open() { return {name_, std::make_unique<FakeBackend>(*this)}; }

absl::Status FakeDevice::health() const {
  return lost ? Error(Reason::kDeviceLost, name_, " fell off the bus") : absl::OkStatus();
}

void FakeDevice::Protect(std::byte* block, int64_t bytes) const {
  CHECK_EQ(mprotect(block, bytes, accesses_ > 0 ? PROT_READ | PROT_WRITE : PROT_NONE), 0);
}

absl::StatusOr<std::byte*> FakeDevice::Allocate(int64_t bytes) {
  ABSL_RETURN_IF_ERROR(health());
  if (refuses_memory) return Error(Reason::kMemoryFull, name_, " has no free memory");
  auto* block =
      static_cast<std::byte*>(mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  const std::scoped_lock lock(mutex_);
  Protect(block, bytes);
  blocks_[block] = bytes;
  return block;
}

void FakeDevice::Free(std::byte* block, int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  CHECK_EQ(blocks_.extract(block).mapped(), bytes);
  munmap(block, bytes);
}

absl::Status FakeDevice::Read(const std::byte* from, std::span<std::byte> host) {
  ABSL_RETURN_IF_ERROR(health());
  const Access access(*this);
  std::copy_n(from, host.size(), host.begin());
  bytes_read += std::ssize(host);
  return absl::OkStatus();
}

absl::Status FakeDevice::Write(std::span<const std::byte> host, std::byte* to) {
  ABSL_RETURN_IF_ERROR(health());
  const Access access(*this);
  std::ranges::copy(host, to);
  bytes_written += std::ssize(host);
  return absl::OkStatus();
}

void FakeDevice::set_hook(Hook hook) {
  const std::scoped_lock lock(mutex_);
  hook_ = std::move(hook);
}

}  // namespace tensord
