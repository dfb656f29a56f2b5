#ifndef TENSORD_KERNELS_CUDA_MAP_LAYOUT_H_
#define TENSORD_KERNELS_CUDA_MAP_LAYOUT_H_

#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "kernels/core/primitives.h"

namespace tensord::cuda {

// The order in which threads visit the elements of a Map. It has as few axes as will do, but at
// least one, and it ascends through the first output, so that neighbouring threads write
// neighbouring elements.
struct MapLayout {
  // The element at some coordinates is at `start` plus each of them times its stride.
  struct Operand {
    int64_t start;
    // The bytes of an element. Starts are in bytes, strides in elements.
    int64_t width;
    Shape strides;
  };

  // `map` is not empty, and its tensors have their memory.
  explicit MapLayout(const primitive::Map& map);

  int rank() const { return static_cast<int>(shape.size()); }

  Shape shape;
  // The outputs, then the inputs, and then, if the program reads it, the position: an operand of
  // width 1 whose address is its value.
  absl::InlinedVector<Operand, 4> operands;
  // Whether an input is contiguous along the last axis but one, and scattered along the last. Then
  // it pays to visit those two in tiles.
  bool transposed = false;
};

// The operand of MapLayout that a kLoad or kPosition reads.
int OperandOf(const primitive::Map& map, const primitive::Map::Instruction& instruction);

// The program that moves the same bits. It depends only on the size of the dtype.
primitive::Map AsMap(const primitive::Copy& copy);

}  // namespace tensord::cuda

#endif  // TENSORD_KERNELS_CUDA_MAP_LAYOUT_H_
