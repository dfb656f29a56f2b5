#include "kernels/cuda/algorithms.h"

#include <thrust/execution_policy.h>
#include <thrust/scan.h>

#include <exception>
#include <stdexcept>
#include <utility>

#ifdef __CUDACC__
#include <cub/device/device_radix_sort.cuh>
#else
#include <thrust/sort.h>
#endif

namespace tensord::cuda {
namespace {

// CUB keeps up to 24 bytes for each tile of a scan and for 32 more, and no tile is under 256 items.
int64_t ScanTemporaryBytes(int64_t count) { return count / 8 + 4096; }

// CUB's one-sweep sort keeps 1 KiB for each tile, and no tile is under 2048 items. It adds 16 KiB
// for each portion of nearly 2^28 items.
int64_t SortTemporaryBytes(int64_t count) { return count / 2 + count / 4096 + (32 << 10); }

bool NeedsWidePairs(int64_t count, int bits) { return bits > 32 || count >= int64_t{1} << 31; }

#ifdef __CUDACC__

// Gives Thrust the one block that it asks for.
struct LentBlock {
  using value_type = char;

  char* allocate(std::ptrdiff_t bytes) const {
    if (bytes > size) throw std::length_error("it needs more scratch than was reserved");
    return data;
  }
  void deallocate(char* /*block*/, size_t /*bytes*/) const {}

  char* data;
  int64_t size;
};

template <typename Algorithm>
absl::Status StartThrust(const Context& context, char* temporary, int64_t bytes,
                         const Algorithm& algorithm) {
  try {
    algorithm(thrust::cuda::par_nosync(LentBlock{temporary, bytes}).on(context.stream));
  } catch (const std::exception& error) {
    return Error(Reason::kDeviceError, "a kernel could not start: ", error.what());
  }
  return absl::OkStatus();
}

absl::Status StartZero(const Context& context, void* data, int64_t bytes) {
  return LaunchStatus(cudaMemsetAsync(data, 0, bytes, context.stream));
}

// Thrust cannot be told how few bits the keys have, so this is the CUB sort beneath it. Returns
// whether the result is in the second arrays.
template <typename Word>
absl::StatusOr<bool> StartSort(const Context& context, Word* const (&keys)[2],
                               Word* const (&values)[2], Word count, int bits, void* temporary) {
  cub::DoubleBuffer<Word> both_keys(keys[0], keys[1]);
  cub::DoubleBuffer<Word> both_values(values[0], values[1]);
  size_t bytes = 0;
  const auto call = [&](void* storage) {
    return LaunchStatus(cub::DeviceRadixSort::SortPairs(storage, bytes, both_keys, both_values,
                                                        count, 0, bits, context.stream));
  };
  ABSL_RETURN_IF_ERROR(call(nullptr));
  if (static_cast<int64_t>(bytes) > SortTemporaryBytes(count)) {
    return Error(Reason::kDeviceError, "a sort needs more scratch than was reserved");
  }
  ABSL_RETURN_IF_ERROR(call(temporary));
  return both_keys.selector == 1;
}

#else

template <typename Algorithm>
absl::Status StartThrust(const Context& context, char* /*temporary*/, int64_t /*bytes*/,
                         const Algorithm& algorithm) {
  return EmulateLaunch(context, [&] { algorithm(thrust::device); });
}

absl::Status StartZero(const Context& context, void* data, int64_t bytes) {
  return EmulateLaunch(context, [&] { std::memset(data, 0, bytes); });
}

// Like CUB, it ignores the higher bits, may end in either array, and spoils the other.
template <typename Word>
absl::StatusOr<bool> StartSort(const Context& context, Word* const (&keys)[2],
                               Word* const (&values)[2], Word count, int bits,
                               void* /*temporary*/) {
  const int64_t end = CeilDiv(bits, 8) % 2;
  const Word mask = ~Word{0} >> (8 * sizeof(Word) - bits);
  const auto sort = [&] {
    thrust::stable_sort_by_key(thrust::device, keys[0], keys[0] + count, values[0],
                               [mask](Word a, Word b) { return (a & mask) < (b & mask); });
    for (Word* const* arrays : {keys, values}) {
      std::memmove(arrays[end], arrays[0], count * sizeof(Word));
      std::memset(arrays[1 - end], 0xA5, count * sizeof(Word));
    }
  };
  ABSL_RETURN_IF_ERROR(EmulateLaunch(context, sort));
  return end == 1;
}

#endif

}  // namespace

absl::Status Zero(const Context& context, void* data, int64_t bytes) {
  return bytes == 0 ? absl::OkStatus() : StartZero(context, data, bytes);
}

int64_t AccumulateScratchBytes(int64_t count) {
  return Scratch::Bytes<char>(ScanTemporaryBytes(count));
}

absl::Status Accumulate(const Context& context, int64_t* numbers, int64_t count) {
  if (count < 2) return absl::OkStatus();
  Scratch scratch(context);
  const int64_t bytes = ScanTemporaryBytes(count);
  ABSL_ASSIGN_OR_RETURN(char* temporary, scratch.New<char>(bytes));
  return StartThrust(context, temporary, bytes, [&](const auto& policy) {
    thrust::inclusive_scan(policy, numbers, numbers + count, numbers);
  });
}

int64_t PairSorter::ScratchBytes(int64_t count, int bits) {
  return 4 * Scratch::Bytes<uint32_t>(NeedsWidePairs(count, bits) ? 2 * count : count) +
         Scratch::Bytes<std::byte>(SortTemporaryBytes(count));
}

absl::StatusOr<PairSorter> PairSorter::Make(Scratch& scratch, int64_t count, int bits) {
  PairSorter sorter;
  sorter.count_ = count;
  sorter.bits_ = bits;
  const bool wide = NeedsWidePairs(count, bits);
  for (Pairs* pairs : {&sorter.pairs_, &sorter.spare_}) {
    for (Numbers* numbers : {&pairs->keys, &pairs->values}) {
      ABSL_ASSIGN_OR_RETURN(numbers->data, scratch.New<uint32_t>(wide ? 2 * count : count));
      numbers->wide = wide;
    }
  }
  ABSL_ASSIGN_OR_RETURN(sorter.temporary_, scratch.New<std::byte>(SortTemporaryBytes(count)));
  return sorter;
}

template <typename Word>
absl::Status PairSorter::SortAs(const Context& context, int bits) {
  const auto words = [](const Numbers& numbers) { return static_cast<Word*>(numbers.data); };
  Word* const keys[] = {words(pairs_.keys), words(spare_.keys)};
  Word* const values[] = {words(pairs_.values), words(spare_.values)};
  ABSL_ASSIGN_OR_RETURN(const bool moved,
                        StartSort<Word>(context, keys, values, count_, bits, temporary_));
  if (moved) std::swap(pairs_, spare_);
  return absl::OkStatus();
}

absl::Status PairSorter::Sort(const Context& context, int bits) {
  if (context.cancellation.cancelled()) return CallCancelled();
  if (count_ < 2 || bits == 0) return absl::OkStatus();
  return pairs_.keys.wide ? SortAs<uint64_t>(context, bits) : SortAs<uint32_t>(context, bits);
}

}  // namespace tensord::cuda
