#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "rankwise/metrics/recorder.hpp"
#include "rankwise/metrics/report.hpp"
#include "rankwise/protocol/group.hpp"

namespace rankwise {

struct MetricsOptions {
  /// Ranks that give the same number are replicas, such as tensor-parallel ones. Of those that have
  /// a metric, or a key of one, only the lowest counts.
  std::optional<std::int64_t> shard{};
};

struct SyncOptions {
  /// As in CallOptions.
  std::string_view label{};
  std::optional<std::int64_t> step{};
  /// Start a new window.
  bool reset = true;
};

struct DiscardOptions {
  /// Drop running totals altogether, as when one has become NaN. Every rank holds what has been
  /// synced, so every rank must do so.
  bool totals = false;
};

class Metrics;

namespace detail {
/// Another Metrics on the same group, with all that this one has.
Metrics copy_of(const Metrics& metrics);
/// For a language in which a signal can come between a call's end and the use of its result. After
/// a reset, `undo` leaves this rank as if it had lost the exchange.
Report sync(Metrics& metrics, const SyncOptions& options, std::function<void()>& undo);
}  // namespace detail

/// Numbers to log. Each rank records what it has, under any names and in any order, with the verbs
/// of Recorder. sync() then gives all ranks the same report.
class Metrics final : public Recorder {
 public:
  explicit Metrics(Group group, const MetricsOptions& options = {});
  Metrics(Metrics&& other) noexcept;
  Metrics& operator=(Metrics&& other) noexcept;
  ~Metrics();

  /// Collective. The report covers the window: all that was recorded since the last reset.
  Report sync(const SyncOptions& options = {});

  /// This rank's values since the last reset, plus running totals and any loaded snapshot. Invalid
  /// elements and integers that overflow are left out. It does not communicate, so it works on a
  /// closed group too.
  Report local() const;

  /// Drops this rank's window. Totals go back to where the last reset left them.
  void discard();
  /// The same for one metric, if this rank has it.
  void discard(std::string_view name);
  void discard(const DiscardOptions& options);
  void discard(std::string_view name, const DiscardOptions& options);

  /// Collective. The window and the totals of all ranks, merged, as bytes that load at any world
  /// size. The window goes on.
  std::vector<std::byte> save(const CallOptions& options = {});
  /// The same after a TransportError, on a new group of the ranks that are left.
  std::vector<std::byte> save(const Group& survivors, const CallOptions& options = {});
  /// The state that the last sync(), save() or load() left, in the same form. It does not
  /// communicate, so one rank may call it alone.
  std::vector<std::byte> snapshot() const;
  /// Replaces all that this rank has with a snapshot, which counts once however many ranks load it.
  /// It does not communicate. Raises invalid_snapshot or newer_snapshot, and then changes nothing.
  void load(std::span<const std::byte> snapshot);

  /// The same calls, for programs that run under sim::run.
  Task<Report> async_sync(const SyncOptions& options = {});
  Task<std::vector<std::byte>> async_save(const CallOptions& options = {});
  Task<std::vector<std::byte>> async_save(const Group& survivors, const CallOptions& options = {});

 private:
  friend Metrics detail::copy_of(const Metrics& metrics);
  friend Report detail::sync(Metrics& metrics, const SyncOptions& options,
                             std::function<void()>& undo);
  struct State;

  void record(const detail::VerbCall& call) override;
  State& state() const;

  std::unique_ptr<State> state_;
};

}  // namespace rankwise
