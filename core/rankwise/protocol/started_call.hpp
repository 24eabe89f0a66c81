// A started call is a collective call whose caller has gone on. It keeps its place in the group's
// order, and ends in a result or an error that waits to be read.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <string>

#include "rankwise/protocol/task.hpp"

namespace rankwise::detail {

class Channel;

/// How long to wait for the other ranks, if that is less than a call would.
using WaitLimit = std::optional<std::chrono::milliseconds>;

class StartedCall {
 public:
  StartedCall() = default;
  StartedCall(const StartedCall&) = delete;
  StartedCall& operator=(const StartedCall&) = delete;
  virtual ~StartedCall() = default;

  /// An exception that is no Error, such as Ctrl-C, is thrown on. The call can then be run again.
  Task<> run_here(WaitLimit limit);
  /// Nobody could catch such an exception, so it fails the call.
  void run_on_worker();

  /// Any thread may ask. Until it is true, all else belongs to the thread that runs the call.
  bool done() const { return done_.load(std::memory_order_acquire); }
  /// Null, an AgreedError or a TransportError.
  const std::exception_ptr& error() const { return error_; }
  /// How many exchanges the group had made by its end.
  std::uint64_t ended_at() const { return ended_at_; }

 private:
  friend Channel;
  enum class Runner : std::uint8_t { caller, worker };

  Task<> run(Runner runner);
  virtual Task<> attempt(std::shared_ptr<Channel> channel) = 0;
  /// After the last attempt, whatever came of it.
  virtual void wrap_up() = 0;

  std::shared_ptr<Channel> lane_;
  std::exception_ptr error_;
  std::uint64_t ended_at_ = 0;
  std::optional<std::string> closed_because_;
  std::atomic<bool> done_ = false;
};

/// Runs a group's started calls in the background, in order. Without one, a call runs only once its
/// caller needs it done, which is safe on every transport.
class Scheduler {
 public:
  Scheduler() = default;
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;
  virtual ~Scheduler() = default;

  /// Returns at once. If it throws, the call never runs.
  virtual void start(std::shared_ptr<StartedCall> call) = 0;
  /// Returns whether the call was done before the limit passed.
  virtual bool wait_for(const StartedCall& call, WaitLimit limit) = 0;
};

}  // namespace rankwise::detail
