#ifndef TENSORD_KERNELS_CUDA_NVRTC_MAP_KERNEL_H_
#define TENSORD_KERNELS_CUDA_NVRTC_MAP_KERNEL_H_

// All of a generated kernel but its arithmetic: which elements a thread takes, and how it reads and
// writes them. A thread takes a few packs, each a run of lanes along the last axis. NVRTC compiles
// this text; launch.cc includes it for what the two sides must agree on.

#include "kernels/cuda/convert.h"

namespace tensord::cuda::map_kernel {

inline constexpr int kBlockThreads = 256;

// How the lanes of a pack lie in an operand. The first two are aligned for one vector access.
enum class Access : unsigned char { kForward, kBackward, kBroadcast, kStrided };

// The kernel's one parameter. Every array has at least one element.
template <int kRank, int kOperands, int kConstants>
struct Arguments {
  // The packs in all, and the sizes of the last two axes.
  long packs;
  long rows;
  long columns;
  // A tile is 2^this threads wide.
  long tile_width_bits;
  // How many packs or tiles an axis has, and how to divide a 31-bit number by that.
  struct {
    long extent;
    long multiplier;
    long shift;
  } axes[kRank];
  struct {
    long start;
    long strides[kRank];
  } operands[kOperands];
  long constants[kConstants][2];
};

#if defined(__CUDACC_RTC__) || defined(TENSORD_MAP_KERNEL_ON_HOST)

// Vector accesses move plain words, which no compiler splits up by element.
template <int kBytes>
struct alignas(kBytes) Vector {
  unsigned words[kBytes / 4];
};
template <>
struct Vector<2> {
  unsigned short word;
};
template <>
struct Vector<1> {
  unsigned char word;
};

template <typename T, int kLanes>
struct Pack {
  T lanes[kLanes];
};

// One thread's elements. Index is int where every offset and count fits.
template <typename Args, typename Index, int kRank, int kLanes, int kPacks>
class Share {
 public:
  static constexpr int kElements = kLanes * kPacks;

  __device__ explicit Share(const Args& args) : args_(args) {}

  // The threads of a block take adjacent packs.
  __device__ void TakeRuns() {
#pragma unroll
    for (int pack = 0; pack < kPacks; ++pack) {
      const Index index = (static_cast<Index>(blockIdx.x) * kPacks + pack) * kBlockThreads +
                          static_cast<Index>(threadIdx.x);
      inside_[pack] = index < static_cast<Index>(args_.packs);
      Unravel(inside_[pack] ? index : 0, at_[pack]);
      at_[pack][kRank - 1] *= kLanes;
    }
  }

  // A block takes a tile of the last two axes, and a thread its packs from adjacent rows.
  __device__ void TakeTile() {
    const auto bits = static_cast<int>(args_.tile_width_bits);
    const auto thread = static_cast<int>(threadIdx.x);
#pragma unroll
    for (int pack = 0; pack < kPacks; ++pack) {
      Unravel(static_cast<Index>(blockIdx.x), at_[pack]);
      Index& row = at_[pack][kRank - 2];
      Index& column = at_[pack][kRank - 1];
      row = (row * (kBlockThreads >> bits) + (thread >> bits)) * kPacks + pack;
      column = ((column << bits) + (thread & ((1 << bits) - 1))) * kLanes;
      inside_[pack] =
          row < static_cast<Index>(args_.rows) && column < static_cast<Index>(args_.columns);
      if (!inside_[pack]) row = column = 0;
    }
  }

  __device__ void TakeElement(Index index) {
    inside_[0] = true;
    at_[0][0] = index;
  }

  // A pack past the end reads one that exists, so that no branch keeps the loads apart.
  template <Access kAccess, typename T>
  __device__ void Load(int operand, T (&values)[kElements]) const {
#pragma unroll
    for (int pack = 0; pack < kPacks; ++pack) {
      const T* from = reinterpret_cast<const T*>(args_.operands[operand].start);
      from += Offset(operand, pack);
      Pack<T, kLanes> loaded;
      if constexpr (kIsVector<kAccess>) {
        const auto vector =
            *reinterpret_cast<const Vector<sizeof(loaded)>*>(from - Lane<kAccess>(0));
        loaded = formulas::BitCast<Pack<T, kLanes>>(vector);
      } else {
        const Index step = kAccess == Access::kBroadcast ? 0 : Step(operand);
#pragma unroll
        for (int lane = 0; lane < kLanes; ++lane) loaded.lanes[lane] = from[lane * step];
      }
#pragma unroll
      for (int lane = 0; lane < kLanes; ++lane) {
        values[pack * kLanes + lane] = loaded.lanes[Lane<kAccess>(lane)];
      }
    }
  }

  template <Access kAccess, typename T>
  __device__ void Store(int operand, const T (&values)[kElements]) const {
#pragma unroll
    for (int pack = 0; pack < kPacks; ++pack) {
      if (!inside_[pack]) continue;
      T* to = reinterpret_cast<T*>(args_.operands[operand].start) + Offset(operand, pack);
      Pack<T, kLanes> stored;
#pragma unroll
      for (int lane = 0; lane < kLanes; ++lane) {
        stored.lanes[Lane<kAccess>(lane)] = values[pack * kLanes + lane];
      }
      if constexpr (kIsVector<kAccess>) {
        *reinterpret_cast<Vector<sizeof(stored)>*>(to - Lane<kAccess>(0)) =
            formulas::BitCast<Vector<sizeof(stored)>>(stored);
      } else {
#pragma unroll
        for (int lane = 0; lane < kLanes; ++lane) to[lane * Step(operand)] = stored.lanes[lane];
      }
    }
  }

  __device__ long Position(int operand, int element) const {
    return args_.operands[operand].start + Offset(operand, element / kLanes) +
           element % kLanes * Step(operand);
  }

  template <typename T>
  __device__ T Constant(int index) const {
    const long word = args_.constants[index][0];
    if constexpr (sizeof(T) == 16) {
      return formulas::BitCast<T>(Pack<long, 2>{{word, args_.constants[index][1]}});
    } else if constexpr (formulas::kSame<T, bool>) {
      return (word & 1) != 0;
    } else {
      return formulas::BitCast<Pack<T, 8 / sizeof(T)>>(word).lanes[0];
    }
  }

 private:
  template <Access kAccess>
  static constexpr bool kIsVector = kLanes > 1 && kAccess <= Access::kBackward;

  // Where a lane lies in the memory of its pack.
  template <Access kAccess>
  __device__ static constexpr int Lane(int lane) {
    return kAccess == Access::kBackward ? kLanes - 1 - lane : lane;
  }

  __device__ void Unravel(Index index, Index (&at)[kRank]) const {
#pragma unroll
    for (int axis = kRank - 1; axis > 0; --axis) {
      const auto& [extent, multiplier, shift] = args_.axes[axis];
      Index outer;
      if constexpr (sizeof(Index) == 4) {
        const unsigned long wide = static_cast<unsigned>(index);
        outer = static_cast<Index>((wide * static_cast<unsigned>(multiplier)) >> shift);
      } else {
        outer = index / extent;
      }
      at[axis] = index - outer * static_cast<Index>(extent);
      index = outer;
    }
    at[0] = index;
  }

  __device__ Index Step(int operand) const {
    return static_cast<Index>(args_.operands[operand].strides[kRank - 1]);
  }

  __device__ Index Offset(int operand, int pack) const {
    Index offset = 0;
#pragma unroll
    for (int axis = 0; axis < kRank; ++axis) {
      offset += at_[pack][axis] * static_cast<Index>(args_.operands[operand].strides[axis]);
    }
    return offset;
  }

  const Args& args_;
  Index at_[kPacks][kRank];
  bool inside_[kPacks];
};

// The body of a kernel. `Program::Run(share)` loads, computes and stores one thread's elements.
template <typename Program, typename Index, int kRank, int kLanes, int kPacks, bool kTiled,
          typename Args>
__device__ inline void Run(const Args& args) {
  Share<Args, Index, kRank, kLanes, kPacks> share(args);
  if constexpr (kTiled) {
    share.TakeTile();
  } else {
    share.TakeRuns();
  }
  Program::Run(share);
  // Only a lone axis may end in part of a pack.
  if constexpr (kRank == 1 && kLanes > 1) {
    const long index = args.packs * kLanes + threadIdx.x;
    if (blockIdx.x == 0 && index < args.columns) {
      Share<Args, Index, 1, 1, 1> leftover(args);
      leftover.TakeElement(static_cast<Index>(index));
      Program::Run(leftover);
    }
  }
}

#endif

}  // namespace tensord::cuda::map_kernel

#endif  // TENSORD_KERNELS_CUDA_NVRTC_MAP_KERNEL_H_
