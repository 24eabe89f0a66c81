#include "rankwise/backends/side_thread.hpp"

#include <condition_variable>
#include <csignal>
#include <deque>
#include <mutex>
#include <stdexcept>
#include <string>
#include <thread>

namespace rankwise::detail {

struct SideThread::Shared {
  // Starting a thread for each job would slow a loop of quick exchanges.
  void serve_until_unused() {
    // A write to a peer that has just died would end this process too.
    sigset_t sigpipe;
    sigemptyset(&sigpipe);
    sigaddset(&sigpipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &sigpipe, nullptr);

    std::unique_lock lock(mutex);
    while (called.wait_for(lock, std::chrono::seconds(1), [this] { return is_called; })) {
      is_called = false;
      serve(lock);
    }
    has_thread = false;
  }

  void serve(std::unique_lock<std::mutex>& lock) {
    while (!jobs.empty()) {
      std::function<void()> job = std::exchange(jobs.front(), nullptr);
      jobs.pop_front();
      lock.unlock();
      std::optional<std::string> failure;
      try {
        job();
      } catch (const std::exception& error) {
        failure = error.what();
      }
      job = nullptr;  // Outside the lock, since letting go of a Python object waits for the GIL.
      lock.lock();
      last_failure = std::move(failure);
    }
    serving = false;
    lock.unlock();  // Or the waiter would wake only to wait for the lock.
    became_idle.notify_all();
    lock.lock();
  }

  std::mutex mutex;
  std::condition_variable called;
  std::condition_variable became_idle;
  std::deque<std::function<void()>> jobs;
  bool has_thread = false;
  bool is_called = false;
  bool serving = false;
  std::optional<std::string> last_failure;
};

SideThread::SideThread(const Runtime& runtime)
    : shared_(std::make_shared<Shared>()), runtime_(runtime) {}

void SideThread::post(std::function<void()> job) {
  std::unique_lock lock(shared_->mutex);
  shared_->jobs.push_back(std::move(job));
  if (shared_->serving) return;
  if (!runtime_.allows_threads()) {
    shared_->serving = true;
    shared_->serve(lock);
    return;
  }
  if (!shared_->has_thread)
    std::thread([shared = shared_] { shared->serve_until_unused(); }).detach();
  shared_->has_thread = shared_->is_called = shared_->serving = true;
  lock.unlock();
  shared_->called.notify_one();
}

bool SideThread::idle_by(Clock::time_point limit) const {
  std::unique_lock lock(shared_->mutex);
  return shared_->became_idle.wait_until(lock, limit, [this] { return !shared_->serving; });
}

bool SideThread::wait(Clock::time_point deadline) const {
  if (!runtime_.wait_until(deadline, [this](Clock::time_point limit) { return idle_by(limit); }))
    return false;
  if (const auto& failure = shared_->last_failure) throw std::runtime_error(*failure);
  return true;
}

}  // namespace rankwise::detail
