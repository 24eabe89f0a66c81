#include "rankwise/protocol/started_call.hpp"

#include <algorithm>

#include "rankwise/protocol/channel.hpp"

namespace rankwise::detail {
namespace {

// Hands another chain's exchange to this chain's driver.
struct PassedOn {
  Exchange* exchange;

  static bool await_ready() { return false; }
  template <class Promise>
  void await_suspend(std::coroutine_handle<Promise> task) const {
    exchange->await_suspend(task);
  }
  static void await_resume() {}
};

}  // namespace

Task<> StartedCall::run(Runner runner) {
  std::optional<std::string> own_failure;
  try {
    Task<> attempting = attempt(lane_);
    co_await attempting;
  } catch (const AgreedError&) {
    error_ = std::current_exception();
  } catch (const Error& error) {
    if (!lane_->closed()) own_failure = error.what();
    error_ = std::current_exception();
  } catch (...) {
    if (runner == Runner::caller) throw;
    own_failure = identify_current_error().message;
  }
  // No guard is there to tell the others, whose call would otherwise pair with this rank's next.
  if (own_failure) {
    try {
      Task<> failing = fail_on_all_ranks(lane_, *own_failure);
      co_await failing;
    } catch (const Error&) {
      error_ = std::current_exception();
    } catch (...) {
      if (runner == Runner::caller) throw;
      error_ = std::make_exception_ptr(TransportError(ErrorCode::transport_failed, *own_failure));
    }
  }
  wrap_up();
  ended_at_ = lane_->exchanges();
  closed_because_ = lane_->closed_because();
  lane_.reset();
  done_.store(true, std::memory_order_release);
}

Task<> StartedCall::run_here(WaitLimit limit) {
  Driver<void> driver(run(Runner::caller));
  while (Exchange* const exchange = driver.advance()) {
    if (limit) exchange->timeout = std::min(exchange->timeout, *limit);
    const PassedOn passed_on{exchange};
    co_await passed_on;
  }
  driver.result();
}

void StartedCall::run_on_worker() { run_blocking(run(Runner::worker)); }

}  // namespace rankwise::detail
