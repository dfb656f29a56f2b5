#ifndef TENSORD_KERNELS_CPU_FEW_KEYS_H_
#define TENSORD_KERNELS_CPU_FEW_KEYS_H_

// With few distinct keys, scalar loops keep waiting on the same counters. These use vectors
// instead. They take at most a tile of keys, all in range.

#include <cstddef>
#include <cstdint>
#include <span>

#include "kernels/cpu/move.h"

namespace tensord::cpu {

inline constexpr int64_t kFewKeys = 8;

// Adds to each of at most kFewKeys `counts` the number of keys that equal its position.
void CountFewKeys(const int64_t* keys, int64_t count, Lookahead next, std::span<int64_t> counts);

// Appends each row at its key's cursor. The keys are integers of the size of a row.
using SplitLoop = void (*)(const void* keys, const std::byte* rows, int64_t count,
                           Lookahead next_keys, std::span<std::byte*> cursors);

// Null where a scalar loop is quicker.
SplitLoop FindSplitLoop(int64_t row_bytes, int64_t key_count);

}  // namespace tensord::cpu

#endif  // TENSORD_KERNELS_CPU_FEW_KEYS_H_
