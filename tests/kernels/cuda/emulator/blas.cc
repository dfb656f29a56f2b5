// The calls of cuBLAS. Its matrices are column-major.

#include <cublas_v2.h>

#include <algorithm>
#include <bit>
#include <complex>

#include "kernels/core/element.h"
#include "tests/kernels/cuda/emulator/state.h"

// NOLINTNEXTLINE(google-build-using-namespace): CUDA's functions are global.
using namespace tensord::cuda::emulator;

struct cublasContext : Object {
  Device* device = nullptr;
  cudaStream_t stream = nullptr;
  void* workspace = nullptr;
  size_t workspace_bytes = 0;
  cublasMath_t mode = CUBLAS_DEFAULT_MATH;
};

namespace {

struct Matrices {
  const void* data;
  cudaDataType type;
  int64_t rows;
  int64_t columns;
  int64_t leading;
  int64_t stride;
};

struct Gemm {
  const void* alpha;
  Matrices a;
  Matrices b;
  const void* beta;
  Matrices c;
  int64_t count;
  cublasComputeType_t compute;
};

template <typename T>
void RequireValid(const Device& device, const Matrices& x, int64_t count) {
  Require(x.rows > 0 && x.columns > 0 && count > 0, "a size is not positive");
  Require(x.leading >= x.rows, "a leading dimension is less than the rows");
  Require(reinterpret_cast<uintptr_t>(x.data) % sizeof(T) == 0, "a matrix is misaligned");
  UpdateCensus([&](Census& census) {
    census.largest_leading_dimension = std::max(census.largest_leading_dimension, x.leading);
  });
  const int64_t elements = (count - 1) * x.stride + (x.columns - 1) * x.leading + x.rows;
  Require(device.memory.Holds(x.data, elements * sizeof(T)),
          "a matrix is not within one block of the device");
}

float ToTf32(float x) { return std::bit_cast<float>(std::bit_cast<uint32_t>(x) & ~0x1FFFU); }
std::complex<float> ToTf32(std::complex<float> z) { return {ToTf32(z.real()), ToTf32(z.imag())}; }

template <typename Sum, typename Factor>
Sum Load(const Matrices& x, int64_t offset, bool tf32) {
  const auto value = static_cast<Sum>(static_cast<const Factor*>(x.data)[offset]);
  if constexpr (std::is_same_v<Factor, float> || std::is_same_v<Factor, std::complex<float>>) {
    if (tf32) return ToTf32(value);
  }
  return value;
}

// As in BLAS, an alpha of 0 leaves A and B unread, and a beta of 0 leaves C unread.
template <typename Factor, typename Sum, typename Result>
void Multiply(const Gemm& p) {
  const Sum alpha = *static_cast<const Sum*>(p.alpha);
  const Sum beta = *static_cast<const Sum*>(p.beta);
  const bool tf32 = p.compute == CUBLAS_COMPUTE_32F_FAST_TF32;
  std::vector<Sum> sums(p.c.rows);
  for (int64_t matrix = 0; matrix < p.count; ++matrix) {
    for (int64_t j = 0; j < p.c.columns; ++j) {
      std::ranges::fill(sums, Sum{});
      for (int64_t k = 0; alpha != Sum{} && k < p.a.columns; ++k) {
        const Sum b = Load<Sum, Factor>(p.b, matrix * p.b.stride + j * p.b.leading + k, tf32);
        const int64_t column = matrix * p.a.stride + k * p.a.leading;
        for (int64_t i = 0; i < p.c.rows; ++i)
          sums[i] += Load<Sum, Factor>(p.a, column + i, tf32) * b;
      }
      Result* c =
          static_cast<Result*>(const_cast<void*>(p.c.data)) + matrix * p.c.stride + j * p.c.leading;
      for (int64_t i = 0; i < p.c.rows; ++i) {
        const Sum scaled = alpha * sums[i];
        const Sum result = beta == Sum{} ? scaled : scaled + beta * static_cast<Sum>(c[i]);
        if constexpr (std::is_same_v<Result, Sum>) {
          c[i] = result;
        } else {
          c[i] = Result::From(result);
        }
      }
    }
  }
}

template <typename Factor, typename Sum, typename Result = Sum>
cublasStatus_t Start(cublasHandle_t handle, const Gemm& p) {
  const Device& device = *handle->device;
  RequireValid<Factor>(device, p.a, p.count);
  RequireValid<Factor>(device, p.b, p.count);
  RequireValid<Result>(device, p.c, p.count);
  Require(std::is_same_v<Result, Sum> ||
              handle->mode == CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION,
          "partial sums may be rounded to 16 bits");
  Require(p.count == 1 || p.c.stride >= (p.c.columns - 1) * p.c.leading + p.c.rows,
          "the results of a batch overlap");
  Require(device.memory.Holds(handle->workspace, static_cast<int64_t>(handle->workspace_bytes)),
          "without a workspace of its own, a stream's results may vary");
  const cudaError_t error = Launch(handle->stream, [&] { Multiply<Factor, Sum, Result>(p); });
  // cuBLAS has a runtime of its own, and so leaves no error in ours.
  if (error != cudaSuccess) LastError() = cudaSuccess;
  return error == cudaSuccess ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
}

// The rows of NVIDIA's table of supported types that sum in 32 or 64 bits.
cublasStatus_t Dispatch(cublasHandle_t handle, const Gemm& p) {
  using std::complex;
  const auto is = [&](cudaDataType factors, cudaDataType result, cublasComputeType_t compute) {
    return p.a.type == factors && p.b.type == factors && p.c.type == result && p.compute == compute;
  };
  if (is(CUDA_R_16F, CUDA_R_16F, CUBLAS_COMPUTE_32F)) {
    return Start<tensord::Float16, float, tensord::Float16>(handle, p);
  }
  if (is(CUDA_R_16BF, CUDA_R_16BF, CUBLAS_COMPUTE_32F)) {
    return Start<tensord::Bfloat16, float, tensord::Bfloat16>(handle, p);
  }
  if (is(CUDA_R_16F, CUDA_R_32F, CUBLAS_COMPUTE_32F))
    return Start<tensord::Float16, float>(handle, p);
  if (is(CUDA_R_16BF, CUDA_R_32F, CUBLAS_COMPUTE_32F)) {
    return Start<tensord::Bfloat16, float>(handle, p);
  }
  if (is(CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F) ||
      is(CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32)) {
    return Start<float, float>(handle, p);
  }
  if (is(CUDA_R_64F, CUDA_R_64F, CUBLAS_COMPUTE_64F)) return Start<double, double>(handle, p);
  if (is(CUDA_C_32F, CUDA_C_32F, CUBLAS_COMPUTE_32F) ||
      is(CUDA_C_32F, CUDA_C_32F, CUBLAS_COMPUTE_32F_FAST_TF32)) {
    return Start<complex<float>, complex<float>>(handle, p);
  }
  if (is(CUDA_C_64F, CUDA_C_64F, CUBLAS_COMPUTE_64F)) {
    return Start<complex<double>, complex<double>>(handle, p);
  }
  return CUBLAS_STATUS_NOT_SUPPORTED;
}

cublasStatus_t BlasCall(std::string_view name, const Device* device,
                        absl::FunctionRef<cublasStatus_t()> body) {
  Require(device != nullptr && device == CurrentDevice(), "cuBLAS needs its device to be current");
  if (const int injected = Injected(name)) return static_cast<cublasStatus_t>(injected);
  return device->sticky_error == cudaSuccess ? body() : CUBLAS_STATUS_EXECUTION_FAILED;
}

}  // namespace

const char* cublasGetStatusName(cublasStatus_t status) {
  return status == CUBLAS_STATUS_EXECUTION_FAILED ? "CUBLAS_STATUS_EXECUTION_FAILED"
                                                  : "CUBLAS_STATUS_INTERNAL_ERROR";
}

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  return BlasCall("cublasCreate", CurrentDevice(), [&] {
    *handle = new cublasContext;
    (*handle)->device = CurrentDevice();
    return CUBLAS_STATUS_SUCCESS;
  });
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  const std::unique_ptr<cublasContext> owned(handle);
  return BlasCall("cublasDestroy", handle->device, [] { return CUBLAS_STATUS_SUCCESS; });
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  return BlasCall("cublasSetStream", handle->device, [&] {
    Require(stream->device == handle->device, "the stream belongs to another device");
    handle->stream = stream;
    handle->workspace = nullptr;
    return CUBLAS_STATUS_SUCCESS;
  });
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
  return BlasCall("cublasSetMathMode", handle->device, [&] {
    handle->mode = mode;
    return CUBLAS_STATUS_SUCCESS;
  });
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void* workspace, size_t bytes) {
  return BlasCall("cublasSetWorkspace", handle->device, [&] {
    if (reinterpret_cast<uintptr_t>(workspace) % 256 != 0) return CUBLAS_STATUS_INVALID_VALUE;
    handle->workspace = workspace;
    handle->workspace_bytes = bytes;
    return CUBLAS_STATUS_SUCCESS;
  });
}

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t a_operation,
                                          cublasOperation_t b_operation, int m, int n, int k,
                                          const void* alpha, const void* a, cudaDataType a_type,
                                          int lda, long long a_stride, const void* b,
                                          cudaDataType b_type, int ldb, long long b_stride,
                                          const void* beta, void* c, cudaDataType c_type, int ldc,
                                          long long c_stride, int count,
                                          cublasComputeType_t compute, cublasGemmAlgo_t algorithm) {
  return BlasCall("cublasGemm", handle->device, [&] {
    Require(a_operation == CUBLAS_OP_N && b_operation == CUBLAS_OP_N &&
                algorithm == CUBLAS_GEMM_DEFAULT,
            "not emulated");
    return Dispatch(handle, {alpha,
                             {a, a_type, m, k, lda, a_stride},
                             {b, b_type, k, n, ldb, b_stride},
                             beta,
                             {c, c_type, m, n, ldc, c_stride},
                             count,
                             compute});
  });
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t a_operation,
                            cublasOperation_t b_operation, int m, int n, int k, const void* alpha,
                            const void* a, cudaDataType a_type, int lda, const void* b,
                            cudaDataType b_type, int ldb, const void* beta, void* c,
                            cudaDataType c_type, int ldc, cublasComputeType_t compute,
                            cublasGemmAlgo_t algorithm) {
  return cublasGemmStridedBatchedEx(handle, a_operation, b_operation, m, n, k, alpha, a, a_type,
                                    lda, 0, b, b_type, ldb, 0, beta, c, c_type, ldc, 0, 1, compute,
                                    algorithm);
}
