#pragma once

#include <condition_variable>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>

#include "rankwise/backends/polling.hpp"

namespace rankwise::detail {

/// A thread for calls that may block on the host without a timeout of their own: those on a
/// blocking communicator, a communicator's end, and allocations behind a stuck kernel. Its caller
/// can give up on them.
class DeadlineThread {
 public:
  /// `last` runs after all other jobs, once this object is being destroyed, which waits for it as
  /// long as `patience`. If it returns false, the thread stays for good, with all that `last` owns.
  DeadlineThread(std::function<bool()> last, Clock::duration patience) : patience_(patience) {
    std::promise<bool> ends;
    ends_ = ends.get_future();
    thread_ =
        std::thread([inbox = inbox_, last = std::move(last), ends = std::move(ends)]() mutable {
          serve(*inbox);
          const bool may_end = last();
          ends.set_value(may_end);
          if (may_end) return;
          while (true) std::this_thread::sleep_for(std::chrono::hours(24));
        });
  }
  DeadlineThread(const DeadlineThread&) = delete;
  DeadlineThread& operator=(const DeadlineThread&) = delete;
  ~DeadlineThread() {
    {
      const std::scoped_lock lock(inbox_->mutex);
      inbox_->closing = true;
      inbox_->changed.notify_one();
    }
    if (!stuck_ && ends_.wait_for(patience_) == std::future_status::ready && ends_.get()) {
      thread_.join();
    } else {
      thread_.detach();
    }
  }

  /// Returns whether the job ended in time, and throws what it threw. A job that did not may go on,
  /// so it must own all that it uses; only the last job runs after it.
  bool run(Clock::time_point deadline, std::function<void()> job) {
    if (stuck_) return false;
    std::packaged_task<void()> task(std::move(job));
    std::future<void> outcome = task.get_future();
    {
      const std::scoped_lock lock(inbox_->mutex);
      inbox_->task = std::move(task);
      inbox_->changed.notify_one();
    }
    stuck_ = outcome.wait_until(deadline) == std::future_status::timeout;
    if (!stuck_) outcome.get();
    return !stuck_;
  }

 private:
  struct Inbox {
    std::mutex mutex;
    std::condition_variable changed;
    std::packaged_task<void()> task;
    bool closing = false;
  };

  static void serve(Inbox& inbox) {
    while (true) {
      std::unique_lock lock(inbox.mutex);
      inbox.changed.wait(lock, [&] { return inbox.task.valid() || inbox.closing; });
      if (!inbox.task.valid()) return;
      std::packaged_task<void()> task = std::exchange(inbox.task, {});
      lock.unlock();
      task();
    }
  }

  std::shared_ptr<Inbox> inbox_ = std::make_shared<Inbox>();
  Clock::duration patience_;
  std::future<bool> ends_;
  bool stuck_ = false;
  std::thread thread_;
};

}  // namespace rankwise::detail
