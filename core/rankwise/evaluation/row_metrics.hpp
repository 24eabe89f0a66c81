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
  void add(const VerbCall& call, const BatchSpan& batch, const Ledger& ledger);
  void discard(std::string_view name);
  bool empty() const { return folded_.empty(); }
  /// Raises invalid_argument if the batch's values are folded into those of others already.
  void roll_back(const BatchSpan& batch);

  /// Over the rows that are settled, and those that the selection keeps of this source.
  MetricTable table(const Selection& selection, std::size_t source) const;
  /// Makes that the settled state.
  void settle(const Selection& selection, std::size_t source);

  /// How many elements each metric and key has among the rows that are folded and not settled.
  std::map<std::string, std::int64_t> counts() const;

  // With for_each_row, these move the states of single rows from one evaluation to another.
  const MetricTable& claimed() const { return folded_; }
  void claim(const MetricTable& claimed) { folded_.merge(claimed); }
  void add_state(std::string_view name, std::int64_t row, ByteSpan state);

  using RowVisitor = std::function<void(const Heading&, std::size_t row, const Reader& state)>;
  /// Visits the state of each row that is set aside, once for each call that recorded it.
  void for_each_row(const RowVisitor& visit) const;

 private:
  struct SetAside {
    Writer states;
    /// By a batch's first row: its states that start before this offset were rolled back.
    std::map<std::int64_t, std::size_t> void_before{};

    void for_each(const auto& visit) const;
  };

  // In these two, `ids` is empty unless the statistic needs them.

  /// For rows that are sure to be kept. Takes no memory beyond that of the statistic.
  void fold(const VerbCall& call, const BatchSpan& batch, const Texts& ids);
  /// For rows that may turn out to be copies: keeps the trimmed state of each until that is known.
  void set_aside(const VerbCall& call, const BatchSpan& batch, const Texts& ids);
  void add_kept_to(MetricTable& target, const Selection& selection, std::size_t source) const;

  MetricTable settled_;
  MetricTable folded_;
  // The latest batch that has folded anything stays apart, so that it can be rolled back.
  MetricTable latest_;
  std::int64_t latest_batch_ = 0;
  std::map<std::string, SetAside, std::less<>> set_aside_;
};

}  // namespace rankwise::detail
