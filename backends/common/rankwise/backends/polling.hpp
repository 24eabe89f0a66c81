#pragma once

#include <algorithm>
#include <chrono>
#include <thread>

namespace rankwise::detail {

using Clock = std::chrono::steady_clock;

/// Calls done() until it is true or the deadline has passed, and returns its last answer. A prompt
/// answer costs no sleep, and a slow one no core.
bool poll_until(Clock::time_point deadline, const auto& done) {
  using namespace std::chrono_literals;
  const Clock::time_point start = Clock::now();
  while (!done()) {
    const Clock::time_point now = Clock::now();
    if (now >= deadline) return false;
    if (now - start < 5us) continue;  // A yield takes longer than an exchange in shared memory.
    if (now - start < 200us) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::min<Clock::duration>((now - start) / 8, 1ms));
    }
  }
  return true;
}

}  // namespace rankwise::detail
