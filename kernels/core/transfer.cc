#include "kernels/core/transfer.h"

#include <algorithm>

#include "absl/status/status_macros.h"
#include "kernels/core/error.h"

namespace tensord {
namespace {

// A few milliseconds on the bus: long enough to fill it, and short enough to cancel promptly.
constexpr int64_t kChunkBytes = int64_t{64} << 20;
// Between two devices, chunks pass through a host block that no limit counts.
constexpr int64_t kRelayBytes = int64_t{4} << 20;

absl::Status CopyPart(const Dense& from, const Buffer& to, const Cancellation& cancellation) {
  const bool relayed = to.device() != nullptr && from.buffer()->device() != nullptr;
  const int64_t chunk = relayed ? kRelayBytes : kChunkBytes;
  std::vector<std::byte> relay(relayed ? std::min(chunk, to.size()) : 0);
  for (int64_t done = 0; done < to.size(); done += chunk) {
    if (cancellation.cancelled()) return CallCancelled();
    const auto length = static_cast<size_t>(std::min(chunk, to.size() - done));
    if (to.device() == nullptr) {
      ABSL_RETURN_IF_ERROR(ReadBytes(from, done, {to.data() + done, length}));
      continue;
    }
    if (relayed) {
      ABSL_RETURN_IF_ERROR(ReadBytes(from, done, {relay.data(), length}));
    }
    const std::byte* host = relayed ? relay.data() : from.bytes() + done;
    ABSL_RETURN_IF_ERROR(to.device()->Write({host, length}, to.data() + done));
  }
  return absl::OkStatus();
}

}  // namespace

DeviceMemory* DeviceOf(const Tensor& tensor) {
  const auto* sparse = std::get_if<Sparse>(&tensor);
  return (sparse != nullptr ? sparse->values() : std::get<Dense>(tensor)).buffer()->device();
}

absl::Status ReadBytes(const Dense& from, int64_t offset, std::span<std::byte> host) {
  if (host.empty()) return absl::OkStatus();
  if (DeviceMemory* device = from.buffer()->device()) {
    return device->Read(from.bytes() + offset, host);
  }
  std::copy_n(from.bytes() + offset, host.size(), host.begin());
  return absl::OkStatus();
}

Tensor Transfer::Add(const Tensor& source) {
  const auto* sparse = std::get_if<Sparse>(&source);
  if (sparse == nullptr) return AddPart(std::get<Dense>(source));
  Dense row_offsets = sparse->is_csr() ? AddPart(sparse->row_offsets()) : Dense();
  Dense keys = AddPart(sparse->keys());
  return Sparse::Unchecked(sparse->shape(), std::move(row_offsets), std::move(keys),
                           AddPart(sparse->values()), sparse->canonical());
}

Dense Transfer::AddPart(const Dense& source) {
  const auto [position, added] =
      positions_.try_emplace({source.bytes(), source.size_bytes()}, buffers_.size());
  if (added) {
    sources_.push_back(source);
    buffers_.push_back(std::make_shared<Buffer>(source.size_bytes()));
  }
  return {buffers_[position->second], source.dtype(), source.shape()};
}

absl::Status Transfer::Run(const Cancellation& cancellation) const {
  for (size_t i = 0; i < sources_.size(); ++i) {
    ABSL_RETURN_IF_ERROR(CopyPart(sources_[i], *buffers_[i], cancellation));
  }
  return absl::OkStatus();
}

absl::StatusOr<Tensor> BringTo(MemoryPool& pool, const Tensor& tensor,
                               const Cancellation& cancellation) {
  if (DeviceOf(tensor) == pool.device()) return tensor;
  Transfer transfer;
  Tensor copy = transfer.Add(tensor);
  ABSL_RETURN_IF_ERROR(pool.Bind(transfer.buffers()));
  ABSL_RETURN_IF_ERROR(transfer.Run(cancellation));
  return copy;
}

}  // namespace tensord
