#ifndef TENSORD_KERNELS_CUDA_SYSTEM_H_
#define TENSORD_KERNELS_CUDA_SYSTEM_H_

// How kernels are launched. Under nvcc they run on the GPU. Under a host compiler they run at once,
// thread by thread, in an order that keeps changing, so that a race shows in the tests. A kernel is
// the same text for both.

#include <cstdint>
#include <cstring>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"
#include "kernels/core/error.h"
#include "kernels/core/formulas/arithmetic.h"
#include "kernels/cuda/kernels.h"

// TENSORD_UNROLL goes before a loop over an array that must stay in registers.
#ifdef __CUDACC__
#define TENSORD_DEVICE __device__ __forceinline__
#define TENSORD_OUT_OF_LINE __device__ __noinline__
#define TENSORD_UNROLL _Pragma("unroll")
#define TENSORD_NO_UNROLL _Pragma("unroll 1")
#else
#define TENSORD_DEVICE inline
#define TENSORD_OUT_OF_LINE
#define TENSORD_UNROLL
#define TENSORD_NO_UNROLL
#endif

namespace tensord::cuda {

// In every block.
inline constexpr int kThreads = 256;
inline constexpr int kLanes = 32;
inline constexpr int kWarps = kThreads / kLanes;

// By value, since device code cannot refer to the host's constants.
template <typename T>
TENSORD_HOST_DEVICE constexpr T Min(T a, std::type_identity_t<T> b) {
  return b < a ? b : a;
}
template <typename T>
TENSORD_HOST_DEVICE constexpr T Max(T a, std::type_identity_t<T> b) {
  return a < b ? b : a;
}

// Enough blocks to fill the device, for kernels in which each loops over some of the `tiles`.
inline int64_t ResidentBlocks(const Context& context, int64_t tiles) {
  return Min(tiles, int64_t{8} * context.multiprocessors);
}

#ifdef __CUDACC__

// clang-format off
TENSORD_DEVICE int PopCount(uint32_t bits) { return __popc(bits); }
TENSORD_DEVICE int LowestBit(uint32_t bits) { return __ffs(static_cast<int>(bits)) - 1; }
TENSORD_DEVICE uint32_t AtomicAdd(uint32_t* p, uint32_t x) { return atomicAdd(p, x); }
TENSORD_DEVICE void AtomicAdd(int64_t* p, int64_t x) { atomicAdd(reinterpret_cast<unsigned long long*>(p), static_cast<unsigned long long>(x)); }
TENSORD_DEVICE void AtomicMin(int64_t* p, int64_t x) { atomicMin(reinterpret_cast<long long*>(p), static_cast<long long>(x)); }
TENSORD_DEVICE void AtomicMax(int64_t* p, int64_t x) { atomicMax(reinterpret_cast<long long*>(p), static_cast<long long>(x)); }
TENSORD_DEVICE void AtomicMax(uint32_t* p, uint32_t x) { atomicMax(p, x); }
TENSORD_DEVICE void AtomicStore(uint32_t* p, uint32_t x) { atomicExch(p, x); }
// clang-format on

template <typename T>
struct PerThread {
  TENSORD_DEVICE T& operator[](int /*thread*/) { return value; }
  TENSORD_DEVICE const T& operator[](int /*thread*/) const { return value; }
  T value;
};

struct Warp {
  template <typename Phase>
  TENSORD_DEVICE void Each(const Phase& phase) const {
    __syncwarp();
    phase(static_cast<int>(threadIdx.x));
    __syncwarp();
  }
  template <typename Predicate>
  TENSORD_DEVICE uint32_t Ballot(const Predicate& predicate) const {
    return __ballot_sync(0xFFFFFFFFU, predicate(static_cast<int>(threadIdx.x)));
  }
  template <typename Phase>
  TENSORD_DEVICE void EachAlone(const Phase& phase) const {
    phase(static_cast<int>(threadIdx.x));
  }
  int index;
};

struct Block {
  template <typename Phase>
  TENSORD_DEVICE void Each(const Phase& phase) const {
    __syncthreads();
    phase(static_cast<int>(threadIdx.x));
    __syncthreads();
  }
  template <typename Phase>
  TENSORD_DEVICE void EachWarp(const Phase& phase) const {
    Each([&](int thread) { phase(Warp{thread / kLanes}); });
  }
  int64_t index;
  int64_t count;
};

template <typename Kernel>
__global__ void __launch_bounds__(kThreads)
    BlockKernel(const int64_t blocks, const __grid_constant__ Kernel kernel) {
  __shared__ typename Kernel::Shared shared;
  for (int64_t i = blockIdx.x; i < blocks; i += gridDim.x) kernel(Block{i, blocks}, shared);
}

template <typename Functor>
__global__ void __launch_bounds__(kThreads)
    ElementKernel(const int64_t count, const __grid_constant__ Functor functor) {
  const int64_t step = int64_t{gridDim.x} * kThreads;
  for (int64_t i = int64_t{blockIdx.x} * kThreads + threadIdx.x; i < count; i += step) functor(i);
}

inline unsigned GridOf(int64_t blocks) { return static_cast<unsigned>(Min(blocks, 0x7FFFFFFF)); }

// Nothing may follow a launch that failed: it would take dirty scratch for addresses. The error
// stays for the back end to read.
inline absl::Status LaunchStatus(cudaError_t error = cudaPeekAtLastError()) {
  if (error == cudaSuccess) return absl::OkStatus();
  return Error(Reason::kDeviceError, "a kernel could not start: ", cudaGetErrorString(error));
}

template <typename Kernel>
absl::Status StartBlocks(const Context& context, int64_t blocks, const Kernel& kernel) {
  BlockKernel<<<GridOf(blocks), kThreads, 0, context.stream>>>(blocks, kernel);
  return LaunchStatus();
}

template <typename Functor>
absl::Status StartElements(const Context& context, int64_t count, const Functor& functor) {
  ElementKernel<<<GridOf(CeilDiv(count, kThreads)), kThreads, 0, context.stream>>>(count, functor);
  return LaunchStatus();
}

#else

inline int PopCount(uint32_t bits) { return __builtin_popcount(bits); }
inline int LowestBit(uint32_t bits) { return __builtin_ctz(bits); }
inline uint32_t AtomicAdd(uint32_t* p, uint32_t x) { return std::exchange(*p, *p + x); }
inline void AtomicAdd(int64_t* p, int64_t x) { *p = formulas::Add()(*p, x); }
inline void AtomicMin(int64_t* p, int64_t x) { *p = Min(*p, x); }
inline void AtomicMax(int64_t* p, int64_t x) { *p = Max(*p, x); }
inline void AtomicMax(uint32_t* p, uint32_t x) { *p = Max(*p, x); }
inline void AtomicStore(uint32_t* p, uint32_t x) { *p = x; }

// Visits each number below `count` once, in another order each time.
template <typename Visitor>
void Scramble(int64_t count, const Visitor& visit) {
  static thread_local uint64_t state = 1;
  state = state * 6364136223846793005U + 1442695040888963407U;
  const uint64_t step = (state >> 20U) | 1U;
  uint64_t mask = 0;
  while (mask + 1 < static_cast<uint64_t>(count)) mask = 2 * mask + 1;
  for (uint64_t i = 0, at = state >> 40U; i <= mask; ++i, at += step) {
    if (static_cast<int64_t>(at & mask) < count) visit(static_cast<int64_t>(at & mask));
  }
}

// What each thread keeps from one phase to the next. A thread may touch only its own.
template <typename T>
struct PerThread {
  T& operator[](int thread) { return values[thread]; }
  const T& operator[](int thread) const { return values[thread]; }
  T values[kThreads];
};

// Like Block, for the threads of one warp, which keep their numbers in the block.
struct Warp {
  template <typename Phase>
  void Each(const Phase& phase) const {
    Scramble(kLanes, [&](int64_t lane) { phase(index * kLanes + static_cast<int>(lane)); });
  }
  // Bit i is `predicate(thread)` in lane i. It must not read what other threads write.
  template <typename Predicate>
  uint32_t Ballot(const Predicate& predicate) const {
    uint32_t bits = 0;
    for (int lane = 0; lane < kLanes; ++lane) {
      bits |= (predicate(index * kLanes + lane) ? 1U : 0U) << lane;
    }
    return bits;
  }
  // A phase without barriers, so no other thread of the warp may use what it writes.
  template <typename Phase>
  void EachAlone(const Phase& phase) const {
    Each(phase);
  }
  int index;
};

// A kernel is a series of phases. All threads run the code between phases alike: it may read
// memory and set its own variables, and phases may read those. Only phases may write memory.
struct Block {
  // Calls `phase(thread)` in each thread, with a barrier before and after.
  template <typename Phase>
  void Each(const Phase& phase) const {
    Scramble(kThreads, [&](int64_t thread) { phase(static_cast<int>(thread)); });
  }
  // The same for `phase(warp)`, which in turn is a series of the warp's phases.
  template <typename Phase>
  void EachWarp(const Phase& phase) const {
    Scramble(kWarps, [&](int64_t warp) { phase(Warp{static_cast<int>(warp)}); });
  }
  int64_t index;
  int64_t count;
};

// Defined by the tests' emulator, which lets nothing but `kernel` touch the device's memory.
absl::Status EmulateLaunch(const Context& context, absl::FunctionRef<void()> kernel);

template <typename Kernel>
absl::Status StartBlocks(const Context& context, int64_t blocks, const Kernel& kernel) {
  const auto run_block = [&](int64_t index) {
    typename Kernel::Shared shared;
    std::memset(static_cast<void*>(&shared), 0xA5, sizeof(shared));
    kernel(Block{index, blocks}, shared);
  };
  return EmulateLaunch(context, [&] { Scramble(blocks, run_block); });
}

template <typename Functor>
absl::Status StartElements(const Context& context, int64_t count, const Functor& functor) {
  const auto run_block = [&](int64_t block) {
    const int64_t first = block * kThreads;
    Scramble(Min(count - first, kThreads), [&](int64_t i) { functor(first + i); });
  };
  return EmulateLaunch(context, [&] { Scramble(CeilDiv(count, kThreads), run_block); });
}

#endif

// A kernel's arguments, with the count before them, must fit 4 KiB.
template <typename T>
concept KernelArgument = std::is_trivially_copyable_v<T> && sizeof(T) <= 4096 - 16;

// Enqueues `functor(i)` for each i below `count`, unless the call is cancelled.
template <KernelArgument Functor>
absl::Status ForEach(const Context& context, int64_t count, const Functor& functor) {
  if (context.cancellation.cancelled()) return CallCancelled();
  return count == 0 ? absl::OkStatus() : StartElements(context, count, functor);
}

// The same for `kernel(block, shared)`. Each block has a dirty `Kernel::Shared` of its own.
template <KernelArgument Kernel>
absl::Status ForEachBlock(const Context& context, int64_t blocks, const Kernel& kernel) {
  static_assert(sizeof(typename Kernel::Shared) <= 48 << 10);
  if (context.cancellation.cancelled()) return CallCancelled();
  return blocks == 0 ? absl::OkStatus() : StartBlocks(context, blocks, kernel);
}

// Arrays from the workspace. They serve all that is enqueued while this lives.
class Scratch {
 public:
  explicit Scratch(const Context& context) : workspace_(context.workspace) {}

  // What `New` takes from the workspace.
  template <typename T>
  static int64_t Bytes(int64_t count) {
    return Workspace::Padded(SaturatingMul(count, sizeof(T)));
  }

  template <typename T>
  absl::StatusOr<T*> New(int64_t count) {
    ABSL_ASSIGN_OR_RETURN(blocks_.emplace_back(), workspace_.Allocate(count * sizeof(T)));
    return reinterpret_cast<T*>(blocks_.back()->data());
  }

 private:
  Workspace& workspace_;
  std::vector<std::shared_ptr<Buffer>> blocks_;
};

}  // namespace tensord::cuda

#endif  // TENSORD_KERNELS_CUDA_SYSTEM_H_
