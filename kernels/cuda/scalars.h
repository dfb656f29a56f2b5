#ifndef TENSORD_KERNELS_CUDA_SCALARS_H_
#define TENSORD_KERNELS_CUDA_SCALARS_H_

// Elements whose dtype is known only at run time, on the host or the device. All threads of a
// kernel take the same branch, which is cheap, and spares it a version for each dtype.

#include <cstdint>

#include "kernels/core/dtype.h"
#include "kernels/cuda/convert.h"

#define TENSORD_FOR_EACH_SCALAR(X) \
  X(Bool, bool)                    \
  X(Int8, signed char)             \
  X(Int16, short)                  \
  X(Int32, int)                    \
  X(Int64, long)                   \
  X(Uint8, unsigned char)          \
  X(Uint16, unsigned short)        \
  X(Uint32, unsigned)              \
  X(Uint64, unsigned long)         \
  X(Float16, Half)                 \
  X(Bfloat16, Bfloat)              \
  X(Float32, float)                \
  X(Float64, double)               \
  X(Complex64, Complex<float>)     \
  X(Complex128, Complex<double>)

namespace tensord::cuda {

static_assert(formulas::kSame<long, int64_t>);

// Returns `visit(T{})` for the element type T of `dtype`. On the host, VisitDType with OnDevice
// does the same for visitors that the device cannot run.
template <typename Visitor>
TENSORD_HOST_DEVICE inline auto VisitScalar(DType dtype, const Visitor& visit) {
  switch (dtype) {
#define TENSORD_VISIT(Name, Type) \
  case DType::k##Name: {          \
    using T = Type;               \
    return visit(T{});            \
  }
    TENSORD_FOR_EACH_SCALAR(TENSORD_VISIT)
#undef TENSORD_VISIT
  }
  __builtin_unreachable();
}

template <DType kDType>
struct ScalarFor;
#define TENSORD_SCALAR_FOR(Name, Type) \
  template <>                          \
  struct ScalarFor<DType::k##Name> {   \
    using type = Type;                 \
  };
TENSORD_FOR_EACH_SCALAR(TENSORD_SCALAR_FOR)
#undef TENSORD_SCALAR_FOR

// The device's twin of a type of element.h.
template <typename T>
using OnDevice = ScalarFor<DTypeOf<T>()>::type;

// data[index], where `data` holds `dtype`, converted. Zero where there is no such cast.
template <typename T>
TENSORD_HOST_DEVICE inline T LoadAs(DType dtype, const void* data, int64_t index = 0) {
  return VisitScalar(dtype, [=](auto zero) -> T {
    using From = decltype(zero);
    if constexpr (ConvertsTo<From, T>) {
      return Convert<T>(static_cast<const From*>(data)[index]);
    } else {
      return T{};
    }
  });
}

// data[index] = value, converted to `dtype`. Nothing where there is no such cast.
template <typename T>
TENSORD_HOST_DEVICE inline void StoreFrom(T value, DType dtype, void* data, int64_t index = 0) {
  VisitScalar(dtype, [=](auto zero) {
    using To = decltype(zero);
    if constexpr (ConvertsTo<T, To>) static_cast<To*>(data)[index] = Convert<To>(value);
  });
}

}  // namespace tensord::cuda

#endif  // TENSORD_KERNELS_CUDA_SCALARS_H_
