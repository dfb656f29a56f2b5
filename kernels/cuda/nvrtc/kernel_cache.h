#ifndef TENSORD_KERNELS_CUDA_NVRTC_KERNEL_CACHE_H_
#define TENSORD_KERNELS_CUDA_NVRTC_KERNEL_CACHE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

struct CUkern_st;

namespace tensord::cuda {

// Loaded for as long as anyone holds it.
using LoadedKernel = std::shared_ptr<CUkern_st>;

// The kernels used most recently, by their source. Thread-safe.
class KernelCache {
 public:
  explicit KernelCache(size_t capacity) : capacity_(capacity) {}

  // Calls `build` unless the source is known. Only callers with the same source wait for that. A
  // failure is remembered too, unless it is for lack of memory.
  absl::StatusOr<LoadedKernel> Get(const std::string& source,
                                   absl::FunctionRef<absl::StatusOr<LoadedKernel>()> build);

 private:
  struct Entry {
    uint64_t last_use = 0;
    // Guards `kernel`.
    std::mutex building;
    std::optional<absl::StatusOr<LoadedKernel>> kernel;
  };

  std::shared_ptr<Entry> FindOrAdd(const std::string& source);

  const size_t capacity_;
  std::mutex mutex_;
  uint64_t uses_ = 0;
  std::unordered_map<std::string, std::shared_ptr<Entry>> entries_;
};

}  // namespace tensord::cuda

#endif  // TENSORD_KERNELS_CUDA_NVRTC_KERNEL_CACHE_H_
