#include "rankwise/evaluation/round.hpp"

#include <functional>

#include "rankwise/base/text.hpp"
#include "rankwise/evaluation/copy_check.hpp"
#include "rankwise/metrics/merge.hpp"
#include "rankwise/protocol/channel.hpp"
#include "rankwise/sharding/sharding.hpp"

namespace rankwise::detail {
namespace {

constexpr std::string_view parts_lost_warning =
    "The pass was saved while some samples had only some of their parts recorded, and a resumed "
    "pass does not do those again. Record a batch that failed again before you save.";

constexpr std::string_view discarded_warning =
    " was discarded for some samples, so its result covers only the others. Discard it on every "
    "rank and record it no more in this pass, or record it again for every batch.";

// It adds nothing on a rank that has no such thing to tell.
void announce_absorbed(IdsMessage& message, const PassState& pass, bool with_keys) {
  const bool has_keys = !pass.absorbed.keys.empty() || (pass.loaded && !pass.loaded->keys.empty());
  if (pass.absorbed.repeats == 0 && !(with_keys && has_keys)) return;
  AbsorbedMessage& absorbed = message.absorbed.emplace(AbsorbedMessage{pass.absorbed.repeats});
  if (with_keys) absorbed.keys = pass.absorbed.keys;
  if (with_keys && pass.loaded) absorbed.loaded_keys = pass.loaded->keys;
}

}  // namespace

// Ranks that finish meet ranks that flush, so a flush's settings leave out what finish can change.
std::string settings_of(const PassState& pass, const EvaluationOptions& options,
                        Operation operation) {
  const bool flush = operation == Operation::flush;
  std::string settings =
      pass.plan ? concat("plan=", sharding_of(*pass.plan).description) : text_of_size(options.size);
  if (options.allow_missing && !flush) settings += ", allow_missing=true";
  if (options.allow_repeats && !flush) settings += ", allow_repeats=true";
  if (options.root) settings += concat(", root=", *options.root);
  if (options.sink) settings += ", sink";
  if (options.strict) settings += ", strict";
  if (options.parts) settings += concat(", parts=", *options.parts);
  if (!options.name.empty()) settings += concat(", name=", options.name);
  return settings;
}

Task<> Round::run(Call call, std::string_view derived, std::optional<ClosingCall> closing) {
  const std::shared_ptr<Channel>& channel = channel_of(group_);
  const auto then = [this](auto step) { return std::bind_front(step, this); };
  operation_ = call.operation;
  Task<> selecting =
      Channel::run(channel, ids_request(call, derived, closing), then(&Round::take_ids));
  co_await selecting;

  const Selection& selection = roster_.selection;
  // Metrics stay with their ranks through a flush, so it may have nothing more to send.
  const bool has_rows = roster_.has_fields && !selection.rows.empty();
  if (operation_ == Operation::flush && !has_rows && selection.suspects.empty()) co_return;
  if (finishes()) call.operation = Operation::finish_values;
  if (roster_.has_fields || roster_.streamed_fields)
    delivery_ = std::make_unique<Delivery>(pass_, roster_, rank(), options_.sink != nullptr);
  Task<> merging = Channel::run(channel, values_request(call), then(&Round::take_values));
  co_await merging;

  if (!delivery_ || !options_.root) co_return;
  Task<> delivering = deliver_to_root(call, *options_.root);
  co_await delivering;
}

Task<bool> Round::flush(std::optional<ClosingCall> closing) {
  Task<> running =
      run({.operation = Operation::flush, .step = pass_.settled.flushes}, {}, std::move(closing));
  co_await running;

  Selection& selection = roster_.selection;
  if (receives_rows() && !selection.rows.empty()) {
    const SortedRows sorted = SortedRows::of(selection.rows, roster_.names(pass_));
    pass_.undelivered = Chunk{sorted.ids(), sorted.rows.parts(), Fields(std::move(fields_))};
  }
  Settled& settled = pass_.settled;
  if (roster_.revised) settled = *std::move(roster_.revised);
  for (std::int64_t id = 0; id < selection.fresh_texts.size(); ++id)
    settled.texts.add(selection.fresh_texts[id]);
  settled.unrecorded.add(selection.unrecorded);
  settled.is_blank = !roster_.has_records;
  settled.has_metrics = settled.has_metrics || roster_.has_metrics;
  settled.rows.add(selection.rows);
  settled.repeats += selection.repeats;
  settled.fillers = std::move(selection.fillers);
  ++settled.flushes;
  pass_.ledger->settle();
  pass_.metrics.settle(selection, rank());
  if (!selection.own_rows.empty()) selection.own_rows.write(pass_.held_rows);
  pass_.fields.settle(selection.rows.empty() ? roster_.streamed_fields : schemas());
  pass_.idle_batches.clear();
  pass_.absorbed.settle();
  pass_.doubts = std::move(roster_.warnings);
  const bool all_closing = roster_.all_closing;
  release();
  co_return all_closing;
}

EvaluationResult Round::result() && {
  delivery_.reset();
  const SortedRows sorted = SortedRows::of(std::move(rows_), roster_.names(pass_));
  for (const std::string& warning : roster_.warnings) report_.warnings_.push_back(warning);
  return {std::move(report_), sorted.ids(), sorted.rows.parts(), Fields(std::move(fields_)),
          std::move(coverage_)};
}

Progress Round::progress() && {
  // A field whose rows went elsewhere still tells its type.
  const bool streamed = static_cast<bool>(options_.sink);
  for (const auto& [name, schema] : streamed ? pass_.fields.schemas() : schemas())
    fields_.try_emplace(name, RowSlices().copy(schema));
  // A resumed pass does again the samples that it lacks, but not the parts of those that it has.
  RowSet started = roster_.settled(pass_).unrecorded;
  started.add(roster_.selection.unrecorded);
  started.add(rows_);
  if (!options_.parts && started.samples() < coverage_.samples + coverage_.unrecorded.size())
    roster_.warnings.insert(std::string(parts_lost_warning));
  Progress progress{options_.name,
                    size_in(options_),
                    streamed,
                    coverage_.repeats,
                    SortedRows::of(std::move(rows_), roster_.names(pass_)),
                    std::move(table_),
                    std::move(fields_),
                    {roster_.warnings.begin(), roster_.warnings.end()},
                    roster_.keys};
  release();
  return progress;
}

void Round::release() {
  delivery_.reset();
  roster_ = {};
  report_ = {};
}

EvaluationResult Round::alone(PassState& pass, const EvaluationOptions& options) {
  const EvaluationOptions lenient{
      .size = size_in(options), .allow_missing = true, .parts = options.parts};
  Round round(Group::solo(), pass, lenient);
  round.faults_ = Faults::leave_out;
  run_blocking(round.run({Operation::finish_ids}));
  return std::move(round).result();
}

Request Round::ids_request(const Call& call, std::string_view derived,
                           const std::optional<ClosingCall>& closing) const {
  const bool flushes = call.operation == Operation::flush;
  const bool has_fields = !pass_.fields.empty() || (pass_.loaded && !pass_.loaded->fields.empty());
  IdsMessage mine{has_fields && (flushes || !options_.sink), options_.allow_repeats, closing};
  if (options_.shard) mine.counts = pass_.metrics.counts();
  announce_absorbed(mine, pass_, /*with_keys=*/!flushes);

  std::string settings = settings_of(pass_, options_, call.operation);
  if (!derived.empty()) settings += concat(", ", derived);
  Request request(call, settings);
  write_ids(request.payload(), mine, pass_, faults_);
  return request;
}

void Round::take_ids(Inbox& inbox) {
  read_ids(roster_, inbox, pass_, options_, rank(), faults_);
  if (operation_ == Operation::flush) return;

  // A rank that is alone leaves out what the ranks have settled together.
  const Selection& selection = roster_.selection;
  RowSet idle;
  std::int64_t repeats = selection.repeats;
  if (faults_ == Faults::raise) {
    const Settled& settled = roster_.settled(pass_);
    rows_.add(settled.rows);
    idle.add(settled.unrecorded);
    repeats += settled.repeats;
  }
  rows_.add(selection.rows);
  idle.add(selection.unrecorded);
  find_coverage(coverage_, rows_, idle, roster_.names(pass_), options_);
  coverage_.repeats = repeats;
  if (!finishes()) return;
  check_coverage(coverage_, options_, selection.unfinished_ranks);
  if (!coverage_.unrecorded.empty()) roster_.warnings.insert(unrecorded_warning(coverage_));
}

Request Round::values_request(const Call& call) const {
  const MetricTable none;
  const bool with_loaded = pass_.loaded && faults_ == Faults::raise;
  Writer tables;
  if (call.operation == Operation::flush) {
    none.write(tables);
  } else {
    write_tables(tables, pass_.metrics.table(roster_.selection, rank()),
                 with_loaded ? pass_.loaded->metrics : none);
  }

  ValuesMessage message{tables.bytes()};
  if (delivery_) delivery_->announce(message);
  if (const auto& suspects = roster_.selection.suspects; !suspects.empty())
    message.digests = digest_suspects(pass_, suspects, rank());
  message.discarded = pass_.discards.lacking(
      [this](std::int64_t batch) { return pass_.idle_batches.contains(batch); });
  Request request(call);
  encode(request.payload(), message);
  if (delivery_ && !options_.root) delivery_->write_bodies(request.attachment());
  return request;
}

void Round::take_values(Inbox& inbox) {
  std::vector<ValuesMessage> messages(inbox.size());
  Inbox tables = inbox;
  for (std::size_t source = 0; source < inbox.size(); ++source) {
    Reader& in = inbox[source];
    ValuesMessage& message = messages[source];
    decode(in, message);
    in.require(roster_.has_fields || (message.fields.empty() && message.loaded_fields.empty()),
               "it has fields that it did not announce");
    in.require(!roster_.selection.suspects.empty() || message.digests.empty(),
               "it has the digests of other rows");
    tables[source] = Reader(message.tables, in.sender());
  }
  if (delivery_) delivery_->expect(messages, inbox, faults_);

  MergedMetrics metrics(std::move(tables));
  report_ = metrics.report(faults_, /*is_midway=*/!finishes());
  if (operation_ == Operation::save) table_ = metrics.take_table(/*totals_only=*/false);

  find_doubts(messages, inbox);
  if (options_.strict && finishes()) refuse_doubts(inbox);
  if (delivery_ && !options_.root) fields_ = delivery_->receive(inbox, rows_);
  for (const Reader& in : inbox) in.require_end();
}

void Round::find_doubts(std::span<ValuesMessage> messages, const Inbox& inbox) {
  for (const ValuesMessage& message : messages) {
    for (const std::string& name : message.discarded) {
      const std::int64_t elements = report_.count(name);
      if (elements > 0) roster_.warnings.insert(concat(quote(name), discarded_warning));
    }
  }
  const std::vector<Selection::Suspect>& suspects = roster_.selection.suspects;
  if (suspects.empty()) return;
  std::vector<std::vector<RowDigest>> digests;
  for (ValuesMessage& message : messages) digests.push_back(std::move(message.digests));
  compare_digests(suspects, digests, inbox, roster_.names(pass_), roster_.warnings);
}

void Round::refuse_doubts(const Inbox& inbox) const {
  if (roster_.warnings.empty()) return;
  std::string message = "The evaluation is strict, and its result is in doubt.";
  for (const std::string& warning : roster_.warnings) message += concat(" ", warning);
  throw AgreedError(ErrorCode::unchecked_guess, message, senders_of(inbox));
}

Task<> Round::deliver_to_root(Call call, int root) {
  if (!delivery_->has_entries()) {
    if (receives_rows()) fields_ = delivery_->empty_fields();
    co_return;
  }
  Request rows(call);
  delivery_->write_bodies(rows.attachment());
  rows.send_only_to(root);
  Task<> delivering = Channel::run(channel_of(group_), std::move(rows), [this](Inbox& inbox) {
    if (receives_rows()) fields_ = delivery_->receive(inbox, rows_);
  });
  co_await delivering;
  // The root joins this only once it has the rows. Until then the others must keep theirs.
  Task<> acknowledging = Channel::run(channel_of(group_), Request(call), [](Inbox& /*inbox*/) {});
  co_await acknowledging;
}

}  // namespace rankwise::detail
