#include "kernels/cuda/runtime/blas.h"

#include <cstddef>
#include <utility>

#include "absl/status/status_macros.h"
#include "kernels/core/error.h"
#include "kernels/core/scalar.h"

namespace tensord::cuda {
namespace {

// What NVIDIA recommends.
size_t WorkspaceBytes(const cudaDeviceProp& properties) {
  return size_t{properties.major >= 9 ? 32U : 4U} << 20;
}

cudaDataType TypeOf(const Dense& matrices) {
  switch (matrices.dtype()) {
    case DType::kFloat16:
      return CUDA_R_16F;
    case DType::kBfloat16:
      return CUDA_R_16BF;
    case DType::kFloat32:
      return CUDA_R_32F;
    case DType::kFloat64:
      return CUDA_R_64F;
    case DType::kComplex64:
      return CUDA_C_32F;
    default:
      return CUDA_C_64F;
  }
}

// In the default math mode, CUBLAS_COMPUTE_32F uses tensor cores for 16-bit factors alone.
cublasComputeType_t ComputeTypeOf(DType factors, bool allow_tf32) {
  if (RealType(factors) == DType::kFloat64) return CUBLAS_COMPUTE_64F;
  return allow_tf32 && !IsHalf(factors) ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
}

// The stride of a lone row means nothing, and need not fit an int.
int LeadingDimension(const Dense& matrices) {
  return static_cast<int>(matrices.dim(1) == 1 ? matrices.dim(2) : matrices.stride(1));
}

}  // namespace

absl::Status Blas::Multiply(const BlockProduct& product, bool allow_tf32) {
  if (handle_ == nullptr) {
    ABSL_RETURN_IF_ERROR(Start());
  }
  // cuBLAS reads a row-major matrix as its transpose, so it is asked for out' = b' * a'.
  const Dense& left = product.b;
  const Dense& right = product.a;
  const Dense& out = product.out;
  const auto count = static_cast<int>(out.dim(0));
  const auto rows = static_cast<int>(out.dim(2));
  const auto columns = static_cast<int>(out.dim(1));
  const auto depth = static_cast<int>(left.dim(1));
  const ElementBits beta = BitsOf(product.accumulate, ComputeType(out.dtype()));
  const cublasComputeType_t compute = ComputeTypeOf(left.dtype(), allow_tf32);
  const cublasStatus_t result =
      count == 1 ? cublasGemmEx(handle_.get(), CUBLAS_OP_N, CUBLAS_OP_N, rows, columns, depth,
                                product.alpha.data(), left.bytes(), TypeOf(left),
                                LeadingDimension(left), right.bytes(), TypeOf(right),
                                LeadingDimension(right), beta.data(), out.bytes(), TypeOf(out),
                                LeadingDimension(out), compute, CUBLAS_GEMM_DEFAULT)
                 : cublasGemmStridedBatchedEx(
                       handle_.get(), CUBLAS_OP_N, CUBLAS_OP_N, rows, columns, depth,
                       product.alpha.data(), left.bytes(), TypeOf(left), LeadingDimension(left),
                       left.stride(0), right.bytes(), TypeOf(right), LeadingDimension(right),
                       right.stride(0), beta.data(), out.bytes(), TypeOf(out),
                       LeadingDimension(out), out.stride(0), count, compute, CUBLAS_GEMM_DEFAULT);
  return Check(result, "a matrix product");
}

absl::Status Blas::Start() {
  const size_t bytes = WorkspaceBytes(gpu_.properties());
  if (workspace_ == nullptr) {
    void* workspace = nullptr;
    ABSL_RETURN_IF_ERROR(
        gpu_.Check(cudaMalloc(&workspace, bytes), "allocating the workspace of cuBLAS"));
    workspace_.reset(workspace);
  }
  constexpr std::string_view kAction = "starting cuBLAS";
  cublasHandle_t created = nullptr;
  ABSL_RETURN_IF_ERROR(Check(cublasCreate(&created), kAction));
  decltype(handle_) handle(created);
  // In this order, because setting the stream resets the workspace.
  ABSL_RETURN_IF_ERROR(Check(cublasSetStream(created, stream_), kAction));
  ABSL_RETURN_IF_ERROR(Check(cublasSetWorkspace(created, workspace_.get(), bytes), kAction));
  // Otherwise it may add up partial sums in the type of a 16-bit result.
  ABSL_RETURN_IF_ERROR(
      Check(cublasSetMathMode(created, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION), kAction));
  handle_ = std::move(handle);
  return absl::OkStatus();
}

absl::Status Blas::Check(cublasStatus_t result, std::string_view action) {
  if (result == CUBLAS_STATUS_SUCCESS) return absl::OkStatus();
  return gpu_.Diagnose(
      Error(result == CUBLAS_STATUS_ALLOC_FAILED ? Reason::kMemoryFull : Reason::kDeviceError,
            action, " failed on ", gpu_.name(), ": ", cublasGetStatusName(result)));
}

}  // namespace tensord::cuda
