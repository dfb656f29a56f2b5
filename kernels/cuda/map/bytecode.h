#ifndef TENSORD_KERNELS_CUDA_MAP_BYTECODE_H_
#define TENSORD_KERNELS_CUDA_MAP_BYTECODE_H_

// A Map as the interpreter reads it: one array of words, which starts with the shape. Each
// operation after that is a Head, followed by its operand's start and strides or by its constant.

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/core/primitives.h"

namespace tensord::cuda {

struct Bytecode {
  enum class Action : uint8_t { kLoad, kConstant, kPosition, kCast, kApply, kStore };

  struct Head {
    Action action;
    // Of what it reads.
    DType dtype;
    DType result_dtype;
    Formula formula;
    // Registers, each of which holds one element. A store reads `a`.
    int32_t result;
    int32_t a;
    int32_t b;
  };
  static constexpr int kHeadWords = 2;
  static constexpr int kConstantWords = 2;

  // `map` is not empty. Fails if a cast or a formula has no meaning for its dtype.
  static absl::StatusOr<Bytecode> From(const primitive::Map& map);

  // These need no memory behind the tensors.
  static int64_t MostWords(const primitive::Map& map);
  static int CountRegisters(const primitive::Map& map);

  std::vector<int64_t> words;
  int rank;
  int registers;
};

}  // namespace tensord::cuda

#endif  // TENSORD_KERNELS_CUDA_MAP_BYTECODE_H_
