// Which samples a pass has, which it lacks, and why.
#pragma once

#include <optional>
#include <string>

#include "rankwise/evaluation/evaluation.hpp"
#include "rankwise/evaluation/text_ids.hpp"

namespace rankwise::detail {

/// The size of an evaluation's dataset, if it is known.
std::optional<std::int64_t> size_in(const EvaluationOptions& options);
std::string text_of_size(std::optional<std::int64_t> size);

/// Fills an empty coverage, except for its repeats. `idle` has the rows of batches that got
/// nothing.
void find_coverage(Coverage& coverage, const RowSet& rows, const RowSet& idle, const IdNames& names,
                   const EvaluationOptions& options);

/// Raises an agreed missing_ids if some are, and that is not allowed.
void check_coverage(const Coverage& coverage, const EvaluationOptions& options,
                    const std::vector<int>& unfinished_ranks);

/// For a coverage that has unrecorded ids.
std::string unrecorded_warning(const Coverage& coverage);

}  // namespace rankwise::detail
