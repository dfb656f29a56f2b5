#include "server/devices/placement.h"

#include <algorithm>

#include "kernels/core/shape.h"

namespace tensord {
namespace {

// Through pinned staging, one thread's memcpy is the limit rather than the bus.
constexpr int64_t kCopiedBytesPerNanosecond = 10;
constexpr int64_t kCopyLatency = 15'000;

// The CPU gets through a smaller tensor in about the time that a GPU call takes to start and end.
constexpr int64_t kSmallestGpuTensor = int64_t{1} << 20;

}  // namespace

int64_t EstimateCopies(int64_t count, int64_t bytes) {
  return count * kCopyLatency + bytes / kCopiedBytesPerNanosecond;
}

size_t ChooseForCall(std::span<const Prospect> prospects) {
  const auto end_of = [](const Prospect& p) {
    return p.has_room
               ? std::min(SaturatingAdd(SaturatingAdd(p.wait, p.copies), p.run), kMaxInt64 - 1)
               : kMaxInt64;
  };
  return std::ranges::min_element(prospects, {}, end_of) - prospects.begin();
}

std::optional<size_t> ChooseForTensor(int64_t bytes, std::span<const GpuRoom> gpus) {
  if (bytes < kSmallestGpuTensor || gpus.empty()) return std::nullopt;
  // A quarter stays free for the results and scratch of calls.
  const auto room = [](const GpuRoom& gpu) { return gpu.limit / 4 * 3 - gpu.used; };
  const auto roomiest = std::ranges::max_element(gpus, {}, room);
  if (room(*roomiest) < bytes) return std::nullopt;
  return roomiest - gpus.begin();
}

}  // namespace tensord
