#include "rankwise/evaluation/taken_pass.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "rankwise/base/snapshot.hpp"
#include "rankwise/base/text.hpp"
#include "rankwise/metrics/taken_window.hpp"

namespace rankwise::detail {
namespace {

Selection select_alone(const PassState& pass, const EvaluationOptions& options, int rank) {
  Writer ledger;
  pass.ledger->write(ledger);
  Inbox inbox{Reader(ledger.bytes(), rank)};
  const Settled nothing;
  SelectOptions choice{nothing,      options.size,        options.parts,
                       {},           /*has_fields=*/true, options.allow_repeats,
                       Faults::raise};
  std::vector<std::int64_t>& idle = choice.idle_batches.emplace_back();
  for (const auto& [number, why] : pass.idle_batches) idle.push_back(number);
  try {
    Selection selection;
    pass.ledger->select(selection, inbox, choice);
    return selection;
  } catch (const AgreedError& error) {
    throw InputError(error.code(), error.what());
  }
}

void write_optional(Writer& out, std::optional<std::int64_t> count) {
  out.flag(count.has_value());
  if (count) out.count(*count);
}

std::optional<std::int64_t> read_optional(Reader& in) {
  return in.flag() ? std::optional(in.count()) : std::nullopt;
}

void write_row_name(Writer& out, const RowName& name, bool is_text) {
  is_text ? out.text(name.text) : out.count(name.id);
  out.count(name.part);
}

RowName read_row_name(Reader& in, bool is_text) {
  RowName name{};
  if (is_text) name.text = text_of(in.blob());
  if (!is_text) name.id = in.count(no_size - 1);
  name.part = in.count(no_size - 1);
  return name;
}

// The kept rows come in the order of their batches, as their states and fields do.
void write_row_names(Writer& out, const Absorbed& absorbed, const Selection& selection) {
  const TextNumbers& texts = selection.fresh_texts;
  const bool is_text = texts.size() > 0;
  const auto name_of = [&](std::int64_t id, std::int64_t part) {
    return is_text ? RowName{texts[id], 0, part} : RowName{{}, id, part};
  };
  std::vector<RowName> names(selection.picks.size());
  auto pick = selection.picks.begin();
  selection.rows.for_each([&](std::int64_t id, std::int64_t part) {
    names[static_cast<std::size_t>((pick++)->index)] = name_of(id, part);
  });

  out.flag(is_text);
  out.varint(absorbed.tasks.size());
  for (const Texts& keys : absorbed.tasks) write_texts(out, keys);
  out.varint(names.size());
  for (const RowName& name : names) {
    write_row_name(out, name, is_text);
    const auto found = absorbed.rows.find(name);
    const bool was_absorbed = found != absorbed.rows.end() &&
                              selection.kept.front()[static_cast<std::size_t>(found->second.row)];
    out.varint(was_absorbed ? found->second.task : 0);
  }
  out.count(selection.unrecorded.rows());
  selection.unrecorded.for_each(
      [&](std::int64_t id, std::int64_t part) { write_row_name(out, name_of(id, part), is_text); });
}

void read_row_names(Reader& in, TakenPass& taken) {
  taken.has_text_ids = in.flag();
  for (std::size_t left = in.list_length(); left > 0; --left) taken.tasks.push_back(read_texts(in));
  for (const Texts& keys : taken.tasks)
    in.require(std::ranges::all_of(keys, is_utf8), "its text is not UTF-8");
  for (std::size_t left = in.list_length(); left > 0; --left) {
    RowName name = read_row_name(in, taken.has_text_ids);
    const std::int64_t task = in.count(std::ssize(taken.tasks) - 1);
    taken.rows.push_back({std::move(name), static_cast<std::size_t>(task)});
  }
  for (std::size_t left = in.list_length(); left > 0; --left)
    taken.unrecorded.push_back(read_row_name(in, taken.has_text_ids));
}

void write_row_states(Writer& out, const RowMetrics& metrics, const std::vector<bool>& kept) {
  std::vector<std::int64_t> places;
  places.reserve(kept.size());
  std::int64_t count = 0;
  for (const bool is_kept : kept) places.push_back(is_kept ? count++ : count);
  std::map<std::string_view, Writer> by_metric;
  metrics.for_each_row([&](const Heading& heading, std::size_t row, const Reader& state) {
    if (!kept[row]) return;
    Writer& states = by_metric[heading.name];
    states.count(places[row]);
    states.blob(state.rest());
  });
  metrics.claimed().write(out);
  metrics.claimed().for_each([&](const Heading& heading, const Metric& /*metric*/) {
    out.blob(by_metric[heading.name].take());
  });
}

void read_row_states(Reader& in, TakenPass& taken) {
  taken.metrics = MetricTable::load(in);
  taken.metrics.for_each([&](const Heading& heading, const Metric& metric) {
    require_real_counts(metric, in);
    Metric trial(heading.verb);
    for (Reader states = in.section(); !states.rest().empty();) {
      const std::int64_t row = states.count(std::ssize(taken.rows) - 1);
      const Reader state = states.section();
      // Damage must show now, and not when the pass is finished.
      trial.clear();
      trial.merge(state);
      require_real_counts(trial, in);
      taken.states.push_back({heading.name, static_cast<std::size_t>(row), state.rest()});
    }
  });
}

// Objects are not narrowed, since that must wait until all rows are together.
void write_kept_fields(Rope& out, const FieldRows& fields, std::int64_t rows) {
  out.copied().varint(fields.summaries.size());
  for (const auto& [name, summary] : fields.summaries) {
    if (summary.size != rows) {
      throw InputError(ErrorCode::incomplete_field,
                       concat(quote(name), " was collected for only ", summary.size, " of ",
                              counted(rows, "row"),
                              ". Collect it in every batch, or drop it, and any metric of that "
                              "name, with discard(name)."));
    }
    out.copied().text(name);
    summary.write(out.copied());
    if (summary.schema) fields.rows.at(name).write_body(out, *summary.schema);
  }
}

void read_kept_fields(Reader& in, TakenPass& taken) {
  std::string_view field;
  for (std::size_t left = in.list_length(); left > 0; --left) {
    field = in.name_after(field);
    const RowsSummary summary = RowsSummary::read(in);
    in.require(summary.size == std::ssize(taken.rows), "a field does not fit its rows");
    taken.fields.emplace(field, borrow_rows(in, summary));
  }
}

}  // namespace

void require_own_ids(const EvaluationOptions& options) {
  if (!options.plan) return;
  throw InputError(ErrorCode::invalid_argument,
                   "Under a plan, an evaluation keeps no values for each sample, so take() and "
                   "absorb() could not drop a copy. Give it a size in place of the plan, and each "
                   "batch its ids.");
}

Bytes write_taken(PassState& pass, const EvaluationOptions& options, int rank) {
  if (pass.loaded || pass.settled.flushes > 0) {
    throw InputError(ErrorCode::invalid_argument,
                     "This pass has been loaded or flushed, so take() could not give all of it. "
                     "Use save(). A node that is to take() keeps its progress as taken states.");
  }
  pass.backlog.drain();
  const Selection selection = select_alone(pass, options, rank);
  const std::vector<bool>& kept = selection.kept.front();

  Writer out = start_snapshot(SnapshotOf::taken_evaluation);
  out.text(options.name);
  write_optional(out, options.size);
  write_optional(out, options.parts);
  out.flag(!pass.has_records && std::ranges::all_of(pass.idle_batches, [](const auto& batch) {
    return batch.second == Idle::untouched;
  }));
  out.count(selection.repeats + pass.absorbed.repeats);
  write_row_names(out, pass.absorbed, selection);
  write_row_states(out, pass.metrics, kept);
  write_texts(out, pass.all_doubts());
  write_texts(out, pass.discards.lacking(
                       [&pass](std::int64_t batch) { return pass.idle_batches.contains(batch); }));
  const FieldRows fields = pass.fields.select(kept);
  Rope entries;
  write_kept_fields(entries, fields, selection.rows.rows());
  Bytes state = out.take();
  make_room(state, entries.size());
  entries.copy_to(state, 0, entries.size());
  return finish_snapshot(std::move(state));
}

TakenPass TakenPass::read(ByteSpan bytes) {
  Reader in = open_snapshot(bytes, SnapshotOf::taken_evaluation);
  TakenPass taken;
  taken.name = in.text();
  taken.size = read_optional(in);
  taken.parts = read_optional(in);
  taken.is_blank = in.flag();
  taken.repeats = in.count(limits::elements);
  read_row_names(in, taken);
  read_row_states(in, taken);
  taken.doubts = read_texts(in);
  taken.discarded = read_texts(in);
  read_kept_fields(in, taken);
  in.require_end();
  return taken;
}

}  // namespace rankwise::detail
