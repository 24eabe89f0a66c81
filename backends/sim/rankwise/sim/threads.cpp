#include "rankwise/sim/threads.hpp"

#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>

#include "rankwise/base/error.hpp"
#include "rankwise/sim/network.hpp"

namespace rankwise::detail {
namespace {

// The right to run, which the scheduler and one rank's thread hand back and forth.
class Baton {
 public:
  // The scheduler's side. Returns what the rank waits for, or null if it has ended.
  Exchange* lend() {
    pass(Holder::rank);
    wait_for(Holder::scheduler);
    return request_;
  }

  // The rank's side.
  void take() { wait_for(Holder::rank); }
  void give_back(Exchange* request) {
    request_ = request;
    ended_ = request == nullptr;
    pass(Holder::scheduler);
  }
  bool ended() const { return ended_; }

 private:
  enum class Holder : std::uint8_t { scheduler, rank };

  void pass(Holder holder) {
    const std::scoped_lock lock(mutex_);
    holder_ = holder;
    changed_.notify_one();
  }
  void wait_for(Holder holder) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return holder_ == holder; });
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  Holder holder_ = Holder::scheduler;
  Exchange* request_ = nullptr;
  bool ended_ = false;
};

class ThreadTransport final : public SimulatedTransport {
 public:
  ThreadTransport(int rank, int size, std::shared_ptr<Baton> baton)
      : SimulatedTransport(rank, size), baton_(std::move(baton)) {}

  ByteSpan all_gather(ByteSpan mine, std::chrono::milliseconds timeout) override {
    return served({.transport = *this, .frame = mine, .timeout = timeout}).reply;
  }

  Exchange::Pieces gather_unequal(ByteSpan mine, std::span<const std::size_t> sizes,
                                  std::optional<int> root,
                                  std::chrono::milliseconds timeout) override {
    auto listed = std::make_shared<Exchange::Sizes>(sizes.begin(), sizes.end());
    return *served({*this, mine, timeout, std::move(listed), root}).pieces;
  }

 private:
  Exchange served(Exchange exchange) {
    if (baton_->ended()) {
      throw TransportError(ErrorCode::transport_failed,
                           "the simulation has ended. Make collective calls inside its program.",
                           {rank()});
    }
    baton_->give_back(&exchange);
    baton_->take();
    exchange.await_resume();
    return exchange;
  }

  std::shared_ptr<Baton> baton_;
};

// One rank, as the scheduler sees it. Its thread starts with its first turn.
class RankThread {
 public:
  RankThread() = default;
  RankThread(const RankThread&) = delete;
  RankThread& operator=(const RankThread&) = delete;
  ~RankThread() {
    // If the scheduler gave up, the rank has to run to its end before its thread can be joined.
    while (waiting_ != nullptr) {
      waiting_->error = std::make_exception_ptr(std::runtime_error("the simulation was abandoned"));
      waiting_ = baton_->lend();
    }
    if (thread_.joinable()) thread_.join();
  }

  Exchange* advance(int rank, int size, const std::function<void(Group&)>& program) {
    if (!thread_.joinable()) {
      Group group(std::make_unique<ThreadTransport>(rank, size, baton_));
      thread_ = std::thread([this, &program, group]() mutable {
        baton_->take();
        Task<> ending = finish_started_calls(group);
        program(group);
        run_blocking(std::move(ending));
        baton_->give_back(nullptr);
      });
    }
    waiting_ = baton_->lend();
    return waiting_;
  }

 private:
  std::shared_ptr<Baton> baton_ = std::make_shared<Baton>();
  std::thread thread_;
  Exchange* waiting_ = nullptr;
};

}  // namespace

sim::Trace run_on_threads(int world_size, const sim::Options& options,
                          const std::function<void(Group&)>& program) {
  constexpr int most_threads = 64;
  Network network(world_size, most_threads, options.faults);
  std::vector<RankThread> threads(static_cast<std::size_t>(world_size));
  return network.run([&](int rank) {
    return threads[static_cast<std::size_t>(rank)].advance(rank, world_size, program);
  });
}

}  // namespace rankwise::detail
