#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "rankwise/metrics/derivation.hpp"
#include "rankwise/metrics/recorder.hpp"
#include "rankwise/metrics/report.hpp"
#include "rankwise/protocol/group.hpp"

namespace rankwise {

/// The options of Metrics.
struct MetricsOptions {
  /// This rank's data-parallel rank. Ranks with the same shard are replicas, such as
  /// tensor-parallel ranks. For each metric and key, only the lowest replica that recorded it
  /// counts.
  std::optional<std::int64_t> shard{};
};

/// The options of Metrics::sync and Metrics::start_sync.
struct SyncOptions {
  /// A name for the call, which must be the same on every rank.
  std::string_view label{};
  /// The training step, which must be the same on every rank.
  std::optional<std::int64_t> step{};
  /// Start a new window. If false, the next report covers these values too.
  bool reset = true;
};

/// The options of Metrics::discard.
struct DiscardOptions {
  /// Drop running totals entirely, for example after one has become NaN. Every rank holds a copy of
  /// the synced totals, so set this on every rank.
  bool totals = false;
};

/// The options of Metrics::absorb and Evaluation::absorb.
struct AbsorbOptions {
  /// Names the task that produced the state. Only the first state with each key counts, so a
  /// retried task counts once.
  std::optional<std::string_view> key{};
};

class Metrics;
class PendingReport;

namespace detail {
class StartedSync;
const StartedSync& sync_of(const PendingReport& pending);
/// The same sync, for a binding that keeps the functions of derived values itself.
PendingReport with_derivations(PendingReport pending, Derivations derived);
/// Whether a call that reads or drops records would first have to finish a started sync.
bool has_started_syncs(Metrics& metrics);
void finish_started_syncs(Metrics& metrics);
/// Another Metrics on the same group, with all that this one has.
Metrics copy_of(const Metrics& metrics);
/// For a language in which a signal can come between a call's end and the use of its result. After
/// a reset, `undo` leaves this rank as if it had lost the exchange.
Report sync(Metrics& metrics, const SyncOptions& options, std::function<void()>& undo);
/// A sum, total or mean of floats that a device has partly added up. `sums` holds float64s: the
/// number of elements, and then any that have exactly their sum.
void record_partial_sums(Metrics& metrics, Kind kind, std::string_view name, const View& sums,
                         std::optional<std::int64_t> shard);
}  // namespace detail

/// The handle that Metrics::start_sync returns. Copies refer to the same sync, which goes on even
/// if they are all destroyed.
class PendingReport {
 public:
  /// Whether result() would return or throw at once. It never waits, and any thread may call it. On
  /// a group without background syncs, it is false until result() or the group's next collective
  /// call.
  bool done() const;
  /// Waits for the sync, and returns its report or throws its error. You may call it again, from
  /// one thread at a time. On a group without background syncs it is collective, so call it on
  /// every rank.
  Report result() const;
  /// The coroutine form of result(), for sim::run.
  Task<Report> async_result() const;

 private:
  friend Metrics;
  friend const detail::StartedSync& detail::sync_of(const PendingReport& pending);
  friend PendingReport detail::with_derivations(PendingReport pending, detail::Derivations derived);

  PendingReport(Group group, std::shared_ptr<const detail::StartedSync> sync,
                std::shared_ptr<const detail::Derivations> derived)
      : group_(std::move(group)), sync_(std::move(sync)), derived_(std::move(derived)) {}

  Group group_;
  std::shared_ptr<const detail::StartedSync> sync_;
  std::shared_ptr<const detail::Derivations> derived_;
};

/// Collects training metrics, such as the loss. Each rank records values with the verbs of
/// Recorder, under any names and in any order. sync() then gives all ranks the same report.
///
/// The values recorded since the last reset are called the window. By default, each sync resets.
class Metrics final : public Recorder {
 public:
  /// Starts with an empty window. It does not communicate.
  explicit Metrics(Group group, const MetricsOptions& options = {});
  Metrics(Metrics&& other) noexcept;
  Metrics& operator=(Metrics&& other) noexcept;
  ~Metrics();

  /// Adds `function(report)` to every later report, under `name`. All ranks must derive the same
  /// names, in the same order. A new function for a name replaces the old one, and nullptr removes
  /// it.
  void derive(std::string_view name, Derivation function);

  /// Collective. Merges the windows of all ranks, and returns the same report on each.
  Report sync(const SyncOptions& options = {});
  /// Collective. Starts a sync without waiting for the device or for other ranks. Values recorded
  /// from now on go to the next window. If the sync fails, its values go to the next window too.
  ///
  /// On a private Gloo group, the sync runs in the background. On other groups, it runs at
  /// PendingReport::result or at the group's next collective call. Every method that reads or drops
  /// records first finishes the sync, even a method that does not otherwise communicate.
  PendingReport start_sync(const SyncOptions& options = {});

  /// This rank's values since the last reset, plus running totals and any loaded snapshot. Invalid
  /// elements and integers that overflow are left out. It does not communicate, so it works on a
  /// closed group too.
  Report local() const;

  /// Drops this rank's window. Running totals go back to their values at the last reset.
  void discard();
  /// Drops one metric from this rank's window, if it is there.
  void discard(std::string_view name);
  /// Drops this rank's window, and with DiscardOptions::totals the running totals too.
  void discard(const DiscardOptions& options);
  /// Drops one metric from the window, and with DiscardOptions::totals its running total too.
  void discard(std::string_view name, const DiscardOptions& options);

  /// Collective. Returns a snapshot of all ranks' windows and running totals, which loads at any
  /// world size. It does not reset the window.
  std::vector<std::byte> save(const CallOptions& options = {});
  /// Like save(), but collective over `survivors`: a new group of the ranks that are left after a
  /// TransportError.
  std::vector<std::byte> save(const Group& survivors, const CallOptions& options = {});
  /// A snapshot of the merged state as of the last sync(), save() or load(). It does not
  /// communicate, so one rank may call it alone.
  std::vector<std::byte> snapshot() const;
  /// Replaces this rank's records with a snapshot. The snapshot counts once, however many ranks
  /// load it. It does not communicate. If it throws invalid_snapshot or newer_snapshot, nothing
  /// changes.
  void load(std::span<const std::byte> snapshot);

  /// Removes this rank's window, and returns it as bytes for another Metrics' absorb(). The keys of
  /// absorbed states go with it. Values from earlier syncs or from a snapshot stay here. It does
  /// not communicate.
  std::vector<std::byte> take();
  /// Adds the values from another Metrics' take() to this rank's window. If AbsorbOptions::key has
  /// been seen before, it adds nothing and returns false. Keys are remembered across syncs and
  /// snapshots. It does not communicate, and if it throws, nothing changes.
  bool absorb(std::span<const std::byte> state, const AbsorbOptions& options = {});

  /// The coroutine form of sync(), for sim::run.
  Task<Report> async_sync(const SyncOptions& options = {});
  /// The coroutine form of save(), for sim::run.
  Task<std::vector<std::byte>> async_save(const CallOptions& options = {});
  /// The coroutine form of save() on the survivors, for sim::run.
  Task<std::vector<std::byte>> async_save(const Group& survivors, const CallOptions& options = {});

 private:
  friend bool detail::has_started_syncs(Metrics& metrics);
  friend void detail::finish_started_syncs(Metrics& metrics);
  friend Metrics detail::copy_of(const Metrics& metrics);
  friend Report detail::sync(Metrics& metrics, const SyncOptions& options,
                             std::function<void()>& undo);
  friend void detail::record_partial_sums(Metrics& metrics, detail::Kind kind,
                                          std::string_view name, const View& sums,
                                          std::optional<std::int64_t> shard);
  struct State;

  void record(const detail::VerbCall& call) override;
  State& state() const;
  /// With no started sync left.
  State& settled() const;

  std::unique_ptr<State> state_;
};

}  // namespace rankwise
