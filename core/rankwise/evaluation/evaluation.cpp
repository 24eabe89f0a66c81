#include "rankwise/evaluation/evaluation.hpp"

#include <array>

#include "rankwise/base/error.hpp"
#include "rankwise/base/text.hpp"
#include "rankwise/evaluation/absorbing.hpp"
#include "rankwise/evaluation/format1/python_fields.hpp"
#include "rankwise/evaluation/id_ledger.hpp"
#include "rankwise/evaluation/option_checks.hpp"
#include "rankwise/evaluation/plan_ledger.hpp"
#include "rankwise/evaluation/round.hpp"
#include "rankwise/evaluation/survivors.hpp"
#include "rankwise/evaluation/taken_pass.hpp"
#include "rankwise/metrics/derivations.hpp"
#include "rankwise/protocol/channel.hpp"
#include "rankwise/protocol/device_wait.hpp"
#include "rankwise/protocol/guard.hpp"

namespace rankwise {

namespace {

using detail::ClosingCall;
using detail::concat;
using detail::Operation;
using detail::PassState;
using detail::Progress;
using detail::refuse_argument;
using detail::Round;
using Inputs = detail::Backlog::Inputs;

ClosingCall closing_call(Operation operation, const auto& options) {
  detail::check_label(options.label);
  return {operation, std::string(options.label), options.step};
}

}  // namespace

struct Evaluation::State {
  Group group;
  EvaluationOptions options;
  /// Batches watch it, to notice that their pass has ended.
  std::shared_ptr<PassState> pass{};
  detail::Derivations derived{};

  void start_pass(std::unique_ptr<Progress> loaded);
  /// The options, with what one call allows.
  EvaluationOptions allowing(bool allow_missing, bool allow_repeats) const;

  Task<EvaluationResult> finish(EvaluationOptions allowed, ClosingCall closing);
  Task<detail::Bytes> save(Group among, EvaluationOptions allowed, ClosingCall closing) const;
  /// Waits for the device, and flushes if there is a sink. With `closing`, this goes on serving
  /// flushes until every rank has come to that call.
  Task<> flush(Group among, EvaluationOptions allowed, std::optional<ClosingCall> closing) const;
  Task<> deliver(Group among, bool others_wait) const;
  std::shared_ptr<const detail::OpenBatch> open_batch(
      const std::optional<View>& ids, const std::shared_ptr<const detail::Texts>& texts,
      const BatchOptions& given) const;
};

void Evaluation::State::start_pass(std::unique_ptr<Progress> loaded) {
  if (loaded) detail::check_fit(*loaded, options);
  std::optional<Plan> plan = options.plan;
  if (plan && loaded) plan = detail::PlanLedger::resumed(*plan, loaded->sorted.rows);
  std::unique_ptr<detail::Ledger> ledger;
  if (plan) {
    ledger = std::make_unique<detail::PlanLedger>(*plan, options.shard.value_or(group.rank()));
  } else {
    ledger = std::make_unique<detail::IdLedger>();
  }
  const GroupOptions& limits = group.options();
  const auto now = static_cast<std::int64_t>(detail::channel_of(group)->exchanges());
  pass = std::make_shared<PassState>(plan, std::move(ledger),
                                     detail::Backlog(limits.backlog_bytes, limits.timeout),
                                     std::move(loaded), now, pass ? pass->finished_at : 0);
  if (!pass->loaded) return;
  const Progress& progress = *pass->loaded;
  if (!progress.sorted.rows.empty()) pass->fields.settle(progress.schemas());
  pass->doubts = {progress.warnings.begin(), progress.warnings.end()};
  pass->has_records = !progress.is_blank;
}

EvaluationOptions Evaluation::State::allowing(bool allow_missing, bool allow_repeats) const {
  EvaluationOptions allowed = options;
  allowed.allow_missing = allowed.allow_missing || allow_missing;
  allowed.allow_repeats = allowed.allow_repeats || allow_repeats;
  detail::check_repeats(allowed);
  return allowed;
}

Task<> Evaluation::State::deliver(Group among, bool others_wait) const {
  std::exception_ptr error;
  detail::ErrorIdentity identity;
  try {
    if (pass->undelivered) options.sink(*pass->undelivered);
    pass->undelivered.reset();
    co_return;
  } catch (const std::exception& thrown) {
    if (!others_wait) throw;
    error = std::current_exception();
    identity = detail::identify(thrown);
  }
  // The others are in the middle of the same call. If it fails for all, all can simply repeat it.
  try {
    Task<> telling =
        detail::report_failure(among, concat("the sink threw: ", identity.message), identity);
    co_await telling;
  } catch (const TransportError&) {  // NOLINT(bugprone-empty-catch)
    // The caller needs its own error, not ours.
  }
  std::rethrow_exception(error);
}

Task<> Evaluation::State::flush(Group among, EvaluationOptions allowed,
                                std::optional<ClosingCall> closing) const {
  Task<> waiting = detail::await_device(among, pass->backlog);
  co_await waiting;
  if (!options.sink) co_return;
  Task<> redelivering = deliver(among, closing.has_value());
  co_await redelivering;
  for (bool again = true; again;) {
    Round round(among, *pass, allowed);
    Task<bool> flushing = round.flush(closing);
    const bool all_closing = co_await flushing;
    again = closing && !all_closing;
    Task<> delivering = deliver(among, closing.has_value());
    co_await delivering;
  }
}

Task<EvaluationResult> Evaluation::State::finish(EvaluationOptions allowed, ClosingCall closing) {
  // The steps that most passes lack would do nothing, but each would cost a coroutine.
  if (options.sink || !pass->backlog.empty()) {
    Task<> flushing = flush(group, allowed, closing);
    co_await flushing;
  }
  Round round(group, *pass, allowed);
  const std::string settings =
      derived.empty() ? "" : derived.settings(detail::Derivations::When::now);
  Task<> finishing = round.run(closing.call(), settings);
  co_await finishing;
  EvaluationResult result = std::move(round).result();
  if (!derived.empty()) {
    Task<> deriving = derived.add_together(group, result.metrics);
    co_await deriving;
  }
  start_pass(nullptr);
  pass->finished_at = pass->began_at;
  co_return result;
}

Task<detail::Bytes> Evaluation::State::save(Group among, EvaluationOptions allowed,
                                            ClosingCall closing) const {
  bool lacks_ranks = false;
  if (detail::channel_of(among) != detail::channel_of(group)) {
    Task<detail::Regrouped> regrouping = regroup(group, among, closing.call(), *pass, allowed);
    const detail::Regrouped regrouped = co_await regrouping;
    allowed.root = regrouped.root;
    lacks_ranks = regrouped.lacks_ranks;
  }
  Task<> flushing = flush(among, allowed, closing);
  co_await flushing;
  Round round(among, *pass, allowed);
  Task<> saving = round.run(closing.call());
  co_await saving;
  Progress progress = std::move(round).progress();
  if (lacks_ranks) doubt_lost_parts(progress, allowed);
  co_return progress.to_snapshot();
}

Evaluation::Evaluation(Group group, EvaluationOptions options)
    : state_(std::make_unique<State>(State{std::move(group), std::move(options)})) {
  detail::check_options(state_->options, state_->group);
  discard();
}
Evaluation::Evaluation(Evaluation&& other) noexcept = default;
Evaluation& Evaluation::operator=(Evaluation&& other) noexcept = default;
Evaluation::~Evaluation() = default;

Evaluation::State& Evaluation::state() const {
  if (!state_) detail::raise_moved_from("Evaluation");
  return *state_;
}

void Evaluation::derive(std::string_view name, Derivation function) {
  state().derived.set(name, std::move(function));
}

void Evaluation::discard() { state().start_pass(nullptr); }

void Evaluation::discard(std::string_view name) {
  PassState& pass = *state().pass;
  if (pass.loaded && pass.loaded->metrics.contains(name))
    pass.discards.note_recorded(name, detail::Discards::loaded_batches);
  pass.discards.note_discarded(name);
  pass.backlog.discard(name);
  pass.metrics.discard(name);
  pass.fields.discard(name);
  if (pass.loaded) {
    pass.loaded->metrics.erase(name);
    pass.loaded->fields.erase(std::string(name));
  }
}

Batch Evaluation::batch(const BatchOptions& options) { return open_batch(std::nullopt, options); }

Batch Evaluation::open_batch(const std::optional<View>& ids, const BatchOptions& options) {
  return Batch(state().open_batch(ids, nullptr, options));
}

Batch Evaluation::open_text_batch(std::vector<std::string> ids, const BatchOptions& options) {
  // The ledger reads only the shape of these numbers.
  const std::int64_t none = 0;
  const View numbers(&none, DType::int64, {std::ssize(ids)}, {0});
  return Batch(
      state().open_batch(numbers, std::make_shared<const detail::Texts>(std::move(ids)), options));
}

std::shared_ptr<const detail::OpenBatch> Evaluation::State::open_batch(
    const std::optional<View>& ids, const std::shared_ptr<const detail::Texts>& texts,
    const BatchOptions& given) const {
  const std::array inputs{ids ? &*ids : nullptr, given.part ? &*given.part : nullptr};
  pass->backlog.make_room(inputs);
  detail::Ledger& ledger = *pass->ledger;
  const detail::BatchSpan span = ledger.open_batch({inputs[0], inputs[1], texts.get()});
  pass->backlog.add({}, inputs, [&ledger, span, texts](std::string_view /*name*/, Inputs arrived) {
    ledger.enter_batch(span, {arrived[0], arrived[1], texts.get()});
  });
  pass->idle_batches.emplace_hint(pass->idle_batches.end(), span.number, detail::Idle::untouched);
  return std::make_shared<detail::OpenBatch>(detail::OpenBatch{pass, span});
}

Task<> Evaluation::async_flush(const FlushOptions& options) {
  if (!state().options.sink)
    refuse_argument("flush() hands rows to a sink. Give the evaluation one.");
  return state_->flush(state_->group, state_->allowing(false, options.allow_repeats), std::nullopt);
}

Task<EvaluationResult> Evaluation::async_finish(const FinishOptions& options) {
  ClosingCall closing = closing_call(Operation::finish_ids, options);
  return state().finish(state().allowing(options.allow_missing, options.allow_repeats),
                        std::move(closing));
}

Task<detail::Bytes> Evaluation::async_save(const SaveOptions& options) {
  return async_save(state().group, options);
}

Task<detail::Bytes> Evaluation::async_save(const Group& survivors, const SaveOptions& options) {
  ClosingCall closing = closing_call(Operation::save, options);
  return state().save(survivors, state().allowing(false, options.allow_repeats),
                      std::move(closing));
}

void Evaluation::flush(const FlushOptions& options) { detail::run_blocking(async_flush(options)); }

EvaluationResult Evaluation::finish(const FinishOptions& options) {
  return detail::run_blocking(async_finish(options));
}

EvaluationResult detail::finish(Evaluation& evaluation, const FinishOptions& options,
                                std::function<void()>& undo) {
  Evaluation::State& state = evaluation.state();
  std::shared_ptr<PassState> pass = state.pass;
  EvaluationResult result = evaluation.finish(options);
  undo = [&state, pass = std::move(pass)] { state.pass = pass; };
  return result;
}

detail::Bytes Evaluation::save(const SaveOptions& options) {
  return detail::run_blocking(async_save(options));
}

detail::Bytes Evaluation::save(const Group& survivors, const SaveOptions& options) {
  return detail::run_blocking(async_save(survivors, options));
}

EvaluationResult Evaluation::local() const {
  state().pass->backlog.try_drain();
  EvaluationResult result = Round::alone(*state_->pass, state_->options);
  state_->derived.add_locally(result.metrics);
  return result;
}

void Evaluation::load(detail::ByteSpan snapshot) {
  state().start_pass(std::make_unique<Progress>(Progress::of_snapshot(snapshot)));
}

void Evaluation::load_from_python(detail::ByteSpan snapshot) {
  Progress progress = Progress::of_snapshot(snapshot);
  if (progress.format == 1) progress.fields = detail::read_python_fields(progress.fields);
  state().start_pass(std::make_unique<Progress>(std::move(progress)));
}

detail::Bytes Evaluation::take(const TakeOptions& options) {
  State& mine = state();
  detail::require_own_ids(mine.options);
  detail::Bytes taken = detail::write_taken(*mine.pass, mine.allowing(false, options.allow_repeats),
                                            mine.group.rank());
  discard();
  return taken;
}

bool Evaluation::absorb(detail::ByteSpan state, const AbsorbOptions& options) {
  const State& mine = this->state();
  return detail::absorb_pass(*mine.pass, mine.options, state, options.key);
}

Indices Evaluation::resumed() const {
  const std::unique_ptr<Progress>& loaded = state().pass->loaded;
  return loaded ? loaded->sorted.samples() : Indices();
}

Indices Evaluation::remaining() const {
  const EvaluationOptions& options = state().options;
  const std::unique_ptr<Progress>& loaded = state_->pass->loaded;
  const detail::RowSet none;
  const detail::RowSet& done = loaded ? loaded->sorted.rows : none;
  if (loaded && loaded->sorted.texts)
    refuse_argument("Which text ids remain is unknown. resumed() lists those that are done.");
  if (options.plan) return detail::PlanLedger::remaining(*options.plan, done);
  if (options.size) return done.absent(*options.size);
  refuse_argument(
      "Which ids remain is unknown without a size or a plan. resumed() lists those that are done.");
}

void Evaluation::doubt(std::string_view warning) {
  state().pass->doubts.insert(detail::printable(warning, 2000));
}

void Evaluation::fingerprint(std::int64_t key, std::int64_t digest) {
  state().pass->fingerprints[key] = digest;
}

std::optional<Plan> Evaluation::plan() const { return state().pass->plan; }

}  // namespace rankwise
