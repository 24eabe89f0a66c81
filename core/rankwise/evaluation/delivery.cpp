#include "rankwise/evaluation/delivery.hpp"

#include <algorithm>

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

std::vector<Selection::Pick> in_order_of(const SortedRows& sorted,
                                         std::span<const Selection::Pick> picks) {
  std::vector<Selection::Pick> ordered;
  ordered.reserve(sorted.origins.size());
  for (const std::int64_t origin : sorted.origins)
    ordered.push_back(picks[static_cast<std::size_t>(origin)]);
  return ordered;
}

}  // namespace

Delivery::Delivery(const PassState& pass, const Roster& roster, std::size_t rank, bool streamed)
    : pass_(pass), roster_(roster), rank_(rank) {
  if (!roster.has_fields) return;
  own_ = pass.fields.select(roster.selection.kept[rank]);
  if (!streamed) snapshot_source_ = roster.snapshot_source;
  if (!pass.loaded || snapshot_source_ != rank) return;
  for (const auto& [name, rows] : pass.loaded->fields)
    loaded_.add(name, schema_of(rows), RowSlices(rows));
}

void Delivery::announce(ValuesMessage& message) const {
  message.fields = own_.summaries;
  message.loaded_fields = loaded_.summaries;
}

void Delivery::write_bodies(Rope& out) const {
  own_.write_bodies(out);
  loaded_.write_bodies(out);
}

void Delivery::expect(std::span<ValuesMessage> messages, const Inbox& inbox, Faults faults) {
  const std::int64_t settled_rows = roster_.settled(pass_).rows.rows();
  std::vector<Assembly::Source> sources;
  std::optional<Assembly::Source> snapshot;
  for (const Reader& in : inbox) {
    const std::size_t source = sources.size();
    ValuesMessage& message = messages[source];
    const bool sends_snapshot = snapshot_source_ == source;
    in.require(sends_snapshot || message.loaded_fields.empty(),
               "it has fields that it did not announce");
    const std::int64_t owed =
        roster_.has_fields ? std::ranges::count(roster_.selection.kept[source], true) : 0;
    sources.push_back({in.sender(), false, owed, {std::move(message.fields), {}}});
    if (sends_snapshot)
      snapshot = {in.sender(), true, settled_rows, {std::move(message.loaded_fields), {}}};
  }
  if (roster_.streamed_fields && roster_.snapshot_source) {
    // Its rows are gone, but they still have a say in which fields there are, and of what type.
    snapshot = {static_cast<int>(*roster_.snapshot_source), true, settled_rows, {}};
    for (const auto& [name, schema] : *roster_.streamed_fields)
      snapshot->fields.summaries.emplace(name, RowsSummary{schema, settled_rows});
  }
  if (snapshot) sources.push_back(*std::move(snapshot));
  assembly_ = Assembly(std::move(sources), faults);
}

Fields::Map Delivery::receive(Inbox& inbox, const RowSet& all_rows) {
  const std::size_t loaded = inbox.size();
  for (std::size_t source = 0; source < inbox.size(); ++source) {
    const auto take = [&](std::size_t place, const FieldRows& own) {
      source == rank_ ? assembly_.set_rows(place, own) : assembly_.read_rows(place, inbox[source]);
    };
    take(source, own_);
    if (snapshot_source_ == source) take(loaded, loaded_);
    inbox[source].require_end();
  }
  if (!has_entries()) return empty_fields();

  const Selection& selection = roster_.selection;
  const IdNames names = roster_.names(pass_);
  if (!snapshot_source_ && !names.are_text()) return assembly_.assemble(selection.picks);
  const RowSet& rows = snapshot_source_ ? all_rows : selection.rows;
  const std::vector<Selection::Pick> picks = picks_with_loaded_rows(selection, rows, loaded);
  return assembly_.assemble(names.are_text() ? in_order_of(SortedRows::of(rows, names), picks)
                                             : picks);
}

}  // namespace rankwise::detail
