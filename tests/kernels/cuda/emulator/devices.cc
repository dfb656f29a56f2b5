// The runtime's calls about errors, devices, streams and events.

#include <cstdio>
#include <utility>

#include "tests/kernels/cuda/emulator/state.h"

// NOLINTNEXTLINE(google-build-using-namespace): CUDA's functions are global.
using namespace tensord::cuda::emulator;

struct CUevent_st : Object {
  Device* device = nullptr;
  unsigned flags = 0;
  // Null until it is recorded.
  std::shared_ptr<Queue> queue;
  int64_t position = 0;
  bool queried = false;
};

namespace {

// An error of the work itself shows when the host waits.
cudaError_t Finish(Queue& queue, int64_t position, const Device& device) {
  queue.RunUntil(position);
  return device.sticky_error;
}

}  // namespace

cudaError_t cudaGetLastError() {
  const cudaError_t last = std::exchange(LastError(), cudaSuccess);
  const Device* device = CurrentDevice();
  return last == cudaSuccess && device != nullptr ? device->sticky_error.load() : last;
}

const char* cudaGetErrorName(cudaError_t error) {
  switch (error) {
    case cudaErrorMemoryAllocation:
      return "cudaErrorMemoryAllocation";
    case cudaErrorDevicesUnavailable:
      return "cudaErrorDevicesUnavailable";
    case cudaErrorIllegalAddress:
      return "cudaErrorIllegalAddress";
    case cudaErrorLaunchOutOfResources:
      return "cudaErrorLaunchOutOfResources";
    default:
      return "cudaErrorUnknown";
  }
}

const char* cudaGetErrorString(cudaError_t /*error*/) { return "an emulated error"; }

cudaError_t cudaDriverGetVersion(int* version) {
  *version = Injected(__func__) != 0 ? 12040 : CUDART_VERSION;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  return Call(__func__, nullptr, [&] {
    *count = static_cast<int>(TheWorld().devices.size());
    return *count == 0 ? cudaErrorNoDevice : cudaSuccess;
  });
}

cudaError_t cudaSetDevice(int ordinal) {
  return Call(__func__, nullptr, [&] {
    Device* device = FindDevice(ordinal);
    Require(device != nullptr, "no such device");
    if (device->model.taken) return cudaErrorDevicesUnavailable;
    CurrentDevice() = device;
    return cudaSuccess;
  });
}

// Those of an H100, but for a number of multiprocessors that small tensors can fill.
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int ordinal) {
  return Call(__func__, nullptr, [&] {
    const Device& device = *FindDevice(ordinal);
    *properties = {};
    std::snprintf(properties->name, sizeof(properties->name), "Emulated GPU");
    properties->major = device.model.sm / 10;
    properties->minor = device.model.sm % 10;
    properties->totalGlobalMem = device.memory.capacity();
    properties->multiProcessorCount = 3;
    properties->maxThreadsPerMultiProcessor = 2048;
    properties->memoryPoolsSupported = 1;
    return cudaSuccess;
  });
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int /*ordinal*/) {
  return Call(__func__, nullptr, [&] {
    switch (attribute) {
      case cudaDevAttrClockRate:
        return *value = 1'980'000, cudaSuccess;
      case cudaDevAttrMemoryClockRate:
        return *value = 2'619'000, cudaSuccess;
      case cudaDevAttrGlobalMemoryBusWidth:
        return *value = 5120, cudaSuccess;
      case cudaDevAttrSingleToDoublePrecisionPerfRatio:
        return *value = 2, cudaSuccess;
      default:
        return cudaErrorInvalidValue;
    }
  });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return CallOn(__func__, CurrentDevice(), [&] {
    Require(flags == cudaStreamNonBlocking, "the stream would wait for the default one");
    *stream = new CUstream_st;
    (*stream)->device = CurrentDevice();
    (*stream)->queue = std::make_shared<Queue>();
    UpdateCensus([](Census& census) { ++census.streams; });
    return cudaSuccess;
  });
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  const std::unique_ptr<CUstream_st> owned(stream);
  UpdateCensus([](Census& census) { --census.streams; });
  stream->queue->RunUntil(stream->queue->end());
  return CallOn(__func__, stream->device, [] { return cudaSuccess; });
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  return Call(__func__, stream->device, [&] {
    return stream->queue->done() == stream->queue->end() ? cudaSuccess : cudaErrorNotReady;
  });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  // A device that has failed runs nothing later, so nothing may stay in the queue.
  if (stream->device->sticky_error != cudaSuccess) stream->queue->RunUntil(stream->queue->end());
  return Call(__func__, stream->device,
              [&] { return Finish(*stream->queue, stream->queue->end(), *stream->device); });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return CallOn(__func__, CurrentDevice(), [&] {
    *event = new CUevent_st;
    (*event)->device = CurrentDevice();
    (*event)->flags = flags;
    return cudaSuccess;
  });
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  const std::unique_ptr<CUevent_st> owned(event);
  return CallOn(__func__, event->device, [] { return cudaSuccess; });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return CallOn(__func__, stream->device, [&] {
    Require(event->device == stream->device, "the event belongs to another device");
    event->queue = stream->queue;
    event->position = stream->queue->end();
    event->queried = false;
    return cudaSuccess;
  });
}

// Work finishes at the second query.
cudaError_t cudaEventQuery(cudaEvent_t event) {
  return Call(__func__, event->device, [&] {
    if (event->queue == nullptr || event->queue->done() >= event->position) return cudaSuccess;
    if (!std::exchange(event->queried, true)) return cudaErrorNotReady;
    return Finish(*event->queue, event->position, *event->device);
  });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return Call(__func__, event->device, [&] {
    Require((event->flags & cudaEventBlockingSync) != 0, "the wait would burn a core");
    if (event->queue == nullptr) return cudaSuccess;
    return Finish(*event->queue, event->position, *event->device);
  });
}
