#include "rankwise/metrics/metrics.hpp"

#include "rankwise/base/text.hpp"
#include "rankwise/metrics/books.hpp"
#include "rankwise/metrics/derivations.hpp"
#include "rankwise/metrics/sample_verbs.hpp"
#include "rankwise/metrics/started_sync.hpp"
#include "rankwise/metrics/step_order.hpp"
#include "rankwise/metrics/taken_window.hpp"
#include "rankwise/protocol/channel.hpp"

namespace rankwise {

using detail::Books;
using detail::Derivations;

struct Metrics::State {
  Group group;
  std::unique_ptr<detail::Window> window;
  std::shared_ptr<Books> books = std::make_shared<Books>();
  detail::StartedSyncs started{};
  std::shared_ptr<Derivations> derived = std::make_shared<Derivations>();
  detail::StepOrder steps{};

  bool has_started_syncs() {
    if (!started.empty()) started.forget_done(*books, *window);
    return !started.empty();
  }

  Task<> finish_started_syncs() {
    Task<> catching_up = detail::channel_of(group)->catch_up(&started.last());
    co_await catching_up;
    started.forget_done(*books, *window);
  }

  Task<Report> share(const Group& among, detail::Request&& request, bool reset,
                     std::function<void()>* undo = nullptr) {
    const std::shared_ptr<detail::Channel>& channel = detail::channel_of(among);
    if (channel->has_started_calls() || !started.empty())
      return share_after_started(channel, std::move(request), reset, undo);
    return books->share(channel, *window, std::move(request), reset, undo);
  }

  Task<Report> share_after_started(std::shared_ptr<detail::Channel> channel,
                                   detail::Request request, bool reset,
                                   std::function<void()>* undo) {
    if (channel->has_started_calls()) channel->check_ready();
    if (has_started_syncs()) {
      Task<> finishing = finish_started_syncs();
      co_await finishing;
    }
    if (channel->has_started_calls()) {
      Task<> catching_up = channel->catch_up();
      co_await catching_up;
    }
    Task<Report> sharing = books->share(channel, *window, std::move(request), reset, undo);
    co_return co_await sharing;
  }

  Task<Report> share_and_derive(detail::Request request, bool reset, std::function<void()>* undo) {
    std::function<void()> undo_reset;
    Task<Report> sharing = share(group, std::move(request), reset, &undo_reset);
    Report report = co_await sharing;
    Task<> deriving = derived->add_together(group, report);
    try {
      co_await deriving;
    } catch (...) {
      if (undo_reset) undo_reset();
      throw;
    }
    if (undo != nullptr) *undo = std::move(undo_reset);
    co_return report;
  }

  Task<Report> sync(const SyncOptions& options, std::function<void()>* undo) {
    detail::Request request = Books::sync_request(options.label, options.step, options.reset,
                                                  derived->settings(Derivations::When::now));
    if (derived->empty()) return share(group, std::move(request), options.reset, undo);
    return share_and_derive(std::move(request), options.reset, undo);
  }

  // It raises what a sync would, since a fault that is saved would come back at every resume.
  Task<detail::Bytes> save(Group among, detail::Request request) {
    Task<Report> sharing = share(among, std::move(request), /*reset=*/false);
    co_await sharing;
    co_return books->snapshot();
  }
};

Metrics::Metrics(Group group, const MetricsOptions& options) {
  auto window = std::make_unique<detail::Window>(group, options.shard);
  state_ = std::make_unique<State>(State{std::move(group), std::move(window)});
}
Metrics::Metrics(Metrics&& other) noexcept = default;
Metrics& Metrics::operator=(Metrics&& other) noexcept = default;
Metrics::~Metrics() = default;

Metrics::State& Metrics::state() const {
  if (!state_) detail::raise_moved_from("Metrics");
  return *state_;
}

Metrics::State& Metrics::settled() const {
  State& mine = state();
  if (mine.has_started_syncs()) detail::run_blocking(mine.finish_started_syncs());
  return mine;
}

bool detail::has_started_syncs(Metrics& metrics) { return metrics.state().has_started_syncs(); }
void detail::finish_started_syncs(Metrics& metrics) { metrics.settled(); }

void Metrics::record(const detail::VerbCall& call) {
  detail::refuse_if_by_sample(call);
  State& mine = state();
  mine.steps.check(call);
  if (mine.has_started_syncs()) {
    mine.window->record(call, &mine.started.names());
    mine.steps.note(call);
    return;
  }
  Books& books = *mine.books;
  if (!call.says_nothing()) books.carried.check_verb(call.name, call.verb);
  mine.window->record(call, books.unreported ? &*books.unreported : nullptr);
  mine.steps.note(call);
}

void Metrics::derive(std::string_view name, Derivation function) {
  state().derived->set(name, std::move(function));
}

Task<Report> Metrics::async_sync(const SyncOptions& options) {
  return state().sync(options, nullptr);
}

Task<detail::Bytes> Metrics::async_save(const CallOptions& options) {
  return async_save(state().group, options);
}

Task<detail::Bytes> Metrics::async_save(const Group& survivors, const CallOptions& options) {
  detail::Request request({detail::Operation::save, options.label, options.step}, "metrics");
  return state().save(survivors, std::move(request));
}

Report Metrics::sync(const SyncOptions& options) {
  return detail::run_blocking(async_sync(options));
}

Report detail::sync(Metrics& metrics, const SyncOptions& options, std::function<void()>& undo) {
  return run_blocking(metrics.state().sync(options, &undo));
}

PendingReport Metrics::start_sync(const SyncOptions& options) {
  State& mine = state();
  mine.started.forget_done(*mine.books, *mine.window);
  return {mine.group,
          mine.started.start(mine.group, mine.books, mine.window, options,
                             mine.derived->settings(Derivations::When::later)),
          mine.derived};
}

detail::Bytes Metrics::save(const CallOptions& options) {
  return detail::run_blocking(async_save(options));
}

detail::Bytes Metrics::save(const Group& survivors, const CallOptions& options) {
  return detail::run_blocking(async_save(survivors, options));
}

detail::Bytes Metrics::snapshot() const { return settled().books->snapshot(); }

void Metrics::load(detail::ByteSpan snapshot) {
  State& mine = settled();
  mine.books->load(snapshot);
  mine.steps.restart_from(mine.books->carried);
  mine.window->discard();
}

detail::Bytes Metrics::take() {
  State& mine = settled();
  detail::Bytes taken = detail::take_window(*mine.window, *mine.books);
  // A worker's next task may be a retry from an earlier step.
  mine.steps.restart_from(mine.books->carried);
  return taken;
}

bool Metrics::absorb(detail::ByteSpan state, const AbsorbOptions& options) {
  const State& mine = settled();
  return detail::absorb_window(*mine.window, *mine.books, state, options.key);
}

Report Metrics::local() const {
  const State& mine = settled();
  mine.window->backlog.try_drain();
  const Books& books = *mine.books;
  const detail::MetricTable none;
  Report report =
      detail::MergedMetrics(
          {&mine.window->table, books.unreported ? &*books.unreported : &none, &books.carried})
          .report(detail::Faults::leave_out);
  mine.derived->add_locally(report);
  return report;
}

void Metrics::discard() {
  const State& mine = settled();
  mine.window->discard();
  if (mine.books->unreported) mine.books->unreported->clear();
  mine.books->unreported_keys.clear();
  mine.books->carried.keep_totals();
  state().steps = {};
}

void Metrics::discard(std::string_view name) {
  const State& mine = settled();
  mine.window->backlog.discard(name);
  mine.window->table.erase(name);
  if (mine.books->unreported) mine.books->unreported->erase(name);
  mine.books->carried.keep_totals(name);
  state().steps.forget(name);
}

void Metrics::discard(const DiscardOptions& options) {
  discard();
  if (options.totals) state().books->drop_totals(std::nullopt);
}

void Metrics::discard(std::string_view name, const DiscardOptions& options) {
  discard(name);
  if (options.totals) state().books->drop_totals(name);
}

void detail::record_partial_sums(Metrics& metrics, Kind kind, std::string_view name,
                                 const View& sums, std::optional<std::int64_t> shard) {
  check_name(name, "metric");
  metrics.record(
      {.verb = {kind}, .name = name, .inputs = {&sums}, .shard = shard, .has_partial_sums = true});
}

Metrics detail::copy_of(const Metrics& metrics) {
  const Metrics::State& original = metrics.settled();
  original.window->backlog.drain();
  Metrics copy(original.group, {original.window->shard});
  copy.state().window->table.merge(original.window->table);
  copy.state().window->keys = original.window->keys;
  original.books->copy_to(*copy.state().books);
  *copy.state().derived = *original.derived;
  copy.state().steps = original.steps;
  return copy;
}

}  // namespace rankwise
