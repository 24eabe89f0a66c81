#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include "rankwise/backends/runtime.hpp"

namespace rankwise::detail {

/// Runs jobs in order on another thread, so that the caller can give up on one that blocks. The
/// thread ends a second after its last job. A job may outlive this object, so it must own all that
/// it uses.
class SideThread {
 public:
  explicit SideThread(const Runtime& runtime = cpp_runtime);

  const Runtime& runtime() const { return runtime_; }

  /// Returns at once.
  void post(std::function<void()> job);

  /// Whether all jobs have ended by `limit`. It is deaf to signals.
  bool idle_by(Clock::time_point limit) const;
  /// The same, but it hears signals. If the last job failed, throws a std::runtime_error with the
  /// same message.
  bool wait(Clock::time_point deadline) const;

  /// Returns question(), or nullopt if that has not ended by `deadline`. It throws as wait() does.
  template <class Question>
  auto ask(Clock::time_point deadline, Question question) {
    const auto answer = std::make_shared<std::optional<std::invoke_result_t<Question>>>();
    post([answer, question = std::move(question)] { *answer = question(); });
    return wait(deadline) ? std::move(*answer) : std::nullopt;
  }

 private:
  struct Shared;

  std::shared_ptr<Shared> shared_;
  const Runtime& runtime_;
};

}  // namespace rankwise::detail
