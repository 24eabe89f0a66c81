#pragma once

#include <sched.h>

namespace rankwise::detail {

/// Threads that this thread starts while it lives do not preempt a running thread when they wake.
/// They keep their share of the processor. It does nothing outside Linux, or if the user has chosen
/// a scheduling policy.
class BatchScheduling {
 public:
  BatchScheduling(const BatchScheduling&) = delete;
  BatchScheduling& operator=(const BatchScheduling&) = delete;

#ifdef __linux__
  BatchScheduling() : changed_(sched_getscheduler(0) == SCHED_OTHER && set_policy(SCHED_BATCH)) {}
  ~BatchScheduling() {
    if (changed_) set_policy(SCHED_OTHER);
  }

 private:
  static bool set_policy(int policy) {
    const sched_param no_priority{};
    return sched_setscheduler(0, policy, &no_priority) == 0;
  }

  bool changed_;
#else
  BatchScheduling() = default;
#endif
};

}  // namespace rankwise::detail
