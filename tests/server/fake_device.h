#ifndef TENSORD_TESTS_SERVER_FAKE_DEVICE_H_
#define TENSORD_TESTS_SERVER_FAKE_DEVICE_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "kernels/core/plugin.h"

namespace tensord {

// A GPU that computes with the CPU's kernels, claims to be 100 times as fast, and fails on demand.
// Its memory is unreadable outside its own methods, so a host access to it crashes the test.
// It must outlive its back end.
class FakeDevice final : public DeviceMemory {
 public:
  explicit FakeDevice(std::string name = "cuda:0", int64_t limit = int64_t{256} << 20)
      : name_(std::move(name)), limit_(limit) {}

  FoundDevice Open();

  const std::string& name() const override { return name_; }
  absl::Status health() const override;
  absl::StatusOr<std::byte*> Allocate(int64_t bytes) override;
  void Free(std::byte* block, int64_t bytes) override;
  int64_t pooled_bytes() const override { return 0; }
  void Trim() override {}
  absl::Status Read(const std::byte* from, std::span<std::byte> host) override;
  absl::Status Write(std::span<const std::byte> host, std::byte* to) override;

  // Runs in place of each step, with access to the memory; `run` does the step.
  using Hook = std::function<absl::Status(const Primitive& step, const StepContext& context,
                                          const std::function<absl::Status()>& run)>;
  void set_hook(Hook hook);

  std::atomic<bool> lost = false;
  // As if another process had taken the memory.
  std::atomic<bool> refuses_memory = false;
  std::atomic<int64_t> bytes_read = 0;
  std::atomic<int64_t> bytes_written = 0;

 private:
  class Access;
  class FakeBackend;

  void Protect(std::byte* block, int64_t bytes) const;

  const std::string name_;
  const int64_t limit_;
  std::mutex mutex_;
  std::map<std::byte*, int64_t> blocks_;
  int accesses_ = 0;
  Hook hook_;
};

}  // namespace tensord

#endif  // TENSORD_TESTS_SERVER_FAKE_DEVICE_H_
