#pragma once

#include "rankwise/statistics/statistic.hpp"

namespace rankwise::detail {

/// One sample that counts.
struct SampleRow {
  /// Its stretch of the values' last dimension.
  const View& values;
  /// Null if the verb has none. invalid_label() has passed it.
  const Term* label;
  /// Finite and above zero, or null.
  const Term* weight;
};

/// The statistic of a kind that has Needs::whole_rows. MetricState masks, skips and counts rows for
/// it, and never hands it single elements.
class RowStatistic : public Statistic {
 public:
  virtual void add_row(const SampleRow& row) = 0;

 private:
  void add(const Elements& /*elements*/) final {}
};

}  // namespace rankwise::detail
