#include "kernels/cpu/products/partial_sums.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "kernels/core/primitives.h"
#include "kernels/cpu/products/block.h"

namespace tensord::cpu {

int64_t Processors() {
  static const int64_t kCount = std::max<int64_t>(sysconf(_SC_NPROCESSORS_CONF), 2);
  return kCount;
}

void SumRows(DType dtype, const std::byte* rows, int64_t count, int64_t length, int64_t stride,
             bool accumulate, std::byte* to) {
  // A row of ones times the rows. They are real, or an infinite part would make the other NaN.
  const DType real = RealType(dtype);
  const int64_t parts = IsComplex(dtype) ? 2 : 1;
  std::array<ElementBits, kMostParts> storage;
  std::byte* ones = storage.front().data();
  for (int64_t i = 0; i < count; ++i) {
    static_cast<void>(StoreScalar(int64_t{1}, real, ones + i * SizeOf(real)));
  }
  MultiplyByPanels({.dtype = real,
                    .m = 1,
                    .n = length * parts,
                    .k = count,
                    .a = ones,
                    .b = rows,
                    .b_stride = stride * parts,
                    .c = to,
                    .accumulate = accumulate});
}

absl::Status SumParts(const Context& context, const Scratch& parts, int64_t count, bool accumulate,
                      const Dense& out) {
  const int64_t size = SizeOf(out.dtype());
  const int64_t stride = (parts.get(1) - parts.get(0)) / size;
  return context.ForEachRange(out.size(), count, [&](int64_t begin, int64_t end, int) {
    SumRows(out.dtype(), parts.get() + begin * size, count, end - begin, stride, accumulate,
            out.bytes() + begin * size);
  });
}

}  // namespace tensord::cpu
