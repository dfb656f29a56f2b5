#ifndef TENSORD_CODEC_STREAM_H_
#define TENSORD_CODEC_STREAM_H_

// The byte stream of Upload and Download, as tensor_service.proto lays it out.

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "kernels/core/memory_pool.h"
#include "kernels/core/tensor.h"

namespace tensord {

namespace v1 {
class Resident;
class UploadHeader;
}  // namespace v1

inline constexpr int64_t kChunkBytes = int64_t{1} << 20;

// Sets everything but `options`, for the stream that a StreamReader makes of `tensor`.
void DescribeUpload(const Tensor& tensor, v1::UploadHeader& header);

// Builds a tensor from its stream.
class StreamWriter {
 public:
  // Checks the header, and returns the most memory that building its tensor takes.
  static absl::StatusOr<int64_t> MemoryNeeded(const v1::UploadHeader& header);

  // These check the header and allocate the whole tensor. A dense one's pool may be a device's.
  static absl::StatusOr<StreamWriter> Create(const v1::UploadHeader& header, MemoryPool& pool);
  static absl::StatusOr<StreamWriter> Create(const v1::Resident& header, MemoryPool& pool);

  // Takes the next bytes, cut anywhere. Fails if they pass the end.
  absl::Status Append(const absl::Cord& bytes);

  int64_t size() const { return size_; }
  int64_t remaining() const { return size_ - written_; }

  // Fails if bytes are missing or a sparse tensor's indices are invalid.
  absl::StatusOr<Tensor> Finish() &&;

 private:
  StreamWriter(MemoryPool& pool, Shape shape, std::vector<Dense> parts, int64_t size);

  MemoryPool* pool_;
  Shape shape_;
  std::vector<Dense> parts_;
  int64_t size_;
  int64_t written_ = 0;
};

// Cuts a tensor's stream into chunks, which share its buffers if those are on the host.
class StreamReader {
 public:
  // The parts must be contiguous.
  explicit StreamReader(const Tensor& tensor);
  // The range must lie within SizeBytes(tensor).
  StreamReader(const Tensor& tensor, int64_t offset, int64_t length);

  int64_t remaining() const { return end_ - position_; }

  // The next min(most, remaining()) bytes.
  absl::Cord Next(int64_t most = kChunkBytes);
  // Fails once a chunk could not be read from a device; that chunk is then wrong.
  const absl::Status& status() const { return status_; }

 private:
  std::vector<Dense> parts_;
  int64_t position_;
  int64_t end_;
  absl::Status status_;
};

}  // namespace tensord

#endif  // TENSORD_CODEC_STREAM_H_
