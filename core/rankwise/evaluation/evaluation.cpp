#include "rankwise/evaluation/evaluation.hpp"

#include <array>

#include "rankwise/base/error.hpp"
#include "rankwise/base/text.hpp"
#include "rankwise/evaluation/id_ledger.hpp"
#include "rankwise/evaluation/plan_ledger.hpp"
#include "rankwise/evaluation/round.hpp"
#include "rankwise/protocol/channel.hpp"

namespace rankwise {

namespace {

using detail::concat;
using detail::Operation;
using detail::PassState;
using detail::Round;
using Inputs = detail::Backlog::Inputs;

[[noreturn]] void refuse(const std::string& message) {
  throw InputError(ErrorCode::invalid_argument, message);
}

void check(const EvaluationOptions& options, const Group& group) {
  if (options.size && (*options.size < 0 || *options.size > limits::elements)) {
    throw InputError(*options.size < 0 ? ErrorCode::invalid_argument : ErrorCode::limit_exceeded,
                     concat("An evaluation's size is ", *options.size, ". Give one from 0 to ",
                            limits::elements, "."));
  }
  if (!options.name.empty()) detail::check_name(options.name, "evaluation");
  if (options.root && (*options.root < 0 || *options.root >= group.size())) {
    refuse(concat("An evaluation's root is ", *options.root, ". Give a rank from 0 to ",
                  group.size() - 1, "."));
  }
  if (options.shard && !options.plan)
    refuse("A shard is a rank in a plan. With your own ids, replicas need only allow_repeats.");
  if (!options.plan) return;
  const Plan& plan = *options.plan;
  if (detail::PlanLedger::is_resumed(plan))
    refuse("That plan is of a resumed pass. Give the whole one, and load() the snapshot.");
  if (!options.shard && plan.world_size() != group.size()) {
    refuse(concat("The plan has world_size ", plan.world_size(), ", but the group has ",
                  detail::counted(group.size(), "rank"),
                  ". Make the plan with group.size(), or give the data-parallel rank as shard."));
  }
  if (options.shard && (*options.shard < 0 || *options.shard >= plan.world_size())) {
    refuse(concat("The shard is ", *options.shard, ", but the plan has world_size ",
                  plan.world_size(), ". Give this rank's data-parallel rank."));
  }
  if (options.size && *options.size != plan.size()) {
    refuse(concat("The size is ", *options.size, ", but the plan's is ", plan.size(),
                  ". Give the plan alone."));
  }
  if (options.allow_repeats) {
    refuse("A plan knows its own filler. Leave allow_repeats off, or give a size instead.");
  }
}

std::string text_of_size(std::optional<std::int64_t> size) {
  return size ? concat("size=", *size) : "size=unknown";
}

std::optional<std::int64_t> size_in(const EvaluationOptions& options) {
  return options.plan ? options.plan->size() : options.size;
}

// Ranks that finish meet ranks that flush, so a flush's settings leave out what finish can change.
detail::RoundOptions round_of(Operation operation, const EvaluationOptions& options,
                              const PassState& pass) {
  const bool flush = operation == Operation::flush;
  return {.operation = operation,
          .settings = concat(
              pass.plan ? concat("plan=", to_string(*pass.plan)) : text_of_size(options.size),
              options.allow_missing && !flush ? ", allow_missing=true" : "",
              options.allow_repeats && !flush ? ", allow_repeats=true" : "",
              options.root ? concat(", root=", *options.root) : "", options.sink ? ", sink" : "",
              options.name.empty() ? "" : ", name=", options.name),
          .size = size_in(options),
          .root = options.root,
          .streaming = static_cast<bool>(options.sink),
          .allow_missing = operation != Operation::finish_ids || options.allow_missing,
          .allow_repeats = options.allow_repeats};
}

}  // namespace

Evaluation::Evaluation(Group group, EvaluationOptions options)
    : group_(std::move(group)), options_(std::move(options)) {
  check(options_, group_);
  discard();
}

void Evaluation::start_pass(std::optional<detail::Progress> loaded) {
  std::optional<Plan> plan = options_.plan;
  if (plan && loaded) plan = detail::PlanLedger::resumed(*plan, loaded->rows);
  std::unique_ptr<detail::Ledger> ledger = std::make_unique<detail::IdLedger>();
  if (plan)
    ledger = std::make_unique<detail::PlanLedger>(*plan, options_.shard.value_or(group_.rank()));
  const GroupOptions& limits = group_.options();
  pass_ = std::make_shared<PassState>(PassState{std::move(plan),
                                                std::move(ledger),
                                                {limits.backlog_bytes, limits.timeout},
                                                std::move(loaded)});
  if (const std::optional<detail::Progress>& progress = pass_->loaded;
      progress && !progress->rows.empty())
    pass_->fields.settle(progress->field_types());
}

void Evaluation::discard() { start_pass(std::nullopt); }

void Evaluation::discard(std::string_view name) {
  pass_->backlog.discard(name);
  pass_->metrics.discard(name);
  pass_->fields.discard(name);
  if (std::optional<detail::Progress>& loaded = pass_->loaded) {
    loaded->metrics.erase(name);
    loaded->fields.erase(std::string(name));
  }
}

Batch Evaluation::batch(const BatchOptions& options) { return open_batch(std::nullopt, options); }

Batch Evaluation::open_batch(const std::optional<View>& ids, const BatchOptions& options) {
  const std::array inputs{ids ? &*ids : nullptr, options.part ? &*options.part : nullptr};
  pass_->backlog.make_room(inputs);
  detail::Ledger& ledger = *pass_->ledger;
  const detail::BatchSpan span = ledger.open_batch(inputs[0], inputs[1]);
  pass_->backlog.add({}, inputs, [&ledger, span](std::string_view /*name*/, Inputs arrived) {
    ledger.enter_batch(span, arrived[0], arrived[1]);
  });
  return Batch(std::make_shared<detail::OpenBatch>(detail::OpenBatch{pass_, span}));
}

EvaluationOptions Evaluation::settings_with(bool allow_missing, bool allow_repeats) const {
  EvaluationOptions settings = options_;
  settings.allow_missing = settings.allow_missing || allow_missing;
  settings.allow_repeats = settings.allow_repeats || allow_repeats;
  check(settings, group_);
  pass_->backlog.drain();
  return settings;
}

Task<> Evaluation::async_flush(const FlushOptions& options) {
  if (!options_.sink) refuse("flush() hands rows to a sink. Give the evaluation one.");
  return run_flush(settings_with(false, options.allow_repeats).allow_repeats, nullptr);
}

Task<> Evaluation::deliver(bool others_wait) {
  std::exception_ptr error;
  std::string cause = "the sink threw";
  try {
    if (pass_->undelivered) options_.sink(*pass_->undelivered);
    pass_->undelivered.reset();
    co_return;
  } catch (const std::exception& thrown) {
    if (!others_wait) throw;
    error = std::current_exception();
    cause += concat(": ", thrown.what());
  }
  // The others are in the middle of the same call. If it fails for all, all can simply repeat it.
  try {
    Task<> telling = group_.async_fail(std::runtime_error(cause));
    co_await telling;
  } catch (const TransportError&) {  // NOLINT(bugprone-empty-catch)
    // The caller needs its own error, not ours.
  }
  detail::channel_of(group_)->note_reported(error);
  std::rethrow_exception(error);
}

Task<> Evaluation::run_flush(bool allow_repeats, const detail::RoundOptions* closing) {
  co_await deliver(closing != nullptr);
  for (bool again = true; again;) {
    detail::RoundOptions options = round_of(Operation::flush, options_, *pass_);
    options.step = pass_->settled.flushes;
    options.allow_repeats = allow_repeats;
    options.closing = closing;
    Round round(*pass_, std::move(options));
    Task<> running = round.run(group_);
    co_await running;
    again = closing != nullptr && !round.all_closing();
    std::move(round).commit(group_.rank());
    co_await deliver(closing != nullptr);
  }
}

Task<EvaluationResult> Evaluation::async_finish(const FinishOptions& options) {
  detail::check_label(options.label);
  detail::RoundOptions round = round_of(
      Operation::finish_ids, settings_with(options.allow_missing, options.allow_repeats), *pass_);
  round.label = options.label;
  round.step = options.step;
  return run_finish(std::move(round));
}

Task<EvaluationResult> Evaluation::run_finish(detail::RoundOptions options) {
  if (options_.sink) co_await run_flush(options.allow_repeats, &options);
  Round round(*pass_, std::move(options));
  Task<> running = round.run(group_);
  co_await running;
  EvaluationResult result = std::move(round).result();
  discard();
  co_return result;
}

Task<detail::Bytes> Evaluation::async_save(const SaveOptions& options) {
  detail::check_label(options.label);
  detail::RoundOptions round =
      round_of(Operation::save, settings_with(false, options.allow_repeats), *pass_);
  round.label = options.label;
  round.step = options.step;
  return run_save(std::move(round));
}

Task<detail::Bytes> Evaluation::run_save(detail::RoundOptions options) {
  if (options_.sink) co_await run_flush(options.allow_repeats, &options);
  Round round(*pass_, std::move(options));
  Task<> running = round.run(group_);
  co_await running;
  co_return std::move(round).progress(options_.name).to_snapshot();
}

void Evaluation::flush(const FlushOptions& options) { detail::run_blocking(async_flush(options)); }

EvaluationResult Evaluation::finish(const FinishOptions& options) {
  return detail::run_blocking(async_finish(options));
}

detail::Bytes Evaluation::save(const SaveOptions& options) {
  return detail::run_blocking(async_save(options));
}

EvaluationResult Evaluation::local() const {
  pass_->backlog.try_drain();
  Round round(*pass_, {.operation = Operation::finish_ids, .size = size_in(options_)});
  round.run_alone(group_.rank());
  return std::move(round).result();
}

void Evaluation::load(detail::ByteSpan snapshot) {
  detail::Progress progress = detail::Progress::of_snapshot(snapshot);
  if (progress.size != size_in(options_)) {
    refuse(concat("The snapshot is of an evaluation with ", text_of_size(progress.size),
                  ", and this one has ", text_of_size(size_in(options_)),
                  ". Resume on the same dataset."));
  }
  if (progress.name != options_.name) {
    refuse(concat("The snapshot is of the evaluation named ", detail::quote(progress.name),
                  ", and this one is named ", detail::quote(options_.name), ". Load its own."));
  }
  if (progress.streamed != static_cast<bool>(options_.sink)) {
    refuse(progress.streamed
               ? "The snapshot's rows have gone to a sink. Give this evaluation one too."
               : "The snapshot was saved without a sink. Resume it without one.");
  }
  start_pass(std::move(progress));
}

Indices Evaluation::resumed() const {
  return pass_->loaded ? pass_->loaded->rows.present() : Indices();
}

Indices Evaluation::remaining() const {
  const detail::RowSet none;
  const detail::RowSet& done = pass_->loaded ? pass_->loaded->rows : none;
  if (options_.plan) return detail::PlanLedger::remaining(*options_.plan, done);
  if (options_.size) return done.absent(*options_.size);
  refuse(
      "Which ids remain is unknown without a size or a plan. resumed() lists those that are done.");
}

std::optional<Plan> Evaluation::plan() const { return pass_->plan; }

}  // namespace rankwise
