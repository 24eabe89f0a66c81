// What the ranks of a schedule did and saw.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "faults/schedule.hpp"

namespace rankwise::test {

/// No two values of a history are alike, unless one is meant as a copy, so that a lost or doubled
/// one shows. A row's value is also its id.
using Values = std::vector<std::int64_t>;

// All else that is recorded with a value follows from it.
inline std::int64_t weight_of(std::int64_t value) { return 1 + (value % 4); }
inline std::int64_t mask_of(std::int64_t value) { return value % 5 == 0 ? 0 : 1; }
inline std::int64_t key_of(std::int64_t value) { return value % 7 % 3; }
inline std::int64_t score_of(std::int64_t value) { return value % 11; }
inline std::int64_t label_of(std::int64_t value) { return value % 13 % 2; }
inline std::int64_t prediction_of(std::int64_t value) { return value % 17 % 2; }
inline std::string metric_of(std::int64_t value) { return "metric " + std::to_string(value % 29); }

/// A result, as lists of numbers by name.
using Facts = std::map<std::string, std::vector<double>>;

inline std::vector<double> as_numbers(const auto& list) {
  std::vector<double> numbers;
  numbers.reserve(static_cast<std::size_t>(list.size()));
  for (const std::int64_t item : list) numbers.push_back(static_cast<double>(item));
  return numbers;
}

/// How many exchanges the group has made. It is the clock of a history.
using Time = std::uint64_t;

/// What a rank brings to a call, by the program's own count.
struct Holding {
  /// Its values since the window or the pass began, or else those of this call alone.
  Values values;
  /// When the call ended whose merged state it has loaded or carries.
  std::optional<Time> base;
};

/// How one collective call ended on one rank.
struct Entry {
  enum class End : std::uint8_t { result, agreed_error, transport_error, sink_threw, local_error };

  Step step;
  Holding held{};
  Time began = 0;
  Time ended = 0;
  End end = End::result;
  /// What must be the same on all ranks: a digest of the result, or the error's message.
  std::string text{};
  std::optional<Error> error{};
  /// The result, or what local() gives after an error.
  Facts facts{};
  /// The rows that this rank's sink has taken in this pass, and those that it has yet to be offered
  /// again. A row whose collected entry is not its id is here as -1.
  Values sunk{};
  Values refused{};
  bool closed = false;
  /// A started sync that was read only after the next call of its Metrics. If it failed, its window
  /// shows in that call, and not in local().
  bool overtaken = false;
};

using Log = std::vector<Entry>;

struct History {
  /// One for each rank.
  std::vector<Log> logs;
  /// Each survivor's save, if they made one. Its facts are what a job that loads the snapshot gets.
  std::vector<Entry> rescues{};
};

History play(const Schedule& schedule);

/// The promises that the history breaks: none, if all is well.
std::vector<std::string> broken_promises(const Schedule& schedule, const History& history);

}  // namespace rankwise::test
