// Collective operations do no I/O. Each is a coroutine that stops to ask for an exchange, and a
// driver serves it: by blocking on a transport, or by stepping many ranks on one thread.
#pragma once

#include <chrono>
#include <coroutine>
#include <cstddef>
#include <exception>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "rankwise/base/error.hpp"
#include "rankwise/protocol/transport.hpp"

namespace rankwise {

template <class T>
class Task;

namespace detail {

struct Exchange;

/// What a chain of tasks that await one another shares with its driver.
struct TaskChain {
  std::coroutine_handle<> current;
  Exchange* waiting = nullptr;

  /// Runs until the chain asks for an exchange, which is returned, or ends.
  Exchange* advance() {
    waiting = nullptr;
    // A loop, since symmetric transfer would grow the stack where tail calls are not guaranteed.
    while (current && waiting == nullptr) current.resume();
    return waiting;
  }
};

/// One all_gather, or with `sizes` one gather_unequal. The driver sets `reply`, `pieces` or `error`
/// before it advances the chain again. The lists are pointers so that simulated ranks can share
/// them.
struct Exchange {
  using Sizes = std::vector<std::size_t>;
  using Pieces = std::vector<std::span<const std::byte>>;

  Transport& transport;
  std::span<const std::byte> frame;
  std::chrono::milliseconds timeout;
  std::shared_ptr<const Sizes> sizes{};
  std::optional<int> root{};
  std::span<const std::byte> reply{};
  std::shared_ptr<const Pieces> pieces{};
  std::exception_ptr error{};

  void perform_blocking() {
    try {
      if (sizes) {
        pieces = std::make_shared<Pieces>(transport.gather_unequal(frame, *sizes, root, timeout));
      } else {
        reply = transport.all_gather(frame, timeout);
      }
    } catch (...) {
      error = std::current_exception();
    }
  }

  static bool await_ready() { return false; }
  template <class Promise>
  void await_suspend(std::coroutine_handle<Promise> task) {
    task.promise().chain->waiting = this;
  }
  std::span<const std::byte> await_resume() const {
    if (error) std::rethrow_exception(error);
    return reply;
  }
};

struct PromiseBase {
  TaskChain* chain = nullptr;
  std::coroutine_handle<> parent;
  std::exception_ptr error;

  static std::suspend_always initial_suspend() { return {}; }
  std::suspend_always final_suspend() const noexcept {
    chain->current = parent;
    return {};
  }
  void unhandled_exception() { error = std::current_exception(); }
  void rethrow_if_failed() const {
    if (error) std::rethrow_exception(error);
  }
};

template <class T>
struct Promise : PromiseBase {
  std::optional<T> value;

  Task<T> get_return_object() {
    return Task<T>(std::coroutine_handle<Promise>::from_promise(*this));
  }
  void return_value(T result) { value.emplace(std::move(result)); }
  T take() {
    rethrow_if_failed();
    return std::move(value).value();  // NOLINT(bugprone-unchecked-optional-access): set if no error
  }
};

template <>
struct Promise<void> : PromiseBase {
  Task<void> get_return_object();
  static void return_void() {}
  void take() const { rethrow_if_failed(); }
};

/// Runs a task that nothing awaits.
template <class T>
class Driver {
 public:
  explicit Driver(Task<T> task) : task_(std::move(task)) { task_.join(chain_, nullptr); }
  Driver(const Driver&) = delete;
  Driver& operator=(const Driver&) = delete;
  ~Driver() = default;

  Exchange* advance() { return chain_.advance(); }
  /// Once advance() has returned null.
  T result() { return task_.await_resume(); }

 private:
  TaskChain chain_;
  Task<T> task_;
};

template <class T>
T run_blocking(Task<T> task) {
  Driver<T> driver(std::move(task));
  while (Exchange* const exchange = driver.advance()) exchange->perform_blocking();
  return driver.result();
}

}  // namespace detail

/// The coroutine type of the `async_` calls, and of a simulated rank's program. `co_await` a task
/// once, straight away. Only programs for sim::run need tasks: trainers use the blocking calls.
template <class T = void>
class [[nodiscard]] Task {
 public:
  using promise_type = detail::Promise<T>;
  /// The type that `co_await` gives.
  using value_type = T;

  /// A task can be moved, but not copied.
  Task(Task&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
  Task& operator=(Task&&) = delete;
  ~Task() {
    if (handle_) handle_.destroy();
  }

  static bool await_ready() { return false; }
  template <class Promise>
  void await_suspend(std::coroutine_handle<Promise> parent) {
    join(*parent.promise().chain, parent);
  }
  T await_resume() { return handle_.promise().take(); }

 private:
  friend promise_type;
  friend detail::Driver<T>;

  explicit Task(std::coroutine_handle<promise_type> handle) : handle_(handle) {}
  void join(detail::TaskChain& chain, std::coroutine_handle<> parent) {
    if (!handle_) detail::raise_moved_from("Task");
    handle_.promise().chain = &chain;
    handle_.promise().parent = parent;
    chain.current = handle_;
  }

  std::coroutine_handle<promise_type> handle_;
};

inline Task<void> detail::Promise<void>::get_return_object() {
  return Task<void>(std::coroutine_handle<Promise>::from_promise(*this));
}

}  // namespace rankwise
