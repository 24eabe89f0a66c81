#include "rankwise/metrics/metrics.hpp"

#include <algorithm>
#include <set>
#include <string>

#include "rankwise/base/snapshot.hpp"
#include "rankwise/metrics/merge.hpp"
#include "rankwise/metrics/window.hpp"
#include "rankwise/protocol/channel.hpp"
#include "rankwise/protocol/device_wait.hpp"

namespace rankwise {
namespace {

using detail::Faults;
using detail::Inbox;
using detail::MergedMetrics;
using detail::Operation;
using detail::Request;

// A state's size varies with the digits of its sums. This keeps a steady log step in the envelope.
constexpr std::size_t slack_per_state = 24;
// Envelopes never shrink, so one median of a million values must not enlarge all that follow it.
constexpr std::size_t most_room_for_values = std::size_t{16} << 10;

// What write_tables wrote.
struct Tables {
  detail::MetricTable own;
  detail::MetricTable carried{};
};

Tables read_tables(detail::Reader in) {
  Tables tables{detail::MetricTable::read(in)};
  if (!in.rest().empty()) tables.carried = detail::MetricTable::load(in);
  return tables;
}

}  // namespace

struct Metrics::State {
  Group group;
  std::unique_ptr<detail::Window> window;
  /// The body of snapshot().
  detail::Writer merged_table{};
  /// The metrics whose replicas a sync has warned of.
  std::set<std::string> warned{};
  // These two are counts of the group's exchanges, a clock that all ranks share however old their
  // Metrics are. They tell whether another rank got the report that this one missed.
  /// When the last reset ended.
  std::int64_t reported_at = 0;
  /// When the sync of the unreported window ended.
  std::int64_t missed_at = 0;
  // These only save the next sync some work.
  MergedMetrics spare{};
  std::size_t last_payload_size = 0;

  std::int64_t now() const {
    return static_cast<std::int64_t>(detail::channel_of(group)->exchanges());
  }

  Task<Report> sync(const SyncOptions& options, detail::Bytes* sent) {
    return share(
        group,
        Request({Operation::sync, options.label, options.step}, options.reset ? "" : "reset=false"),
        options.reset, sent);
  }

  // It raises what a sync would, since a fault that is saved would come back at every resume.
  Task<detail::Bytes> save(Group among, Request opening) {
    Task<Report> sharing = share(std::move(among), std::move(opening), /*reset=*/false, nullptr);
    co_await sharing;
    co_return snapshot();
  }

  // If `sent` is given, it gets the tables that this rank sent.
  Task<Report> share(Group among, Request opening, bool reset, detail::Bytes* sent) {
    Task<> waiting = detail::await_device(among, window->backlog);
    co_await waiting;
    const bool is_sync = opening.call().operation == Operation::sync;
    std::optional<Report> report;
    while (!report) {
      Request request = opening;
      write_window(request, is_sync, sent);
      const std::int64_t began = now();
      Task<std::optional<Report>> sharing =
          detail::Channel::run(detail::channel_of(among), std::move(request), [&](Inbox& inbox) {
            if (settle_unreported(inbox)) return std::optional<Report>();
            return std::optional(merge(std::move(inbox), reset, /*warn=*/is_sync));
          });
      try {
        report = co_await sharing;
      } catch (...) {
        if (reset && among.closed() && now() > began && !window->unreported) {
          window->unreported = std::exchange(window->table, {});
          missed_at = now();
        }
        throw;
      }
    }
    co_return *std::move(report);
  }

  void write_window(Request& request, bool recurs, detail::Bytes* sent) {
    detail::Writer& out = request.payload();
    out.expect(last_payload_size);
    out.count((2 * reported_at) + (window->unreported ? 1 : 0));
    const std::size_t start = out.bytes().size();
    const detail::SizeForecast next = write_tables(out, window->table, window->carried);
    last_payload_size = out.bytes().size();
    if (recurs && (last_payload_size <= most_room_for_values || !next.holds_values))
      request.ask_for_room((slack_per_state * next.states) + next.bytes_of_new_totals);
    if (sent != nullptr) {
      const detail::ByteSpan tables = out.bytes().subspan(start);
      sent->assign(tables.begin(), tables.end());
    }
  }

  // An unreported window counts again only if no rank got its report. Returns whether any rank had
  // one, and so whether the windows must be sent again.
  bool settle_unreported(Inbox& inbox) {
    std::int64_t latest = 0;
    const detail::Reader* witness = &inbox.front();
    bool any = false;
    for (detail::Reader& in : inbox) {
      const std::int64_t progress = in.count(limits::elements);
      any = any || progress % 2 == 1;
      if (progress / 2 <= latest) continue;
      latest = progress / 2;
      witness = &in;
    }
    if (!window->unreported) return any;
    if (latest < missed_at) {
      window->table.merge(*window->unreported);
    } else {
      // Its totals have this rank's window in them. A copy keeps them if that rank dies next.
      window->carried = read_tables(*witness).carried;
      reported_at = latest;
    }
    window->unreported.reset();
    return true;
  }

  void undo_reset(detail::ByteSpan sent, std::int64_t reported_before) {
    Tables tables = read_tables({sent, group.rank()});
    window->unreported = std::move(tables.own);
    window->carried = std::move(tables.carried);
    missed_at = std::exchange(reported_at, reported_before);
  }

  Report merge(Inbox inbox, bool reset, bool warn) {
    MergedMetrics merged(std::move(inbox), std::move(spare));
    Report report = merged.report(Faults::raise);
    if (warn) merged.warn_of_replicas(report, warned);
    detail::MetricTable table = merged.take_table(/*totals_only=*/reset);
    merged_table.clear();
    table.write(merged_table);
    if (reset) {
      window->carried = std::move(table);
      window->table.clear();
      reported_at = now();
    }
    spare = std::move(merged).recycled();
    return report;
  }

  // From the snapshot too, or a checkpoint before the next sync would bring the total back.
  void drop_totals(std::optional<std::string_view> name) {
    detail::Reader in(merged_table.bytes(), detail::Reader::from_snapshot);
    detail::MetricTable saved = detail::MetricTable::load(in);
    saved.erase_totals(name);
    merged_table.clear();
    saved.write(merged_table);
    window->carried.erase_totals(name);
  }

  detail::Bytes snapshot() const {
    detail::Writer out = detail::start_snapshot(detail::SnapshotOf::metrics);
    out.raw(merged_table.bytes());
    return detail::finish_snapshot(out.take());
  }
};

Metrics::Metrics(Group group, const MetricsOptions& options) {
  auto window = std::make_unique<detail::Window>(group, options.shard);
  state_ = std::make_unique<State>(State{std::move(group), std::move(window)});
  state_->window->table.write(state_->merged_table);
}
Metrics::Metrics(Metrics&& other) noexcept = default;
Metrics& Metrics::operator=(Metrics&& other) noexcept = default;
Metrics::~Metrics() = default;

Metrics::State& Metrics::state() const {
  if (!state_) detail::raise_moved_from("Metrics");
  return *state_;
}

void Metrics::record(const detail::VerbCall& call) { state().window->record(call); }

Task<Report> Metrics::async_sync(const SyncOptions& options) {
  return state().sync(options, nullptr);
}

Task<detail::Bytes> Metrics::async_save(const CallOptions& options) {
  return async_save(state().group, options);
}

Task<detail::Bytes> Metrics::async_save(const Group& survivors, const CallOptions& options) {
  return state().save(survivors,
                      Request({Operation::save, options.label, options.step}, "metrics"));
}

Report Metrics::sync(const SyncOptions& options) {
  return detail::run_blocking(async_sync(options));
}

Report detail::sync(Metrics& metrics, const SyncOptions& options, std::function<void()>& undo) {
  Metrics::State& state = metrics.state();
  const std::int64_t before = state.reported_at;
  Bytes sent;
  Report report = run_blocking(state.sync(options, options.reset ? &sent : nullptr));
  if (options.reset)
    undo = [&state, sent = std::move(sent), before] { state.undo_reset(sent, before); };
  return report;
}

detail::Bytes Metrics::save(const CallOptions& options) {
  return detail::run_blocking(async_save(options));
}

detail::Bytes Metrics::save(const Group& survivors, const CallOptions& options) {
  return detail::run_blocking(async_save(survivors, options));
}

detail::Bytes Metrics::snapshot() const { return state().snapshot(); }

void Metrics::load(detail::ByteSpan snapshot) {
  State& mine = state();
  detail::Reader in = detail::open_snapshot(snapshot, detail::SnapshotOf::metrics);
  auto window = std::make_unique<detail::Window>(mine.group, mine.window->shard);
  window->carried = detail::MetricTable::load(in);
  in.require_end();
  mine.window = std::move(window);
  mine.merged_table.clear();
  mine.window->carried.write(mine.merged_table);
}

Report Metrics::local() const {
  detail::Window& window = *state().window;
  window.backlog.try_drain();
  const detail::MetricTable none;
  return MergedMetrics(
             {&window.table, window.unreported ? &*window.unreported : &none, &window.carried})
      .report(Faults::leave_out);
}

void Metrics::discard() {
  detail::Window& window = *state().window;
  window.backlog.discard();
  window.table.clear();
  if (window.unreported) window.unreported->clear();
  window.carried.keep_totals();
}

void Metrics::discard(std::string_view name) {
  detail::Window& window = *state().window;
  window.backlog.discard(name);
  window.table.erase(name);
  if (window.unreported) window.unreported->erase(name);
  window.carried.keep_totals(name);
}

void Metrics::discard(const DiscardOptions& options) {
  discard();
  if (options.totals) state().drop_totals(std::nullopt);
}

void Metrics::discard(std::string_view name, const DiscardOptions& options) {
  discard(name);
  if (options.totals) state().drop_totals(name);
}

Metrics detail::copy_of(const Metrics& metrics) {
  const Metrics::State& original = metrics.state();
  original.window->backlog.drain();
  Metrics copy(original.group, {original.window->shard});
  Metrics::State& state = copy.state();
  state.window->table.merge(original.window->table);
  state.window->carried.merge(original.window->carried);
  state.merged_table = original.merged_table;
  if (const auto& unreported = original.window->unreported)
    state.window->unreported.emplace().merge(*unreported);
  state.warned = original.warned;
  state.reported_at = original.reported_at;
  state.missed_at = original.missed_at;
  return copy;
}

}  // namespace rankwise
