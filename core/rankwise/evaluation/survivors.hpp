#pragma once

#include <optional>

#include "rankwise/evaluation/evaluation.hpp"
#include "rankwise/evaluation/pass_state.hpp"

namespace rankwise::detail {

struct Regrouped {
  /// The root's rank among the survivors, if it is one.
  std::optional<int> root;
  bool lacks_ranks;
};

/// Readies a pass that began on `own` to be saved by `survivors`, a new group of some of its ranks.
/// Flushed and loaded rows no longer count as done if their metrics or entries went with the
/// others.
///
/// Raises an agreed call_mismatch if their records cannot be put together.
Task<Regrouped> regroup(const Group& own, const Group& survivors, const Call& call, PassState& pass,
                        const EvaluationOptions& options);

/// Adds a warning to what survivors have saved, if a sample that counts as done may have had more
/// parts on a rank that is gone.
void doubt_lost_parts(Progress& progress, const EvaluationOptions& options);

}  // namespace rankwise::detail
