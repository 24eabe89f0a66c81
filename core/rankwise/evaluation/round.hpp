#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "rankwise/evaluation/coverage.hpp"
#include "rankwise/evaluation/delivery.hpp"
#include "rankwise/evaluation/roster.hpp"

namespace rankwise::detail {

/// The options that all ranks must agree on in this operation.
std::string settings_of(const PassState& pass, const EvaluationOptions& options,
                        Operation operation);

/// The collective protocol shared by finish(), flush() and save(): exchange ids, then metric
/// states, then rows, which a root acknowledges. The pass changes only after the last exchange, so
/// any of them may fail. A round serves one call.
class Round {
 public:
  /// `options` are those of the evaluation, with what this call allows. Both must outlive the
  /// round.
  Round(Group group, PassState& pass, const EvaluationOptions& options)
      : group_(std::move(group)), pass_(pass), options_(options) {}

  /// Makes the exchanges of a finish_ids or a save, whose label must outlive the task. So must
  /// `derived`, which names the derived values. `closing` is only for flush(), which calls this.
  Task<> run(Call call, std::string_view derived = {}, std::optional<ClosingCall> closing = {});
  /// After run(): what a finish gives, and what a save does.
  EvaluationResult result() &&;
  Progress progress() &&;

  /// Settles the rows so far, and leaves them in the pass for the sink. A rank that has come to its
  /// finish or save gives that as `closing`. Returns whether all ranks have.
  Task<bool> flush(std::optional<ClosingCall> closing);
  /// The result of this rank's own rows, as if it were alone and had loaded nothing.
  static EvaluationResult alone(PassState& pass, const EvaluationOptions& options);

 private:
  Request ids_request(const Call& call, std::string_view derived,
                      const std::optional<ClosingCall>& closing) const;
  void take_ids(Inbox& inbox);
  /// Without a root, the rows follow the values in the same exchange.
  Request values_request(const Call& call) const;
  void take_values(Inbox& inbox);
  /// Adds to the roster's warnings.
  void find_doubts(std::span<ValuesMessage> messages, const Inbox& inbox);
  /// Raises an agreed unchecked_guess if there are warnings.
  void refuse_doubts(const Inbox& inbox) const;
  Task<> deliver_to_root(Call call, int root);
  /// Frees what grows with the rows, before a sink or a snapshot needs the memory.
  void release();

  bool finishes() const { return operation_ == Operation::finish_ids; }
  std::size_t rank() const { return static_cast<std::size_t>(group_.rank()); }
  bool receives_rows() const { return options_.root.value_or(group_.rank()) == group_.rank(); }
  Schemas schemas() const { return delivery_ ? delivery_->schemas() : Schemas(); }

  Group group_;
  PassState& pass_;
  const EvaluationOptions& options_;
  Faults faults_ = Faults::raise;
  /// Of the first exchange.
  Operation operation_ = Operation::flush;

  // What the ids tell. A flush needs only the roster.
  Roster roster_;
  /// The rows that count: those of this round and the settled ones.
  RowSet rows_;
  Coverage coverage_;

  // What the values tell.
  Report report_;
  /// Only in a save.
  MetricTable table_;
  /// Null if the round has no fields to send or to check.
  std::unique_ptr<Delivery> delivery_;
  /// Empty on a rank that the rows do not go to.
  Fields::Map fields_;
};

}  // namespace rankwise::detail
