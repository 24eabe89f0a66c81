// What each call should give, by textbook arithmetic. Nothing here calls rankwise.
#pragma once

#include "faults/history.hpp"

namespace rankwise::test {

/// All that went into a merged state.
struct Contents {
  /// The window of a Metrics, or the rows of an evaluation with their copies.
  Values values;
  /// What a Metrics has had since its totals began.
  Values totals;
};

Values sorted_without_copies(Values values);

Facts expected_of_metrics(const Contents& contents);
/// The metrics alone.
Facts expected_of_rows(Verb verb, const Values& rows);
/// Of a call that keeps no state, on `rank`, where each rank gave these values.
Facts expected_of_call(Operation operation, const std::vector<Values>& given, std::size_t rank);

/// The first name under which they differ by more than rounding, with both sides. Empty if none.
std::string difference(const Facts& actual, const Facts& expected);

}  // namespace rankwise::test
