#include "kernels/cuda/runtime/staging.h"

#include <algorithm>
#include <cstring>

#include "absl/status/status_macros.h"

namespace tensord::cuda {
namespace {

size_t CountChunks(size_t bytes) {
  return (bytes + Staging::kChunkBytes - 1) / Staging::kChunkBytes;
}

template <typename Byte>
std::span<Byte> ChunkOf(std::span<Byte> host, size_t chunk) {
  const std::span<Byte> rest = host.subspan(chunk * Staging::kChunkBytes);
  return rest.first(std::min(rest.size(), Staging::kChunkBytes));
}

}  // namespace

absl::Status Staging::Read(const std::byte* from, std::span<std::byte> host) {
  ABSL_RETURN_IF_ERROR(Pin());
  const size_t chunks = CountChunks(host.size());
  for (size_t next = 0; next <= chunks; ++next) {
    if (next < chunks) {
      ABSL_RETURN_IF_ERROR(Start(next, BufferOf(next), from + next * kChunkBytes,
                                 ChunkOf(host, next).size(), cudaMemcpyDeviceToHost));
    }
    if (next == 0) continue;
    ABSL_RETURN_IF_ERROR(Await(next - 1));
    const std::span<std::byte> arrived = ChunkOf(host, next - 1);
    std::memcpy(arrived.data(), BufferOf(next - 1), arrived.size());
  }
  return absl::OkStatus();
}

absl::Status Staging::Write(std::span<const std::byte> host, std::byte* to) {
  ABSL_RETURN_IF_ERROR(Pin());
  for (size_t chunk = 0; chunk < CountChunks(host.size()); ++chunk) {
    const std::span<const std::byte> bytes = ChunkOf(host, chunk);
    ABSL_RETURN_IF_ERROR(Await(chunk));
    std::memcpy(BufferOf(chunk), bytes.data(), bytes.size());
    ABSL_RETURN_IF_ERROR(Start(chunk, to + chunk * kChunkBytes, BufferOf(chunk), bytes.size(),
                               cudaMemcpyHostToDevice));
  }
  ABSL_RETURN_IF_ERROR(Await(0));
  return Await(1);
}

absl::Status Staging::Pin() {
  if (pinned_ != nullptr) return absl::OkStatus();
  void* pinned = nullptr;
  ABSL_RETURN_IF_ERROR(gpu_.Check(cudaHostAlloc(&pinned, 2 * kChunkBytes, cudaHostAllocDefault),
                                  "pinning host memory"));
  pinned_.reset(static_cast<std::byte*>(pinned));
  return absl::OkStatus();
}

absl::Status Staging::Start(size_t chunk, void* to, const void* from, size_t bytes,
                            cudaMemcpyKind kind) {
  ABSL_RETURN_IF_ERROR(gpu_.Check(cudaMemcpyAsync(to, from, bytes, kind, stream_), "copying"));
  return copied_[chunk % 2].Record(stream_);
}

}  // namespace tensord::cuda
