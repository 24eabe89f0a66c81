#include "rankwise/backends/worker.hpp"

#include <condition_variable>
#include <mutex>
#include <system_error>

#include <dlfcn.h>
#include <unistd.h>

#include "rankwise/backends/on_worker.hpp"
#include "rankwise/protocol/channel.hpp"

namespace rankwise::detail {
namespace {

// By default, a graph capture is ruined if any thread queries an event, unless that thread's mode
// is relaxed. The driver sets the mode without a context, and is not loaded just for this.
void spare_graph_captures() {
  void* const driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (driver == nullptr) return;
  using ExchangeMode = int (*)(int* mode);
  int relaxed = 2;  // CU_STREAM_CAPTURE_MODE_RELAXED
  if (void* const exchange = dlsym(driver, "cuThreadExchangeStreamCaptureMode"))
    reinterpret_cast<ExchangeMode>(exchange)(&relaxed);
  dlclose(driver);
}

}  // namespace

// Rings as each call ends.
struct Worker::Bell {
  void ring() {
    const std::scoped_lock lock(mutex);
    rung.notify_all();
  }
  bool wait_for(const StartedCall& call, Clock::time_point limit) {
    std::unique_lock lock(mutex);
    return rung.wait_until(lock, limit, [&call] { return call.done(); });
  }

  std::mutex mutex;
  std::condition_variable rung;
};

Worker::Worker(std::chrono::milliseconds patience, const Runtime& runtime)
    : thread_(runtime), bell_(std::make_shared<Bell>()), patience_(patience), process_(getpid()) {}

Worker::~Worker() {
  try {
    wind_down();
  } catch (...) {  // NOLINT(bugprone-empty-catch): a signal only ends the wait.
  }
}

std::shared_ptr<Worker> Worker::attach(const Group& group, const Runtime& runtime) {
  const GroupOptions& options = group.options();
  auto worker = std::make_shared<Worker>(std::min(options.fail_timeout, options.timeout), runtime);
  channel_of(group)->set_scheduler(worker);
  return worker;
}

void Worker::wind_down(std::chrono::milliseconds at_most) {
  // A garbage collector may drop the group on any thread, and this one would wait for itself.
  if (getpid() != process_ || on_worker || thread_.idle_by(Clock::now())) return;
  if (is_past_exit()) return;
  const std::chrono::milliseconds patience = std::exchange(patience_, {});
  if (thread_.wait(Clock::now() + std::min(patience, at_most))) patience_ = patience;
}

void Worker::refuse_if_forked() const {
  if (getpid() == process_) return;
  throw InputError(ErrorCode::invalid_argument,
                   "A forked process can neither start a sync nor wait for one of its parent's. "
                   "Call result() before the fork, or leave this call to the parent.");
}

void Worker::start(std::shared_ptr<StartedCall> call) {
  refuse_if_forked();
  const auto job = [call = std::move(call), bell = bell_, &runtime = thread_.runtime(),
                    starter = std::this_thread::get_id()] {
    // Where no thread may start, this is the caller's, whose state must stay as it is.
    on_worker = std::this_thread::get_id() != starter;
    if (on_worker) spare_graph_captures();
    runtime.block([&] {
      call->run_on_worker();
      bell->ring();
    });
  };
  try {
    thread_.post(job);
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch)
    // The system has no thread to spare. The job keeps its place, and wait_for() tries again.
  }
}

bool Worker::wait_for(const StartedCall& call, WaitLimit limit) {
  if (call.done()) return true;
  refuse_if_forked();
  if (thread_.idle_by(Clock::now()) && !call.done()) thread_.post([] {});
  if (is_past_exit()) return call.done();
  // Without a limit, the call's own deadlines end the wait.
  const Clock::time_point deadline = limit ? Clock::now() + *limit : Clock::time_point::max();
  const auto is_done = [&](Clock::time_point end) { return bell_->wait_for(call, end); };
  if (thread_.runtime().wait_until(deadline, is_done)) return true;
  patience_ = {};
  return false;
}

}  // namespace rankwise::detail
