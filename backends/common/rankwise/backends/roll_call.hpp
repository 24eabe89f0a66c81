#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "rankwise/backends/alarm.hpp"
#include "rankwise/backends/roll.hpp"
#include "rankwise/backends/store_thread.hpp"

namespace rankwise::detail {

/// Finds out, through a store, which ranks are missing from an exchange that failed.
///
/// Each rank has one key, its mark, which names the last exchange that it waited long for or failed
/// in. A prompt exchange never touches the store. Making the group counts as exchange 0.
class RollCall {
 public:
  /// `prefix` is the group's own, and the same on all its ranks.
  RollCall(std::shared_ptr<StoreThread> store, std::string prefix, int rank, int size);
  RollCall(RollCall&&) = default;
  RollCall& operator=(RollCall&&) = delete;
  /// Rank 0 removes the group's keys, but for marks that a roll call may still need. The others
  /// leave the store alone: rank 0 may serve it and be gone, of which c10d would complain.
  ~RollCall();

  /// Gives rank 0 more keys to remove.
  void remove_with_marks(std::vector<std::string> keys) { other_keys_ = std::move(keys); }

  /// From now on, one rank's failure ends the waits of all. The prefix must have been fresh.
  void use_alarm() { alarm_.emplace(prefix_, size_); }

  /// Leaves the mark of a rank that has come to make the group. It blocks.
  static void mark_arrival(Store& store, const std::string& prefix, int rank);

  void begin_exchange() {
    ++exchange_;
    unfinished_ = true;
  }
  /// For one that has succeeded.
  void end_exchange() { unfinished_ = false; }
  /// Leaves a mark, at most once in each exchange, without waiting for the store.
  void mark_waiting();
  /// For each tick of a wait. It does not wait for the store either.
  bool another_has_failed() { return alarm_ && alarm_->ends_wait(*store_, exchange_); }

  /// Marks this rank as failed. Returns the ranks that did not come, which may be none; or nullopt
  /// if the store does not answer. It takes less than a second past `deadline`.
  /// The `remark`, of one line, goes into the mark.
  std::optional<std::vector<int>> find_absent(Clock::time_point deadline,
                                              const std::string& remark = "");
  /// By rank, as find_absent() last saw them.
  std::vector<std::string> remarks() const;

 private:
  std::shared_ptr<StoreThread> store_;
  std::string prefix_;
  int rank_;
  int size_;
  std::uint64_t exchange_ = 0;
  std::uint64_t last_marked_ = 0;
  bool unfinished_ = true;
  Marks marks_;
  std::optional<Alarm> alarm_;
  std::vector<std::string> other_keys_;
};

/// A wait that rankwise gave up on, as opposed to an error from c10d.
struct GaveUp : std::runtime_error {
  using std::runtime_error::runtime_error;
};
struct DeadlinePassed : GaveUp {
  DeadlinePassed() : GaveUp("The deadline passed.") {}
};

/// The closing sentence of a message, which tells `cause`.
std::string describe_cause(const std::exception& cause);

/// Throws the TransportError for a failed exchange. Without a roll call, it can name no rank.
[[noreturn]] void raise_failure(const std::exception& cause, RollCall* roll_call,
                                Clock::time_point deadline);
/// The same, from what find_absent() has returned.
[[noreturn]] void raise_failure(const std::exception& cause,
                                const std::optional<std::vector<int>>& absent);

}  // namespace rankwise::detail
