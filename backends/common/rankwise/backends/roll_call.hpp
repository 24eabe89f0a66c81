#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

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

  /// Leaves the mark of a rank that has come to make the group. It blocks.
  static void mark_arrival(Store& store, const std::string& prefix, int rank);

  void begin_exchange() { ++exchange_; }
  /// Leaves a mark, once in each exchange, without waiting for the store.
  void mark_waiting();

  /// Marks this rank as failed. Returns the ranks that did not come, which may be none; or nullopt
  /// if the store does not answer. It takes less than a second past `deadline`.
  std::optional<std::vector<int>> find_absent(Clock::time_point deadline);

 private:
  std::shared_ptr<StoreThread> store_;
  std::string prefix_;
  int rank_;
  int size_;
  std::uint64_t exchange_ = 0;
  std::uint64_t last_marked_ = 0;
};

/// A wait that rankwise gave up on, as opposed to an error from c10d.
struct DeadlinePassed : std::runtime_error {
  DeadlinePassed() : std::runtime_error("The deadline passed.") {}
};

/// The closing sentence of a message, which tells `cause`.
std::string describe_cause(const std::exception& cause);

/// Throws the TransportError for a failed exchange. Without a roll call, it can name no rank.
[[noreturn]] void raise_failure(const std::exception& cause, RollCall* roll_call,
                                Clock::time_point deadline);

}  // namespace rankwise::detail
