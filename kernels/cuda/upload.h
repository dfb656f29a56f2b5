#ifndef TENSORD_KERNELS_CUDA_UPLOAD_H_
#define TENSORD_KERNELS_CUDA_UPLOAD_H_

#include <algorithm>
#include <cstdint>
#include <vector>

#include "kernels/cuda/system.h"

namespace tensord::cuda {

template <typename T>
struct WriteItems {
  static constexpr int64_t kCapacity = 4032 / sizeof(T);

  TENSORD_DEVICE void operator()(int64_t i) const { to[i] = items[i]; }

  T* to;
  T items[kCapacity];
};

// Puts a small table in scratch. It travels in kernel arguments, because a copy from pageable
// memory may wait for the stream.
template <typename T>
absl::StatusOr<const T*> Upload(const Context& context, Scratch& scratch,
                                const std::vector<T>& items) {
  ABSL_ASSIGN_OR_RETURN(T * table, scratch.New<T>(std::ssize(items)));
  for (int64_t first = 0; first < std::ssize(items); first += WriteItems<T>::kCapacity) {
    const int64_t count = Min(std::ssize(items) - first, WriteItems<T>::kCapacity);
    WriteItems<T> write = {table + first};
    std::copy_n(items.begin() + first, count, write.items);
    ABSL_RETURN_IF_ERROR(ForEach(context, count, write));
  }
  return table;
}

}  // namespace tensord::cuda

#endif  // TENSORD_KERNELS_CUDA_UPLOAD_H_
