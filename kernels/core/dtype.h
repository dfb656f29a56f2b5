#ifndef TENSORD_KERNELS_CORE_DTYPE_H_
#define TENSORD_KERNELS_CORE_DTYPE_H_

#include <array>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

namespace tensord {

// In the order of the schema's DType, which counts from 1.
enum class DType : uint8_t {
  kBool,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUint8,
  kUint16,
  kUint32,
  kUint64,
  kFloat16,
  kBfloat16,
  kFloat32,
  kFloat64,
  kComplex64,
  kComplex128,
};

inline constexpr int kDTypeCount = 15;

inline constexpr std::array<DType, kDTypeCount> kAllDTypes = [] {
  std::array<DType, kDTypeCount> all{};
  for (int i = 0; i < kDTypeCount; ++i) all[i] = static_cast<DType>(i);
  return all;
}();

// Ordered: a later kind can stand for an earlier one.
enum class Kind : uint8_t { kBool, kInteger, kFloat, kComplex };

constexpr Kind KindOf(DType dtype) {
  if (dtype == DType::kBool) return Kind::kBool;
  if (dtype <= DType::kUint64) return Kind::kInteger;
  return dtype <= DType::kFloat64 ? Kind::kFloat : Kind::kComplex;
}

constexpr int64_t SizeOf(DType dtype) {
  constexpr std::array<int8_t, kDTypeCount> kSizes = {1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8, 8, 16};
  return kSizes[static_cast<size_t>(dtype)];
}

constexpr bool IsInteger(DType dtype) { return KindOf(dtype) == Kind::kInteger; }
constexpr bool IsUnsigned(DType dtype) { return dtype >= DType::kUint8 && dtype <= DType::kUint64; }
constexpr bool IsComplex(DType dtype) { return KindOf(dtype) == Kind::kComplex; }
constexpr bool IsHalf(DType dtype) { return dtype == DType::kFloat16 || dtype == DType::kBfloat16; }

// The dtype that arithmetic on `dtype` runs in: float32 for the 16-bit floats.
constexpr DType ComputeType(DType dtype) { return IsHalf(dtype) ? DType::kFloat32 : dtype; }

// The dtype of one part of a complex number; any other dtype is itself.
constexpr DType RealType(DType dtype) {
  if (!IsComplex(dtype)) return dtype;
  return dtype == DType::kComplex64 ? DType::kFloat32 : DType::kFloat64;
}

// NumPy 2's promotion. bfloat16 promotes like float16, and the two together give float32.
DType Promote(DType a, DType b);

// NumPy's spelling, such as "float32".
std::string_view DTypeName(DType dtype);
std::optional<DType> ParseDType(std::string_view name);

template <typename Sink>
void AbslStringify(Sink& sink, DType dtype) {
  sink.Append(DTypeName(dtype));
}

class DTypeSet {
 public:
  constexpr DTypeSet(std::initializer_list<Kind> kinds) {
    for (Kind kind : kinds) {
      for (DType dtype : kAllDTypes) members_ |= KindOf(dtype) == kind ? Bit(dtype) : 0;
    }
  }
  constexpr DTypeSet(std::initializer_list<DType> dtypes) {
    for (DType dtype : dtypes) members_ |= Bit(dtype);
  }

  constexpr bool contains(DType dtype) const { return (members_ & Bit(dtype)) != 0; }
  // Such as "integer or float".
  std::string ToString() const;

 private:
  static constexpr unsigned Bit(DType dtype) { return 1U << static_cast<unsigned>(dtype); }

  unsigned members_ = 0;
};

inline constexpr DTypeSet kAnyDType = {Kind::kBool, Kind::kInteger, Kind::kFloat, Kind::kComplex};
inline constexpr DTypeSet kNumbers = {Kind::kInteger, Kind::kFloat, Kind::kComplex};
inline constexpr DTypeSet kOrdered = {Kind::kBool, Kind::kInteger, Kind::kFloat};

}  // namespace tensord

#endif  // TENSORD_KERNELS_CORE_DTYPE_H_
