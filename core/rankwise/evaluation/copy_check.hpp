// Two ranks that give one id to different samples look like replicas, or like filler. Where the ids
// cannot tell, the ranks compare what they recorded for a few such rows.
#pragma once

#include <optional>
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

/// Returns the first suspect whose two rows differ. `digests` has those of each sender in `inbox`.
std::optional<Selection::Suspect> find_unlike_copy(std::span<const Selection::Suspect> suspects,
                                                   std::span<const std::vector<RowDigest>> digests,
                                                   const Inbox& inbox);

/// `evidence` is what differs, as in "values". A pass gets one such warning at most.
void add_copy_warning(std::set<std::string>& warnings, const Selection::Suspect& suspect,
                      const IdNames& names, std::string_view evidence);
/// The same warning, where the rows of rank `other` would make up for an idle batch of rank `idle`.
void add_stand_in_warning(std::set<std::string>& warnings, std::size_t idle, std::size_t other);

}  // namespace rankwise::detail
