// Whether an evaluation's options fit one another, its group and a snapshot. Each check raises an
// InputError, and none communicates.
#pragma once

#include <string>

#include "rankwise/evaluation/evaluation.hpp"
#include "rankwise/evaluation/progress.hpp"

namespace rankwise::detail {

[[noreturn]] void refuse_argument(const std::string& message);

void check_options(const EvaluationOptions& options, const Group& group);
/// `allow_repeats` is that of the evaluation, or of one call.
void check_repeats(const EvaluationOptions& options, bool allow_repeats);
void check_fit(const Progress& progress, const EvaluationOptions& options);

}  // namespace rankwise::detail
