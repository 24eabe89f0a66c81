// Whether an evaluation's options fit one another, its group and a snapshot. Each check raises an
// InputError, and none communicates.
#pragma once

#include <string>

#include "rankwise/evaluation/evaluation.hpp"
#include "rankwise/evaluation/progress.hpp"

namespace rankwise::detail {

[[noreturn]] void refuse_argument(const std::string& message);

/// The one check that a call's own options can fail too.
inline void check_repeats(const EvaluationOptions& options) {
  if (options.plan && options.allow_repeats)
    refuse_argument(
        "A plan knows its own filler. Leave allow_repeats off, or give a size instead.");
}

void check_options(const EvaluationOptions& options, const Group& group);
void check_fit(const Progress& progress, const EvaluationOptions& options);

}  // namespace rankwise::detail
