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

/// The options of a new Group.
struct GroupOptions {
  /// How long each exchange may wait for the other ranks.
  std::chrono::milliseconds timeout = std::chrono::minutes(10);
  /// How long Group::fail and Group::guard wait to tell the other ranks, if this is shorter than
  /// `timeout`. Those ranks may be stuck in one of the trainer's collectives until this process
  /// exits.
  std::chrono::milliseconds fail_timeout = std::chrono::seconds(30);
  /// How many bytes each Metrics or Evaluation may have on their way from a device. Beyond that,
  /// recording waits for the device.
  std::size_t backlog_bytes = std::size_t{64} << 20;
};

/// The options of a collective call. All ranks must give the same label and step, so a call that
/// one rank skipped or repeated throws call_mismatch.
struct CallOptions {
  /// A name for the call, such as "train".
  std::string_view label{};
  /// The training step.
  std::optional<std::int64_t> step{};
};

/// The options of Group::broadcast.
struct BroadcastOptions {
  /// The rank that sends.
  int root = 0;
  /// A name for the call, which must be the same on every rank.
  std::string_view label{};
  /// The training step, which must be the same on every rank.
  std::optional<std::int64_t> step{};
};

/// The result of Group::gather.
struct Gathered {
  /// The rows of rank 0, then those of rank 1, and so on.
  Rows rows;
  /// How many rows each rank gave.
  std::vector<std::int64_t> counts;
};

/// The ranks that work together, like a process group in PyTorch. Get one from a backend, such as
/// from_launcher() or from_mpi(). Copies are handles to the same group.
///
/// Every rank must make the same collective calls, in the same order, from one thread at a time.
class Group {
 public:
  /// A group over a Transport of your own.
  explicit Group(std::unique_ptr<Transport> transport, const GroupOptions& options = {});
  /// A group of this process alone.
  static Group solo();

  /// This process's rank, from 0.
  int rank() const;
  /// The number of ranks.
  int size() const;
  /// The options that the group was made with.
  const GroupOptions& options() const;
  /// Whether a TransportError has closed the group. Collective calls then throw group_closed.
  bool closed() const;

  /// Collective. Gives every rank the rows of all ranks. Ranks may pass different numbers of rows,
  /// of different lengths.
  Gathered gather(const Rows& rows, const CallOptions& options = {}) const;
  /// Collective. Gives every rank the root's rows. The other ranks' `rows` are ignored.
  Rows broadcast(const Rows& rows, const BroadcastOptions& options = {}) const;
  /// Collective. Whether `mine` is true on any rank.
  bool any(bool mine, const CallOptions& options = {}) const;
  /// Collective. Whether `mine` is true on every rank.
  bool all(bool mine, const CallOptions& options = {}) const;

  /// Tells the other ranks that this rank has failed. Call it in place of this rank's next
  /// collective call. On the other ranks, that call throws rank_failed with `cause` in its message.
  /// It waits until they have been told, or for GroupOptions::fail_timeout.
  void fail(const std::exception& cause) const;

  /// Runs `body` and returns its result. If `body` throws an exception that the other ranks do not
  /// know of, tells them with fail() and rethrows it.
  ///
  /// To go on after an error, put one collective call in the body, last. An exception thrown after
  /// that call is reported in the other ranks' next collective call.
  template <std::invocable Body>
  decltype(auto) guard(Body&& body) const {
    const std::uint64_t start = errors_shared();
    try {
      return std::forward<Body>(body)();
    } catch (...) {
      report_current_error(start);
      throw;
    }
  }

  /// The coroutine form of gather(), for sim::run.
  Task<Gathered> async_gather(const Rows& rows, const CallOptions& options = {}) const;
  /// The coroutine form of broadcast(), for sim::run.
  Task<Rows> async_broadcast(const Rows& rows, const BroadcastOptions& options = {}) const;
  /// The coroutine form of any(), for sim::run.
  Task<bool> async_any(bool mine, const CallOptions& options = {}) const;
  /// The coroutine form of all(), for sim::run.
  Task<bool> async_all(bool mine, const CallOptions& options = {}) const;
  /// The coroutine form of fail(), for sim::run.
  Task<> async_fail(const std::exception& cause) const;

 private:
  friend const std::shared_ptr<detail::Channel>& detail::channel_of(const Group& group);

  std::uint64_t errors_shared() const;
  void report_current_error(std::uint64_t start) const noexcept;

  std::shared_ptr<detail::Channel> channel_;
};

namespace detail {
// Group's own checks, for backends that wait for other ranks before they have a Group.
void check_rank(int rank, int size);
void check(const GroupOptions& options);
}  // namespace detail

}  // namespace rankwise
