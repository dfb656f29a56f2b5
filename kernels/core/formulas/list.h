#ifndef TENSORD_KERNELS_CORE_FORMULAS_LIST_H_
#define TENSORD_KERNELS_CORE_FORMULAS_LIST_H_

// Formula::kName is computed by formulas::Name, for the types that it can be called with. Those
// from FloorDivide on take longer than moving their operands, and from Sqrt on their one complex
// type is complex128.
#define TENSORD_FOR_EACH_FORMULA(X) \
  X(Add)                            \
  X(Subtract)                       \
  X(Multiply)                       \
  X(Divide)                         \
  X(Minimum)                        \
  X(Maximum)                        \
  X(BitwiseOr)                      \
  X(Equal)                          \
  X(NotEqual)                       \
  X(Less)                           \
  X(Magnitude)                      \
  X(Conjugate)                      \
  X(LessEqual)                      \
  X(BitwiseAnd)                     \
  X(BitwiseXor)                     \
  X(ShiftLeft)                      \
  X(ShiftRight)                     \
  X(OnlyIf)                         \
  X(Unless)                         \
  X(Negate)                         \
  X(Sign)                           \
  X(CopySign)                       \
  X(StepTowards)                    \
  X(RealPart)                       \
  X(ImaginaryPart)                  \
  X(IsFinite)                       \
  X(IsInfinite)                     \
  X(Floor)                          \
  X(Ceil)                           \
  X(Trunc)                          \
  X(Round)                          \
  X(FloorDivide)                    \
  X(Remainder)                      \
  X(ToInt32)                        \
  X(ToInt64)                        \
  X(ToUint64)                       \
  X(Hypot)                          \
  X(Sqrt)                           \
  X(Power)                          \
  X(Exp)                            \
  X(Expm1)                          \
  X(Log)                            \
  X(Log1p)                          \
  X(Log2)                           \
  X(Log10)                          \
  X(LogAddExp)                      \
  X(Sin)                            \
  X(Cos)                            \
  X(Tan)                            \
  X(Asin)                           \
  X(Acos)                           \
  X(Atan)                           \
  X(Atan2)                          \
  X(Sinh)                           \
  X(Cosh)                           \
  X(Tanh)                           \
  X(Asinh)                          \
  X(Acosh)                          \
  X(Atanh)                          \
  X(Erf)                            \
  X(Sigmoid)                        \
  X(Gelu)                           \
  X(Silu)

namespace tensord {

// Both operands have one dtype, which is a 16-bit float only for kBitwiseOr.
enum class Formula : unsigned char {
#define TENSORD_ENUMERATE(Name) k##Name,
  TENSORD_FOR_EACH_FORMULA(TENSORD_ENUMERATE)
#undef TENSORD_ENUMERATE
};

}  // namespace tensord

#endif  // TENSORD_KERNELS_CORE_FORMULAS_LIST_H_
