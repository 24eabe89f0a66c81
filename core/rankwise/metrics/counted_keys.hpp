#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "rankwise/metrics/task_keys.hpp"
#include "rankwise/protocol/request.hpp"

namespace rankwise::detail {

/// The keys of the tasks that have been reported or loaded, on any rank. Each rank has them all, so
/// a sync sends only its window's, and a digest that shows whether the ranks still agree on these.
class CountedKeys {
 public:
  CountedKeys() = default;
  explicit CountedKeys(const TaskKeys& loaded) { add(loaded); }

  std::optional<std::string> first_shared(const TaskKeys& other) const;
  /// What goes with the table of the last merge.
  TaskKeys of_snapshot() const;
  void add(const TaskKeys& keys);

  // The steps of a sync, in order. `messages` are what write() wrote, on the ranks that have keys.

  void start_sync();
  bool has_message(const TaskKeys& window) const { return digest_ != 0 || !window.empty(); }
  /// `in_full` sends the keys themselves beside their digest.
  void write(Writer& out, const TaskKeys& window, bool in_full) const;
  /// Whether all ranks have the same, which they do once they have sent them in full.
  bool agree(Inbox& messages, std::size_t ranks, bool in_full);
  /// The keys of all windows. Raises an agreed repeated_id if a task would count twice.
  TaskKeys of_windows(Inbox& messages) const;
  void end_sync(TaskKeys of_windows, bool reset);
  void undo_reset() { last_were_reset_ = false; }

 private:
  TaskKeys keys_;
  /// Of the additions so far, or 0 before the first.
  std::uint64_t digest_ = 0;
  /// Of the windows in the last merge. They stay apart until the next, so a reset can be undone.
  TaskKeys last_;
  bool last_were_reset_ = false;
};

}  // namespace rankwise::detail
