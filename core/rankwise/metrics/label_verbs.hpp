// Which statistic the options of a verb with labels ask for. Its two arrays fit one another.
#pragma once

#include <cstdint>
#include <string_view>

#include "rankwise/metrics/verb_call.hpp"

namespace rankwise::detail {

Verb classify_verb(std::string_view name, const View& labels, std::int64_t classes,
                   const LabelOptions& options);
Verb auroc_verb(std::string_view name, const View& scores, const View& labels,
                const LabelOptions& options);
Verb average_precision_verb(std::string_view name, const View& scores, const View& labels,
                            const LabelOptions& options);

/// Refuses keys that would part the labels of one multi-label sample.
void check_keys_of_labels(const VerbCall& call);

}  // namespace rankwise::detail
