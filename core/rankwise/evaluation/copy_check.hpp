// Checks that the rows which are dropped as copies are copies. Two ranks that give one id to
// different samples look like replicas, and so do pipeline stages that record different things.
#pragma once

#include <set>
#include <span>
#include <string>
#include <vector>

#include "rankwise/evaluation/pass_state.hpp"

namespace rankwise::detail {

/// What this rank has recorded for each of its rows among the suspects, in the order of its rows.
std::vector<RowDigest> digest_suspects(const PassState& pass,
                                       std::span<const Selection::Suspect> suspects,
                                       std::size_t source);

// Each of these adds to `warnings` what it finds. A pass gets one such warning at most.

/// Also marks the suspects whose ranks read one dataset.
void compare_fingerprints(std::span<const IdsMessage> messages, Selection& selection,
                          std::set<std::string>& warnings);
/// For replicas under a plan, which keep no values for each row.
void compare_counts(std::span<const IdsMessage> messages, const Selection& selection,
                    std::set<std::string>& warnings);
/// `digests` has those of each sender in `inbox`.
void compare_digests(std::span<const Selection::Suspect> suspects,
                     std::span<const std::vector<RowDigest>> digests, const Inbox& inbox,
                     const IdNames& names, std::set<std::string>& warnings);

}  // namespace rankwise::detail
