#include "rankwise/backends/all_gather.hpp"

#include <algorithm>

namespace rankwise::detail {
namespace {

using namespace std::chrono_literals;

// Each of these two waits until `limit`, and returns whether the work has succeeded by then.

bool wait_on_host(AllGather& all_gather, Clock::time_point limit, const Runtime& runtime) {
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(limit - Clock::now());
  try {
    all_gather.wait(std::max(left, 1ms));
  } catch (const std::exception&) {
    // A wait that expires leaves the work running.
    if (!all_gather.is_completed()) {
      runtime.check_signals();
      return false;
    }
    all_gather.wait(AllGather::no_limit);
  }
  return true;
}

// On NCCL a wait that expires aborts the communicator, and one without a limit does not block the
// host at all. The trainer's watchdog, with the group's own timeout, still applies.
bool wait_on_device(AllGather& all_gather, Clock::time_point limit, const Runtime& runtime) {
  const bool completed = runtime.wait_until(limit, [&](Clock::time_point end) {
    return poll_until(end, [&] { return all_gather.is_completed(); });
  });
  if (completed) all_gather.wait(AllGather::no_limit);
  return completed;
}

void wait_in_ticks(AllGather& all_gather, Clock::time_point deadline, RollCall* roll_call,
                   const Runtime& runtime) {
  const bool on_device = all_gather.on_device();
  const auto wait = on_device ? wait_on_device : wait_on_host;
  // Gloo gets a tick to end the work by itself, as only then can its connections be closed. It
  // applies the timeout to each of its steps, so it may not.
  const Clock::time_point end = on_device ? deadline : deadline + tick;
  while (!wait(all_gather, std::min<Clock::time_point>(Clock::now() + tick, end), runtime)) {
    if (Clock::now() >= end) throw DeadlinePassed();
    if (roll_call == nullptr) continue;
    roll_call->mark_waiting();
    if (roll_call->another_has_failed()) throw GaveUp("Another rank has given up.");
  }
}

}  // namespace

void run_all_gather(AllGather& all_gather, std::chrono::milliseconds timeout, RollCall* roll_call,
                    const Runtime& runtime) {
  const Clock::time_point deadline = Clock::now() + timeout;
  if (roll_call != nullptr) roll_call->begin_exchange();
  try {
    all_gather.start(timeout);
    wait_in_ticks(all_gather, deadline, roll_call, runtime);
  } catch (const std::exception& cause) {
    // Before the roll call: closing a private group frees the ranks that still wait on this one.
    all_gather.close();
    raise_failure(cause, roll_call, deadline);
  } catch (...) {
    all_gather.close();
    throw;
  }
  if (roll_call != nullptr) roll_call->end_exchange();
}

}  // namespace rankwise::detail
