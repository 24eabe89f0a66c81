#include "rankwise/evaluation/roster.hpp"

#include <algorithm>

#include "rankwise/base/text.hpp"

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

std::optional<Roster::Resumed> agree_on_snapshot(std::span<const IdsMessage> messages,
                                                 const Inbox& inbox, const PassState& pass,
                                                 std::optional<std::int64_t> size) {
  RankAnswers snapshots;
  const LoadedSnapshot* chosen = nullptr;
  int source = 0;
  for (const Reader& in : inbox) {
    const std::optional<LoadedSnapshot>& loaded =
        messages[static_cast<std::size_t>(in.sender())].loaded;
    if (!loaded) continue;
    in.require(pass.settled.flushes == 0, "it has a snapshot after a flush");
    snapshots.add(in.sender(), concat("#", loaded->checksum));
    if (chosen != nullptr && (chosen->has_entries || !loaded->has_entries)) continue;
    chosen = &*loaded;
    source = in.sender();
  }
  if (chosen == nullptr) return std::nullopt;
  if (!snapshots.unanimous()) {
    throw AgreedError(ErrorCode::call_mismatch,
                      concat("The ranks have loaded different snapshots: ", snapshots.summary(),
                             ". Load the same one wherever you load one."),
                      senders_of(inbox));
  }
  Reader in(chosen->rows, source);
  in.require(chosen->repeats >= 0 && chosen->repeats <= limits::elements,
             "a number is out of range");
  Settled settled{RowSet::read(in, size.value_or(no_size)), chosen->repeats};
  in.require_end();
  return Roster::Resumed{static_cast<std::size_t>(source), std::move(settled)};
}

}  // namespace

void write_ids(Writer& out, IdsMessage message, const PassState& pass, Faults faults) {
  Writer loaded_rows;
  if (pass.loaded && pass.settled.flushes == 0 && faults == Faults::raise) {
    pass.loaded->rows.write(loaded_rows);
    message.loaded = {pass.loaded->checksum, pass.loaded->has_entries(), pass.loaded->repeats,
                      loaded_rows.bytes()};
  }
  encode(out, message);
  pass.ledger->write(out);
}

Roster read_ids(Inbox& inbox, const PassState& pass, std::optional<std::int64_t> size,
                Faults faults) {
  Roster roster;
  std::vector<IdsMessage> messages;
  bool allow_repeats = false;
  for (Reader& in : inbox) {
    IdsMessage& message = messages.emplace_back();
    decode(in, message);
    roster.has_fields = roster.has_fields || message.has_fields;
    roster.all_closing = roster.all_closing && message.closing;
    allow_repeats = allow_repeats || message.allow_repeats;
  }
  require_one_closing_call(messages, inbox);
  roster.resumed = agree_on_snapshot(messages, inbox, pass, size);
  roster.selection = pass.ledger->select(
      inbox, {roster.settled(pass), size, roster.has_fields, allow_repeats, faults});
  return roster;
}

}  // namespace rankwise::detail
