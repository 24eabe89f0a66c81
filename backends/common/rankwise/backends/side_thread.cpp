#include "rankwise/backends/side_thread.hpp"

#include <condition_variable>
#include <deque>
#include <mutex>
#include <stdexcept>
#include <string>
#include <thread>

namespace rankwise::detail {

struct SideThread::Shared {
  void serve() {
    std::unique_lock lock(mutex);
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
    became_idle.notify_all();
  }

  std::mutex mutex;
  std::condition_variable became_idle;
  std::deque<std::function<void()>> jobs;
  bool serving = false;
  std::optional<std::string> last_failure;
};

SideThread::SideThread(const Runtime& runtime)
    : shared_(std::make_shared<Shared>()), runtime_(runtime) {}

void SideThread::post(std::function<void()> job) {
  std::unique_lock lock(shared_->mutex);
  shared_->jobs.push_back(std::move(job));
  if (shared_->serving) return;
  if (runtime_.allows_threads()) {
    std::thread([shared = shared_] { shared->serve(); }).detach();
    shared_->serving = true;
  } else {
    lock.unlock();
    shared_->serve();
  }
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
