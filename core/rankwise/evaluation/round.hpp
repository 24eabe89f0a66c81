#pragma once

#include <cstdint>
#include <optional>

#include "rankwise/evaluation/assembly.hpp"
#include "rankwise/evaluation/coverage.hpp"
#include "rankwise/evaluation/roster.hpp"

namespace rankwise::detail {

/// The options that all ranks must agree on in this operation.
std::string settings_of(const PassState& pass, const EvaluationOptions& options,
                        Operation operation);

/// The collective protocol shared by finish(), flush() and save(): exchange ids, then metric
/// states, then rows, which a root acknowledges. The pass changes only after the last exchange, so
/// any of them may fail.
class Round {
 public:
  /// `options` are those of the evaluation, with what this call allows. Both must outlive the
  /// round.
  Round(Group group, PassState& pass, const EvaluationOptions& options)
      : group_(std::move(group)), pass_(pass), options_(options) {}

  /// Settles the rows so far, and leaves them in the pass for the sink. A rank that has come to its
  /// finish or save gives that as `closing`. Returns whether all ranks have.
  Task<bool> flush(std::optional<ClosingCall> closing);
  Task<EvaluationResult> finish(ClosingCall closing, std::string derived = {});
  Task<Progress> save(ClosingCall closing);
  /// The result of this rank's own rows, as if it were alone and had loaded nothing.
  static EvaluationResult alone(PassState& pass, const EvaluationOptions& options);

 private:
  /// What the ranks conclude from one another's values and rows.
  struct Merged {
    Report report;
    MetricTable table;
    Schemas schemas;
    /// Empty on a rank that the rows do not go to.
    Fields::Map fields;
    std::set<std::string> warnings;
  };
  /// What this rank sends.
  struct Shipment {
    FieldRows own;
    FieldRows loaded;

    void write_bodies(Rope& out) const;
  };

  Task<Roster> exchange_ids(Call call, IdsMessage mine, std::string_view derived = {});
  Task<Merged> exchange_values(Call call, const Roster& roster, Writer tables);
  Task<Merged> exchange_metrics_and_rows(const Call& call, const Roster& roster);

  IdsMessage ids_message(bool sends_rows) const;
  Shipment shipment(const Roster& roster) const;
  Assembly announced_rows(std::span<ValuesMessage> messages, const Inbox& inbox,
                          const Roster& roster) const;
  std::set<std::string> warnings_after(std::span<ValuesMessage> messages, const Inbox& inbox,
                                       const Roster& roster, const Report& report) const;
  /// Raises an agreed unchecked_guess if the evaluation is strict, and has warnings at its end.
  void check_strictly(const std::set<std::string>& warnings, const Inbox& inbox) const;
  Fields::Map receive_rows(Inbox& inbox, const Roster& roster, const Shipment& mine,
                           Assembly& assembly) const;
  /// The rows that count: those of this round and, unless the rank is alone, the settled ones.
  RowSet all_rows(const Roster& roster) const;
  Coverage coverage(const Roster& roster, const RowSet& rows) const;

  std::size_t rank() const { return static_cast<std::size_t>(group_.rank()); }
  bool receives_rows() const { return options_.root.value_or(group_.rank()) == group_.rank(); }
  /// The rank that sends the rows of a snapshot. With a sink, they went there before it was saved.
  std::optional<std::size_t> snapshot_source(const Roster& roster) const;

  Group group_;
  PassState& pass_;
  const EvaluationOptions& options_;
  Faults faults_ = Faults::raise;
};

}  // namespace rankwise::detail
