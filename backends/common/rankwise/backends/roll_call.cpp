#include "rankwise/backends/roll_call.hpp"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "rankwise/backends/fields.hpp"
#include "rankwise/base/error.hpp"
#include "rankwise/base/text.hpp"

namespace rankwise::detail {
namespace {

using namespace std::chrono_literals;

// After the deadline: long enough for every rank that waits to have left its mark.
constexpr auto grace = 400ms;
// After the grace: how long the store has to answer the last reading.
constexpr auto last_answer = 400ms;
// A lost connection shows at once, while sound ranks may still be on their way to the call.
constexpr auto longest_wait_for_stragglers = 10s;

std::string waiting_in(std::uint64_t exchange) { return concat("waiting in ", exchange); }
std::string failed_in(std::uint64_t exchange) { return concat("failed in ", exchange); }

// A remark may follow.
std::string state_in(const std::string& mark) { return mark.substr(0, mark.find('\t')); }

// Whether another rank may yet take the roll, when rank 0 leaves after `exchange`.
bool marks_are_needed(const Marks& marks, std::uint64_t exchange, bool unfinished) {
  if (unfinished && exchange > 0) return true;
  return std::any_of(marks.begin() + 1, marks.end(), [&](const std::string& mark) {
    if (unfinished) return !mark.empty();
    const std::string state = state_in(mark);
    return state == waiting_in(exchange + 1) || state == failed_in(exchange) ||
           state == failed_in(exchange + 1);
  });
}

struct Attendance {
  // Each holds the next.
  std::vector<int> not_failed;
  std::vector<int> silent;  // They have not failed in the exchange before this one either.
  std::vector<int> not_arrived;
};

// A fault in mid-exchange lets some ranks finish it, so sound ranks may be one exchange apart.
Attendance attendance_of(const Marks& marks, std::uint64_t exchange) {
  const std::array failed{failed_in(exchange), failed_in(exchange + 1)};
  const std::string failed_before = failed_in(exchange - 1);
  const std::array waiting{waiting_in(exchange), waiting_in(exchange + 1)};
  Attendance attendance;
  for (int rank = 0; rank < std::ssize(marks); ++rank) {
    const std::string state = state_in(marks[static_cast<std::size_t>(rank)]);
    if (std::ranges::count(failed, state) != 0) continue;
    attendance.not_failed.push_back(rank);
    if (state == failed_before) continue;
    attendance.silent.push_back(rank);
    if (std::ranges::count(waiting, state) == 0) attendance.not_arrived.push_back(rank);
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
    store_->post([roll = Roll(prefix_, size_), exchange = exchange_, unfinished = unfinished_,
                  other_keys = std::move(other_keys_)](Store& store) {
      if (!marks_are_needed(roll.read(store), exchange, unfinished)) store.tidy(roll.keys());
      store.tidy(other_keys);
    });
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): left keys do no harm.
  }
}

void RollCall::mark_arrival(Store& store, const std::string& prefix, int rank) {
  store.set(Roll::mark_key(prefix, rank), waiting_in(0));
}

void RollCall::mark_waiting() {
  // Marks must not pile up behind a store that has stopped.
  if (last_marked_ == exchange_ || !store_->idle()) return;
  last_marked_ = exchange_;
  store_->post([key = Roll::mark_key(prefix_, rank_), mark = waiting_in(exchange_)](Store& store) {
    store.set(key, mark);
  });
}

std::optional<std::vector<int>> RollCall::find_absent(Clock::time_point deadline,
                                                      const std::string& remark) {
  const Clock::time_point now = Clock::now();
  const Clock::time_point until =
      std::clamp<Clock::time_point>(deadline, now, now + longest_wait_for_stragglers) + grace;
  const std::string my_mark = concat(failed_in(exchange_), remark.empty() ? "" : "\t", remark);
  const auto roll = std::make_shared<Roll>(prefix_, size_);
  const auto mark_failed = [roll, prefix = prefix_, rank = rank_, my_mark](Store& store) {
    store.set(Roll::mark_key(prefix, rank), my_mark);
    roll->begin(store, rank);
    return true;
  };
  const auto look = [roll](Store& store) { return roll->look(store); };
  // An exchange fails because of some rank. Connecting can fail with all of them sound.
  const std::size_t culprits = exchange_ == 0 ? 0 : 1;
  const bool waits_have_ended = alarm_ && until >= now + alarm_->time_to_spread();
  try {
    if (alarm_) alarm_->raise(*store_, exchange_);
    if (!store_->ask(until + last_answer, mark_failed).has_value()) return std::nullopt;
    while (true) {
      store_->runtime().sleep_until(Clock::now() + tick);
      const bool last = Clock::now() >= until;
      const auto answer = store_->ask(until + last_answer, look);
      if (!answer) return std::nullopt;
      if (!*answer) continue;  // The rank whose turn it was is slow, or has died.
      marks_ = **answer;
      marks_[static_cast<std::size_t>(rank_)] = my_mark;
      const auto [not_failed, silent, not_arrived] = attendance_of(marks_, exchange_);
      if (not_failed.size() > culprits && !last) continue;
      if (!not_arrived.empty() && !waits_have_ended) return not_arrived;
      // A rank that is lost inside the exchange never gets to report its failure.
      return silent.empty() ? not_failed : silent;
    }
  } catch (const std::exception&) {
    return std::nullopt;  // The store is gone.
  }
}

std::vector<std::string> RollCall::remarks() const {
  std::vector<std::string> remarks;
  remarks.reserve(marks_.size());
  for (const std::string& mark : marks_) remarks.push_back(fields_of(mark, '\t', 2)[1]);
  return remarks;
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
