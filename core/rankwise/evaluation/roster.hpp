// The first exchange of a round. The ids go first, so that each rank knows which of its rows count
// before it sends anything of them.
#pragma once

#include <cstddef>
#include <optional>

#include "rankwise/evaluation/messages.hpp"
#include "rankwise/evaluation/pass_state.hpp"

namespace rankwise::detail {

/// What all ranks conclude from one another's ids.
struct Roster {
  /// The snapshot that the pass goes on from, until a flush has settled its rows.
  struct Resumed {
    /// The rank that sends its rows.
    std::size_t source;
    Settled settled;
  };

  bool has_fields = false;
  /// In a flush: every rank has come to its finish or save.
  bool all_closing = true;
  std::optional<Resumed> resumed{};
  Selection selection{};

  /// What was decided before this round.
  const Settled& settled(const PassState& pass) const {
    return resumed ? resumed->settled : pass.settled;
  }
};

/// Adds what the rank has loaded, unless `faults` reads its own records alone, and its ledger.
void write_ids(Writer& out, IdsMessage message, const PassState& pass, Faults faults);
/// Raises an agreed call_mismatch, invalid_id or repeated_id.
Roster read_ids(Inbox& inbox, const PassState& pass, std::optional<std::int64_t> size,
                Faults faults);

}  // namespace rankwise::detail
