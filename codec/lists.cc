#include "codec/lists.h"

#include <algorithm>
#include <limits>
#include <type_traits>
#include <utility>

#include "kernels/core/element.h"
#include "kernels/core/error.h"
#include "kernels/core/scalar.h"

namespace tensord {
namespace {

// Beyond this a double may already have lost the integer that its writer meant.
constexpr double kLargestExact = 0x1p53;

template <typename T, typename Number>
bool Holds(Number number) {
  constexpr auto kHighest = static_cast<uint64_t>(std::numeric_limits<T>::max());
  constexpr int64_t kLowest = std::is_signed_v<T> ? -static_cast<int64_t>(kHighest) - 1 : 0;
  if constexpr (std::is_floating_point_v<Number>) {
    return number >= std::max<double>(kLowest, -kLargestExact) &&
           number <= std::min(static_cast<double>(kHighest), kLargestExact) &&
           number == static_cast<double>(static_cast<int64_t>(number));
  } else {
    return std::cmp_greater_equal(number, kLowest) && std::cmp_less_equal(number, kHighest);
  }
}

absl::Status DoesNotFit(size_t position, const Scalar& number, DType dtype) {
  const bool inexact = SizeOf(dtype) == 8 && KindOf(number) == Kind::kFloat &&
                       std::abs(std::get<double>(number)) > kLargestExact;
  return Error(Reason::kMalformedTensor, "element ", position, " is ", FormatScalar(number),
               inexact ? ", over 2^53 in magnitude; send int_values or uint_values for "
                       : ", which does not fit ",
               dtype);
}

template <typename Number>
absl::Status Store(std::span<const Number> list, const Dense& tensor) {
  return VisitDType(RealType(tensor.dtype()), [&]<typename T>() {
    T* elements = tensor.data<T>();
    if constexpr (std::is_same_v<T, Number>) {
      std::ranges::copy(list, elements);
    } else if constexpr (IsHalf(DTypeOf<T>())) {
      std::ranges::transform(list, elements,
                             [](Number number) { return T::From(static_cast<double>(number)); });
    } else if constexpr (!IsComplex(DTypeOf<T>())) {
      for (size_t i = 0; i < list.size(); ++i) {
        if constexpr (std::is_integral_v<T>) {
          if (!Holds<T>(list[i])) return DoesNotFit(i, list[i], tensor.dtype());
        }
        elements[i] = static_cast<T>(list[i]);
      }
    }
    return absl::OkStatus();
  });
}

}  // namespace

absl::Status StoreList(std::span<const double> list, const Dense& tensor) {
  return Store(list, tensor);
}

absl::Status StoreList(std::span<const int64_t> list, const Dense& tensor) {
  return Store(list, tensor);
}

absl::Status StoreList(std::span<const uint64_t> list, const Dense& tensor) {
  return Store(list, tensor);
}

void LoadList(const Dense& tensor, std::span<double> list) {
  VisitDType(RealType(tensor.dtype()), [&]<typename T>() {
    const std::span<const T> elements(tensor.data<T>(), list.size());
    if constexpr (IsHalf(DTypeOf<T>())) {
      std::ranges::transform(elements, list.begin(),
                             [](T half) { return static_cast<float>(half); });
    } else if constexpr (!IsComplex(DTypeOf<T>())) {
      std::ranges::copy(elements, list.begin());
    }
  });
}

}  // namespace tensord
