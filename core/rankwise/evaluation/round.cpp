#include "rankwise/evaluation/round.hpp"

#include <algorithm>

#include "rankwise/base/text.hpp"
#include "rankwise/metrics/merge.hpp"
#include "rankwise/protocol/channel.hpp"

namespace rankwise::detail {
namespace {

// The bits of the number that opens a rank's ids.
constexpr int has_fields_bit = 1;
constexpr int allow_repeats_bit = 2;

Task<bool> share(const Group& group, Request request, auto read) {
  return Channel::run(channel_of(group), std::move(request), [read](Inbox& inbox) {
    read(inbox);
    return true;
  });
}

}  // namespace

Task<> Round::run(Group group) {
  const auto source = static_cast<std::size_t>(group.rank());
  loaded_ = pass_.loaded ? &*pass_.loaded : nullptr;
  Call call{options_.operation, options_.label, options_.step};

  Request ids(call, options_.settings);
  write_ids(ids.payload());
  Task<bool> selecting = share(group, std::move(ids), [this](Inbox& inbox) { read_ids(inbox); });
  co_await selecting;
  if (is_flush() && (!has_fields_ || selection_.rows.empty())) co_return;

  if (call.operation == Operation::finish_ids) call.operation = Operation::finish_values;
  Request values(call);
  write_values(values.payload(), source);
  if (!options_.root) write_rows(values.payload(), source);
  Task<bool> merging = share(group, std::move(values), [this](Inbox& inbox) {
    read_values(inbox);
    if (!options_.root) read_rows(inbox);
  });
  co_await merging;
  if (!options_.root) co_return;

  const bool receives = receives_rows(group.rank());
  if (!assembly_.has_entries()) {
    if (receives) fields_ = assembly_.assemble({});
    co_return;
  }
  Request rows(call);
  write_rows(rows.payload(), source);
  if (!receives) rows.ignore_payloads();
  Task<bool> delivering = share(group, std::move(rows), [this, receives](Inbox& inbox) {
    if (receives) read_rows(inbox);
  });
  co_await delivering;
}

void Round::run_alone(int rank) {
  faults_ = Faults::leave_out;
  Writer ids;
  write_ids(ids);
  Inbox inbox{Reader(ids.bytes(), rank)};
  read_ids(inbox);

  Writer values;
  write_values(values, 0);
  write_rows(values, 0);
  inbox = {Reader(values.bytes(), rank)};
  read_values(inbox);
  read_rows(inbox);
}

bool Round::has_own_fields() const {
  if (options_.streaming && !is_flush()) return false;
  return !pass_.fields.empty() || (loaded_ != nullptr && !loaded_->fields.empty());
}

void Round::write_ids(Writer& out) const {
  // Only a flush may differ between ranks in these: some of them may be finishing.
  out.count((has_own_fields() ? has_fields_bit : 0) +
            (is_flush() && options_.allow_repeats ? allow_repeats_bit : 0));
  if (is_flush()) out.section([&] { write_closing(out); });
  out.section([&] { write_loaded(out); });
  pass_.ledger->write(out);
}

void Round::write_closing(Writer& out) const {
  const RoundOptions* const closing = options_.closing;
  if (closing == nullptr) return;
  out.count(static_cast<int>(closing->operation));
  out.text(closing->label);
  if (closing->step) out.integer(*closing->step);
}

// Ranks that would differ in the call after the flush must learn so before it changes anything.
void Round::read_closing(Inbox& inbox) {
  RankAnswers calls;
  std::optional<Call> first;
  bool differ = false;
  for (Reader& from : inbox) {
    Reader in = from.section();
    all_closing_ = all_closing_ && !in.rest().empty();
    if (in.rest().empty()) continue;
    Call call{static_cast<Operation>(in.byte()), text_of(in.blob())};
    if (!in.rest().empty()) call.step = in.integer();
    in.require_end();
    calls.add(in.sender(), to_string(call));
    if (!first) first = call;
    differ = differ || call != *first;  // Two labels may print alike.
  }
  if (!differ) return;
  throw AgreedError(ErrorCode::call_mismatch,
                    concat("The ranks made different calls: ", calls.summary(),
                           ". Only flushes may differ in number between ranks."),
                    senders_of(inbox));
}

void Round::write_loaded(Writer& out) const {
  if (loaded_ == nullptr || pass_.settled.flushes > 0) return;
  out.varint(loaded_->checksum);
  out.flag(loaded_->has_entries());
  out.count(loaded_->repeats);
  loaded_->rows.write(out);
}

void Round::read_loaded(Inbox& inbox) {
  RankAnswers snapshots;
  bool entries_found = false;
  for (std::size_t source = 0; source < inbox.size(); ++source) {
    Reader in = inbox[source].section();
    if (in.rest().empty()) continue;
    in.require(pass_.settled.flushes == 0, "it has a snapshot after a flush");
    const bool is_first = snapshots.empty();
    snapshots.add(in.sender(), concat("#", in.varint()));
    const bool has_entries = in.flag();
    if (is_first || (has_entries && !entries_found)) keeper_ = source;
    entries_found = entries_found || has_entries;
    if (!is_first) continue;
    const std::int64_t repeats = in.count(limits::elements);
    resumed_ = Settled{RowSet::read(in, options_.size.value_or(no_size)), repeats};
    in.require_end();
  }
  if (snapshots.unanimous()) return;
  throw AgreedError(ErrorCode::call_mismatch,
                    concat("The ranks have loaded different snapshots: ", snapshots.summary(),
                           ". Load the same one wherever you load one."),
                    senders_of(inbox));
}

void Round::read_ids(Inbox& inbox) {
  bool allow_repeats = options_.allow_repeats;
  for (Reader& in : inbox) {
    const std::int64_t bits = in.count((2 * allow_repeats_bit) - 1);
    has_fields_ = has_fields_ || (bits & has_fields_bit) != 0;
    allow_repeats = allow_repeats || (bits & allow_repeats_bit) != 0;
  }
  if (is_flush()) read_closing(inbox);
  read_loaded(inbox);
  selection_ =
      pass_.ledger->select(inbox, {settled(), options_.size, has_fields_, allow_repeats, faults_});
  if (is_flush()) return;

  if (faults_ == Faults::raise) all_rows_ = settled().rows;
  all_rows_.add(selection_.rows);
  if (options_.size && !options_.allow_missing)
    require_complete(all_rows_, *options_.size, selection_.unfinished_ranks);
}

void Round::write_values(Writer& out, std::size_t source) const {
  if (!is_flush()) {
    const MetricTable none;
    const MetricTable& carried = loaded_ != nullptr ? loaded_->metrics : none;
    out.section([&] { write_tables(out, pass_.metrics.table(selection_, source), carried); });
  }
  if (!has_fields_) return;
  pass_.fields.write_summaries(out, selection_.kept[source]);
  if (!sends_loaded_rows() || keeper_ != source) return;
  out.varint(loaded_->fields.size());
  for (const auto& [name, rows] : loaded_->fields) {
    out.text(name);
    RowsSummary{0, rows.type(), rows.size()}.write(out);
  }
}

void Round::read_values(Inbox& inbox) {
  Inbox tables;
  if (!is_flush()) {
    for (Reader& in : inbox) tables.push_back(in.section());
  }
  if (has_fields_) {
    for (std::size_t source = 0; source < inbox.size(); ++source) {
      const std::vector<bool>& kept = selection_.kept[source];
      assembly_.add_source(inbox[source], std::count(kept.begin(), kept.end(), true), false);
    }
    if (sends_loaded_rows())
      assembly_.add_source(inbox[keeper_.value_or(0)], settled().rows.rows(), true);
    assembly_.check(faults_);
  }
  if (options_.root) {
    for (const Reader& in : inbox) in.require_end();
  }
  MergedMetrics merged(std::move(tables));
  report_ = merged.report(faults_);
  if (options_.operation == Operation::save)
    merged_table_ = merged.take_table(/*totals_only=*/false);
}

void Round::write_rows(Writer& out, std::size_t source) const {
  if (!has_fields_) return;
  pass_.fields.write_rows(out, selection_.kept[source]);
  if (!sends_loaded_rows() || keeper_ != source) return;
  for (const auto& [name, rows] : loaded_->fields) RowsAccess::write(out, rows);
}

void Round::read_rows(Inbox& inbox) {
  for (std::size_t source = 0; source < inbox.size(); ++source) {
    assembly_.read_rows(source, inbox[source]);
    if (sends_loaded_rows() && keeper_ == source) assembly_.read_rows(inbox.size(), inbox[source]);
    inbox[source].require_end();
  }
  if (sends_loaded_rows() && assembly_.has_entries())
    selection_.picks = picks_with_loaded_rows(inbox.size());
  fields_ = assembly_.assemble(selection_.picks);
}

std::vector<Selection::Pick> Round::picks_with_loaded_rows(std::size_t loaded_source) const {
  std::vector<Selection::Pick> picks;
  std::int64_t loaded = 0;
  auto fresh = selection_.picks.begin();
  all_rows_.for_each([&](std::int64_t id, std::int64_t part) {
    picks.push_back(selection_.rows.contains(id, part) ? *fresh++
                                                       : Selection::Pick{loaded_source, loaded++});
  });
  return picks;
}

EvaluationResult Round::result() && {
  Coverage coverage;
  coverage.samples = all_rows_.samples();
  coverage.repeats = selection_.repeats + (faults_ == Faults::raise ? settled().repeats : 0);
  if (options_.size) {
    coverage.missing = all_rows_.absent(*options_.size);
    coverage.complete = coverage.missing.empty();
  }
  return {std::move(report_), all_rows_.ids(), all_rows_.parts(), Fields(std::move(fields_)),
          std::move(coverage)};
}

Progress Round::progress(const std::string& name) && {
  for (const auto& [field, type] : options_.streaming ? pass_.fields.types() : assembly_.types())
    fields_.try_emplace(field, RowsAccess::empty_of(type));
  return {name,
          options_.size,
          options_.streaming,
          settled().repeats + selection_.repeats,
          std::move(all_rows_),
          std::move(merged_table_),
          std::move(fields_)};
}

void Round::commit(int rank) && {
  Settled& state = pass_.settled;
  if (resumed_) state = std::move(*resumed_);
  state.rows.add(selection_.rows);
  state.repeats += selection_.repeats;
  state.fillers = std::move(selection_.fillers);
  ++state.flushes;
  pass_.ledger->settle();
  pass_.metrics.settle(selection_, static_cast<std::size_t>(rank));
  pass_.fields.settle(selection_.rows.empty() ? std::nullopt : std::optional(assembly_.types()));
  if (receives_rows(rank) && !selection_.rows.empty())
    pass_.undelivered =
        Chunk{selection_.rows.ids(), selection_.rows.parts(), Fields(std::move(fields_))};
}

}  // namespace rankwise::detail
