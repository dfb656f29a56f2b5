#include "codec/tensor.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <span>
#include <utility>

#include "absl/status/status_macros.h"
#include "codec/lists.h"
#include "kernels/core/error.h"

namespace tensord {
namespace {

static_assert(std::endian::native == std::endian::little, "Raw elements are copied as they are");

// Below this, sharing a buffer costs more than copying it.
constexpr int64_t kSmallestLent = 4096;

template <typename... Parts>
absl::Status Malformed(const Parts&... parts) {
  return Error(Reason::kMalformedTensor, parts...);
}

template <typename T>
std::span<const T> SpanOf(const google::protobuf::RepeatedField<T>& list) {
  return {list.data(), static_cast<size_t>(list.size())};
}

// Eight at a time: adding 0x7F carries any of a byte's low bits into its top bit.
void NormalizeBools(std::string_view bytes, char* bools) {
  constexpr uint64_t kLowBits = 0x7F7F7F7F7F7F7F7F;
  size_t i = 0;
  for (uint64_t word = 0; i + sizeof(word) <= bytes.size(); i += sizeof(word)) {
    std::memcpy(&word, bytes.data() + i, sizeof(word));
    word = ((word | ((word & kLowBits) + kLowBits)) & ~kLowBits) >> 7U;
    std::memcpy(bools + i, &word, sizeof(word));
  }
  for (; i < bytes.size(); ++i) bools[i] = static_cast<char>(bytes[i] != 0);
}

absl::StatusOr<Shape> DecodeShape(const google::protobuf::RepeatedField<int64_t>& sizes) {
  ABSL_RETURN_IF_ERROR(CheckShape(SpanOf(sizes)));
  return Shape(sizes.begin(), sizes.end());
}

absl::StatusOr<Dense> DecodeRaw(const v1::Dense& message, Shape shape, MemoryPool& pool) {
  ABSL_ASSIGN_OR_RETURN(const DType dtype, DecodeDType(message.dtype()));
  ABSL_RETURN_IF_ERROR(CheckDenseShape(dtype, shape));
  const int64_t bytes = ElementCount(shape) * SizeOf(dtype);
  if (std::cmp_not_equal(message.data().size(), bytes)) {
    return Malformed("data: has ", message.data().size(), " bytes, but shape ", FormatShape(shape),
                     " of ", dtype, " needs ", bytes);
  }
  ABSL_ASSIGN_OR_RETURN(Dense tensor, Dense::Allocate(pool, dtype, std::move(shape)));
  CopyBytes(message.data(), tensor, 0);
  return tensor;
}

template <typename Number>
absl::StatusOr<Dense> DecodeList(const v1::Dense& message, std::string_view field,
                                 std::span<const Number> list, DType dtype, Shape shape,
                                 MemoryPool& pool) {
  if (message.dtype() != v1::DTYPE_UNSPECIFIED) {
    ABSL_ASSIGN_OR_RETURN(dtype, DecodeDType(message.dtype()));
  }
  const int64_t width = NumbersPerElement(dtype);
  if (shape.empty() && !message.rank_zero()) shape = {CeilDiv(std::ssize(list), width)};
  ABSL_RETURN_IF_ERROR(CheckDenseShape(dtype, shape));
  if (std::ssize(list) != ElementCount(shape) * width) {
    return Malformed(field, ": has ", list.size(), " numbers, but shape ", FormatShape(shape),
                     " of ", dtype, " needs ", ElementCount(shape) * width);
  }
  ABSL_ASSIGN_OR_RETURN(Dense tensor, Dense::Allocate(pool, dtype, std::move(shape)));
  ABSL_RETURN_IF_ERROR(WithContext(field, StoreList(list, tensor)));
  return tensor;
}

absl::StatusOr<Dense> DecodeDense(const v1::Dense& message, MemoryPool& pool, DType list_dtype) {
  ABSL_ASSIGN_OR_RETURN(Shape shape, DecodeShape(message.shape()));
  if (message.rank_zero() && !shape.empty()) {
    return Malformed("rank_zero is set, but the shape is ", FormatShape(shape));
  }
  const bool has_ints = !message.int_values().empty();
  const bool has_uints = !message.uint_values().empty();
  if (int{message.has_data()} + int{!message.values().empty()} + has_ints + has_uints > 1) {
    return Malformed("set only one of values, int_values, uint_values and data");
  }
  if (message.has_data()) return DecodeRaw(message, std::move(shape), pool);
  if (has_ints) {
    return DecodeList(message, "int_values", SpanOf(message.int_values()), DType::kInt64,
                      std::move(shape), pool);
  }
  if (has_uints) {
    return DecodeList(message, "uint_values", SpanOf(message.uint_values()), DType::kUint64,
                      std::move(shape), pool);
  }
  return DecodeList(message, "values", SpanOf(message.values()), list_dtype, std::move(shape),
                    pool);
}

absl::StatusOr<Sparse> DecodeSparse(const v1::Sparse& message, MemoryPool& pool, DType list_dtype) {
  const auto part = [&](std::string_view name, const v1::Dense& dense,
                        DType dtype) -> absl::StatusOr<Dense> {
    absl::StatusOr<Dense> decoded = DecodeDense(dense, pool, dtype);
    return decoded.ok() ? std::move(decoded) : AtField(name, decoded.status());
  };
  ABSL_ASSIGN_OR_RETURN(Shape shape, DecodeShape(message.shape()));
  const bool is_csr = message.has_row_offsets();
  if (is_csr ? message.has_indices() : message.has_columns()) {
    return Malformed("set either indices (COO), or row_offsets and columns (CSR)");
  }
  ABSL_ASSIGN_OR_RETURN(Dense values, part("values", message.values(), list_dtype));
  if (!is_csr) {
    ABSL_ASSIGN_OR_RETURN(const Dense indices, part("indices", message.indices(), DType::kInt64));
    return Sparse::Coo(pool, std::move(shape), indices, std::move(values));
  }
  ABSL_ASSIGN_OR_RETURN(const Dense offsets,
                        part("row_offsets", message.row_offsets(), DType::kInt64));
  ABSL_ASSIGN_OR_RETURN(const Dense columns, part("columns", message.columns(), DType::kInt64));
  return Sparse::Csr(pool, std::move(shape), offsets, columns, std::move(values));
}

void EncodeDense(const Dense& tensor, Encoding encoding, v1::Dense& message) {
  message.set_dtype(EncodeDType(tensor.dtype()));
  message.mutable_shape()->Add(tensor.shape().begin(), tensor.shape().end());
  if (encoding == Encoding::kRaw) {
    message.set_data(LendBytes(tensor, 0, tensor.size_bytes()));
    return;
  }
  message.set_rank_zero(tensor.rank() == 0);
  if (tensor.dtype() == DType::kInt64) {
    message.mutable_int_values()->Add(tensor.span<int64_t>().begin(), tensor.span<int64_t>().end());
  } else if (tensor.dtype() == DType::kUint64) {
    message.mutable_uint_values()->Add(tensor.span<uint64_t>().begin(),
                                       tensor.span<uint64_t>().end());
  } else if (tensor.size() > 0) {
    const int length = static_cast<int>(ListLength(tensor));
    message.mutable_values()->Reserve(length);
    LoadList(tensor,
             {message.mutable_values()->AddNAlreadyReserved(length), static_cast<size_t>(length)});
  }
}

void EncodeSparse(const Sparse& tensor, Encoding encoding, v1::Sparse& message) {
  message.mutable_shape()->Add(tensor.shape().begin(), tensor.shape().end());
  EncodeDense(tensor.values(), encoding, *message.mutable_values());
  if (tensor.is_csr()) {
    EncodeDense(tensor.row_offsets(), encoding, *message.mutable_row_offsets());
    EncodeDense(tensor.columns(), encoding, *message.mutable_columns());
  } else {
    EncodeDense(tensor.keys(), encoding, *message.mutable_indices());
  }
}

const Dense& ValuesOf(const Tensor& tensor) {
  const auto* sparse = std::get_if<Sparse>(&tensor);
  return sparse != nullptr ? sparse->values() : std::get<Dense>(tensor);
}

int64_t IndexCount(const Tensor& tensor) {
  return (SizeBytes(tensor) - ValuesOf(tensor).size_bytes()) / SizeOf(DType::kInt64);
}

}  // namespace

absl::Status AtField(std::string_view field, const absl::Status& status) {
  if (status.ok()) return status;
  // A path is one word before a colon; a sentence has a space sooner.
  const size_t end = status.message().find_first_of(": ");
  if (end == std::string_view::npos || status.message()[end] == ' ') {
    return WithContext(field, status);
  }
  absl::Status result(status.code(), absl::StrCat(field, ".", status.message()));
  SetReason(result, ReasonOf(status));
  return result;
}

absl::StatusOr<DType> DecodeDType(v1::DType dtype) {
  const int number = dtype;
  if (number >= 1 && number <= kDTypeCount) return static_cast<DType>(number - 1);
  if (number == 0) return Malformed("raw data needs a dtype, such as DTYPE_FLOAT32");
  return Error(Reason::kUnsupportedDtype, "unknown dtype ", number, "; the dtypes are 1 to ",
               kDTypeCount);
}

v1::DType EncodeDType(DType dtype) { return static_cast<v1::DType>(static_cast<int>(dtype) + 1); }

absl::StatusOr<Scalar> DecodeScalar(const v1::Scalar& message) {
  switch (message.kind_case()) {
    case v1::Scalar::kValue:
      return Scalar(message.value());
    case v1::Scalar::kIntValue:
      return Scalar(message.int_value());
    case v1::Scalar::kUintValue:
      return Scalar(message.uint_value());
    case v1::Scalar::kBoolValue:
      return Scalar(message.bool_value());
    case v1::Scalar::kComplexValue:
      return Scalar(std::complex(message.complex_value().real(), message.complex_value().imag()));
    case v1::Scalar::KIND_NOT_SET:
      break;
  }
  return Malformed(
      "a scalar needs one of value, int_value, uint_value, bool_value and complex_value");
}

void EncodeScalar(const Scalar& scalar, v1::Scalar& message) {
  if (const auto* real = std::get_if<double>(&scalar)) {
    message.set_value(*real);
  } else if (const auto* integer = std::get_if<int64_t>(&scalar)) {
    message.set_int_value(*integer);
  } else if (const auto* natural = std::get_if<uint64_t>(&scalar)) {
    message.set_uint_value(*natural);
  } else if (const auto* truth = std::get_if<bool>(&scalar)) {
    message.set_bool_value(*truth);
  } else {
    message.mutable_complex_value()->set_real(ToComplex(scalar).real());
    message.mutable_complex_value()->set_imag(ToComplex(scalar).imag());
  }
}

absl::StatusOr<Tensor> DecodeTensor(const v1::Tensor& message, MemoryPool& pool, DType list_dtype) {
  if (message.has_dense()) return DecodeDense(message.dense(), pool, list_dtype);
  if (message.has_sparse()) return DecodeSparse(message.sparse(), pool, list_dtype);
  return Malformed("must be a dense or a sparse tensor");
}

absl::StatusOr<Operand> DecodeOperand(const v1::Tensor& message, MemoryPool& pool,
                                      DType list_dtype) {
  if (message.has_dense()) return DecodeDense(message.dense(), pool, list_dtype);
  if (message.has_sparse()) return DecodeSparse(message.sparse(), pool, list_dtype);
  if (message.has_scalar()) return DecodeScalar(message.scalar());
  return Malformed("a tensor needs one of dense, sparse, scalar and resident");
}

Encoding EncodingOf(const v1::Tensor& message) {
  const v1::Dense& dense = message.has_sparse() ? message.sparse().values() : message.dense();
  return dense.has_data() ? Encoding::kRaw : Encoding::kLists;
}

void EncodeTensor(const Tensor& tensor, Encoding encoding, v1::Tensor& message) {
  if (const auto* dense = std::get_if<Dense>(&tensor)) {
    EncodeDense(*dense, encoding, *message.mutable_dense());
  } else {
    EncodeSparse(std::get<Sparse>(tensor), encoding, *message.mutable_sparse());
  }
}

void EncodeOperand(const Operand& operand, Encoding encoding, v1::Tensor& message) {
  if (const auto* dense = std::get_if<Dense>(&operand)) {
    EncodeDense(*dense, encoding, *message.mutable_dense());
  } else if (const auto* sparse = std::get_if<Sparse>(&operand)) {
    EncodeSparse(*sparse, encoding, *message.mutable_sparse());
  } else {
    EncodeScalar(std::get<Scalar>(operand), *message.mutable_scalar());
  }
}

int64_t ListLength(const Tensor& tensor) {
  return IndexCount(tensor) + ValuesOf(tensor).size() * NumbersPerElement(DTypeOf(tensor));
}

int64_t LeastEncodedBytes(const Tensor& tensor, Encoding encoding) {
  if (encoding == Encoding::kRaw) return SizeBytes(tensor);
  const DType dtype = DTypeOf(tensor);
  const int64_t number_bytes = IsInteger(dtype) && SizeOf(dtype) == 8 ? 1 : sizeof(double);
  return IndexCount(tensor) + (ListLength(tensor) - IndexCount(tensor)) * number_bytes;
}

v1::Layout LayoutOf(const Tensor& tensor) {
  const auto* sparse = std::get_if<Sparse>(&tensor);
  if (sparse == nullptr) return v1::LAYOUT_DENSE;
  return sparse->is_csr() ? v1::LAYOUT_CSR : v1::LAYOUT_COO;
}

void DescribeTensor(const Tensor& tensor, v1::Resident& message) {
  message.set_dtype(EncodeDType(DTypeOf(tensor)));
  message.mutable_shape()->Assign(ShapeOf(tensor).begin(), ShapeOf(tensor).end());
  message.set_layout(LayoutOf(tensor));
  if (const auto* sparse = std::get_if<Sparse>(&tensor)) message.set_nnz(sparse->nnz());
  message.set_size_bytes(SizeBytes(tensor));
}

absl::Cord LendBytes(const Dense& tensor, int64_t offset, int64_t length) {
  if (length == 0) return {};
  const std::string_view bytes(tensor.data<char>() + offset, length);
  if (length < kSmallestLent) return absl::Cord(bytes);
  return absl::MakeCordFromExternal(bytes, [buffer = tensor.buffer()] {});
}

void CopyBytes(const absl::Cord& bytes, const Dense& tensor, int64_t offset) {
  char* next = tensor.data<char>() + offset;
  for (const std::string_view chunk : bytes.Chunks()) {
    if (tensor.dtype() == DType::kBool) {
      NormalizeBools(chunk, next);
    } else {
      std::memcpy(next, chunk.data(), chunk.size());
    }
    next += chunk.size();
  }
}

}  // namespace tensord
