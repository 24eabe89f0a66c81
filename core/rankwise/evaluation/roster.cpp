#include "rankwise/evaluation/roster.hpp"

#include <algorithm>

#include "rankwise/base/text.hpp"
#include "rankwise/evaluation/absorbing.hpp"
#include "rankwise/evaluation/copy_check.hpp"
#include "rankwise/evaluation/coverage.hpp"

namespace rankwise::detail {
namespace {

// Whether some rank's message has this member set: true, present or not empty. Asking this before a
// check spares a plain finish the wait for that check's code, which is in no cache.
template <class T>
bool any_has(std::span<const IdsMessage> messages, T IdsMessage::* member) {
  return std::ranges::any_of(messages, [member](const IdsMessage& message) {
    if constexpr (requires { (message.*member).empty(); }) {
      return !(message.*member).empty();
    } else {
      return static_cast<bool>(message.*member);
    }
  });
}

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

std::vector<std::vector<std::int64_t>> idle_batches_of(std::span<const IdsMessage> messages,
                                                       bool has_records) {
  std::vector<std::vector<std::int64_t>> all(messages.size());
  for (std::size_t source = 0; source < messages.size(); ++source) {
    const IdsMessage& message = messages[source];
    std::vector<std::int64_t>& idle = all[source];
    idle.insert(idle.end(), message.rolled_back.begin(), message.rolled_back.end());
    if (has_records) idle.insert(idle.end(), message.untouched.begin(), message.untouched.end());
    std::ranges::sort(idle);
  }
  return all;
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

void write_ids(Writer& out, IdsMessage& message, const PassState& pass, Faults faults) {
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

void read_ids(Roster& roster, Inbox& inbox, const PassState& pass, const EvaluationOptions& options,
              std::size_t rank, Faults faults) {
  std::vector<IdsMessage> messages(inbox.size());
  for (std::size_t source = 0; source < inbox.size(); ++source) {
    decode(inbox[source], messages[source]);
    for (const std::string& doubt : messages[source].doubts)
      roster.warnings.insert(printable(doubt, 4000));
  }
  roster.has_fields = any_has(messages, &IdsMessage::has_fields);
  roster.has_records = any_has(messages, &IdsMessage::has_records);
  roster.has_metrics = any_has(messages, &IdsMessage::has_metrics);
  roster.all_closing = std::ranges::all_of(
      messages, [](const IdsMessage& message) { return message.closing.has_value(); });
  if (any_has(messages, &IdsMessage::closing)) require_one_closing_call(messages, inbox);
  if (any_has(messages, &IdsMessage::loaded))
    agree_on_snapshot(roster, messages, inbox, pass, options);
  revise_blank_start(roster, pass);

  const std::optional<std::int64_t> size = size_in(options);
  const bool allow_repeats = any_has(messages, &IdsMessage::allow_repeats);
  SelectOptions choice{roster.settled(pass),
                       size,
                       options.parts,
                       idle_batches_of(messages, roster.has_records),
                       roster.has_fields,
                       allow_repeats,
                       faults};
  if (options.sink && (roster.has_metrics || pass.settled.has_metrics)) choice.own_source = rank;
  pass.ledger->select(roster.selection, inbox, choice);
  if (size && faults == Faults::raise) require_room_for_text_ids(roster, pass, *size, inbox);

  if (any_has(messages, &IdsMessage::absorbed))
    add_absorbed(roster, messages, inbox, allow_repeats);
  if (any_has(messages, &IdsMessage::fingerprints))
    compare_fingerprints(messages, roster.selection, roster.warnings);
  if (any_has(messages, &IdsMessage::counts))
    compare_counts(messages, roster.selection, roster.warnings);
}

}  // namespace rankwise::detail
