#include "rankwise/metrics/books.hpp"

#include "rankwise/base/snapshot.hpp"
#include "rankwise/protocol/channel.hpp"
#include "rankwise/protocol/device_wait.hpp"

namespace rankwise::detail {
namespace {

// A state's size varies with the digits of its sums. This keeps a steady log step in the envelope.
constexpr std::size_t slack_per_state = 24;
// Room is kept for many calls, so one median of a million values must not ask for it.
constexpr std::size_t most_room_for_values = std::size_t{16} << 10;

// These are added to four times the clock of the last reset.
constexpr int has_unreported = 1;
constexpr int has_task_keys = 2;

// What write_tables wrote.
struct Tables {
  MetricTable own{};
  MetricTable carried{};
};

Tables read_tables(const Reader& payload) {
  Tables tables;
  for_each_table(payload, [&](Reader& in, bool is_carried) {
    (is_carried ? tables.carried : tables.own) =
        is_carried ? MetricTable::load(in) : MetricTable::read(in);
  });
  return tables;
}

}  // namespace

Request Books::sync_request(std::string_view label, std::optional<std::int64_t> step, bool reset,
                            std::string_view derived) {
  return Request({Operation::sync, label, step},
                 concat(reset ? "" : "reset=false", reset || derived.empty() ? "" : ", ", derived));
}

Task<Report> Books::share(std::shared_ptr<Channel> channel, Window& window, Request request,
                          bool reset, std::function<void()>* undo) {
  if (given_back) window.take_over(std::move(given_back));
  if (!window.backlog.empty()) {
    Task<> waiting = await_device(channel, window.backlog);
    co_await waiting;
  }
  const auto now = [&channel] { return static_cast<std::int64_t>(channel->exchanges()); };
  const bool is_sync = request.call().operation == Operation::sync;
  const std::size_t opening = request.payload_bytes().size();
  std::size_t tables_at = 0;
  counted.start_sync();
  bool all_keys = false;
  Report report;
  for (bool merged = false; !merged;) {
    request.payload().resize(opening);
    tables_at = write_window(request, window, all_keys);
    const std::int64_t began = now();
    Task<bool> sharing = Channel::run(channel, std::ref(request), [&](Inbox& inbox) {
      Inbox keys;
      if (settle_unreported(inbox, window, keys)) return false;
      all_keys = !counted.agree(keys, inbox.size(), all_keys);
      if (!all_keys) report = merge(std::move(inbox), keys, reset, /*warn=*/is_sync);
      return !all_keys;
    });
    try {
      merged = co_await sharing;
    } catch (...) {
      if (reset && channel->closed() && now() > began && !unreported) {
        unreported = std::exchange(window.table, {});
        unreported_keys = std::exchange(window.keys, {});
        missed_at_ = now();
      }
      throw;
    }
  }
  if (!reset) co_return report;
  window.table.clear();
  TaskKeys sent_keys = std::exchange(window.keys, {});
  const std::int64_t before = std::exchange(reported_at_, now());
  if (undo != nullptr) {
    *undo = [this, sent = request.payload().take(), tables_at, before, rank = channel->rank(),
             keys = std::move(sent_keys)] {
      undo_reset({ByteSpan(sent).subspan(tables_at), rank}, before);
      unreported_keys = keys;
    };
  }
  co_return report;
}

std::size_t Books::write_window(Request& request, const Window& window, bool all_keys) {
  Writer& out = request.payload();
  out.expect(last_payload_size_);
  const bool has_keys = counted.has_message(window.keys);
  out.count((4 * reported_at_) + (has_keys ? has_task_keys : 0) +
            (unreported ? has_unreported : 0));
  if (has_keys) out.section([&] { counted.write(out, window.keys, all_keys); });
  const std::size_t tables_at = out.bytes().size();
  const SizeForecast next = write_tables(out, window.table, carried);
  last_payload_size_ = out.bytes().size();
  const bool recurs = request.call().operation == Operation::sync;
  if (recurs && (last_payload_size_ <= most_room_for_values || !window.table.holds_values()))
    request.ask_for_room((slack_per_state * next.states) + next.bytes_of_new_totals);
  return tables_at;
}

// An unreported window counts again only if no rank got its report. Returns whether any rank had
// one, and so whether the windows must be sent again.
bool Books::settle_unreported(Inbox& inbox, Window& window, Inbox& keys) {
  std::int64_t latest = 0;
  const Reader* witness = &inbox.front();
  bool any = false;
  for (Reader& in : inbox) {
    const std::int64_t progress = in.count(limits::elements);
    any = any || (progress & has_unreported) != 0;
    if ((progress & has_task_keys) != 0) keys.push_back(in.section());
    if (progress / 4 <= latest) continue;
    latest = progress / 4;
    witness = &in;
  }
  if (!unreported) return any;
  if (latest < missed_at_) {
    window.table.merge(*unreported);
    window.keys.add(unreported_keys);
  } else {
    // Its totals have this rank's window in them. A copy keeps them if that rank dies next.
    carried = read_tables(*witness).carried;
    counted.add(unreported_keys);
    reported_at_ = latest;
  }
  unreported.reset();
  unreported_keys.clear();
  return true;
}

Report Books::merge(Inbox inbox, Inbox& keys, bool reset, bool warn) {
  TaskKeys of_windows = counted.of_windows(keys);
  MergedMetrics merged(std::move(inbox), std::move(spare_));
  Report report = merged.report(Faults::raise);
  if (warn) merged.warn_of_replicas(report, warned_);
  MetricTable table = merged.take_table(/*totals_only=*/reset);
  merged_table_.clear();
  table.write(merged_table_);
  if (reset) carried = std::move(table);
  counted.end_sync(std::move(of_windows), reset);
  spare_ = std::move(merged).recycled();
  return report;
}

void Books::undo_reset(const Reader& sent, std::int64_t reported_before) {
  Tables tables = read_tables(sent);
  unreported = std::move(tables.own);
  carried = std::move(tables.carried);
  counted.undo_reset();
  missed_at_ = std::exchange(reported_at_, reported_before);
}

Bytes Books::snapshot() const {
  const TaskKeys keys = counted.of_snapshot();
  Writer out = start_snapshot(SnapshotOf::metrics, keys.empty() ? 1 : 2);
  out.raw(merged_table_.bytes());
  if (!keys.empty()) keys.write(out);
  return finish_snapshot(out.take());
}

void Books::load(ByteSpan snapshot) {
  Reader in = open_snapshot(snapshot, SnapshotOf::metrics);
  MetricTable loaded = MetricTable::load(in);
  const bool has_keys = format_of(snapshot) > 1 && !in.rest().empty();
  const TaskKeys keys = has_keys ? TaskKeys::read(in) : TaskKeys();
  in.require_end();
  carried = std::move(loaded);
  counted = CountedKeys(keys);
  unreported.reset();
  unreported_keys.clear();
  merged_table_.clear();
  carried.write(merged_table_);
}

// From the snapshot too, or a checkpoint before the next sync would bring the total back.
void Books::drop_totals(std::optional<std::string_view> name) {
  Reader in(merged_table_.bytes(), Reader::from_snapshot);
  MetricTable saved = MetricTable::load(in);
  saved.erase_totals(name);
  merged_table_.clear();
  saved.write(merged_table_);
  carried.erase_totals(name);
}

void Books::copy_to(Books& other) const {
  other.carried.merge(carried);
  if (unreported) other.unreported.emplace().merge(*unreported);
  other.unreported_keys = unreported_keys;
  other.counted = counted;
  other.merged_table_ = merged_table_;
  other.warned_ = warned_;
  other.reported_at_ = reported_at_;
  other.missed_at_ = missed_at_;
}

}  // namespace rankwise::detail
