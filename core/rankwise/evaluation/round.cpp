#include "rankwise/evaluation/round.hpp"

#include <algorithm>

#include "rankwise/base/text.hpp"
#include "rankwise/metrics/merge.hpp"
#include "rankwise/protocol/channel.hpp"

namespace rankwise::detail {
namespace {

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

}  // namespace

std::optional<std::int64_t> size_in(const EvaluationOptions& options) {
  return options.plan ? options.plan->size() : options.size;
}

std::string text_of_size(std::optional<std::int64_t> size) {
  return size ? concat("size=", *size) : "size=unknown";
}

Task<bool> Round::flush(std::optional<ClosingCall> closing) {
  const Call call{.operation = Operation::flush, .step = pass_.settled.flushes};
  IdsMessage mine = ids_message(/*sends_rows=*/true);
  mine.closing = std::move(closing);
  Task<Roster> selecting = exchange_ids(call, std::move(mine));
  Roster roster = co_await selecting;
  Selection& selection = roster.selection;

  Merged merged;
  if (roster.has_fields && !selection.rows.empty()) {
    Writer no_metrics;
    MetricTable().write(no_metrics);
    Task<Merged> merging = exchange_values(call, roster, std::move(no_metrics));
    merged = co_await merging;
  }

  Settled& settled = pass_.settled;
  if (roster.resumed) settled = std::move(roster.resumed->settled);
  settled.rows.add(selection.rows);
  settled.repeats += selection.repeats;
  settled.fillers = std::move(selection.fillers);
  ++settled.flushes;
  pass_.ledger->settle();
  pass_.metrics.settle(selection, rank());
  pass_.fields.settle(selection.rows.empty() ? std::nullopt : std::optional(merged.schemas));
  if (receives_rows() && !selection.rows.empty())
    pass_.undelivered =
        Chunk{selection.rows.ids(), selection.rows.parts(), Fields(std::move(merged.fields))};
  co_return roster.all_closing;
}

Task<EvaluationResult> Round::finish(ClosingCall closing) {
  Task<Roster> selecting = exchange_ids(closing.call(), ids_message(/*sends_rows=*/!options_.sink));
  const Roster roster = co_await selecting;
  closing.operation = Operation::finish_values;
  Task<Merged> merging = exchange_metrics_and_rows(closing.call(), roster);
  Merged merged = co_await merging;

  const RowSet rows = all_rows(roster);
  Coverage coverage;
  coverage.samples = rows.samples();
  coverage.repeats =
      roster.selection.repeats + (faults_ == Faults::raise ? roster.settled(pass_).repeats : 0);
  if (const std::optional<std::int64_t> size = size_in(options_)) {
    coverage.missing = rows.absent(*size);
    coverage.complete = coverage.missing.empty();
  }
  co_return EvaluationResult{std::move(merged.report), rows.ids(), rows.parts(),
                             Fields(std::move(merged.fields)), std::move(coverage)};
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
  co_return Progress{options_.name,
                     size_in(options_),
                     streamed,
                     roster.settled(pass_).repeats + roster.selection.repeats,
                     all_rows(roster),
                     std::move(merged.table),
                     std::move(merged.fields)};
}

EvaluationResult Round::alone(PassState& pass, std::optional<std::int64_t> size) {
  const EvaluationOptions options{.size = size, .allow_missing = true};
  Round round(Group::solo(), pass, options);
  round.faults_ = Faults::leave_out;
  return run_blocking(round.finish({Operation::finish_ids}));
}

// Ranks that finish meet ranks that flush, so a flush's settings leave out what finish can change.
std::string Round::settings(Operation operation) const {
  const bool flush = operation == Operation::flush;
  return concat(pass_.plan ? concat("plan=", to_string(*pass_.plan)) : text_of_size(options_.size),
                options_.allow_missing && !flush ? ", allow_missing=true" : "",
                options_.allow_repeats && !flush ? ", allow_repeats=true" : "",
                options_.root ? concat(", root=", *options_.root) : "",
                options_.sink ? ", sink" : "",
                options_.name.empty() ? "" : ", name=", options_.name);
}

IdsMessage Round::ids_message(bool sends_rows) const {
  const bool has_fields = !pass_.fields.empty() || (pass_.loaded && !pass_.loaded->fields.empty());
  return {sends_rows && has_fields, options_.allow_repeats};
}

Task<Roster> Round::exchange_ids(Call call, IdsMessage mine) {
  Request request(call, settings(call.operation));
  write_ids(request.payload(), std::move(mine), pass_, faults_);
  const bool needs_all = call.operation == Operation::finish_ids && !options_.allow_missing;
  return Channel::run(channel_of(group_), std::move(request), [this, needs_all](Inbox& inbox) {
    const std::optional<std::int64_t> size = size_in(options_);
    Roster roster = read_ids(inbox, pass_, size, faults_);
    if (needs_all && size)
      require_complete(all_rows(roster), *size, roster.selection.unfinished_ranks);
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
  encode(values.payload(),
         ValuesMessage{tables.bytes(), mine.own.summaries, mine.loaded.summaries});
  tables = Writer();
  if (!options_.root) mine.write_bodies(values.attachment());

  Merged merged;
  Task<Assembly> merging = Channel::run(channel_of(group_), std::move(values), [&](Inbox& inbox) {
    Inbox all_tables;
    Assembly assembly = announced_rows(inbox, roster, all_tables);
    MergedMetrics metrics(std::move(all_tables));
    merged.report = metrics.report(faults_);
    merged.table = metrics.take_table(/*totals_only=*/false);
    merged.schemas = assembly.schemas();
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
  if (!receives_rows()) rows.ignore_payloads();
  Task<Fields::Map> delivering =
      Channel::run(channel_of(group_), std::move(rows), [&](Inbox& inbox) {
        return receives_rows() ? receive_rows(inbox, roster, mine, assembly) : Fields::Map();
      });
  merged.fields = co_await delivering;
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

Assembly Round::announced_rows(Inbox& inbox, const Roster& roster, Inbox& tables) const {
  std::vector<Assembly::Source> sources;
  std::optional<Assembly::Source> snapshot;
  for (Reader& in : inbox) {
    ValuesMessage message;
    decode(in, message);
    tables.emplace_back(message.tables, in.sender());
    const std::size_t source = sources.size();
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
  if (snapshot) sources.push_back(*std::move(snapshot));
  return {std::move(sources), faults_};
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
  if (!snapshot_source(roster) || !assembly.has_entries())
    return assembly.assemble(roster.selection.picks);
  return assembly.assemble(picks_with_loaded_rows(roster.selection, all_rows(roster), loaded));
}

RowSet Round::all_rows(const Roster& roster) const {
  RowSet rows = faults_ == Faults::raise ? roster.settled(pass_).rows : RowSet();
  rows.add(roster.selection.rows);
  return rows;
}

std::optional<std::size_t> Round::snapshot_source(const Roster& roster) const {
  if (!roster.resumed || !roster.has_fields || options_.sink) return std::nullopt;
  return roster.resumed->source;
}

}  // namespace rankwise::detail
