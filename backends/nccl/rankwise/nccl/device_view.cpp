#include <atomic>
#include <memory>

#include "rankwise/backends/on_worker.hpp"
#include "rankwise/backends/polling.hpp"
#include "rankwise/base/text.hpp"
#include "rankwise/nccl.hpp"
#include "rankwise/nccl/cuda.hpp"
#include "rankwise/nccl/staging.hpp"

namespace rankwise {
namespace {

using detail::check_cuda;
using detail::Staging;

class DeviceCopy final : public Transfer {
 public:
  DeviceCopy(const void* data, std::size_t bytes, cudaStream_t stream)
      : staging_(bytes, Staging::Sides::host) {
    check_cuda(cudaMemcpyAsync(staging_.host(), data, bytes, cudaMemcpyDeviceToHost, stream),
               "cudaMemcpyAsync");
    staging_.use_until_done(stream);
  }

  const void* host() const { return staging_.host(); }
  bool ready() override {
    if (ready_) return true;
    // It would otherwise make a context on device 0.
    if (detail::on_worker) check_cuda(cudaSetDevice(gpu_), "cudaSetDevice");
    return ready_ = staging_.idle();
  }
  bool wait(std::chrono::milliseconds timeout) override {
    return detail::poll_until(detail::Clock::now() + timeout, [this] { return ready(); });
  }

 private:
  Staging staging_;
  int gpu_ = detail::current_device();
  std::atomic<bool> ready_ = false;
};

void require_on_current_device(const void* data) {
  const int current = detail::current_device();
  cudaPointerAttributes memory{};
  check_cuda(cudaPointerGetAttributes(&memory, data), "cudaPointerGetAttributes");
  const bool on_a_device = memory.type == cudaMemoryTypeDevice;
  if (memory.type == cudaMemoryTypeManaged || (on_a_device && memory.device == current)) return;
  throw InputError(ErrorCode::invalid_argument,
                   on_a_device ? detail::concat("The array is on device ", memory.device,
                                                ", and the current one is ", current,
                                                ". Call cudaSetDevice first.")
                               : "The array is not on a device. Pass host memory as a View.");
}

}  // namespace

View device_view(const void* data, DType dtype, const Shape& shape, cudaStream_t stream) {
  View unread(data, dtype, shape);  // Checks the arguments, without touching the memory.
  if (unread.size() == 0) return unread;
  require_on_current_device(data);
  detail::require_uncaptured(stream);

  const std::size_t bytes = static_cast<std::size_t>(unread.size()) * size_of(dtype);
  const auto copy = std::make_shared<DeviceCopy>(data, bytes, stream);
  return View::arriving(copy->host(), dtype, shape, copy);
}

}  // namespace rankwise
