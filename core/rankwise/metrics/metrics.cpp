#include "rankwise/metrics/metrics.hpp"

#include <set>
#include <string>

#include "rankwise/base/snapshot.hpp"
#include "rankwise/metrics/merge.hpp"
#include "rankwise/metrics/window.hpp"
#include "rankwise/protocol/channel.hpp"

namespace rankwise {
namespace {

using detail::Faults;
using detail::Inbox;
using detail::MergedMetrics;

// A state's size varies with the digits of its sums. This keeps a steady log step in the envelope.
constexpr std::size_t slack_per_state = 24;
// Envelopes never shrink, so one median of a million values must not enlarge all that follow it.
constexpr std::size_t most_room_for_values = std::size_t{16} << 10;

}  // namespace

struct Metrics::State {
  Group group;
  std::unique_ptr<detail::Window> window;
  /// The body of snapshot().
  detail::Writer merged_table{};
  /// The metrics whose replicas a sync has warned of.
  std::set<std::string> warned{};
  // These only save the next sync some work.
  MergedMetrics spare{};
  std::size_t last_payload_size = 0;

  detail::SizeForecast write_window(detail::Writer& out) {
    window->backlog.drain();
    out.expect(last_payload_size);
    const detail::SizeForecast forecast = write_tables(out, window->table, window->carried);
    last_payload_size = out.bytes().size();
    return forecast;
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
  State& mine = state();
  detail::Request request({detail::Operation::sync, options.label, options.step},
                          options.reset ? "" : "reset=false");
  const detail::SizeForecast next = mine.write_window(request.payload());
  if (request.payload_bytes().size() <= most_room_for_values || !next.holds_values)
    request.ask_for_room((slack_per_state * next.states) + next.bytes_of_new_totals);
  return detail::Channel::run(detail::channel_of(mine.group), std::move(request),
                              [&mine, reset = options.reset](Inbox& inbox) {
                                return mine.merge(std::move(inbox), reset, /*warn=*/true);
                              });
}

Task<detail::Bytes> Metrics::async_save(const CallOptions& options) {
  State& mine = state();
  detail::Request request({detail::Operation::save, options.label, options.step}, "metrics");
  mine.write_window(request.payload());
  return detail::Channel::run(detail::channel_of(mine.group), std::move(request),
                              [&mine](Inbox& inbox) {
                                // It raises what a sync would, since a fault that is saved would
                                // come back at every resume.
                                mine.merge(std::move(inbox), /*reset=*/false, /*warn=*/false);
                                return mine.snapshot();
                              });
}

Report Metrics::sync(const SyncOptions& options) {
  return detail::run_blocking(async_sync(options));
}

detail::Bytes Metrics::save(const CallOptions& options) {
  return detail::run_blocking(async_save(options));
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
  return MergedMetrics(window.table, window.carried).report(Faults::leave_out);
}

void Metrics::discard() {
  detail::Window& window = *state().window;
  window.backlog.discard();
  window.table.clear();
  window.carried.keep_totals();
}

void Metrics::discard(std::string_view name) {
  detail::Window& window = *state().window;
  window.backlog.discard(name);
  window.table.erase(name);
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
  state.warned = original.warned;
  return copy;
}

}  // namespace rankwise
