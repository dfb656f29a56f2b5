#ifndef TENSORD_KERNELS_CUDA_MOVES_H_
#define TENSORD_KERNELS_CUDA_MOVES_H_

// Moving elements to places that depend on the data. Only their size matters.

#include <cstddef>
#include <cstdint>

#include "kernels/cuda/batch.h"

namespace tensord::cuda {

struct alignas(16) Word128 {
  uint64_t low;
  uint64_t high;
};

// The most bytes that one access can move. `bits` is the OR of the sizes and addresses.
inline int WidestWord(uint64_t bits) {
  bits |= sizeof(Word128);
  return static_cast<int>(bits & (~bits + 1));
}
inline uint64_t AddressBits(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

// Without `to` nothing moves, and without `from` zeros do.
struct Move {
  const std::byte* from;
  std::byte* to;
};

template <typename Word, int kItems>
TENSORD_DEVICE void MoveWords(const Move (&moves)[kItems]) {
  Word words[kItems];
  TENSORD_UNROLL
  for (int i = 0; i < kItems; ++i) {
    const bool loads = moves[i].from != nullptr && moves[i].to != nullptr;
    words[i] = loads ? *reinterpret_cast<const Word*>(moves[i].from) : Word{};
  }
  TENSORD_UNROLL
  for (int i = 0; i < kItems; ++i) {
    if (moves[i].to != nullptr) *reinterpret_cast<Word*>(moves[i].to) = words[i];
  }
}

template <int kItems>
TENSORD_DEVICE void MoveBatch(int word_size, const Move (&moves)[kItems]) {
  switch (word_size) {
    case 1:
      return MoveWords<uint8_t>(moves);
    case 2:
      return MoveWords<uint16_t>(moves);
    case 4:
      return MoveWords<uint32_t>(moves);
    case 8:
      return MoveWords<uint64_t>(moves);
    default:
      return MoveWords<Word128>(moves);
  }
}

// A Route says where the words of some rows go, in two steps so that the loads of the first can
// overlap: `route.Look(row)`, and then `route.MoveOf(looked, row, column)`.
template <typename Route>
struct MoveAlongRoute {
  static constexpr int kItems = 4;

  TENSORD_DEVICE void operator()(int64_t thread) const {
    const auto batch = Batch<kItems>::OfTile(thread / kThreads, thread % kThreads, words);
    int64_t rows[kItems];
    decltype(route.Look(0)) looked[kItems];
    TENSORD_UNROLL
    for (int i = 0; i < kItems; ++i) {
      rows[i] = width.Divide(batch.positions[i]);
      looked[i] = route.Look(rows[i]);
    }
    Move moves[kItems];
    TENSORD_UNROLL
    for (int i = 0; i < kItems; ++i) {
      const int64_t column = batch.positions[i] - rows[i] * width.value();
      moves[i] = i < batch.size ? route.MoveOf(looked[i], rows[i], column) : Move{};
    }
    MoveBatch(word_size, moves);
  }

  Route route;
  Divisor width;
  int64_t words;
  int word_size;
};

// Each row has `width` words, at least one.
template <typename Route>
absl::Status MoveRows(const Context& context, int64_t rows, int64_t width, int word_size,
                      const Route& route) {
  using Kernel = MoveAlongRoute<Route>;
  const int64_t tiles = CeilDiv(rows * width, Batch<Kernel::kItems>::kTileSize);
  return ForEach(context, tiles * kThreads, Kernel{route, Divisor(width), rows * width, word_size});
}

template <typename Route>
struct ConvertAlongRoute {
  TENSORD_DEVICE void operator()(int64_t i) const {
    const int64_t row = width.Divide(i);
    const auto looked = route.Look(row);
    const Move move = route.MoveOf(looked, row, i - row * width.value());
    if (move.to == nullptr) return;
    if (move.from == nullptr) return StoreFrom(int64_t{0}, dtype, move.to);
    const DType from = route.DTypeOf(looked);
    if (IsComplex(from)) {
      StoreFrom(LoadAs<Complex<double>>(from, move.from), dtype, move.to);
    } else if (KindOf(from) == Kind::kFloat || KindOf(dtype) >= Kind::kFloat) {
      StoreFrom(LoadAs<double>(from, move.from), dtype, move.to);
    } else {
      StoreFrom(LoadAs<int64_t>(from, move.from), dtype, move.to);
    }
  }

  Route route;
  Divisor width;
  DType dtype;
};

// Like MoveRows, for elements that become `dtype` from `route.DTypeOf(looked)`.
template <typename Route>
absl::Status ConvertRows(const Context& context, int64_t rows, int64_t width, DType dtype,
                         const Route& route) {
  return ForEach(context, rows * width, ConvertAlongRoute<Route>{route, Divisor(width), dtype});
}

}  // namespace tensord::cuda

#endif  // TENSORD_KERNELS_CUDA_MOVES_H_
