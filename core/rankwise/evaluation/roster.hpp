// The first exchange of a round. The ids go first, so that each rank knows which of its rows count
// before it sends anything of them.
#pragma once

#include <cstddef>
#include <optional>
#include <set>

#include "rankwise/evaluation/evaluation.hpp"
#include "rankwise/evaluation/pass_state.hpp"

namespace rankwise::detail {

/// What all ranks conclude from one another's ids.
struct Roster {
  bool has_fields = false;
  bool has_records = false;
  bool has_metrics = false;
  /// In a flush: every rank has come to its finish or save.
  bool all_closing = true;
  /// The rank that sends the rows of the snapshot, until a flush has settled them.
  std::optional<std::size_t> snapshot_source{};
  /// The fields of that snapshot, if it has rows and they went to a sink. Later rows have the same.
  std::optional<Schemas> streamed_fields{};
  /// In place of the pass's own: what the snapshot settles, or what is left of a blank start.
  std::optional<Settled> revised{};
  Selection selection{};
  std::set<std::string> warnings{};
  /// Of the states that were absorbed in the whole pass, unless this is a flush.
  TaskKeys keys{};

  /// What was decided before this round.
  const Settled& settled(const PassState& pass) const { return revised ? *revised : pass.settled; }
  IdNames names(const PassState& pass) const {
    return {settled(pass).texts, selection.fresh_texts};
  }
};

/// Completes the message from the pass, and writes it and the ledger. A rank that reads its own
/// records alone, with Faults::leave_out, does not mention what it has loaded.
void write_ids(Writer& out, IdsMessage& message, const PassState& pass, Faults faults);
/// Fills an empty roster. Raises an agreed call_mismatch, invalid_id or repeated_id.
void read_ids(Roster& roster, Inbox& inbox, const PassState& pass, const EvaluationOptions& options,
              std::size_t rank, Faults faults);

}  // namespace rankwise::detail
