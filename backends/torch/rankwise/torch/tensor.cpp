#include "rankwise/torch/tensor.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <memory>
#include <span>

#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>
#include <c10/core/Event.h>
#include <c10/core/InferenceMode.h>
#include <c10/core/impl/VirtualGuardImpl.h>
// Only a CUDA build of LibTorch has the first.
#if __has_include(<c10/cuda/impl/cuda_cmake_macros.h>) && __has_include(<cuda_runtime_api.h>)
#include <c10/cuda/CUDAGraphsC10Utils.h>
#define RANKWISE_TORCH_HAS_CUDA
#endif

#include "rankwise/backends/capture.hpp"
#include "rankwise/backends/on_worker.hpp"
#include "rankwise/backends/polling.hpp"
#include "rankwise/base/error.hpp"
#include "rankwise/base/text.hpp"

namespace rankwise {
namespace {

using detail::concat;

// In the order of DType.
constexpr std::array<at::ScalarType, 13> scalar_types{
    at::kBool,   at::kChar,   at::kShort, at::kInt,      at::kLong,  at::kByte,  at::kUInt16,
    at::kUInt32, at::kUInt64, at::kHalf,  at::kBFloat16, at::kFloat, at::kDouble};

DType dtype_of(const at::Tensor& tensor) {
  const auto* const found = std::ranges::find(scalar_types, tensor.scalar_type());
  if (found != scalar_types.end()) return static_cast<DType>(found - scalar_types.begin());
  throw InputError(
      ErrorCode::invalid_dtype,
      concat("A tensor has dtype ", c10::toString(tensor.scalar_type()),
             ". Convert it to bool, an integer type or a real float of 16 bits or more."));
}

void require_dense(const at::Tensor& tensor) {
  const char* problem = nullptr;
  if (!tensor.defined()) {
    problem = "undefined. Pass one that holds values";
  } else if (tensor.is_meta()) {
    problem = "on the meta device. Pass one that holds values";
  } else if (tensor.is_nested()) {
    problem = "nested. Pass its unbind() as rows";
  } else if (tensor.layout() != at::kStrided) {
    problem = "not dense. Pass its to_dense()";
  }
  if (problem != nullptr)
    throw InputError(ErrorCode::invalid_argument, concat("A tensor is ", problem, "."));
}

Shape shape_of(at::IntArrayRef numbers) { return Shape(std::span(numbers.data(), numbers.size())); }

std::atomic<bool> deferring_cpu_tensors = false;

// A template, since LibTorch 2.10 and 2.11 have no Stream::is_capturing.
bool is_captured(const auto& stream) {
  if constexpr (requires { stream.is_capturing(); }) return stream.is_capturing();
#ifdef RANKWISE_TORCH_HAS_CUDA
  if (stream.device_type() == at::kCUDA)
    return c10::cuda::currentStreamCaptureStatusMayInitCtx() != c10::cuda::CaptureStatus::None;
#endif
  return false;
}

c10::Stream current_stream(c10::Device device) {
  return c10::impl::VirtualGuardImpl(device.type()).getStream(device);
}

void require_no_capture(c10::Device device) {
  if (is_captured(current_stream(device))) detail::refuse_capture();
}

// The stream orders the copy after the tensor's producers and before any later change to it.
class DeviceCopy final : public Transfer {
 public:
  explicit DeviceCopy(const at::Tensor& tensor)
      : host_(at::empty(tensor.sizes(), at::dtype(tensor.scalar_type()).pinned_memory(true))),
        device_(tensor.device()),
        copied_(device_.type()) {
    host_.copy_(tensor, /*non_blocking=*/true);
    copied_.record(current_stream(device_));
  }

  const at::Tensor& host() const { return host_; }
  bool ready() override {
    if (ready_) return true;
    if (detail::on_worker) {
      // It captures nothing, and would otherwise make a context on device 0.
      c10::impl::VirtualGuardImpl(device_.type()).setDevice(device_);
    } else {
      require_no_capture(device_);
    }
    return ready_ = copied_.query();
  }
  // Not synchronize(), which would wait for ever behind a stuck collective.
  bool wait(std::chrono::milliseconds timeout) override {
    return detail::poll_until(detail::Clock::now() + timeout, [this] { return ready(); });
  }

 private:
  at::Tensor host_;
  c10::Device device_;
  c10::Event copied_;
  std::atomic<bool> ready_ = false;
};

// As late as a device can be: whoever reads before waiting finds zeros.
class DeferredCpuCopy final : public Transfer {
 public:
  explicit DeferredCpuCopy(const at::Tensor& tensor)
      : snapshot_(tensor.clone()), host_(at::empty(tensor.sizes(), tensor.options()).zero_()) {}

  const at::Tensor& host() const { return host_; }
  bool ready() override {
    if (snapshot_.defined()) require_no_capture(at::kCPU);
    return !snapshot_.defined();
  }
  bool wait(std::chrono::milliseconds /*timeout*/) override {
    const c10::InferenceMode mode(host_.is_inference());  // As when it was recorded.
    if (!ready()) host_.copy_(std::exchange(snapshot_, {}));
    return true;
  }

 private:
  at::Tensor snapshot_;
  at::Tensor host_;
};

template <class Copy>
View start_copy(const at::Tensor& tensor, DType dtype) {
  require_no_capture(tensor.device());
  const auto copy = std::make_shared<Copy>(tensor);
  return View::arriving(copy->host().const_data_ptr(), dtype, shape_of(tensor.sizes()), copy);
}

}  // namespace

View detail::ViewAdapter<at::Tensor>::view(const at::Tensor& tensor) {
  require_dense(tensor);
  const DType dtype = dtype_of(tensor);
  // A lazily negated view, such as z.conj().imag, has the wrong sign in memory.
  const at::Tensor values = tensor.detach().resolve_neg();
  if (values.is_cuda() || values.is_xpu()) return start_copy<DeviceCopy>(values, dtype);
  if (deferring_cpu_tensors) return start_copy<DeferredCpuCopy>(values.cpu(), dtype);

  const auto host = std::make_shared<at::Tensor>(values.cpu());
  return View(host->const_data_ptr(), dtype, shape_of(host->sizes()), shape_of(host->strides()),
              host);
}

void defer_cpu_tensors(bool on) { deferring_cpu_tensors = on; }

at::Tensor to_tensor(const View& view) {
  at::Tensor tensor = at::empty(at::IntArrayRef(view.shape().begin(), view.shape().size()),
                                at::dtype(scalar_types.at(static_cast<std::size_t>(view.dtype()))));
  view.copy_to(tensor.mutable_data_ptr());
  return tensor;
}

}  // namespace rankwise
