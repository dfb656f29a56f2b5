#ifndef TENSORD_CODEC_TENSOR_H_
#define TENSORD_CODEC_TENSOR_H_

// Tensors to and from their messages, by the rules in tensor.proto. Decoding trusts nothing, checks
// sizes before it allocates, and copies each element once. Its errors start with the path of the
// faulty part, if any; callers add the operand's name with AtField.

#include <cstdint>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "kernels/core/memory_pool.h"
#include "kernels/core/tensor.h"
#include "tensord/v1/tensor.pb.h"

namespace tensord {

// How a message holds elements: in `data`, or in a number list.
enum class Encoding : uint8_t { kRaw, kLists };

// Names the field that an error is about: "values: ..." at "tensors[2]" gives "tensors[2].values:
// ...", and an error without a path gives "tensors[2]: ...".
absl::Status AtField(std::string_view field, const absl::Status& status);

absl::StatusOr<DType> DecodeDType(v1::DType dtype);
v1::DType EncodeDType(DType dtype);

absl::StatusOr<Scalar> DecodeScalar(const v1::Scalar& message);
void EncodeScalar(const Scalar& scalar, v1::Scalar& message);

// The message must be dense or sparse. `list_dtype` is the dtype of `values` that name none.
absl::StatusOr<Tensor> DecodeTensor(const v1::Tensor& message, MemoryPool& pool,
                                    DType list_dtype = DType::kFloat64);
// Also takes a scalar.
absl::StatusOr<Operand> DecodeOperand(const v1::Tensor& message, MemoryPool& pool,
                                      DType list_dtype = DType::kFloat64);

// The encoding of a dense or sparse message; a sparse one goes by its values.
Encoding EncodingOf(const v1::Tensor& message);

// The parts must be contiguous and `message` empty. kRaw lends the buffers, which must not change
// while the message, or gRPC's copy of it, lives.
void EncodeTensor(const Tensor& tensor, Encoding encoding, v1::Tensor& message);
void EncodeOperand(const Operand& operand, Encoding encoding, v1::Tensor& message);

// What the elements take on the wire, known without reading them: exact, except that a list of
// 64-bit integers counts one byte for each, the least that it can take.
int64_t LeastEncodedBytes(const Tensor& tensor, Encoding encoding);

// The number of list entries that kLists makes.
int64_t ListLength(const Tensor& tensor);

v1::Layout LayoutOf(const Tensor& tensor);

// Sets dtype, shape, layout, nnz and size_bytes.
void DescribeTensor(const Tensor& tensor, v1::Resident& message);

// Bytes of a contiguous tensor as a Cord, which shares the buffer unless they are few.
absl::Cord LendBytes(const Dense& tensor, int64_t offset, int64_t length);

// Copies `bytes` into a contiguous tensor from byte `offset` on, making each bool 0 or 1.
void CopyBytes(const absl::Cord& bytes, const Dense& tensor, int64_t offset);

}  // namespace tensord

#endif  // TENSORD_CODEC_TENSOR_H_
