#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <functional>
#include <list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "rankwise/data/view.hpp"

namespace rankwise::detail {

/// Recordings whose values are still on their way from a device. They are folded in later, in
/// order.
class Backlog {
 public:
  /// Null stands for an argument that was not given.
  using Inputs = std::span<const View* const>;

  Backlog(std::size_t byte_limit, std::chrono::milliseconds timeout)
      : byte_limit_(byte_limit), timeout_(timeout) {}

  /// Folds what has arrived, and waits only if `inputs` would take the rest past the limit. Call it
  /// before a recording changes anything, since it can raise device_timeout.
  void make_room(Inputs inputs) {
    if (!empty()) fold_for(inputs);
  }

  bool empty() const { return entries_.empty(); }
  /// Whether nothing has to wait.
  bool can_skip(Inputs inputs) const { return empty() && !any_transfer(inputs); }
  /// Calls fold(name, inputs): now if nothing has to wait, and otherwise later, on snapshots.
  template <class Fold>
  void add(std::string_view name, Inputs inputs, Fold fold) {
    if (can_skip(inputs)) {
      fold(name, inputs);
    } else {
      defer(name, inputs, std::move(fold));
    }
  }

  /// Waits for everything and folds it, or raises device_timeout.
  void drain();
  /// The same, but what does not arrive in time just stays. Returns whether nothing did.
  bool try_drain() { return try_drain(timeout_); }
  bool try_drain(std::chrono::milliseconds timeout);

  /// Calls each fold now, on inputs that may not have arrived, for it to put in another backlog.
  void pass_on();
  /// The inputs that come from a device. Holding them keeps their transfers alive.
  std::vector<View> arriving() const;

  void discard(std::string_view name);
  void discard();

 private:
  struct Entry {
    std::string name;
    std::vector<std::optional<View>> inputs;
    std::function<void(std::string_view, Inputs)> fold;
    std::size_t bytes;

    bool ready() const;
  };

  static bool any_transfer(Inputs inputs) {
    return std::ranges::any_of(
        inputs, [](const View* input) { return input != nullptr && input->transfer() != nullptr; });
  }
  void fold_for(Inputs inputs);
  void defer(std::string_view name, Inputs inputs,
             std::function<void(std::string_view, Inputs)> fold);
  void fold_first();
  void fold_arrived();

  std::size_t byte_limit_;
  std::chrono::milliseconds timeout_;
  std::size_t bytes_ = 0;
  std::list<Entry> entries_;  // Usually empty, and a deque would allocate even then.
};

}  // namespace rankwise::detail
