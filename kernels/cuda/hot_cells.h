#ifndef TENSORD_KERNELS_CUDA_HOT_CELLS_H_
#define TENSORD_KERNELS_CUDA_HOT_CELLS_H_

#include <cstdint>

#include "kernels/cuda/system.h"

namespace tensord::cuda {

// Shared memory adds only 32 bits in one instruction.
struct SplitTotal {
  TENSORD_DEVICE explicit operator int64_t() const {
    return static_cast<int64_t>((uint64_t{high} << 32U) | low);
  }

  uint32_t low;
  uint32_t high;
};

TENSORD_DEVICE void AtomicAdd(SplitTotal* total, int64_t amount) {
  const auto low = static_cast<uint32_t>(amount);
  const uint32_t carry = AtomicAdd(&total->low, low) + low < low ? 1 : 0;
  const uint32_t high = static_cast<uint32_t>(static_cast<uint64_t>(amount) >> 32U) + carry;
  if (high != 0) AtomicAdd(&total->high, high);
}

// In shared memory: one block's part of the totals of some cells. With more cells than slots, the
// slots go to those that a sample has shown, and the others are added in device memory. So a cell
// that gets much of the data is never fought over there.
template <typename Total, int kSlotBits>
struct HotCells {
  static constexpr int kSlots = 1 << kSlotBits;

  // Calls `sample(thread)`, which may Nominate, unless every cell has a slot.
  template <typename Sampler>
  TENSORD_DEVICE void Start(const Block& block, int64_t cells, const Sampler& sample) {
    block.Each([&](int thread) {
      for (int i = thread; i < Min(cells, kSlots); i += kThreads) {
        totals[i] = {};
        tags[i] = 0;
      }
    });
    if (cells > kSlots) block.Each(sample);
  }

  TENSORD_DEVICE void Nominate(int64_t cell) {
    AtomicStore(&tags[SlotOf(cell)], cell >> kSlotBits);
  }

  template <typename Amount>
  TENSORD_DEVICE bool TryAdd(int64_t cell, int64_t cells, Amount amount) {
    if (cells > kSlots && tags[SlotOf(cell)] != cell >> kSlotBits) return false;
    AtomicAdd(&totals[SlotOf(cell)], amount);
    return true;
  }

  // Calls `add(cell, total)` for each total that is not 0.
  template <typename Adder>
  TENSORD_DEVICE void Finish(const Block& block, int64_t cells, const Adder& add) const {
    block.Each([&](int thread) {
      for (int i = thread; i < Min(cells, kSlots); i += kThreads) {
        const auto total = static_cast<int64_t>(totals[i]);
        if (total != 0) add((int64_t{tags[i]} << kSlotBits) + i, total);
      }
    });
  }

  static TENSORD_DEVICE int SlotOf(int64_t cell) { return static_cast<int>(cell & (kSlots - 1)); }

  Total totals[kSlots];
  // The higher bits of each slot's cell.
  uint32_t tags[kSlots];
};

}  // namespace tensord::cuda

#endif  // TENSORD_KERNELS_CUDA_HOT_CELLS_H_
