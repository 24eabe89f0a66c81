#pragma once

#include <cuda_runtime_api.h>

namespace rankwise::detail {

/// Raises a TransportError unless the call succeeded.
void check_cuda(cudaError_t status, const char* call);
/// Raises a TransportError that names the fix if there is no driver or no GPU.
int current_device();

/// Raises an InputError if a graph is being captured on the stream.
void require_uncaptured(cudaStream_t stream);

cudaEvent_t new_event();
/// It never waits, and does no harm to a capture.
bool has_happened(cudaEvent_t event);

}  // namespace rankwise::detail
