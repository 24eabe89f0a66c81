#include "rankwise/evaluation/roster.hpp"

#include <algorithm>

#include "rankwise/base/text.hpp"
#include "rankwise/evaluation/absorbing.hpp"
#include "rankwise/evaluation/copy_check.hpp"
#include "rankwise/evaluation/coverage.hpp"

namespace rankwise::detail {
namespace {

// Ranks that would differ in the call after the flush must learn so before it changes anything.
void require_one_closing_call(std::span<const IdsMessage> messages, const Inbox& inbox) {
  RankAnswers calls;
  std::optional<Call> first;
  bool differ = false;
  for (const Reader& in : inbox) {
    const std::optional<ClosingCall>& closing =
        messages[static_cast<std::size_t>(in.sender())].closing;
    if (!closing) continue;
    calls.add(in.sender(), to_string(closing->call()));
    if (!first) first = closing->call();
    differ = differ || closing->call() != first;  // Two labels may print alike.
  }
  if (!differ) return;
  throw AgreedError(ErrorCode::call_mismatch,
                    concat("The ranks made different calls: ", calls.summary(),
                           ". Only flushes may differ in number between ranks."),
                    senders_of(inbox));
}

void agree_on_snapshot(Roster& roster, std::span<const IdsMessage> messages, const Inbox& inbox,
                       const PassState& pass, const EvaluationOptions& options) {
  RankAnswers snapshots;
  const LoadedSnapshot* chosen = nullptr;
  int source = 0;
  for (const Reader& in : inbox) {
    const std::optional<LoadedSnapshot>& loaded =
        messages[static_cast<std::size_t>(in.sender())].loaded;
    if (!loaded) continue;
    in.require(pass.settled.flushes == 0, "it has a snapshot after a flush");
    snapshots.add(in.sender(), concat("#", loaded->checksum));
    if (chosen != nullptr && (chosen->has_entries() || !loaded->has_entries())) continue;
    chosen = &*loaded;
    source = in.sender();
  }
  if (chosen == nullptr) return;
  if (!snapshots.unanimous()) {
    throw AgreedError(ErrorCode::call_mismatch,
                      concat("The ranks have loaded different snapshots: ", snapshots.summary(),
                             ". Load the same one wherever you load one."),
                      senders_of(inbox));
  }
  Reader in(chosen->rows, source);
  in.require(chosen->repeats >= 0 && chosen->repeats <= limits::elements,
             "a number is out of range");
  Settled& settled = roster.revised.emplace(
      Settled{RowSet::read(in, size_in(options).value_or(no_size)), chosen->repeats});
  for (const std::string& text : read_ids_of(in, settled.rows)) settled.texts.add(text);
  in.require_end();
  settled.is_blank = chosen->is_blank;
  roster.snapshot_source = source;
  if (!options.sink || settled.rows.empty() || settled.is_blank) return;
  Schemas& schemas = roster.streamed_fields.emplace();
  for (const auto& [name, summary] : chosen->fields) schemas.emplace(name, summary.schema);
}

// A pass that records nothing at all only counts its ids. Once it does record, the batches that it
// has settled so far turn out to have got nothing.
void revise_blank_start(Roster& roster, const PassState& pass) {
  if (!roster.has_records || !roster.settled(pass).is_blank) return;
  Settled& settled = roster.revised ? *roster.revised : roster.revised.emplace(pass.settled);
  settled.unrecorded.add(std::exchange(settled.rows, {}));
  settled.fillers.clear();
  settled.repeats = 0;
  settled.is_blank = false;
}

std::vector<std::int64_t> idle_batches_of(const IdsMessage& message, bool has_records) {
  std::vector<std::int64_t> idle = message.rolled_back;
  if (has_records) idle.insert(idle.end(), message.untouched.begin(), message.untouched.end());
  std::ranges::sort(idle);
  return idle;
}

void require_room_for_text_ids(const Roster& roster, const PassState& pass, std::int64_t size,
                               const Inbox& inbox) {
  if (!roster.names(pass).are_text()) return;
  RowSet rows = roster.settled(pass).rows;
  rows.add(roster.selection.rows);
  if (rows.samples() <= size) return;
  throw AgreedError(ErrorCode::invalid_id,
                    concat("There are ", rows.samples(), " different ids, but the size is ", size,
                           ". Give the number of samples as the size, and each sample the same id "
                           "wherever it occurs."),
                    senders_of(inbox));
}

}  // namespace

void write_ids(Writer& out, IdsMessage message, const PassState& pass, Faults faults) {
  Writer loaded_rows;
  if (pass.loaded && pass.settled.flushes == 0 && faults == Faults::raise) {
    const Progress& loaded = *pass.loaded;
    loaded.sorted.rows.write(loaded_rows);
    loaded.write_text_ids(loaded_rows);
    ByField<RowsSummary> fields;
    for (const auto& [name, rows] : loaded.fields)
      fields.emplace(name, RowsSummary{schema_of(rows), rows.size()});
    message.loaded = {loaded.checksum, std::move(fields), loaded.repeats, loaded.is_blank,
                      loaded_rows.bytes()};
  }
  message.has_records = pass.has_records;
  message.has_metrics = !pass.metrics.empty() || (pass.loaded && !pass.loaded->metrics.empty());
  for (const auto& [number, idle] : pass.idle_batches)
    (idle == Idle::untouched ? message.untouched : message.rolled_back).push_back(number);
  message.doubts = pass.all_doubts();
  message.fingerprints = pass.fingerprints;
  encode(out, message);
  pass.ledger->write(out);
}

Roster read_ids(Inbox& inbox, const PassState& pass, const EvaluationOptions& options,
                std::size_t rank, Faults faults) {
  Roster roster;
  std::vector<IdsMessage> messages;
  bool allow_repeats = false;
  for (Reader& in : inbox) {
    IdsMessage& message = messages.emplace_back();
    decode(in, message);
    roster.has_fields = roster.has_fields || message.has_fields;
    roster.has_records = roster.has_records || message.has_records;
    roster.has_metrics = roster.has_metrics || message.has_metrics;
    roster.all_closing = roster.all_closing && message.closing;
    allow_repeats = allow_repeats || message.allow_repeats;
    for (const std::string& doubt : message.doubts) roster.warnings.insert(printable(doubt, 4000));
  }
  const std::optional<std::int64_t> size = size_in(options);
  require_one_closing_call(messages, inbox);
  agree_on_snapshot(roster, messages, inbox, pass, options);
  revise_blank_start(roster, pass);

  SelectOptions choice{roster.settled(pass), size,          options.parts, {},
                       roster.has_fields,    allow_repeats, faults};
  if (options.sink && (roster.has_metrics || pass.settled.has_metrics)) choice.own_source = rank;
  for (const IdsMessage& message : messages)
    choice.idle_batches.push_back(idle_batches_of(message, roster.has_records));
  roster.selection = pass.ledger->select(inbox, choice);
  if (size && faults == Faults::raise) require_room_for_text_ids(roster, pass, *size, inbox);
  add_absorbed(roster, messages, inbox, allow_repeats);
  compare_fingerprints(messages, roster.selection, roster.warnings);
  compare_counts(messages, roster.selection, roster.warnings);
  return roster;
}

}  // namespace rankwise::detail
