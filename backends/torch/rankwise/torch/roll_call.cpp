#include "rankwise/torch/roll_call.hpp"

#include <algorithm>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <string>

#include <torch/csrc/distributed/c10d/Store.hpp>

#include "rankwise/backends/polling.hpp"

namespace rankwise::detail {
namespace {

using namespace std::chrono_literals;

constexpr auto tick = 100ms;
// After the deadline: long enough for every rank that waits to have left its mark.
constexpr auto grace = 400ms;
// A lost connection shows at once, while sound ranks may still be on their way to the call.
constexpr auto longest_wait_for_stragglers = 10s;

std::string key_of(int rank) { return "mark/" + std::to_string(rank); }
std::string waiting_in(std::uint64_t exchange) { return "waiting in " + std::to_string(exchange); }
std::string failed_in(std::uint64_t exchange) { return "failed in " + std::to_string(exchange); }

}  // namespace

// The thread's state, which outlives the RollCall if the store blocks.
class RollCall::Clerk {
 public:
  Clerk(c10::intrusive_ptr<c10d::Store> store, int rank, int size)
      : store_(std::move(store)), rank_(rank) {
    for (int other = 0; other < size; ++other) keys_.push_back(key_of(other));
    store_->set(key_of(rank_), std::string("ready"));
  }

  void set_inside(bool inside) {
    const std::scoped_lock lock(mutex_);
    inside_ = inside;
    if (inside) ++exchange_;
  }

  std::optional<std::vector<int>> ask(Clock::time_point until) {
    std::unique_lock lock(mutex_);
    asked_until_ = until;
    changed_.notify_all();
    changed_.wait_until(lock, until + (3 * tick), [this] { return ended_; });
    return absent_;
  }

  // Returns whether the thread has ended.
  bool stop() {
    std::unique_lock lock(mutex_);
    stopping_ = true;
    changed_.notify_all();
    return changed_.wait_for(lock, tick, [this] { return ended_; });
  }

  void work() {
    std::optional<std::vector<int>> absent;
    try {
      if (const auto question = announce_long_waits())
        absent = take_roll(question->exchange, question->until);
    } catch (const std::exception&) {
      absent.reset();  // The store is gone, so who is absent stays unknown.
    }
    const std::scoped_lock lock(mutex_);
    absent_ = std::move(absent);
    ended_ = true;
    changed_.notify_all();
  }

 private:
  struct Question {
    std::uint64_t exchange;
    Clock::time_point until;
  };

  // Goes on until an exchange fails or the group ends.
  std::optional<Question> announce_long_waits() {
    std::uint64_t at_last_tick = 0;
    std::uint64_t announced = 0;
    std::unique_lock lock(mutex_);
    while (!changed_.wait_for(lock, tick, [this] { return stopping_ || asked_until_; })) {
      const bool long_wait = inside_ && std::exchange(at_last_tick, exchange_) == exchange_;
      if (!long_wait || std::exchange(announced, exchange_) == exchange_) continue;
      lock.unlock();
      store_->set(key_of(rank_), waiting_in(announced));
      lock.lock();
    }
    if (!asked_until_) return std::nullopt;
    return Question{exchange_, *asked_until_};
  }

  std::vector<int> take_roll(std::uint64_t exchange, Clock::time_point until) {
    store_->set(key_of(rank_), failed_in(exchange));
    while (true) {
      std::this_thread::sleep_until(std::min<Clock::time_point>(Clock::now() + tick, until));
      std::vector<int> not_failed;
      std::vector<int> not_arrived;
      int rank = 0;
      for (const std::string& mark : read_marks()) {
        if (mark != failed_in(exchange)) not_failed.push_back(rank);
        if (mark != failed_in(exchange) && mark != waiting_in(exchange))
          not_arrived.push_back(rank);
        ++rank;
      }
      // If all arrived, one was lost inside the exchange, and never got to report its failure.
      if (not_failed.size() <= 1 || Clock::now() >= until)
        return not_arrived.empty() ? not_failed : not_arrived;
    }
  }

  std::vector<std::string> read_marks() {
    std::vector<std::string> marks;
    // Reading a key that is not there would block.
    if (store_->check(keys_)) {
      for (const auto& mark : store_->multiGet(keys_)) marks.emplace_back(mark.begin(), mark.end());
    } else {
      for (const auto& key : keys_)
        marks.push_back(store_->check({key}) ? store_->get_to_str(key) : "");
    }
    return marks;
  }

  c10::intrusive_ptr<c10d::Store> store_;
  int rank_;
  std::vector<std::string> keys_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::uint64_t exchange_ = 0;
  bool inside_ = false;
  bool stopping_ = false;
  bool ended_ = false;
  std::optional<Clock::time_point> asked_until_;
  std::optional<std::vector<int>> absent_;
};

// A connection of its own, so that neither the trainer's waits nor ours block the other's.
RollCall::RollCall(const c10::intrusive_ptr<c10d::Store>& store, int rank, int size)
    : clerk_(std::make_shared<Clerk>(store->clone(), rank, size)),
      thread_([clerk = clerk_] { clerk->work(); }) {}

RollCall::~RollCall() {
  if (clerk_->stop()) {
    thread_.join();
  } else {
    thread_.detach();
  }
}

void RollCall::enter_exchange() { clerk_->set_inside(true); }
void RollCall::leave_exchange() { clerk_->set_inside(false); }

std::optional<std::vector<int>> RollCall::find_absent(Clock::time_point deadline) {
  const Clock::time_point now = Clock::now();
  return clerk_->ask(
      std::clamp<Clock::time_point>(deadline, now, now + longest_wait_for_stragglers) + grace);
}

}  // namespace rankwise::detail
