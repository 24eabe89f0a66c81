#include "rankwise/evaluation/row_metrics.hpp"

#include "rankwise/base/error.hpp"
#include "rankwise/data/elements.hpp"
#include "rankwise/statistics/by_sample.hpp"

namespace rankwise::detail {
namespace {

void fold_first_rows(MetricTable& table, const VerbCall& call, std::int64_t rows) {
  call.use_cut(
      [rows](const View& array) { return first_rows(array, rows); },
      [&table](const VerbCall& piece) { table.open({piece.name, piece.verb}).add(piece); });
}

void add_row(Metric& metric, const VerbCall& call, std::int64_t row, const Texts& ids) {
  call.use_row(row, [&](VerbCall& one) {
    if (!ids.empty()) one.sample = &ids[static_cast<std::size_t>(row)];
    metric.add(one);
  });
}

}  // namespace

void RowMetrics::SetAside::for_each(const auto& visit) const {
  for (Reader in(states.bytes(), 0); !in.rest().empty();) {
    const std::size_t offset = states.bytes().size() - in.rest().size();
    const std::int64_t first_row = in.count();
    const auto limit = void_before.find(first_row);
    const bool counts = limit == void_before.end() || offset >= limit->second;
    for (std::int64_t row = first_row, end = first_row + in.count(); row < end; ++row) {
      const Reader state = in.section();
      if (counts) visit(static_cast<std::size_t>(row), state);
    }
  }
}

void RowMetrics::add(const VerbCall& call, const BatchSpan& batch, const Ledger& ledger) {
  const Texts ids = is_by_sample(call.verb.kind) ? ledger.ids_of(batch) : Texts();
  ledger.knows_filler() ? fold(call, batch, ids) : set_aside(call, batch, ids);
}

void RowMetrics::fold(const VerbCall& call, const BatchSpan& batch, const Texts& ids) {
  if (batch.number > latest_batch_) {
    folded_.merge(latest_);
    latest_.clear_states();
    latest_batch_ = batch.number;
  }
  MetricTable& table = batch.number == latest_batch_ ? latest_ : folded_;
  if (ids.empty()) {
    fold_first_rows(table, call, batch.live_rows);
    return;
  }
  Metric& metric = table.open({call.name, call.verb});
  for (std::int64_t row = 0; row < batch.live_rows; ++row) add_row(metric, call, row, ids);
}

void RowMetrics::set_aside(const VerbCall& call, const BatchSpan& batch, const Texts& ids) {
  fold_first_rows(folded_, call, 0);  // Even a batch without rows tells the dtype.
  Writer& out = set_aside_[std::string(call.name)].states;
  out.count(batch.first_row);
  out.count(batch.rows);
  Metric metric(call.verb);
  for (std::int64_t row = 0; row < batch.rows; ++row) {
    metric.clear();
    add_row(metric, call, row, ids);
    out.section([&] { metric.write(out); });
  }
}

void RowMetrics::discard(std::string_view name) {
  settled_.erase(name);
  folded_.erase(name);
  latest_.erase(name);
  set_aside_.erase(std::string(name));
}

void RowMetrics::roll_back(const BatchSpan& batch) {
  if (batch.number < latest_batch_) {
    throw InputError(ErrorCode::invalid_argument,
                     "Under a plan, a batch's values join those of the others once a later batch "
                     "records. Discard it before "
                     "that, or give the evaluation a size and ids in place of the plan.");
  }
  if (batch.number == latest_batch_) latest_.clear_states();
  // A batch without rows shares its first row with the next.
  if (batch.rows == 0) return;
  for (auto& [name, rows] : set_aside_)
    rows.void_before[batch.first_row] = rows.states.bytes().size();
}

std::map<std::string, std::int64_t> RowMetrics::counts() const {
  std::map<std::string, std::int64_t> counts;
  const auto add = [&](const std::string& result, const MetricState& state) {
    if (state.count() > 0) counts[result] += state.count();
  };
  for (const MetricTable* table : {&folded_, &latest_}) {
    table->for_each([&](const Heading& heading, const Metric& metric) {
      metric.for_each_state(heading.name, add);
    });
  }
  return counts;
}

void RowMetrics::add_state(std::string_view name, std::int64_t row, ByteSpan state) {
  Writer& out = set_aside_[std::string(name)].states;
  out.count(row);
  out.count(1);
  out.blob(state);
}

void RowMetrics::for_each_row(const RowVisitor& visit) const {
  folded_.for_each([&](const Heading& heading, const Metric& /*folded*/) {
    const auto waiting = set_aside_.find(heading.name);
    if (waiting == set_aside_.end()) return;
    waiting->second.for_each(
        [&](std::size_t row, const Reader& state) { visit(heading, row, state); });
  });
}

void RowMetrics::add_kept_to(MetricTable& target, const Selection& selection,
                             std::size_t source) const {
  if (selection.replica_of[source]) return;
  target.merge(folded_);
  target.merge(latest_);
  folded_.for_each([&](const Heading& heading, const Metric& /*folded*/) {
    const auto waiting = set_aside_.find(heading.name);
    if (waiting == set_aside_.end()) return;
    Metric& merged = target.open(heading);
    waiting->second.for_each([&](std::size_t row, const Reader& state) {
      if (selection.kept[source].at(row)) merged.merge(state);
    });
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
  latest_.clear_states();
  set_aside_.clear();
}

}  // namespace rankwise::detail
