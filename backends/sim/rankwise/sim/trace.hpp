#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

namespace rankwise::sim {

/// A set of ranks that are in the same call, or are absent for the same reason.
struct Party {
  /// The call, as in `sync "eval" at step 10` or `flush at step 2 (rows to rank 0)`. For absent
  /// ranks it is `ended`, `died` or `stalled`.
  std::string state;
  /// The ranks in that state.
  std::vector<int> ranks;
};

/// An exchange that every rank entered.
struct Exchange {
  /// The call that the ranks were in. There are several if they made different calls.
  std::vector<Party> calls;
  /// How many bytes each rank sent. If the sizes differ, this is their mean, rounded up.
  std::size_t bytes_per_rank = 0;
};

/// Ranks that wait for others that will never come.
struct Deadlock {
  /// The ranks that wait, by the call that they are in.
  std::vector<Party> waiting;
  /// The ranks that they wait for, by the reason for their absence.
  std::vector<Party> absent;
};

/// The communication of one simulated run.
struct Trace {
  /// The exchanges, in order.
  std::vector<Exchange> exchanges;
  /// The first deadlock, if any. It closes the group, as a missed deadline does on a real backend.
  std::optional<Deadlock> deadlock;
};

/// Describes which ranks wait for which, and in what call.
std::string to_string(const Deadlock& deadlock);

}  // namespace rankwise::sim
