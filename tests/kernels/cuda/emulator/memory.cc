// The runtime's calls that allocate, copy and fill memory.

#include <algorithm>
#include <cstring>
#include <iterator>
#include <map>

#include "tests/kernels/cuda/emulator/state.h"

// NOLINTNEXTLINE(google-build-using-namespace): CUDA's functions are global.
using namespace tensord::cuda::emulator;

// It has no gaps: it reserves what its blocks take, and keeps that until it is trimmed.
struct CUmemPoolHandle_st : Object {
  Device* device = nullptr;
  int64_t used = 0;
  int64_t reserved = 0;
  // Freed, but not yet as far as the host has seen.
  std::shared_ptr<std::atomic<int64_t>> being_freed = std::make_shared<std::atomic<int64_t>>();
};

namespace {

struct Allocation : Object {
  // Null unless it came from one.
  cudaMemPool_t pool = nullptr;
  // Only of pinned memory.
  std::vector<std::byte> host;
};

// Guards the pools too.
std::mutex allocations_mutex;

std::map<const std::byte*, Allocation>& Allocations() {
  static auto* const kAllocations = new std::map<const std::byte*, Allocation>;
  return *kAllocations;
}

int64_t FreeBytes(const Device& device) {
  return device.memory.capacity() - device.taken_bytes - device.occupied_bytes;
}

cudaError_t Allocate(Device& device, cudaMemPool_t pool, size_t size, void** data) {
  const std::scoped_lock lock(allocations_mutex);
  const auto bytes = static_cast<int64_t>(size);
  const int64_t fresh =
      pool == nullptr ? bytes : std::max<int64_t>(pool->used + bytes - pool->reserved, 0);
  std::byte* block =
      fresh > FreeBytes(device) ? nullptr : device.memory.Allocate(bytes, pool == nullptr);
  if (block == nullptr) return cudaErrorMemoryAllocation;
  device.taken_bytes += fresh;
  if (pool != nullptr) {
    pool->used += bytes;
    pool->reserved += fresh;
  }
  Allocations()[block].pool = pool;
  *data = block;
  return cudaSuccess;
}

auto Forget(void* data) {
  auto node = Allocations().extract(static_cast<std::byte*>(data));
  Require(!node.empty(), "what is freed was not allocated");
  return node;
}

bool IsPinned(const void* data, size_t bytes) {
  const std::scoped_lock lock(allocations_mutex);
  const auto next = Allocations().upper_bound(static_cast<const std::byte*>(data));
  if (next == Allocations().begin()) return false;
  const auto& [start, allocation] = *std::prev(next);
  return static_cast<const std::byte*>(data) + bytes <= start + allocation.host.size();
}

void RequireOnDevice(const Device& device, const void* data, size_t bytes) {
  Require(device.memory.Holds(data, static_cast<int64_t>(bytes)),
          "the range is not within one block of the device that is ready for use");
}

// Its memory must be valid both now and when it runs, unless the device has failed by then.
cudaError_t Enqueue(cudaStream_t stream, const std::function<void()>& check,
                    const std::function<void()>& effect) {
  check();
  stream->queue->Push(Queue::Kind::kCopy, [=, device = stream->device] {
    if (device->sticky_error != cudaSuccess) return;
    check();
    device->memory.Access(effect);
  });
  return cudaSuccess;
}

}  // namespace

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  return CallOn(__func__, CurrentDevice(), [&] {
    *free = FreeBytes(*CurrentDevice());
    *total = CurrentDevice()->memory.capacity();
    return cudaSuccess;
  });
}

cudaError_t cudaMalloc(void** data, size_t bytes) {
  return CallOn(__func__, CurrentDevice(),
                [&] { return Allocate(*CurrentDevice(), nullptr, bytes, data); });
}

// Each call that releases something does so even when it fails, so that the census stays exact.
cudaError_t cudaFree(void* data) {
  {
    const std::scoped_lock lock(allocations_mutex);
    Forget(data);
    CurrentDevice()->taken_bytes -= CurrentDevice()->memory.Free(data);
  }
  return CallOn(__func__, CurrentDevice(), [] { return cudaSuccess; });
}

cudaError_t cudaHostAlloc(void** data, size_t bytes, unsigned /*flags*/) {
  return CallOn(__func__, CurrentDevice(), [&] {
    std::vector<std::byte> host(bytes, std::byte{0xCD});
    *data = host.data();
    const std::scoped_lock lock(allocations_mutex);
    Allocations()[static_cast<std::byte*>(*data)].host = std::move(host);
    return cudaSuccess;
  });
}

cudaError_t cudaFreeHost(void* data) {
  {
    const std::scoped_lock lock(allocations_mutex);
    Require(!Forget(data).mapped().host.empty(), "what is freed is not pinned");
  }
  return CallOn(__func__, CurrentDevice(), [] { return cudaSuccess; });
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* properties) {
  return CallOn(__func__, FindDevice(properties->location.id), [&] {
    Require(properties->allocType == cudaMemAllocationTypePinned &&
                properties->location.type == cudaMemLocationTypeDevice &&
                properties->handleTypes == cudaMemHandleTypeNone,
            "the properties are not those of a device's pool");
    *pool = new CUmemPoolHandle_st;
    (*pool)->device = CurrentDevice();
    return cudaSuccess;
  });
}

cudaError_t cudaMemPoolDestroy(cudaMemPool_t pool) {
  Device* device = pool->device;
  Require(pool->used == 0, "the pool still has blocks");
  device->taken_bytes -= pool->reserved;
  delete pool;
  return CallOn(__func__, device, [] { return cudaSuccess; });
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, cudaMemPoolAttr attribute,
                                    void* /*value*/) {
  return CallOn(__func__, pool->device, [&] {
    return attribute == cudaMemPoolAttrReleaseThreshold ? cudaSuccess : cudaErrorInvalidValue;
  });
}

cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t pool, cudaMemPoolAttr attribute, void* value) {
  return CallOn(__func__, pool->device, [&] {
    if (attribute != cudaMemPoolAttrReservedMemCurrent) return cudaErrorInvalidValue;
    const std::scoped_lock lock(allocations_mutex);
    *static_cast<uint64_t*>(value) = pool->reserved;
    return cudaSuccess;
  });
}

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, size_t kept) {
  return CallOn(__func__, pool->device, [&] {
    const std::scoped_lock lock(allocations_mutex);
    const int64_t needed = std::max(pool->used + *pool->being_freed, static_cast<int64_t>(kept));
    const int64_t released = std::max<int64_t>(pool->reserved - needed, 0);
    pool->reserved -= released;
    pool->device->taken_bytes -= released;
    return cudaSuccess;
  });
}

cudaError_t cudaMallocFromPoolAsync(void** data, size_t bytes, cudaMemPool_t pool,
                                    cudaStream_t stream) {
  return CallOn(__func__, stream->device, [&] {
    Require(pool->device == stream->device, "the pool belongs to another device");
    const cudaError_t error = Allocate(*pool->device, pool, bytes, data);
    if (error != cudaSuccess) return error;
    stream->queue->Push(Queue::Kind::kOther, [device = pool->device, block = *data] {
      device->memory.MarkReady(block);
    });
    return cudaSuccess;
  });
}

cudaError_t cudaFreeAsync(void* data, cudaStream_t stream) {
  // What is already in this stream may use the block.
  stream->queue->RunEffects();
  std::unique_lock lock(allocations_mutex);
  cudaMemPool_t pool = Forget(data).mapped().pool;
  Require(pool != nullptr && pool->device == stream->device, "the block is of another device");
  const int64_t bytes = pool->device->memory.Free(data);
  pool->used -= bytes;
  *pool->being_freed += bytes;
  lock.unlock();
  stream->queue->Push(Queue::Kind::kOther, [bytes, left = pool->being_freed] { *left -= bytes; });
  return CallOn(__func__, stream->device, [] { return cudaSuccess; });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  const Device* device = stream->device;
  const auto check = [=] {
    Require(kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToHost, "not emulated");
    const bool upward = kind == cudaMemcpyHostToDevice;
    RequireOnDevice(*device, upward ? to : from, bytes);
    Require(IsPinned(upward ? from : to, bytes), "a copy of pageable memory would block the host");
  };
  return CallOn(__func__, device,
                [&] { return Enqueue(stream, check, [=] { std::memcpy(to, from, bytes); }); });
}

cudaError_t cudaMemsetAsync(void* data, int value, size_t bytes, cudaStream_t stream) {
  const Device* device = stream->device;
  return CallOn(__func__, device, [&] {
    return Enqueue(
        stream, [=] { RequireOnDevice(*device, data, bytes); },
        [=] { std::memset(data, value, bytes); });
  });
}
