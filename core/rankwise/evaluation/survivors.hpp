#pragma once

#include <optional>

#include "rankwise/evaluation/evaluation.hpp"
#include "rankwise/evaluation/pass_state.hpp"

namespace rankwise::detail {

/// Readies a pass that began on `own` to be saved by `survivors`, a new group of some of its ranks.
/// Flushed rows whose metrics went with the other ranks no longer count as done.
///
/// Returns the root's rank among the survivors, if it is one. Raises an agreed call_mismatch if
/// their records cannot be put together.
Task<std::optional<int>> regroup(const Group& own, const Group& survivors, const Call& call,
                                 PassState& pass, const EvaluationOptions& options);

}  // namespace rankwise::detail
