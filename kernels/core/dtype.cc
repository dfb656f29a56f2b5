#include "kernels/core/dtype.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace tensord {
namespace {

constexpr std::array<std::string_view, kDTypeCount> kNames = {
    "bool",   "int8",    "int16",    "int32",   "int64",   "uint8",     "uint16",     "uint32",
    "uint64", "float16", "bfloat16", "float32", "float64", "complex64", "complex128",
};

DType Wider(DType a, DType b) { return SizeOf(a) >= SizeOf(b) ? a : b; }

DType PromoteIntegers(DType a, DType b) {
  if (IsUnsigned(a) == IsUnsigned(b)) return Wider(a, b);
  if (IsUnsigned(a)) std::swap(a, b);
  if (SizeOf(a) > SizeOf(b)) return a;
  if (b == DType::kUint64) return DType::kFloat64;
  if (b == DType::kUint32) return DType::kInt64;
  return b == DType::kUint16 ? DType::kInt32 : DType::kInt16;
}

// The size of the narrowest float that NumPy takes to hold `dtype`.
int64_t FloatSize(DType dtype) {
  return IsInteger(dtype) ? std::min<int64_t>(2 * SizeOf(dtype), 8) : SizeOf(RealType(dtype));
}

}  // namespace

DType Promote(DType a, DType b) {
  if (KindOf(a) > KindOf(b)) std::swap(a, b);
  if (a == b || a == DType::kBool) return b;
  if (IsInteger(b)) return PromoteIntegers(a, b);
  const int64_t size = std::max(FloatSize(a), FloatSize(b));
  if (IsComplex(b)) return size == 8 ? DType::kComplex128 : DType::kComplex64;
  if (size == 2 && IsInteger(a)) return b;
  return size == 8 ? DType::kFloat64 : DType::kFloat32;
}

std::string_view DTypeName(DType dtype) { return kNames[static_cast<size_t>(dtype)]; }

std::optional<DType> ParseDType(std::string_view name) {
  for (DType dtype : kAllDTypes) {
    if (DTypeName(dtype) == name) return dtype;
  }
  return std::nullopt;
}

std::string DTypeSet::ToString() const {
  constexpr std::array kKindNames = {"bool", "integer", "float", "complex"};
  std::vector<std::string_view> names;
  for (size_t kind = 0; kind < kKindNames.size(); ++kind) {
    const DTypeSet whole = {static_cast<Kind>(kind)};
    if ((members_ & whole.members_) == whole.members_) {
      names.emplace_back(kKindNames[kind]);
      continue;
    }
    for (DType dtype : kAllDTypes) {
      if (whole.contains(dtype) && contains(dtype)) names.push_back(DTypeName(dtype));
    }
  }
  const std::string_view last = names.back();
  names.pop_back();
  return absl::StrCat(absl::StrJoin(names, ", "), names.empty() ? "" : " or ", last);
}

}  // namespace tensord
