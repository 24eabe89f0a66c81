#pragma once

#include <chrono>

namespace rankwise {

/// A copy from a device to host memory that may still be under way. It owns that host memory.
///
/// To support a new kind of device, start the copy and pass a Transfer to View::arriving. rankwise
/// decides when to wait for the copy. After Metrics::start_sync, it may wait on the group's worker
/// thread.
class Transfer {
 public:
  Transfer() = default;
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  virtual ~Transfer() = default;

  /// Whether the copy has finished. It never waits.
  virtual bool ready() = 0;
  /// Waits for the copy, and returns whether it finished within `timeout`.
  virtual bool wait(std::chrono::milliseconds timeout) = 0;
};

namespace detail {
[[noreturn]] void raise_device_timeout(std::chrono::milliseconds timeout);
}

}  // namespace rankwise
