#pragma once

#include <ATen/core/Tensor.h>

#include "rankwise/data/view.hpp"

namespace rankwise {

/// Tensors convert to View, whatever their strides and whether or not they require grad.
///
/// A CPU tensor is borrowed. One on a CUDA or XPU device is copied on the current stream, and
/// neither that nor recording it waits for the device. One on any other device is copied at once.
/// While a graph is being captured on the current stream, a tensor on its device is refused.
template <>
struct detail::ViewAdapter<at::Tensor> {
  static constexpr bool enabled = true;
  static View view(const at::Tensor& tensor);
};

/// For tests: makes CPU tensors take the path of device tensors, with copies that arrive only when
/// they are waited for. It applies to the whole process.
void defer_cpu_tensors(bool on);

/// Copies a view into a contiguous CPU tensor of the same dtype and shape.
///
/// In the other direction, a tensor converts to a View by itself. A CPU tensor is borrowed. A CUDA
/// or XPU tensor is copied on the current stream, without waiting for the device.
at::Tensor to_tensor(const View& view);

}  // namespace rankwise
