#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <thread>

#include "rankwise/backends/polling.hpp"

namespace rankwise::detail {

/// The longest that a wait goes without looking for a signal.
inline constexpr std::chrono::milliseconds tick(100);

/// What the caller's language asks of code that waits. The defaults are right for C++.
class Runtime {
 public:
  virtual ~Runtime() = default;

  /// Runs `wait`, while the language's other threads go on.
  virtual void block(const std::function<void()>& wait) const { wait(); }
  /// Runs a side thread's `job`, which calls the language's objects. It fails by throwing a
  /// std::exception.
  virtual void enter(const std::function<void()>& job) const { job(); }
  /// Ends the wait if the user has asked for that, by throwing something that is no std::exception.
  virtual void check_signals() const {}
  /// False once a new thread could not call the store, as in an interpreter that is exiting.
  virtual bool allows_threads() const { return true; }

  /// Calls done(limit), which may block until that limit, until it is true or `deadline` has
  /// passed. Returns its last answer.
  bool wait_until(Clock::time_point deadline, const auto& done) const {
    while (true) {
      bool answer = false;
      block([&] { answer = done(std::min<Clock::time_point>(Clock::now() + tick, deadline)); });
      if (answer) return true;
      check_signals();
      if (Clock::now() >= deadline) return false;
    }
  }

  void sleep_until(Clock::time_point end) const {
    wait_until(end, [](Clock::time_point limit) {
      std::this_thread::sleep_until(limit);
      return false;
    });
  }
};

inline const Runtime cpp_runtime{};

}  // namespace rankwise::detail
