#include "kernels/core/shape.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "kernels/core/error.h"

namespace tensord {

bool IsAddressable(DType dtype, std::span<const int64_t> shape) {
  int64_t bytes = SizeOf(dtype);
  for (int64_t size : shape) bytes = SaturatingMul(bytes, std::max<int64_t>(size, 1));
  return bytes <= kMaxInt64 / 32;
}

absl::Status CheckShape(std::span<const int64_t> shape) {
  if (shape.size() > kMaxRank) {
    return Error(Reason::kMalformedTensor, "rank ", shape.size(), " is over the limit of ",
                 kMaxRank);
  }
  if (std::ranges::any_of(shape, [](int64_t size) { return size < 0; })) {
    return Error(Reason::kMalformedTensor, "shape ", FormatShape(shape), " has a negative size");
  }
  return absl::OkStatus();
}

absl::Status CheckDenseShape(DType dtype, std::span<const int64_t> shape) {
  absl::Status status = CheckShape(shape);
  if (!status.ok() || IsAddressable(dtype, shape)) return status;
  return Error(Reason::kMalformedTensor, "shape ", FormatShape(shape), " of ", dtype,
               " overflows a 64-bit byte count");
}

std::string FormatShape(std::span<const int64_t> shape) {
  return absl::StrCat("[", absl::StrJoin(shape, ","), "]");
}

}  // namespace tensord
