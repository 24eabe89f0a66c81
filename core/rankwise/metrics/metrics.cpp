#include "rankwise/metrics/metrics.hpp"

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

Metrics::Metrics(Group group, const MetricsOptions& options)
    : group_(std::move(group)),
      window_(std::make_unique<detail::Window>(group_, options.shard)),
      spare_(std::make_unique<MergedMetrics>()) {
  window_->table.write(merged_table_);
}
Metrics::Metrics(Metrics&& other) noexcept = default;
Metrics& Metrics::operator=(Metrics&& other) noexcept = default;
Metrics::~Metrics() = default;

void Metrics::record(const detail::VerbCall& call) { window_->record(call); }

Task<Report> Metrics::async_sync(const SyncOptions& options) {
  detail::Request request({detail::Operation::sync, options.label, options.step},
                          options.reset ? "" : "reset=false");
  write_window(request.payload());
  const detail::MetricTable::Outlook next = window_->table.outlook(window_->carried);
  // From the next step on, a new total travels twice: as it stood, and what this rank has added.
  if (request.payload_bytes().size() <= most_room_for_values || !next.holds_values)
    request.ask_for_room((slack_per_state * next.states) + next.bytes_of_new_totals);
  return detail::Channel::run(
      detail::channel_of(group_), std::move(request),
      [this, reset = options.reset](Inbox& inbox) { return merge(std::move(inbox), reset); });
}

Task<detail::Bytes> Metrics::async_save(const CallOptions& options) {
  detail::Request request({detail::Operation::save, options.label, options.step}, "metrics");
  write_window(request.payload());
  return detail::Channel::run(detail::channel_of(group_), std::move(request), [this](Inbox& inbox) {
    // It raises what a sync would, since a fault that is saved would come back at every resume.
    merge(std::move(inbox), /*reset=*/false);
    return snapshot();
  });
}

void Metrics::write_window(detail::Writer& out) {
  window_->backlog.drain();
  out.expect(last_payload_size_);
  write_tables(out, window_->table, window_->carried);
  last_payload_size_ = out.bytes().size();
}

Report Metrics::merge(Inbox inbox, bool reset) {
  MergedMetrics merged(std::move(inbox), std::move(*spare_));
  Report report = merged.report(Faults::raise);
  detail::MetricTable table = merged.take_table(/*totals_only=*/reset);
  merged_table_.clear();
  table.write(merged_table_);
  if (reset) {
    window_->carried = std::move(table);
    window_->table.clear();
  }
  *spare_ = std::move(merged).recycled();
  return report;
}

Report Metrics::sync(const SyncOptions& options) {
  return detail::run_blocking(async_sync(options));
}

detail::Bytes Metrics::save(const CallOptions& options) {
  return detail::run_blocking(async_save(options));
}

detail::Bytes Metrics::snapshot() const {
  detail::Writer out = detail::start_snapshot(detail::SnapshotOf::metrics);
  out.raw(merged_table_.bytes());
  return detail::finish_snapshot(std::move(out));
}

void Metrics::load(detail::ByteSpan snapshot) {
  detail::Reader in = detail::open_snapshot(snapshot, detail::SnapshotOf::metrics);
  auto window = std::make_unique<detail::Window>(group_, window_->shard);
  window->carried = detail::MetricTable::load(in);
  in.require_end();
  window_ = std::move(window);
  merged_table_.clear();
  window_->carried.write(merged_table_);
}

Report Metrics::local() const {
  window_->backlog.try_drain();
  detail::Writer out;
  write_tables(out, window_->table, window_->carried);
  return MergedMetrics({detail::Reader(out.bytes(), group_.rank())}).report(Faults::leave_out);
}

void Metrics::discard() {
  window_->backlog.discard();
  window_->table.clear();
  window_->carried.keep_totals();
}

void Metrics::discard(std::string_view name) {
  window_->backlog.discard(name);
  window_->table.erase(name);
  window_->carried.keep_totals(name);
}

}  // namespace rankwise
