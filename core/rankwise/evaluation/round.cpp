#include "rankwise/evaluation/round.hpp"

#include <algorithm>

#include "rankwise/base/text.hpp"
#include "rankwise/evaluation/absorbing.hpp"
#include "rankwise/evaluation/copy_check.hpp"
#include "rankwise/metrics/merge.hpp"
#include "rankwise/protocol/channel.hpp"

namespace rankwise::detail {
namespace {

constexpr std::string_view parts_lost_warning =
    "The pass was saved while some samples had only some of their parts recorded, and a resumed "
    "pass does not do those again. Record a batch that failed again before you save.";

constexpr std::string_view discarded_warning =
    " was discarded for some samples, so its result covers only the others. Discard it on every "
    "rank and record it no more in this pass, or record it again for every batch.";

// The loaded rows are one more source, and fill the places that the selection leaves.
std::vector<Selection::Pick> picks_with_loaded_rows(const Selection& selection, const RowSet& all,
                                                    std::size_t loaded_source) {
  std::vector<Selection::Pick> picks;
  std::int64_t loaded = 0;
  auto fresh = selection.picks.begin();
  all.for_each([&](std::int64_t id, std::int64_t part) {
    picks.push_back(selection.rows.contains(id, part) ? *fresh++
                                                      : Selection::Pick{loaded_source, loaded++});
  });
  return picks;
}

std::vector<Selection::Pick> in_order_of(const SortedRows& sorted,
                                         std::span<const Selection::Pick> picks) {
  std::vector<Selection::Pick> ordered;
  ordered.reserve(sorted.origins.size());
  for (const std::int64_t origin : sorted.origins)
    ordered.push_back(picks[static_cast<std::size_t>(origin)]);
  return ordered;
}

}  // namespace

// Ranks that finish meet ranks that flush, so a flush's settings leave out what finish can change.
std::string settings_of(const PassState& pass, const EvaluationOptions& options,
                        Operation operation) {
  const bool flush = operation == Operation::flush;
  return concat(pass.plan ? concat("plan=", to_string(*pass.plan)) : text_of_size(options.size),
                options.allow_missing && !flush ? ", allow_missing=true" : "",
                options.allow_repeats && !flush ? ", allow_repeats=true" : "",
                options.root ? concat(", root=", *options.root) : "", options.sink ? ", sink" : "",
                options.strict ? ", strict" : "",
                options.parts ? concat(", parts=", *options.parts) : "",
                options.name.empty() ? "" : ", name=", options.name);
}

Task<bool> Round::flush(std::optional<ClosingCall> closing) {
  const Call call{.operation = Operation::flush, .step = pass_.settled.flushes};
  IdsMessage mine = ids_message(/*sends_rows=*/true);
  mine.closing = std::move(closing);
  Task<Roster> selecting = exchange_ids(call, std::move(mine));
  Roster roster = co_await selecting;
  Selection& selection = roster.selection;

  Merged merged{
      .report = {}, .table = {}, .schemas = {}, .fields = {}, .warnings = roster.warnings};
  if ((roster.has_fields && !selection.rows.empty()) || !selection.suspects.empty()) {
    Writer no_metrics;
    MetricTable().write(no_metrics);
    Task<Merged> merging = exchange_values(call, roster, std::move(no_metrics));
    merged = co_await merging;
  }

  if (receives_rows() && !selection.rows.empty()) {
    const SortedRows sorted = SortedRows::of(selection.rows, roster.names(pass_));
    pass_.undelivered = Chunk{sorted.ids(), sorted.rows.parts(), Fields(std::move(merged.fields))};
  }
  Settled& settled = pass_.settled;
  if (roster.revised) settled = *std::move(roster.revised);
  for (std::int64_t id = 0; id < selection.fresh_texts.size(); ++id)
    settled.texts.add(selection.fresh_texts[id]);
  settled.unrecorded.add(selection.unrecorded);
  settled.is_blank = !roster.has_records;
  settled.has_metrics = settled.has_metrics || roster.has_metrics;
  settled.rows.add(selection.rows);
  settled.repeats += selection.repeats;
  settled.fillers = std::move(selection.fillers);
  ++settled.flushes;
  pass_.ledger->settle();
  pass_.metrics.settle(selection, rank());
  if (!selection.own_rows.empty()) selection.own_rows.write(pass_.held_rows);
  pass_.fields.settle(selection.rows.empty() ? roster.streamed_fields : merged.schemas);
  pass_.idle_batches.clear();
  pass_.absorbed.settle();
  pass_.doubts = std::move(merged.warnings);
  co_return roster.all_closing;
}

Task<EvaluationResult> Round::finish(ClosingCall closing, std::string derived) {
  Task<Roster> selecting =
      exchange_ids(closing.call(), ids_message(/*sends_rows=*/!options_.sink), derived);
  const Roster roster = co_await selecting;
  closing.operation = Operation::finish_values;
  Task<Merged> merging = exchange_metrics_and_rows(closing.call(), roster);
  Merged merged = co_await merging;

  const RowSet rows = all_rows(roster);
  const SortedRows sorted = SortedRows::of(rows, roster.names(pass_));
  std::vector<std::string>& warnings = merged.report.warnings_;
  warnings.insert(warnings.end(), merged.warnings.begin(), merged.warnings.end());
  co_return EvaluationResult{std::move(merged.report), sorted.ids(), sorted.rows.parts(),
                             Fields(std::move(merged.fields)), coverage(roster, rows)};
}

Task<Progress> Round::save(ClosingCall closing) {
  const bool streamed = static_cast<bool>(options_.sink);
  Task<Roster> selecting = exchange_ids(closing.call(), ids_message(/*sends_rows=*/!streamed));
  const Roster roster = co_await selecting;
  Task<Merged> merging = exchange_metrics_and_rows(closing.call(), roster);
  Merged merged = co_await merging;

  // A field whose rows went elsewhere still tells its type.
  for (const auto& [name, schema] : streamed ? pass_.fields.schemas() : merged.schemas)
    merged.fields.try_emplace(name, RowSlices().copy(schema));
  const RowSet rows = all_rows(roster);
  // A resumed pass does again the samples that it lacks, but not the parts of those that it has.
  const Coverage so_far = coverage(roster, rows);
  RowSet started = roster.settled(pass_).unrecorded;
  started.add(roster.selection.unrecorded);
  started.add(rows);
  if (!options_.parts && started.samples() < so_far.samples + so_far.unrecorded.size())
    merged.warnings.insert(std::string(parts_lost_warning));
  co_return Progress{options_.name,
                     size_in(options_),
                     streamed,
                     roster.settled(pass_).repeats + roster.selection.repeats,
                     SortedRows::of(rows, roster.names(pass_)),
                     std::move(merged.table),
                     std::move(merged.fields),
                     {merged.warnings.begin(), merged.warnings.end()},
                     roster.keys};
}

EvaluationResult Round::alone(PassState& pass, const EvaluationOptions& options) {
  const EvaluationOptions lenient{
      .size = size_in(options), .allow_missing = true, .parts = options.parts};
  Round round(Group::solo(), pass, lenient);
  round.faults_ = Faults::leave_out;
  return run_blocking(round.finish({Operation::finish_ids}));
}

IdsMessage Round::ids_message(bool sends_rows) const {
  const bool has_fields = !pass_.fields.empty() || (pass_.loaded && !pass_.loaded->fields.empty());
  IdsMessage message{sends_rows && has_fields, options_.allow_repeats};
  if (options_.shard) message.counts = pass_.metrics.counts();
  return message;
}

Task<Roster> Round::exchange_ids(Call call, IdsMessage mine, std::string_view derived) {
  Request request(call, concat(settings_of(pass_, options_, call.operation),
                               derived.empty() ? "" : ", ", derived));
  mine.absorbed = absorbed_message(pass_, /*with_keys=*/call.operation != Operation::flush);
  write_ids(request.payload(), std::move(mine), pass_, faults_);
  const bool finishes = call.operation == Operation::finish_ids;
  return Channel::run(channel_of(group_), std::move(request), [this, finishes](Inbox& inbox) {
    Roster roster = read_ids(inbox, pass_, options_, rank(), faults_);
    if (!finishes) return roster;
    const Coverage covered = coverage(roster, all_rows(roster));
    check_coverage(covered, options_, roster.selection.unfinished_ranks);
    if (!covered.unrecorded.empty()) roster.warnings.insert(unrecorded_warning(covered));
    return roster;
  });
}

Task<Round::Merged> Round::exchange_metrics_and_rows(const Call& call, const Roster& roster) {
  const MetricTable none;
  const MetricTable& loaded =
      pass_.loaded && faults_ == Faults::raise ? pass_.loaded->metrics : none;
  Writer tables;
  write_tables(tables, pass_.metrics.table(roster.selection, rank()), loaded);
  return exchange_values(call, roster, std::move(tables));
}

Task<Round::Merged> Round::exchange_values(Call call, const Roster& roster, Writer tables) {
  const Shipment mine = shipment(roster);
  Request values(call);
  ValuesMessage message{tables.bytes(), mine.own.summaries, mine.loaded.summaries,
                        digest_suspects(pass_, roster.selection.suspects, rank())};
  message.discarded = pass_.discards.lacking(
      [this](std::int64_t batch) { return pass_.idle_batches.contains(batch); });
  encode(values.payload(), message);
  tables = Writer();
  if (!options_.root) mine.write_bodies(values.attachment());

  Merged merged;
  Task<Assembly> merging = Channel::run(channel_of(group_), std::move(values), [&](Inbox& inbox) {
    std::vector<ValuesMessage> messages;
    Inbox all_tables;
    for (Reader& in : inbox) {
      decode(in, messages.emplace_back());
      all_tables.emplace_back(messages.back().tables, in.sender());
    }
    Assembly assembly = announced_rows(messages, inbox, roster);
    MergedMetrics metrics(std::move(all_tables));
    merged.report = metrics.report(faults_, call.operation != Operation::finish_values);
    merged.table = metrics.take_table(/*totals_only=*/false);
    merged.schemas = assembly.schemas();
    merged.warnings = warnings_after(messages, inbox, roster, merged.report);
    if (call.operation == Operation::finish_values) check_strictly(merged.warnings, inbox);
    if (!options_.root) merged.fields = receive_rows(inbox, roster, mine, assembly);
    for (const Reader& in : inbox) in.require_end();
    return assembly;
  });
  Assembly assembly = co_await merging;
  if (!options_.root) co_return merged;
  if (!assembly.has_entries()) {
    if (receives_rows()) merged.fields = assembly.assemble({});
    co_return merged;
  }

  Request rows(call);
  mine.write_bodies(rows.attachment());
  rows.send_only_to(*options_.root);
  Task<Fields::Map> delivering =
      Channel::run(channel_of(group_), std::move(rows), [&](Inbox& inbox) {
        return receives_rows() ? receive_rows(inbox, roster, mine, assembly) : Fields::Map();
      });
  merged.fields = co_await delivering;
  // The root joins this only once it has the rows. Until then the others must keep theirs.
  Task<bool> acknowledging =
      Channel::run(channel_of(group_), Request(call), [](Inbox& /*inbox*/) { return true; });
  co_await acknowledging;
  co_return merged;
}

void Round::Shipment::write_bodies(Rope& out) const {
  own.write_bodies(out);
  loaded.write_bodies(out);
}

Round::Shipment Round::shipment(const Roster& roster) const {
  if (!roster.has_fields) return {};
  Shipment mine{pass_.fields.select(roster.selection.kept[rank()]), {}};
  if (pass_.loaded && snapshot_source(roster) == rank()) {
    for (const auto& [name, rows] : pass_.loaded->fields)
      mine.loaded.add(name, schema_of(rows), RowSlices(rows));
  }
  return mine;
}

Assembly Round::announced_rows(std::span<ValuesMessage> messages, const Inbox& inbox,
                               const Roster& roster) const {
  std::vector<Assembly::Source> sources;
  std::optional<Assembly::Source> snapshot;
  for (const Reader& in : inbox) {
    const std::size_t source = sources.size();
    ValuesMessage& message = messages[source];
    const bool sends_snapshot = snapshot_source(roster) == source;
    in.require((roster.has_fields || message.fields.empty()) &&
                   (sends_snapshot || message.loaded_fields.empty()),
               "it has fields that it did not announce");
    const std::int64_t owed =
        roster.has_fields ? std::ranges::count(roster.selection.kept[source], true) : 0;
    sources.push_back({in.sender(), false, owed, {std::move(message.fields), {}}});
    if (sends_snapshot)
      snapshot = {in.sender(),
                  true,
                  roster.settled(pass_).rows.rows(),
                  {std::move(message.loaded_fields), {}}};
  }
  if (roster.streamed_fields && roster.snapshot_source) {
    // Its rows are gone, but they still have a say in which fields there are, and of what type.
    const std::int64_t rows = roster.settled(pass_).rows.rows();
    snapshot = {static_cast<int>(*roster.snapshot_source), true, rows, {}};
    for (const auto& [name, schema] : *roster.streamed_fields)
      snapshot->fields.summaries.emplace(name, RowsSummary{schema, rows});
  }
  if (snapshot) sources.push_back(*std::move(snapshot));
  return {std::move(sources), faults_};
}

std::set<std::string> Round::warnings_after(std::span<ValuesMessage> messages, const Inbox& inbox,
                                            const Roster& roster, const Report& report) const {
  std::set<std::string> warnings = roster.warnings;
  std::vector<std::vector<RowDigest>> digests;
  for (ValuesMessage& message : messages) {
    digests.push_back(std::move(message.digests));
    for (const std::string& name : message.discarded) {
      const std::int64_t elements = report.count(name);
      if (elements > 0) warnings.insert(concat(quote(name), discarded_warning));
    }
  }
  compare_digests(roster.selection.suspects, digests, inbox, roster.names(pass_), warnings);
  return warnings;
}

void Round::check_strictly(const std::set<std::string>& warnings, const Inbox& inbox) const {
  if (!options_.strict || warnings.empty()) return;
  std::string message = "The evaluation is strict, and its result is in doubt.";
  for (const std::string& warning : warnings) message += concat(" ", warning);
  throw AgreedError(ErrorCode::unchecked_guess, message, senders_of(inbox));
}

Fields::Map Round::receive_rows(Inbox& inbox, const Roster& roster, const Shipment& mine,
                                Assembly& assembly) const {
  const std::size_t loaded = inbox.size();
  for (std::size_t source = 0; source < inbox.size(); ++source) {
    const auto take = [&](std::size_t place, const FieldRows& own) {
      source == rank() ? assembly.set_rows(place, own) : assembly.read_rows(place, inbox[source]);
    };
    take(source, mine.own);
    if (snapshot_source(roster) == source) take(loaded, mine.loaded);
    inbox[source].require_end();
  }
  if (!assembly.has_entries()) return assembly.assemble({});

  const Selection& selection = roster.selection;
  const bool has_loaded_rows = snapshot_source(roster).has_value();
  const IdNames names = roster.names(pass_);
  if (!has_loaded_rows && !names.are_text()) return assembly.assemble(selection.picks);
  const RowSet rows = has_loaded_rows ? all_rows(roster) : selection.rows;
  const std::vector<Selection::Pick> picks = picks_with_loaded_rows(selection, rows, loaded);
  return assembly.assemble(names.are_text() ? in_order_of(SortedRows::of(rows, names), picks)
                                            : picks);
}

RowSet Round::all_rows(const Roster& roster) const {
  RowSet rows = faults_ == Faults::raise ? roster.settled(pass_).rows : RowSet();
  rows.add(roster.selection.rows);
  return rows;
}

Coverage Round::coverage(const Roster& roster, const RowSet& rows) const {
  const bool with_settled = faults_ == Faults::raise;
  RowSet idle = with_settled ? roster.settled(pass_).unrecorded : RowSet();
  idle.add(roster.selection.unrecorded);
  Coverage covered = coverage_of(rows, idle, roster.names(pass_), options_);
  covered.repeats = roster.selection.repeats + (with_settled ? roster.settled(pass_).repeats : 0);
  return covered;
}

std::optional<std::size_t> Round::snapshot_source(const Roster& roster) const {
  return roster.has_fields && !options_.sink ? roster.snapshot_source : std::nullopt;
}

}  // namespace rankwise::detail
