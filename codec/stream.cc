#include "codec/stream.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status_macros.h"
#include "codec/tensor.h"
#include "kernels/core/error.h"
#include "kernels/core/transfer.h"
#include "tensord/v1/tensor_service.pb.h"

namespace tensord {
namespace {

struct PartSpec {
  DType dtype;
  Shape shape;
};

// A stream has one part if it is dense, two for COO and three for CSR.
std::vector<Dense> PartsOf(const Tensor& tensor) {
  const auto* sparse = std::get_if<Sparse>(&tensor);
  if (sparse == nullptr) return {std::get<Dense>(tensor)};
  if (sparse->is_csr()) return {sparse->row_offsets(), sparse->keys(), sparse->values()};
  return {sparse->keys(), sparse->values()};
}

absl::StatusOr<std::vector<PartSpec>> PartsOf(const v1::UploadHeader& header) {
  const Shape shape(header.shape().begin(), header.shape().end());
  ABSL_RETURN_IF_ERROR(CheckShape(shape));
  ABSL_ASSIGN_OR_RETURN(const DType dtype, DecodeDType(header.dtype()));
  const int64_t nnz = header.nnz();
  if (header.layout() == v1::LAYOUT_UNSPECIFIED || header.layout() == v1::LAYOUT_DENSE) {
    if (nnz == 0) return std::vector<PartSpec>{{dtype, shape}};
    return Error(Reason::kMalformedTensor, "nnz is set, so the layout must be COO or CSR");
  }
  if (nnz < 0) return Error(Reason::kMalformedTensor, "nnz is ", nnz, ", which is negative");
  DType index = DType::kInt64;
  if (header.index_dtype() != v1::DTYPE_UNSPECIFIED) {
    ABSL_ASSIGN_OR_RETURN(index, DecodeDType(header.index_dtype()));
  }
  if (!IsInteger(index)) {
    return Error(Reason::kUnsupportedDtype, "index_dtype must be an integer type, not ", index);
  }
  if (header.layout() == v1::LAYOUT_COO) {
    return std::vector<PartSpec>{{index, {nnz, std::ssize(shape)}}, {dtype, {nnz}}};
  }
  if (header.layout() != v1::LAYOUT_CSR) {
    return Error(Reason::kMalformedTensor, "unknown layout ", static_cast<int>(header.layout()));
  }
  if (shape.size() != 2) {
    return Error(Reason::kMalformedTensor, "CSR has rank 2, but the shape is ", FormatShape(shape));
  }
  return std::vector<PartSpec>{
      {index, {SaturatingAdd(shape[0], 1)}}, {index, {nnz}}, {dtype, {nnz}}};
}

// Calls visit(part, offset in the part, length) for each part that the range touches, in order.
void VisitRange(const std::vector<Dense>& parts, int64_t offset, int64_t length,
                absl::FunctionRef<void(const Dense&, int64_t, int64_t)> visit) {
  for (const Dense& part : parts) {
    const int64_t inside = std::clamp<int64_t>(part.size_bytes() - offset, 0, length);
    if (inside > 0) visit(part, offset, inside);
    length -= inside;
    offset = std::max<int64_t>(offset - part.size_bytes(), 0);
  }
}

// CopyBytes, for a part that may be on a device.
absl::Status WritePart(const absl::Cord& bytes, const Dense& part, int64_t offset) {
  DeviceMemory* device = part.buffer()->device();
  if (device == nullptr) {
    CopyBytes(bytes, part, offset);
    return absl::OkStatus();
  }
  const auto size = static_cast<int64_t>(bytes.size());
  const int64_t most = std::min(size, kChunkBytes);
  const auto block = std::make_unique_for_overwrite<std::byte[]>(most);
  const Dense host(std::make_shared<Buffer>(block.get(), most, nullptr), part.dtype(), {});
  for (int64_t done = 0; done < size; done += most) {
    const absl::Cord piece = bytes.Subcord(done, most);
    CopyBytes(piece, host, 0);
    ABSL_RETURN_IF_ERROR(device->Write({block.get(), piece.size()}, part.bytes() + offset + done));
  }
  return absl::OkStatus();
}

}  // namespace

void DescribeUpload(const Tensor& tensor, v1::UploadHeader& header) {
  header.set_dtype(EncodeDType(DTypeOf(tensor)));
  header.mutable_shape()->Assign(ShapeOf(tensor).begin(), ShapeOf(tensor).end());
  header.set_layout(LayoutOf(tensor));
  if (const auto* sparse = std::get_if<Sparse>(&tensor)) header.set_nnz(sparse->nnz());
}

StreamWriter::StreamWriter(MemoryPool& pool, Shape shape, std::vector<Dense> parts, int64_t size)
    : pool_(&pool), shape_(std::move(shape)), parts_(std::move(parts)), size_(size) {}

absl::StatusOr<int64_t> StreamWriter::MemoryNeeded(const v1::UploadHeader& header) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<PartSpec> specs, PartsOf(header));
  int64_t bytes = 0;
  for (const PartSpec& spec : specs) {
    ABSL_RETURN_IF_ERROR(CheckDenseShape(spec.dtype, spec.shape));
    // Narrow indices are widened into a second buffer.
    const bool is_narrow_index = &spec != &specs.back() && SizeOf(spec.dtype) < 8;
    bytes += ElementCount(spec.shape) * (SizeOf(spec.dtype) + (is_narrow_index ? 8 : 0));
  }
  return bytes;
}

absl::StatusOr<StreamWriter> StreamWriter::Create(const v1::UploadHeader& header,
                                                  MemoryPool& pool) {
  ABSL_ASSIGN_OR_RETURN(const int64_t memory, MemoryNeeded(header));
  ABSL_RETURN_IF_ERROR(pool.CheckCouldFit(memory));
  ABSL_ASSIGN_OR_RETURN(const std::vector<PartSpec> specs, PartsOf(header));
  std::vector<Dense> parts;
  int64_t size = 0;
  for (const PartSpec& spec : specs) {
    ABSL_ASSIGN_OR_RETURN(parts.emplace_back(), Dense::Allocate(pool, spec.dtype, spec.shape));
    size += parts.back().size_bytes();
  }
  return StreamWriter(pool, {header.shape().begin(), header.shape().end()}, std::move(parts), size);
}

absl::StatusOr<StreamWriter> StreamWriter::Create(const v1::Resident& header, MemoryPool& pool) {
  v1::UploadHeader upload;
  upload.set_dtype(header.dtype());
  *upload.mutable_shape() = header.shape();
  upload.set_layout(header.layout());
  upload.set_nnz(header.nnz());
  return Create(upload, pool);
}

absl::Status StreamWriter::Append(const absl::Cord& bytes) {
  const auto length = static_cast<int64_t>(bytes.size());
  if (length > remaining()) {
    return Error(Reason::kMalformedTensor, "the stream has at least ", written_ + length,
                 " bytes, but its header describes ", size_);
  }
  int64_t taken = 0;
  absl::Status status;
  VisitRange(parts_, written_, length, [&](const Dense& part, int64_t offset, int64_t inside) {
    status.Update(WritePart(bytes.Subcord(taken, inside), part, offset));
    taken += inside;
  });
  written_ += length;
  return status;
}

absl::StatusOr<Tensor> StreamWriter::Finish() && {
  const std::vector<Dense> parts = std::move(parts_);
  if (remaining() > 0) {
    return Error(Reason::kMalformedTensor, "the stream ended after ", written_,
                 " bytes, but its header describes ", size_);
  }
  if (parts.size() == 1) return parts[0];
  if (parts.size() == 2) return Sparse::Coo(*pool_, shape_, parts[0], parts[1]);
  return Sparse::Csr(*pool_, shape_, parts[0], parts[1], parts[2]);
}

StreamReader::StreamReader(const Tensor& tensor) : StreamReader(tensor, 0, SizeBytes(tensor)) {}

StreamReader::StreamReader(const Tensor& tensor, int64_t offset, int64_t length)
    : parts_(PartsOf(tensor)), position_(offset), end_(offset + length) {}

absl::Cord StreamReader::Next(int64_t most) {
  const int64_t length = std::min(most, remaining());
  absl::Cord chunk;
  VisitRange(parts_, position_, length, [&](const Dense& part, int64_t offset, int64_t inside) {
    if (part.buffer()->device() == nullptr) return chunk.Append(LendBytes(part, offset, inside));
    std::string bytes(inside, '\0');
    status_.Update(ReadBytes(part, offset, std::as_writable_bytes(std::span(bytes))));
    chunk.Append(std::move(bytes));
  });
  position_ += length;
  return chunk;
}

}  // namespace tensord
