// start_sync in the background. The test's thread plays both ranks, so a call that waited for the
// other rank would time out.
#include "rankwise/backends/worker.hpp"

#include <array>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <stdexcept>

#include "rankwise/backends/on_worker.hpp"

#include "support/checks.hpp"

namespace rankwise::test {
namespace {

// Where two threads swap their frames.
class SwapPoint {
 public:
  std::vector<std::byte> trade(int rank, std::span<const std::byte> mine,
                               std::chrono::milliseconds timeout) {
    std::unique_lock lock(mutex_);
    auto& own = frames_.at(static_cast<std::size_t>(rank));
    const auto& others = frames_.at(static_cast<std::size_t>(1 - rank));
    own.emplace_back(mine.begin(), mine.end());
    changed_.notify_all();
    if (!changed_.wait_for(lock, timeout,
                           [&] { return is_shut_ || others.size() >= own.size(); }) ||
        others.size() < own.size())
      throw TransportError(ErrorCode::rank_absent, "the other rank did not come", {1 - rank});
    std::vector<std::byte> both = frames_[0][own.size() - 1];
    both.insert(both.end(), frames_[1][own.size() - 1].begin(), frames_[1][own.size() - 1].end());
    return both;
  }
  void shut() {
    const std::scoped_lock lock(mutex_);
    is_shut_ = true;
    changed_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::array<std::vector<std::vector<std::byte>>, 2> frames_;
  bool is_shut_ = false;
};

class SwapTransport final : public Transport {
 public:
  SwapTransport(std::shared_ptr<SwapPoint> point, int rank)
      : point_(std::move(point)), rank_(rank) {}

  int rank() const override { return rank_; }
  int size() const override { return 2; }
  std::span<const std::byte> all_gather(std::span<const std::byte> mine,
                                        std::chrono::milliseconds timeout) override {
    return reply_ = point_->trade(rank_, mine, timeout);
  }

 private:
  std::shared_ptr<SwapPoint> point_;
  int rank_;
  std::vector<std::byte> reply_;
};

// A copy of the number 5 that ends when the test says so.
struct HeldCopy final : Transfer {
  bool ready() override {
    if (breaks && detail::on_worker) throw std::runtime_error("the device fell off the bus");
    return is_done;
  }
  bool wait(std::chrono::milliseconds timeout) override {
    return detail::poll_until(detail::Clock::now() + timeout, [this] { return ready(); });
  }

  std::int64_t value = 5;
  std::atomic<bool> is_done = false;
  std::atomic<bool> breaks = false;
};

struct TwoWorkers {
  Group group_of(int rank, std::chrono::milliseconds fail_timeout = std::chrono::minutes(1)) const {
    return detail::with_worker(
        Group(std::make_unique<SwapTransport>(point, rank),
              {.timeout = std::chrono::minutes(1), .fail_timeout = fail_timeout}));
  }
  View held() const { return View::arriving(&copy->value, DType::int64, {1}, copy); }

  std::shared_ptr<SwapPoint> point = std::make_shared<SwapPoint>();
  std::shared_ptr<HeldCopy> copy = std::make_shared<HeldCopy>();
};

bool ends_by_itself(const PendingReport& pending) {
  return detail::poll_until(detail::Clock::now() + std::chrono::minutes(1),
                            [&] { return pending.done(); });
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(worker, TwoWorkers)

BOOST_AUTO_TEST_CASE(it_waits_for_the_device_and_the_ranks_while_the_caller_goes_on) {
  Metrics zero(group_of(0));
  Metrics one(group_of(1));
  zero.sum("x", held());
  const PendingReport early = zero.start_sync();
  zero.sum("x", 100);
  one.sum("x", 1);
  const PendingReport late = one.start_sync();
  BOOST_TEST((!early.done() && !late.done()));

  copy->is_done = true;
  BOOST_TEST((ends_by_itself(early) && ends_by_itself(late)));
  BOOST_TEST(early.result()["x"] == 6.0);
  BOOST_TEST(late.result()["x"] == 6.0);
  BOOST_TEST(zero.local()["x"] == 100.0);
}

BOOST_AUTO_TEST_CASE(every_value_counts_once_however_failures_and_recording_interleave) {
  std::array ranks{Metrics(group_of(0)), Metrics(group_of(1))};
  constexpr int steps = 300;
  const auto fails = [](int step) { return step % 7 == 2 || step % 7 == 3; };
  std::vector<PendingReport> pending;
  for (int step = 0; step < steps; ++step) {
    for (int rank = 0; rank < 2; ++rank) {
      Metrics& metrics = ranks.at(static_cast<std::size_t>(rank));
      metrics.sum("window", step);
      metrics.total("steps", 1);
      metrics.median("median", step);  // Even reading its state changes it.
      const PendingReport started = metrics.start_sync({.step = fails(step) ? rank : step});
      if (rank == 0) pending.push_back(started);
    }
    if (step % 5 == 0) BOOST_TEST(ends_by_itself(pending.back()));
  }
  double window = 0;
  for (int step = 0; step < steps; ++step) {
    const PendingReport& sync = pending[static_cast<std::size_t>(step)];
    window += 2 * step;
    if (fails(step)) {
      check_throws<AgreedError>([&] { sync.result(); }, ErrorCode::call_mismatch);
      continue;
    }
    BOOST_TEST(sync.result()["window"] == std::exchange(window, 0));
    BOOST_TEST(sync.result()["steps"] == 2.0 * (step + 1));
    BOOST_TEST(sync.result()["median"] == (step % 7 == 4 ? step - 1 : step));
  }
}

BOOST_AUTO_TEST_CASE(a_call_that_waits_queues_behind_it) {
  Metrics zero(group_of(0));
  Metrics one(group_of(1));
  zero.sum("x", 1);
  const PendingReport first = zero.start_sync({.step = 1});
  one.start_sync({.step = 1});
  one.sum("x", 10);
  one.start_sync({.step = 2});
  BOOST_TEST(zero.sync({.step = 2})["x"] == 10.0);
  BOOST_TEST(first.done());
}

BOOST_AUTO_TEST_CASE(an_exception_on_the_worker_fails_the_sync_on_all_ranks) {
  Metrics zero(group_of(0));
  Metrics one(group_of(1));
  zero.sum("x", held());
  copy->breaks = true;
  for (const PendingReport& pending : {zero.start_sync(), one.start_sync()})
    check_throws<AgreedError>([&] { pending.result(); }, ErrorCode::rank_failed, {"off the bus"});
  copy->is_done = true;
  BOOST_TEST(zero.local()["x"] == 5.0);
}

BOOST_AUTO_TEST_CASE(an_absent_rank_closes_the_group_and_every_window_comes_back) {
  const Group group = group_of(0);
  Metrics metrics(group);
  metrics.sum("x", 1);
  const PendingReport first = metrics.start_sync();
  metrics.sum("x", 10);
  const PendingReport second = metrics.start_sync();
  metrics.sum("x", 100);
  point->shut();
  check_throws<TransportError>([&] { first.result(); }, ErrorCode::rank_absent);
  BOOST_TEST(group.closed());
  check_throws<TransportError>([&] { second.result(); }, ErrorCode::group_closed);
  BOOST_TEST(metrics.local()["x"] == 111.0);
}

BOOST_AUTO_TEST_CASE(a_failing_rank_waits_for_it_no_longer_than_its_fail_timeout) {
  const Group group = group_of(0, std::chrono::milliseconds(10));
  Metrics metrics(group);
  const PendingReport pending = metrics.start_sync();
  BOOST_CHECK_THROW(group.guard([] { throw std::domain_error("why"); }), std::domain_error);
  BOOST_TEST(group.closed());
  check_throws<TransportError>([&] { group.any(true); }, ErrorCode::group_closed);
  check_throws<TransportError>([&] { metrics.sync(); }, ErrorCode::group_closed);
  BOOST_TEST(!pending.done());
  point->shut();
  check_throws<TransportError>([&] { pending.result(); }, ErrorCode::rank_absent);
}

BOOST_AUTO_TEST_CASE(a_group_that_is_dropped_first_serves_the_ranks_that_wait) {
  Metrics one(group_of(1));
  const PendingReport pending = one.start_sync();
  {
    Metrics zero(group_of(0));
    zero.sum("x", 3);
    zero.start_sync();
  }
  point->shut();
  BOOST_TEST(pending.result()["x"] == 3.0);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace rankwise::test
