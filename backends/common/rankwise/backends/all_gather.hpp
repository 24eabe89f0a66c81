#pragma once

#include <chrono>

#include "rankwise/backends/roll_call.hpp"

namespace rankwise::detail {

/// An all-gather on a c10d backend. Each call fails by throwing a std::exception.
class AllGather {
 public:
  /// As c10d's kNoTimeout.
  static constexpr std::chrono::milliseconds no_limit{0};

  virtual ~AllGather() = default;

  virtual bool on_device() const = 0;
  virtual void start(std::chrono::milliseconds timeout) = 0;
  /// c10d's Work::isCompleted, which is also true of work that has failed.
  virtual bool is_completed() = 0;
  /// c10d's Work::wait, which also throws if the limit passes.
  virtual void wait(std::chrono::milliseconds limit) = 0;
  /// Lets go of the backend after a failure, without waiting for work that is still pending.
  virtual void close() = 0;
};

/// Runs the all-gather to its end. If it fails or `timeout` passes, closes it and throws a
/// TransportError. `roll_call` is null for a backend without a store.
void run_all_gather(AllGather& all_gather, std::chrono::milliseconds timeout, RollCall* roll_call,
                    const Runtime& runtime = cpp_runtime);

}  // namespace rankwise::detail
