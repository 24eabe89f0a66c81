// A program for several ranks and what goes wrong in it, all drawn from one seed.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "rankwise/sim.hpp"

namespace rankwise::test {

enum class Operation : std::uint8_t {
  sync,
  save_metrics,
  finish,
  save_evaluation,
  flush,
  gather,
  broadcast,
  any,
  all,
  lockstep,
  moments,
  whiten,
  count_tokens,
  fail,
};
inline constexpr int operation_kinds = static_cast<int>(Operation::fail) + 1;

std::string_view to_string(Operation operation);

inline bool is_of_metrics(Operation operation) { return operation <= Operation::save_metrics; }
inline bool is_of_evaluation(Operation operation) {
  return operation >= Operation::finish && operation <= Operation::flush;
}
/// With a sink, these serve the flushes of other ranks before they end.
inline bool is_closing(Operation operation) {
  return operation == Operation::finish || operation == Operation::save_evaluation;
}

/// A rank makes or records some values, and then makes one collective call.
struct Step {
  Operation operation;
  /// How many names, rows or bytes it involves. More makes it take more exchanges.
  int amount;
  std::optional<std::int64_t> number;
  /// If its arrays come from a device: how many waits that lets pass before it delivers.
  std::optional<int> late_by{};
  /// A sync that is only started. It is read after the rank's next call that waits.
  bool is_started = false;
};

/// What the evaluation records on each row, beside a sum.
enum class Verb : std::uint8_t {
  mean,
  mean_by_key,
  min,
  max,
  count,
  ratio,
  var,
  std,
  median,
  auroc,
  classify,
};

/// What all ranks of a job have in common.
struct Setup {
  Verb verb = Verb::mean;
  /// It is far above the ids in use, so most are missing.
  std::optional<std::int64_t> size;
  bool has_sink = false;
  std::optional<int> root;
  /// Some batches have a copy of an earlier row.
  bool has_copies = false;
  /// The metrics' checkpoint is renewed after each sync, and not only by a save.
  bool snapshots_after_sync = false;
};

/// All ranks go back to their last checkpoints.
struct Restart {
  /// The ranks that load. The others start from nothing.
  std::vector<int> loaders;
  /// The loaders keep their objects, as a job that goes on running does.
  bool in_place = false;
};

enum class Trouble : std::uint8_t {
  die_before,
  die_inside,
  stall,
  other_operation,
  skip_call,
  repeat_call,
  report_failure,
  sink_throws,
  truncate,
  blank_tail,
  other_version,
};
inline constexpr int trouble_kinds = static_cast<int>(Trouble::other_version) + 1;

std::string_view to_string(Trouble trouble);

struct Program {
  std::vector<Step> steps;
  /// Which calls of its sink throw, counted from 0.
  std::vector<int> sink_throws_at{};
};

struct Schedule {
  explicit Schedule(std::uint64_t seed);

  bool root_survives() const;
  /// A survivor whose snapshot has the collected rows.
  int loader_of_rescue() const;

  Setup setup;
  /// One for each rank. They are alike but for the troubles, and the flushes before a closing call.
  std::vector<Program> programs;
  /// What follows the nth call that succeeds, not counting flushes and reports of failure. Ranks
  /// agree on that count even where their programs have drifted apart.
  std::vector<std::optional<Restart>> restarts;
  std::vector<sim::Fault> faults;
  std::vector<Trouble> troubles;
  /// If the group closes, these ranks make a new one, in this order, and this save on it.
  std::vector<int> survivors;
  std::optional<Operation> rescue;
};

}  // namespace rankwise::test
