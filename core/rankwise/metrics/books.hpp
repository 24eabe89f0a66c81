#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "rankwise/metrics/counted_keys.hpp"
#include "rankwise/metrics/merge.hpp"
#include "rankwise/metrics/window.hpp"

namespace rankwise::detail {

/// What a Metrics keeps from one sync to the next. While any sync is started, it is theirs alone.
class Books {
 public:
  Books() { carried.write(merged_table_); }

  /// The request that a sync opens with.
  static Request sync_request(std::string_view label, std::optional<std::int64_t> step, bool reset,
                              std::string_view derived);

  /// Every sync and save: merges the ranks' windows, and with `reset` empties this one. The channel
  /// has no started calls. After a reset, `undo` is set as detail::sync says, unless it is null.
  Task<Report> share(std::shared_ptr<Channel> channel, Window& window, Request request, bool reset,
                     std::function<void()>* undo = nullptr);

  Bytes snapshot() const;
  /// Replaces what is carried, counted and unreported. If it raises, nothing has changed.
  void load(ByteSpan snapshot);
  void drop_totals(std::optional<std::string_view> name);
  /// Into empty books.
  void copy_to(Books& other) const;

  /// Merged over ranks: the totals as of the last reset, or a snapshot.
  MetricTable carried;
  /// What this rank sent in a resetting sync whose report it did not get. Other ranks may have.
  std::optional<MetricTable> unreported;
  TaskKeys unreported_keys;
  CountedKeys counted;
  /// The window of a started sync that failed or did not reset. It joins the next.
  std::unique_ptr<Window> given_back;

 private:
  /// Returns where in the payload the tables start.
  std::size_t write_window(Request& request, const Window& window, bool all_keys);
  /// Also takes what the ranks say of their keys out of the payloads, and puts it in `keys`.
  bool settle_unreported(Inbox& inbox, Window& window, Inbox& keys);
  Report merge(Inbox inbox, Inbox& keys, bool reset, bool warn);
  void undo_reset(const Reader& sent, std::int64_t reported_before);

  /// The body of snapshot().
  Writer merged_table_;
  /// The metrics whose replicas a sync has warned of.
  std::set<std::string> warned_;
  // These two are counts of the group's exchanges, a clock that all ranks share however old their
  // Metrics are. They tell whether another rank got the report that this one missed.
  /// When the last reset ended.
  std::int64_t reported_at_ = 0;
  /// When the sync of the unreported window ended.
  std::int64_t missed_at_ = 0;
  // These only save the next sync some work.
  MergedMetrics spare_;
  std::size_t last_payload_size_ = 0;
};

}  // namespace rankwise::detail
