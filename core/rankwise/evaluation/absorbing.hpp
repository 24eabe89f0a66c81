// Evaluation::absorb. The new rows of a state become a batch of this rank, and a round then treats
// them like any other.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "rankwise/evaluation/roster.hpp"

namespace rankwise::detail {

/// If it raises, nothing has changed.
bool absorb_pass(PassState& pass, const EvaluationOptions& options, ByteSpan state,
                 std::optional<std::string_view> key);

/// Adds the ranks' repeats and keys to the roster. Raises an agreed repeated_id if a task may count
/// twice.
void add_absorbed(Roster& roster, std::span<const IdsMessage> messages, const Inbox& inbox,
                  bool allow_repeats);

}  // namespace rankwise::detail
