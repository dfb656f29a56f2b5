#ifndef TENSORD_KERNELS_CPU_FORMULA_LOOPS_H_
#define TENSORD_KERNELS_CPU_FORMULA_LOOPS_H_

#include <cstdint>

#include "kernels/core/primitives.h"

namespace tensord::cpu {

// Applies a formula to `count` contiguous elements. `out` may be exactly `a` or `b`; a unary
// formula ignores `b`.
using FormulaLoop = void (*)(const void* a, const void* b, void* out, int64_t count);

// Null when the formula has no meaning for operands of this dtype.
FormulaLoop FindFormulaLoop(Formula formula, DType operands);

}  // namespace tensord::cpu

#endif  // TENSORD_KERNELS_CPU_FORMULA_LOOPS_H_
