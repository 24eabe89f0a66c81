#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <utility>

#include "rankwise/backends/side_thread.hpp"
#include "rankwise/backends/store.hpp"

namespace rankwise::detail {

/// Makes requests to a store on a side thread, because a store whose host has stopped blocks for
/// good. A request may outlive this object, so it must own all that it uses.
class StoreThread {
 public:
  StoreThread(std::unique_ptr<Store> store, const Runtime& runtime)
      : store_(std::move(store)), thread_(runtime) {}
  StoreThread(const StoreThread&) = delete;
  StoreThread& operator=(const StoreThread&) = delete;
  // Left to the thread, the last requests and the store's destructor could run while the process
  // exits.
  ~StoreThread() {
    if (stalled_ || idle()) return;
    runtime().block([this] { thread_.idle_by(Clock::now() + std::chrono::milliseconds(800)); });
  }

  const Runtime& runtime() const { return thread_.runtime(); }
  bool idle() const { return thread_.idle_by(Clock::now()); }

  /// Returns at once, and ignores a failure.
  void post(std::function<void(Store&)> request) {
    thread_.post([store = store_, request = std::move(request)] { request(*store); });
  }

  /// Returns request(store), or nullopt if that has not ended by `deadline`. If it fails, throws a
  /// std::runtime_error with the same message.
  auto ask(Clock::time_point deadline, auto request) {
    auto answer = thread_.ask(
        deadline, [store = store_, request = std::move(request)] { return request(*store); });
    stalled_ = !answer.has_value();
    return answer;
  }

 private:
  std::shared_ptr<Store> store_;
  SideThread thread_;
  bool stalled_ = false;
};

}  // namespace rankwise::detail
