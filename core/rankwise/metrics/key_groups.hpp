#pragma once

#include <functional>

#include "rankwise/metrics/verb_call.hpp"

namespace rankwise::detail {

/// Splits a call that has keys, and some elements, into calls whose elements have one key. Short
/// rows are sorted by key first, so that a statistic gets whole blocks of them.
void split_by_key(const VerbCall& call, const std::function<void(const VerbCall&)>& use);

}  // namespace rankwise::detail
