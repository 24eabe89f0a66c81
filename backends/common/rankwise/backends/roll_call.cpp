#include "rankwise/backends/roll_call.hpp"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "rankwise/base/error.hpp"
#include "rankwise/base/text.hpp"

namespace rankwise::detail {
namespace {

using namespace std::chrono_literals;

// After the deadline: long enough for every rank that waits to have left its mark.
constexpr auto grace = 400ms;
// After the grace: how long the store has to answer the last reading.
constexpr auto last_answer = 300ms;
// A lost connection shows at once, while sound ranks may still be on their way to the call.
constexpr auto longest_wait_for_stragglers = 10s;

std::string mark_key(const std::string& prefix, int rank) { return concat(prefix, "/mark/", rank); }
std::string waiting_in(std::uint64_t exchange) { return concat("waiting in ", exchange); }
std::string failed_in(std::uint64_t exchange) { return concat("failed in ", exchange); }

std::vector<std::string> mark_keys(const std::string& prefix, int size) {
  std::vector<std::string> keys;
  keys.reserve(static_cast<std::size_t>(size));
  for (int rank = 0; rank < size; ++rank) keys.push_back(mark_key(prefix, rank));
  return keys;
}

// By rank. A rank that never came to make the group has an empty one.
std::vector<std::string> read_marks(Store& store, const std::string& prefix, int size) {
  const std::vector<std::string> keys = mark_keys(prefix, size);
  // Reading a key that is not there would block.
  if (store.has_all(keys)) return store.get(keys);
  std::vector<std::string> marks;
  marks.reserve(keys.size());
  for (const std::string& key : keys) marks.push_back(store.peek(key));
  return marks;
}

// Whether another rank may yet take the roll, when rank 0 leaves after `exchange`.
bool marks_are_needed(const std::vector<std::string>& marks, std::uint64_t exchange,
                      bool unfinished) {
  if (unfinished && exchange > 0) return true;
  return std::any_of(marks.begin() + 1, marks.end(), [&](const std::string& mark) {
    if (unfinished) return !mark.empty();
    return mark == waiting_in(exchange + 1) || mark == failed_in(exchange) ||
           mark == failed_in(exchange + 1);
  });
}

struct Attendance {
  std::vector<int> not_failed;
  std::vector<int> not_arrived;
};

// A fault in mid-exchange lets some ranks finish it, so sound ranks may be one exchange apart.
Attendance attendance_of(const std::vector<std::string>& marks, std::uint64_t exchange) {
  const std::array failed{failed_in(exchange), failed_in(exchange + 1)};
  const std::array arrived{failed[0], failed[1], waiting_in(exchange), waiting_in(exchange + 1),
                           failed_in(exchange - 1)};
  Attendance attendance;
  int rank = 0;
  for (const std::string& mark : marks) {
    if (std::ranges::count(failed, mark) == 0) attendance.not_failed.push_back(rank);
    if (std::ranges::count(arrived, mark) == 0) attendance.not_arrived.push_back(rank);
    ++rank;
  }
  return attendance;
}

}  // namespace

RollCall::RollCall(std::shared_ptr<StoreThread> store, std::string prefix, int rank, int size)
    : store_(std::move(store)), prefix_(std::move(prefix)), rank_(rank), size_(size) {}

RollCall::~RollCall() {
  // Without threads, a stopped store would keep the process from ending.
  if (!store_ || rank_ != 0 || !store_->runtime().allows_threads()) return;
  try {
    store_->post([prefix = prefix_, size = size_, exchange = exchange_, unfinished = unfinished_,
                  other_keys = std::move(other_keys_)](Store& store) {
      if (!marks_are_needed(read_marks(store, prefix, size), exchange, unfinished))
        store.tidy(mark_keys(prefix, size));
      store.tidy(other_keys);
    });
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): left keys do no harm.
  }
}

void RollCall::mark_arrival(Store& store, const std::string& prefix, int rank) {
  store.set(mark_key(prefix, rank), waiting_in(0));
}

void RollCall::mark_waiting() {
  // Marks must not pile up behind a store that has stopped.
  if (last_marked_ == exchange_ || !store_->idle()) return;
  last_marked_ = exchange_;
  store_->post([key = mark_key(prefix_, rank_), mark = waiting_in(exchange_)](Store& store) {
    store.set(key, mark);
  });
}

std::optional<std::vector<int>> RollCall::find_absent(Clock::time_point deadline) {
  const Clock::time_point now = Clock::now();
  const Clock::time_point until =
      std::clamp<Clock::time_point>(deadline, now, now + longest_wait_for_stragglers) + grace;
  const auto mark_failed = [key = mark_key(prefix_, rank_),
                            mark = failed_in(exchange_)](Store& store) {
    store.set(key, mark);
    return true;
  };
  const auto read = [prefix = prefix_, size = size_](Store& store) {
    return read_marks(store, prefix, size);
  };
  // An exchange fails because of some rank. Connecting can fail with all of them sound.
  const std::size_t culprits = exchange_ == 0 ? 0 : 1;
  try {
    if (!store_->ask(until + last_answer, mark_failed).has_value()) return std::nullopt;
    while (true) {
      store_->runtime().sleep_until(std::min<Clock::time_point>(Clock::now() + tick, until));
      const auto marks = store_->ask(until + last_answer, read);
      if (!marks) return std::nullopt;
      const auto [not_failed, not_arrived] = attendance_of(*marks, exchange_);
      // If all arrived, one was lost inside the exchange, and never got to report its failure.
      if (not_failed.size() <= culprits || Clock::now() >= until)
        return not_arrived.empty() ? not_failed : not_arrived;
    }
  } catch (const std::exception&) {
    return std::nullopt;  // The store is gone.
  }
}

std::string describe_cause(const std::exception& cause) {
  if (dynamic_cast<const GaveUp*>(&cause) != nullptr) return cause.what();
  // c10d appends a backtrace, and Gloo some lines of advice.
  const std::string_view text = cause.what();
  return concat("c10d says: ", text.substr(0, text.find('\n')));
}

void raise_failure(const std::exception& cause, RollCall* roll_call, Clock::time_point deadline) {
  raise_failure(cause, roll_call != nullptr ? roll_call->find_absent(deadline) : std::nullopt);
}

void raise_failure(const std::exception& cause, const std::optional<std::vector<int>>& absent) {
  if (absent && !absent->empty()) {
    throw TransportError(ErrorCode::rank_absent,
                         concat(list_ranks(*absent),
                                " died, stalled or skipped the call. See the log there, or raise "
                                "the timeout if it was only slow. ",
                                describe_cause(cause)),
                         *absent);
  }
  throw TransportError(
      ErrorCode::transport_failed,
      concat(absent ? "every rank reached the call, so the network failed or one came too late."
                    : "which rank is at fault is unknown, since no store could tell.",
             " See the other ranks' logs. ", describe_cause(cause)));
}

}  // namespace rankwise::detail
