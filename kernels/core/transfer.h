#ifndef TENSORD_KERNELS_CORE_TRANSFER_H_
#define TENSORD_KERNELS_CORE_TRANSFER_H_

// Copies between the host and devices. A null DeviceMemory is the host.

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "kernels/core/cancellation.h"
#include "kernels/core/memory_pool.h"
#include "kernels/core/tensor.h"

namespace tensord {

// Where all of its parts are.
DeviceMemory* DeviceOf(const Tensor& tensor);

// Copies `host.size()` bytes of a contiguous tensor, wherever it is, starting `offset` bytes in.
absl::Status ReadBytes(const Dense& from, int64_t offset, std::span<std::byte> host);

// Copies of tensors, set up first and made later, when they have memory. Not thread-safe.
class Transfer {
 public:
  // A tensor like `source` that Run fills. A part that is added twice is copied once.
  Tensor Add(const Tensor& source);

  // For MemoryPool::Bind, before Run.
  const std::vector<std::shared_ptr<Buffer>>& buffers() const { return buffers_; }

  // Returns when the copies are made, or at the next chunk after a cancel.
  absl::Status Run(const Cancellation& cancellation) const;

 private:
  Dense AddPart(const Dense& source);

  // One for each buffer.
  std::vector<Dense> sources_;
  std::vector<std::shared_ptr<Buffer>> buffers_;
  std::map<std::pair<const std::byte*, int64_t>, size_t> positions_;
};

// The tensor itself if it is where the memory of `pool` is, and otherwise a copy in `pool`.
absl::StatusOr<Tensor> BringTo(MemoryPool& pool, const Tensor& tensor,
                               const Cancellation& cancellation = Cancellation::Never());

}  // namespace tensord

#endif  // TENSORD_KERNELS_CORE_TRANSFER_H_
