#ifndef TENSORD_CODEC_LISTS_H_
#define TENSORD_CODEC_LISTS_H_

// Number lists to and from the elements of contiguous tensors. A complex element is two numbers.

#include <cstdint>
#include <span>

#include "absl/status/status.h"
#include "kernels/core/dense.h"

namespace tensord {

constexpr int64_t NumbersPerElement(DType dtype) { return IsComplex(dtype) ? 2 : 1; }

// `list` has the tensor's count of numbers. Fails at the first that the dtype cannot hold.
absl::Status StoreList(std::span<const double> list, const Dense& tensor);
absl::Status StoreList(std::span<const int64_t> list, const Dense& tensor);
absl::Status StoreList(std::span<const uint64_t> list, const Dense& tensor);

// Exact for every dtype but the 64-bit integers.
void LoadList(const Dense& tensor, std::span<double> list);

}  // namespace tensord

#endif  // TENSORD_CODEC_LISTS_H_
