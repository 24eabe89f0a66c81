#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include "rankwise/backends/runtime.hpp"
#include "rankwise/backends/store.hpp"

namespace rankwise::detail {

/// Makes requests to a store on another thread, because a store whose host has stopped blocks for
/// good. The thread exists only while there is a request. A request may outlive this object, so it
/// must own all that it uses.
class StoreThread {
 public:
  using Request = std::function<void(Store&)>;

  StoreThread(std::unique_ptr<Store> store, const Runtime& runtime);
  StoreThread(const StoreThread&) = delete;
  StoreThread& operator=(const StoreThread&) = delete;
  ~StoreThread();

  const Runtime& runtime() const { return runtime_; }

  /// Returns at once, and ignores a failure. A later request replaces this one if it has not begun.
  void post(Request request);

  /// Returns request(store), or nullopt if that has not ended by `deadline`. If it fails, throws a
  /// std::runtime_error with the same message.
  template <class Question>
  auto ask(Clock::time_point deadline, Question request) {
    const auto answer = std::make_shared<std::optional<std::invoke_result_t<Question, Store&>>>();
    post([answer, request = std::move(request)](Store& store) { *answer = request(store); });
    return wait_for_last_request(deadline) ? std::move(*answer) : std::nullopt;
  }

 private:
  struct Shared;

  bool wait_for_last_request(Clock::time_point deadline);

  std::shared_ptr<Shared> shared_;
  const Runtime& runtime_;
};

}  // namespace rankwise::detail
