#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "rankwise/evaluation/ledger.hpp"
#include "rankwise/metrics/metric_table.hpp"

namespace rankwise::detail {

/// An evaluation's metrics on one rank. Only merged states leave it.
class RowMetrics {
 public:
  /// Raises kind_conflict if the name is in use for another verb.
  Metric& claim(const VerbCall& call) { return folded_.open({call.name, call.verb}); }
  /// For rows that are sure to be kept. Takes constant memory.
  void fold(const VerbCall& call, const BatchSpan& batch);
  /// For rows that may turn out to be copies: keeps the trimmed state of each until that is known.
  void set_aside(const VerbCall& call, const BatchSpan& batch);
  void discard(std::string_view name);

  /// Over the rows that are settled, and those that the selection keeps of this source.
  MetricTable table(const Selection& selection, std::size_t source) const;
  /// Makes that the settled state.
  void settle(const Selection& selection, std::size_t source);

 private:
  void fold_first(const VerbCall& call, std::int64_t rows);
  void add_kept_to(MetricTable& target, const Selection& selection, std::size_t source) const;

  MetricTable settled_;
  MetricTable folded_;
  std::map<std::string, Writer, std::less<>> set_aside_;
};

}  // namespace rankwise::detail
