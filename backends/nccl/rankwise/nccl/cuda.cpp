#include "rankwise/nccl/cuda.hpp"

#include "rankwise/backends/capture.hpp"
#include "rankwise/base/error.hpp"
#include "rankwise/base/text.hpp"

namespace rankwise::detail {

void check_cuda(cudaError_t status, const char* call) {
  if (status == cudaSuccess) return;
  throw TransportError(ErrorCode::transport_failed,
                       concat(call, " says: ", cudaGetErrorString(status),
                              ". The cause may be earlier work on the device."));
}

int current_device() {
  int count = 0;  // It is left unwritten when there is no driver.
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status != cudaSuccess || count == 0) {
    throw TransportError(
        ErrorCode::transport_failed,
        concat("NCCL needs a GPU, and CUDA finds none: ", cudaGetErrorString(status),
               ". Install the NVIDIA driver and check CUDA_VISIBLE_DEVICES, or use the MPI or "
               "LibTorch backend."));
  }
  int device = 0;
  check_cuda(cudaGetDevice(&device), "cudaGetDevice");
  return device;
}

void require_uncaptured(cudaStream_t stream) {
  cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
  const cudaError_t status = cudaStreamIsCapturing(stream, &capture);
  // The error is for the legacy stream, which would have to wait for one that is captured.
  if (capture != cudaStreamCaptureStatusNone || status == cudaErrorStreamCaptureImplicit)
    refuse_capture();
  check_cuda(status, "cudaStreamIsCapturing");
}

cudaEvent_t new_event() {
  cudaEvent_t event = nullptr;
  check_cuda(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "cudaEventCreate");
  return event;
}

bool has_happened(cudaEvent_t event) {
  // In any other mode, a query ruins a capture on whichever stream. Our events are never part of
  // one.
  cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
  check_cuda(cudaThreadExchangeStreamCaptureMode(&mode), "cudaThreadExchangeStreamCaptureMode");
  const cudaError_t status = cudaEventQuery(event);
  check_cuda(cudaThreadExchangeStreamCaptureMode(&mode), "cudaThreadExchangeStreamCaptureMode");
  if (status != cudaErrorNotReady) check_cuda(status, "cudaEventQuery");
  return status == cudaSuccess;
}

}  // namespace rankwise::detail
