#include "rankwise/backends/store_thread.hpp"

#include <condition_variable>
#include <mutex>
#include <stdexcept>
#include <string>
#include <thread>

namespace rankwise::detail {

struct StoreThread::Shared {
  void serve() {
    std::unique_lock lock(mutex);
    while (const Request request = std::exchange(next, nullptr)) {
      lock.unlock();
      std::optional<std::string> failure;
      try {
        request(*store);
      } catch (const std::exception& error) {
        failure = error.what();
      }
      lock.lock();
      last_failure = std::move(failure);
    }
    serving = false;
    became_idle.notify_all();
  }

  bool idle_by(Clock::time_point limit) {
    std::unique_lock lock(mutex);
    return became_idle.wait_until(lock, limit, [this] { return !serving; });
  }

  std::unique_ptr<Store> store;
  std::mutex mutex;
  std::condition_variable became_idle;
  Request next;
  bool serving = false;
  std::optional<std::string> last_failure;
};

StoreThread::StoreThread(std::unique_ptr<Store> store, const Runtime& runtime)
    : shared_(std::make_shared<Shared>()), runtime_(runtime) {
  shared_->store = std::move(store);
}

StoreThread::~StoreThread() {
  // Left to the thread, the store's destructor could run while the process exits.
  if (shared_->idle_by(Clock::now() + tick)) shared_->store.reset();
}

void StoreThread::post(Request request) {
  std::unique_lock lock(shared_->mutex);
  shared_->next = std::move(request);
  if (shared_->serving) return;
  if (runtime_.allows_threads()) {
    std::thread([shared = shared_] { shared->serve(); }).detach();
    shared_->serving = true;
  } else {
    lock.unlock();
    shared_->serve();
  }
}

bool StoreThread::wait_for_last_request(Clock::time_point deadline) {
  const auto idle_by = [this](Clock::time_point limit) { return shared_->idle_by(limit); };
  if (!runtime_.wait_until(deadline, idle_by)) return false;
  if (const auto& failure = shared_->last_failure) throw std::runtime_error(*failure);
  return true;
}

}  // namespace rankwise::detail
