#ifndef TENSORD_KERNELS_CPU_CAST_H_
#define TENSORD_KERNELS_CPU_CAST_H_

#include <cstdint>

#include "kernels/core/dtype.h"

namespace tensord::cpu {

// Converts `count` contiguous elements. The two ranges do not overlap.
using CastLoop = void (*)(const void* from, void* to, int64_t count);

// Null unless `to` is bool or of the same or a higher kind than `from`. Integers wrap.
CastLoop FindCastLoop(DType from, DType to);

}  // namespace tensord::cpu

#endif  // TENSORD_KERNELS_CPU_CAST_H_
