// The one file that sees OpenBLAS.

#include <cblas.h>

#include <complex>
#include <condition_variable>
#include <mutex>

#include "kernels/cpu/products/block.h"

// OpenBLAS starts a thread for each core while it is being loaded, before any of our code could set
// OPENBLAS_NUM_THREADS. It reads that variable through this function, and the dynamic linker
// prefers the executable's definition.
extern "C" int openblas_num_threads_env() { return 1; }

namespace tensord::cpu {
namespace {

// Held during a call. OpenBLAS has a fixed table of work buffers, and ends the process when
// concurrent callers use it up.
class Permit {
 public:
  Permit() {
    std::unique_lock lock(mutex_);
    released_.wait(lock, [] { return available_ > 0; });
    --available_;
  }
  Permit(const Permit&) = delete;
  Permit& operator=(const Permit&) = delete;
  ~Permit() {
    const std::lock_guard lock(mutex_);
    ++available_;
    released_.notify_one();
  }

 private:
  static inline std::mutex mutex_;
  static inline std::condition_variable released_;
  static inline int available_ = 127;
};

template <typename T, typename Routine>
void Call(Routine gemm, const Block& block) {
  const T alpha = block.alpha == nullptr ? T{1} : *reinterpret_cast<const T*>(block.alpha);
  const T beta = block.accumulate ? 1 : 0;
  // CBLAS takes real factors by value, and complex ones by address.
  const auto factor = [](const T& value) {
    if constexpr (std::is_floating_point_v<T>) {
      return value;
    } else {
      return &value;
    }
  };
  const auto* a = reinterpret_cast<const T*>(block.a);
  const auto* b = reinterpret_cast<const T*>(block.b);
  auto* c = reinterpret_cast<T*>(block.c);
  for (int64_t i = 0; i < block.count; ++i) {
    gemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, block.m, block.n, block.k, factor(alpha),
         a + i * block.m * block.k, block.a_stride, b + i * block.k * block.n, block.b_stride,
         factor(beta), c + i * block.m * block.n, block.c_stride);
  }
}

}  // namespace

void MultiplyByBlas(const Block& block) {
  // A build of OpenBLAS that got past the definition above must still leave its threads unused.
  static std::once_flag once;
  std::call_once(once, openblas_set_num_threads, 1);

  const Permit permit;
  switch (block.dtype) {
    case DType::kFloat32:
      return Call<float>(cblas_sgemm, block);
    case DType::kFloat64:
      return Call<double>(cblas_dgemm, block);
    case DType::kComplex64:
      return Call<std::complex<float>>(cblas_cgemm, block);
    default:
      return Call<std::complex<double>>(cblas_zgemm, block);
  }
}

}  // namespace tensord::cpu
