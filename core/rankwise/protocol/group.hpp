#pragma once

#include <chrono>
#include <concepts>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "rankwise/data/rows.hpp"
#include "rankwise/protocol/task.hpp"
#include "rankwise/protocol/transport.hpp"

namespace rankwise {

class Group;

namespace detail {
class Channel;
const std::shared_ptr<Channel>& channel_of(const Group& group);
}  // namespace detail

struct GroupOptions {
  /// The deadline of each exchange.
  std::chrono::milliseconds timeout = std::chrono::minutes(10);
  /// How long fail() and guard() wait to tell the others, if that is shorter. They may be stuck in
  /// one of the trainer's collectives, and only this rank's end will free them.
  std::chrono::milliseconds fail_timeout = std::chrono::seconds(30);
  /// How much each Metrics or Evaluation lets pile up from a device before recording waits for it.
  std::size_t backlog_bytes = std::size_t{64} << 20;
};

/// A label and a step make a call that one rank skipped or repeated an error: they must agree.
struct CallOptions {
  std::string_view label{};
  std::optional<std::int64_t> step{};
};

struct BroadcastOptions {
  int root = 0;
  std::string_view label{};
  std::optional<std::int64_t> step{};
};

struct Gathered {
  /// The rows of rank 0, then those of rank 1, and so on.
  Rows rows;
  /// How many rows each rank gave.
  std::vector<std::int64_t> counts;
};

/// The ranks that work together. Copies are handles to the same group; use it from one thread at a
/// time. Every rank makes the same collective calls, in the same order.
class Group {
 public:
  explicit Group(std::unique_ptr<Transport> transport, const GroupOptions& options = {});
  /// One process, on its own.
  static Group solo();

  int rank() const;
  int size() const;
  const GroupOptions& options() const;
  /// After a TransportError. Every collective call then raises group_closed.
  bool closed() const;

  /// Collective. Ranks may give any number of rows, of any extents.
  Gathered gather(const Rows& rows, const CallOptions& options = {}) const;
  /// Collective. The root's rows; what the others pass is ignored.
  Rows broadcast(const Rows& rows, const BroadcastOptions& options = {}) const;
  /// Collective.
  bool any(bool mine, const CallOptions& options = {}) const;
  /// Collective.
  bool all(bool mine, const CallOptions& options = {}) const;

  /// Takes the place of this rank's next collective call, which raises rank_failed on the others,
  /// with this cause. Waits until they have been told, or for fail_timeout.
  void fail(const std::exception& cause) const;

  /// Returns body(). If that throws something that the other ranks do not know of, tells them with
  /// fail() and throws it on. To go on after an error, put one collective call in the body, last.
  /// An exception thrown after that call is reported in the other ranks' next collective call.
  template <std::invocable Body>
  decltype(auto) guard(Body&& body) const {
    const std::uint64_t start = exchanges();
    try {
      return std::forward<Body>(body)();
    } catch (...) {
      report_current_error(start);
      throw;
    }
  }

  /// The same calls, for programs that run under sim::run.
  Task<Gathered> async_gather(const Rows& rows, const CallOptions& options = {}) const;
  Task<Rows> async_broadcast(const Rows& rows, const BroadcastOptions& options = {}) const;
  Task<bool> async_any(bool mine, const CallOptions& options = {}) const;
  Task<bool> async_all(bool mine, const CallOptions& options = {}) const;
  Task<> async_fail(const std::exception& cause) const;

 private:
  friend const std::shared_ptr<detail::Channel>& detail::channel_of(const Group& group);

  std::uint64_t exchanges() const;
  void report_current_error(std::uint64_t start) const noexcept;

  std::shared_ptr<detail::Channel> channel_;
};

namespace detail {
// Group's own checks, for backends that wait for other ranks before they have a Group.
void check_rank(int rank, int size);
void check(const GroupOptions& options);
}  // namespace detail

}  // namespace rankwise
