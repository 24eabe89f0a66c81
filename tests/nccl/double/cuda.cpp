// The double's part of the CUDA runtime.
#include <algorithm>
#include <cstring>
#include <future>
#include <utility>

#include <sys/mman.h>

#include "nccl/double/machine.hpp"

using nccl_double::Call;
using nccl_double::current_device;
using nccl_double::Machine;
using nccl_double::Place;
using nccl_double::Work;

namespace {

// New memory is not zero.
constexpr std::byte garbage{0xA5};

cudaError_t status(bool in_order) { return in_order ? cudaSuccess : cudaErrorInvalidValue; }

thread_local cudaStreamCaptureMode capture_mode = cudaStreamCaptureModeGlobal;

// Every capture is of the global mode, which is PyTorch's default.
void note_if_unsafe_in_capture(Machine& machine, const std::string& call) {
  machine.require(capture_mode != cudaStreamCaptureModeGlobal ||
                      std::ranges::none_of(machine.streams, &CUstream_st::capturing),
                  call + " ruins a capture");
}

cudaError_t allocate(void** address, std::size_t size, int device) {
  const Call machine;
  note_if_unsafe_in_capture(*machine, "an allocation");
  const bool pinned = device < 0;
  *address = mmap(nullptr, size, pinned ? PROT_READ | PROT_WRITE : PROT_NONE,
                  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (*address == MAP_FAILED) return cudaErrorMemoryAllocation;
  auto& allocation = machine->allocations[static_cast<std::byte*>(*address)];
  allocation = {size, device, std::vector<std::byte>(pinned ? 0 : size)};
  std::memset(pinned ? *address : allocation.contents.data(), std::to_integer<int>(garbage), size);
  ++machine->counts.allocations;
  return cudaSuccess;
}

// The real calls that do this would hang behind a collective that lacks a rank.
bool drain_device(Machine& machine, const std::string& call) {
  const auto collective = [](const CUstream_st& /*stream*/, const Work& work) {
    return work.communicator != nullptr;
  };
  const auto any = [](const CUstream_st& /*stream*/, const Work& /*work*/) { return true; };
  if (!machine.require(!machine.any_work(current_device(), collective),
                       call + " blocks the host behind a collective"))
    return false;
  machine.block_until([&] { return !machine.any_work(current_device(), any); });
  return true;
}

// Nothing if the direction, the device or the bounds are wrong.
std::optional<Work> plan_copy(Machine& machine, void* target, const void* source, std::size_t size,
                              cudaMemcpyKind kind, int device, bool pageable_allowed) {
  const Place to = machine.locate(target, size);
  const Place from = machine.locate(source, size);
  const Place& on_device = kind == cudaMemcpyHostToDevice ? to : from;
  const Place& on_host = kind == cudaMemcpyHostToDevice ? from : to;
  const bool pageable = on_host.kind == Place::Kind::pageable;
  if (!machine.require(
          on_device.device == device && (pageable || on_host.kind == Place::Kind::pinned),
          "a copy has the wrong direction or device, or is out of bounds") ||
      !machine.require(pageable_allowed || !pageable,
                       "an asynchronous copy of pageable memory blocks the host"))
    return std::nullopt;
  const auto copy = [=] {
    std::memcpy(to.bytes, from.bytes, size);
    return true;
  };
  return Work{copy, {target, source}};
}

}  // namespace

// The parameters have clearer names than in the real header.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

const char* cudaGetErrorString(cudaError_t /*error*/) { return "an error of the test double"; }

cudaError_t cudaGetDeviceCount(int* count) {
  *count = nccl_double::devices;
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* device) {
  *device = current_device();
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  if (device < 0 || device >= nccl_double::devices) return cudaErrorInvalidDevice;
  current_device() = device;
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** address, std::size_t size) {
  return allocate(address, size, current_device());
}

cudaError_t cudaMallocHost(void** address, std::size_t size) { return allocate(address, size, -1); }

cudaError_t cudaFree(void* address) {
  const Call machine;
  const auto found = machine->allocations.find(static_cast<std::byte*>(address));
  if (!machine->require(found != machine->allocations.end(), "what is freed is not allocated"))
    return cudaErrorInvalidValue;
  const auto uses_it = [&](const Work& work) {
    return std::ranges::any_of(work.buffers, [&](const void* buffer) {
      return buffer >= address && buffer < found->first + found->second.size;
    });
  };
  if (!machine->require(std::ranges::none_of(machine->background, uses_it),
                        "memory is freed before the call that uses it has queued its work") ||
      !drain_device(*machine, "cudaFree"))
    return cudaErrorInvalidValue;
  munmap(address, found->second.size);
  machine->allocations.erase(found);
  return cudaSuccess;
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* address) {
  const Place place = Call()->locate(address, 1);
  attributes->device = place.device;
  attributes->type = cudaMemoryTypeUnregistered;
  if (place.kind == Place::Kind::pinned) attributes->type = cudaMemoryTypeHost;
  if (place.kind == Place::Kind::device) attributes->type = cudaMemoryTypeDevice;
  return cudaSuccess;
}

cudaError_t cudaMemcpy(void* target, const void* source, std::size_t size, cudaMemcpyKind kind) {
  const Call machine;
  const auto copy = plan_copy(*machine, target, source, size, kind, current_device(), true);
  return status(copy && drain_device(*machine, "cudaMemcpy") && copy->attempt());
}

cudaError_t cudaMemcpyAsync(void* target, const void* source, std::size_t size, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  const Call machine;
  const int device = machine->stream(stream).device;
  const auto copy = plan_copy(*machine, target, source, size, kind, device, false);
  return status(copy && machine->enqueue(stream, *copy));
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* argument) {
  const auto run = [=, running = std::shared_future<void>()]() mutable {
    if (!running.valid()) running = std::async(std::launch::async, function, argument);
    return running.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  };
  return status(Call()->enqueue(stream, {run}));
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  *stream = &Call()->streams.emplace_back(CUstream_st{current_device()});
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  const Call machine;
  machine->stream(stream).destroyed = true;
  return status(machine->require(stream->reserved_by == nullptr,
                                 "a stream is destroyed while a call on it is ncclInProgress"));
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  const Call machine;
  machine->tick();
  return machine->stream(stream).queue.empty() ? cudaSuccess : cudaErrorNotReady;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  const Call machine;
  const std::deque<Work>& queue = machine->stream(stream).queue;
  if (!machine->require(
          std::ranges::count(queue, nullptr, &Work::communicator) == std::ssize(queue),
          "cudaStreamSynchronize blocks the host behind a collective"))
    return cudaErrorInvalidValue;
  machine->block_until([&] { return queue.empty(); });
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  Call()->stream(stream).capturing = true;
  return status(mode == cudaStreamCaptureModeGlobal);
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  *graph = nullptr;
  return status(std::exchange(Call()->stream(stream).capturing, false));
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* capture) {
  *capture = Call()->stream(stream).capturing ? cudaStreamCaptureStatusActive
                                              : cudaStreamCaptureStatusNone;
  return cudaSuccess;
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  std::swap(*mode, capture_mode);
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  *event = &Call()->events.emplace_back(CUevent_st{current_device()});
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  const Call machine;
  return status(
      machine->require(!std::exchange(event->destroyed, true), "an event is destroyed twice"));
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  const Call machine;
  if (!machine->require(!event->destroyed && event->device == machine->stream(stream).device,
                        "an event is destroyed, or recorded on another device's stream"))
    return cudaErrorInvalidValue;
  event->happened = std::make_shared<bool>(false);
  return status(
      machine->enqueue(stream, {[happened = event->happened] { return *happened = true; }}));
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  const Call machine;
  machine->tick();
  machine->require(!event->destroyed, "an event is used after it was destroyed");
  note_if_unsafe_in_capture(*machine, "cudaEventQuery");
  return *event->happened ? cudaSuccess : cudaErrorNotReady;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
