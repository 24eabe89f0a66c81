#include "rankwise/evaluation/row_metrics.hpp"

#include "rankwise/data/elements.hpp"

namespace rankwise::detail {

void RowMetrics::fold_first(const VerbCall& call, std::int64_t rows) {
  call.use_cut([rows](const View& array) { return first_rows(array, rows); },
               [this](const VerbCall& piece) { claim(piece).add(piece); });
}

void RowMetrics::fold(const VerbCall& call, const BatchSpan& batch) {
  fold_first(call, batch.live_rows);
}

void RowMetrics::set_aside(const VerbCall& call, const BatchSpan& batch) {
  fold_first(call, 0);  // Even a batch without rows tells the dtype.
  Writer& out = set_aside_[std::string(call.name)];
  out.count(batch.first_row);
  out.count(batch.rows);
  Metric metric(call.verb);
  for (std::int64_t row = 0; row < batch.rows; ++row) {
    metric.clear();
    call.use_row(row, [&metric](const VerbCall& one) { metric.add(one); });
    out.section([&] { metric.write(out); });
  }
}

void RowMetrics::discard(std::string_view name) {
  settled_.erase(name);
  folded_.erase(name);
  set_aside_.erase(std::string(name));
}

void RowMetrics::add_kept_to(MetricTable& target, const Selection& selection,
                             std::size_t source) const {
  if (selection.replicas[source]) return;
  folded_.for_each([&](const Heading& heading, const Metric& folded) {
    Metric& merged = target.open(heading);
    merged.merge(folded);
    const auto waiting = set_aside_.find(heading.name);
    if (waiting == set_aside_.end()) return;
    for (Reader in(waiting->second.bytes(), 0); !in.rest().empty();) {
      auto row = static_cast<std::size_t>(in.count());
      for (std::int64_t left = in.count(); left > 0; --left, ++row) {
        const Reader row_state = in.section();
        if (selection.kept[source].at(row)) merged.merge(row_state);
      }
    }
  });
}

MetricTable RowMetrics::table(const Selection& selection, std::size_t source) const {
  MetricTable all;
  all.merge(settled_);
  add_kept_to(all, selection, source);
  return all;
}

void RowMetrics::settle(const Selection& selection, std::size_t source) {
  add_kept_to(settled_, selection, source);
  folded_.clear_states();
  set_aside_.clear();
}

}  // namespace rankwise::detail
