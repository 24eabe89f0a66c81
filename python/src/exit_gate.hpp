#pragma once

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <exception>
#include <thread>

#include <dlfcn.h>
#include <nanobind/nanobind.h>

#include "rankwise/backends/polling.hpp"

namespace rankwise::python {

/// Keeps other threads from aborting the interpreter's exit. Python ends a thread that takes the
/// GIL during finalisation, and C++ frames on its stack turn that into std::terminate.
class ExitGate {
 public:
  /// Held while a thread uses Python. Once the gate is closed, only Python's own threads get one.
  class Pass {
   public:
    Pass() {
      park_this_thread_at_exit();
      ++passes;
      granted_ = is_open() || PyGILState_GetThisThreadState() != nullptr;
    }
    Pass(const Pass&) = delete;
    Pass& operator=(const Pass&) = delete;
    ~Pass() { --passes; }

    bool granted() const { return granted_; }

   private:
    bool granted_;
  };

  static bool is_open() { return exiting_thread.load() == std::thread::id(); }

  /// For a thread that is about to wait, and may wake during finalisation. It then sleeps until the
  /// process ends, as Python itself arranges from 3.14 on.
  static void park_this_thread_at_exit() { parks = true; }

  /// The same at once, if finalisation has begun. After its end, asking for the GIL would crash.
  static void park_if_too_late() {
    if (!is_open() && Py_IsInitialized() == 0) park();
  }

  /// For atexit, which runs before finalisation.
  static void close() {
    if (!is_open()) return;
    exiting_thread = std::this_thread::get_id();
    previous_handler = std::set_terminate(park_or_terminate);
    set_shared_terminate();
    const nanobind::gil_scoped_release released;
    // A request that takes longer is stuck in the store.
    detail::poll_until(detail::Clock::now() + std::chrono::seconds(1), [] { return passes == 0; });
  }

 private:
  // A wheel may carry a private libstdc++, while PyTorch's frames end in the shared one's handler.
  static void set_shared_terminate() {
    void* const library = dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_NOLOAD);
    if (library == nullptr) return;
    auto* const set =
        reinterpret_cast<decltype(&std::set_terminate)>(dlsym(library, "_ZSt13set_terminatePFvvE"));
    const std::terminate_handler before = set != nullptr ? set(park_or_terminate) : nullptr;
    if (before != nullptr && before != park_or_terminate) previous_handler = before;
  }
  static void park() {
    while (parks && exiting_thread != std::this_thread::get_id())
      std::this_thread::sleep_for(std::chrono::hours(1));
  }
  [[noreturn]] static void park_or_terminate() {
    park();
    if (const std::terminate_handler handler = previous_handler) handler();
    std::abort();
  }

  // Atomics alone, since a forked worker could inherit a mutex in its locked state.
  static inline std::atomic<int> passes = 0;
  static inline std::atomic<std::thread::id> exiting_thread{};
  static inline std::atomic<std::terminate_handler> previous_handler = nullptr;
  static inline thread_local bool parks = false;
};

}  // namespace rankwise::python
