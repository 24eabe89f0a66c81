#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "rankwise/data/rows.hpp"
#include "rankwise/evaluation/result.hpp"
#include "rankwise/metrics/recorder.hpp"
#include "rankwise/protocol/group.hpp"
#include "rankwise/sharding/plan.hpp"

namespace rankwise {

namespace detail {
struct OpenBatch;
}

/// All ranks must give the same, apart from `shard` and what their sinks do.
struct EvaluationOptions {
  /// The number of samples, whose ids are 0 to size - 1 unless they are text. Without it or a plan,
  /// a missing id goes unnoticed.
  std::optional<std::int64_t> size{};
  /// How the loader shards the samples. Batches then need no ids, and metrics take constant memory.
  std::optional<Plan> plan{};
  /// List missing ids in the coverage instead of raising missing_ids, as drop_last needs.
  bool allow_missing = false;
  /// Drop copies of a row wherever they are, not only where samplers pad. Replicas need this.
  bool allow_repeats = false;
  /// This rank's data-parallel rank in the plan, if that is not its rank in the group. Ranks that
  /// give the same are replicas if they record the same parts, and slices otherwise.
  std::optional<int> shard{};
  /// The one rank that collected rows go to. Without it, they go to all.
  std::optional<int> root{};
  /// Takes the rows as they are flushed, on the ranks that they go to. If it throws, the next
  /// flush(), save() or finish() offers it the same chunk again.
  std::function<void(const Chunk&)> sink{};
  /// Tells this evaluation from others of its size, in its calls and in its snapshots.
  std::string name{};
  /// Make finish() raise unchecked_guess where it would otherwise add to the report's warnings.
  bool strict = false;
  /// Every sample must have this many rows, with the parts 0 to parts - 1. One that has fewer is
  /// missing.
  std::optional<std::int64_t> parts{};
};

struct FlushOptions {
  /// As in EvaluationOptions, for this call.
  bool allow_repeats = false;
};

struct FinishOptions {
  /// As in CallOptions.
  std::string_view label{};
  std::optional<std::int64_t> step{};
  /// As in EvaluationOptions, for this call: a finish that failed need not cost the pass.
  bool allow_missing = false;
  bool allow_repeats = false;
};

struct SaveOptions {
  /// As in FinishOptions.
  std::string_view label{};
  std::optional<std::int64_t> step{};
  bool allow_repeats = false;
};

struct BatchOptions {
  /// Tells apart several rows of one sample: one integer for the batch, or one for each row.
  /// Under a plan, every sample of a batch has as many rows, and they lie side by side.
  std::optional<View> part{};
};

class Evaluation;

namespace detail {
/// For a language in which a signal can come between a call's end and the use of its result. `undo`
/// gives this rank its pass back, and holds on to it until then.
EvaluationResult finish(Evaluation& evaluation, const FinishOptions& options,
                        std::function<void()>& undo);
}  // namespace detail

/// The rows of one batch. It has the verbs of Metrics, for values with an entry for each row in
/// their first dimension. It is valid until its evaluation flushes, finishes or is discarded.
class Batch final : public Recorder {
 public:
  /// The number of rows, filler included.
  std::int64_t size() const;

  /// Keeps an entry for each row: an array, a string, bytes, an object or a record. Entries may
  /// differ in length.
  void collect(std::string_view name, const Rows& entries);
  template <std::convertible_to<View> Array>
  void collect(std::string_view name, const Array& entries) {
    const View& array = entries;
    check_leading_dimension(name, array);
    collect(name, Rows(array));
  }

  /// Rolls back all that this batch has recorded and collected, so that it can be tried again. If
  /// it is not, its samples are unrecorded. Under a plan, do so before a later batch records.
  void discard();
  /// Says that this batch is meant to get nothing. Its samples then count as seen.
  void skip();

 private:
  friend class Evaluation;

  explicit Batch(std::shared_ptr<const detail::OpenBatch> batch) : batch_(std::move(batch)) {}
  void record(const detail::VerbCall& call) override;
  const detail::OpenBatch& open() const;
  void check_leading_dimension(std::string_view name, const View& values) const;

  std::shared_ptr<const detail::OpenBatch> batch_;
};

/// One pass over a dataset, in which each sample counts once and comes back in dataset order.
/// Ranks may have any number of batches, or none: recording never communicates.
class Evaluation {
 public:
  explicit Evaluation(Group group, EvaluationOptions options = {});
  Evaluation(Evaluation&& other) noexcept;
  Evaluation& operator=(Evaluation&& other) noexcept;
  ~Evaluation();

  /// Starts a batch, with the index in the dataset of each of its rows. Call it once for each
  /// batch. Under a plan, ids are not needed, and finish() checks those that are given against it.
  template <std::convertible_to<View> Ids>
  Batch batch(const Ids& ids, const BatchOptions& options = {}) {
    return open_batch(std::optional<View>(std::in_place, ids), options);
  }
  template <std::integral Id>
  Batch batch(std::initializer_list<Id> ids, const BatchOptions& options = {}) {
    return batch(View(ids), options);
  }
  /// The same with text ids, such as file names. The result is sorted by their bytes.
  template <detail::TextRange Ids>
  Batch batch(const Ids& ids, const BatchOptions& options = {}) {
    return open_text_batch({std::ranges::begin(ids), std::ranges::end(ids)}, options);
  }
  template <std::convertible_to<std::string_view> Id>
  Batch batch(std::initializer_list<Id> ids, const BatchOptions& options = {}) {
    return open_text_batch({ids.begin(), ids.end()}, options);
  }
  /// Starts the plan's next batch for this rank.
  Batch batch(const BatchOptions& options = {});

  /// Collective. Hands the rows recorded so far to the sink, and frees them. A rank that has no
  /// more batches just calls finish(), which serves the flushes of the others.
  void flush(const FlushOptions& options = {});
  /// Collective. On success the evaluation is empty again, ready for another pass.
  EvaluationResult finish(const FinishOptions& options = {});

  /// This rank's rows alone, without whatever finish() would have refused. Its metrics
  /// cover the rows that it has flushed too. It does not communicate, so it works on a closed group
  /// too.
  EvaluationResult local() const;

  /// Drops all that this rank has recorded or loaded.
  void discard();
  /// Drops the metric and the field of this name, if this rank has them. Call it on every rank.
  void discard(std::string_view name);

  /// Collective. The pass so far, merged over ranks, as bytes that load at any world size. With a
  /// root, only its snapshot has the fields' entries. With a sink it flushes first. The pass goes
  /// on.
  std::vector<std::byte> save(const SaveOptions& options = {});
  /// The same after a TransportError, on a new group of the ranks that are left. Load the snapshot
  /// into an evaluation on that group: its remaining() has the samples that were lost.
  std::vector<std::byte> save(const Group& survivors, const SaveOptions& options = {});
  /// Replaces all that this rank has with a snapshot, which counts once however many ranks load it.
  /// It does not communicate. Raises invalid_snapshot or newer_snapshot, and then changes nothing.
  void load(std::span<const std::byte> snapshot);
  /// The same, for a snapshot that Python saved. Version 0.1 stored a dict or a list of objects
  /// under names and in text of its own making, which this turns into records and objects.
  void load_from_python(std::span<const std::byte> snapshot);
  /// The ids that the loaded snapshot has, ascending.
  Indices resumed() const;
  /// The ids that it lacks, in the plan's order or else ascending. That needs a size or a plan.
  Indices remaining() const;
  /// The plan that batches follow. After load(), it is the same sampler over remaining().
  std::optional<Plan> plan() const;

  // These two are for code that works out ids on the user's behalf, such as a loader's wrapper.
  // They hold until the pass ends.

  /// Gives every rank this warning at the end of the pass. It should name the cause and the fix.
  void doubt(std::string_view warning);
  /// Evidence of which dataset this rank reads. `key` says what it has looked at, such as the
  /// inputs of certain ids, and `digest` what it saw. Another digest for the same key on another
  /// rank is a warning. Ranks whose fingerprints are all equal may record other values for one id.
  void fingerprint(std::int64_t key, std::int64_t digest);

  /// The same calls, for programs that run under sim::run.
  Task<> async_flush(const FlushOptions& options = {});
  Task<EvaluationResult> async_finish(const FinishOptions& options = {});
  Task<std::vector<std::byte>> async_save(const SaveOptions& options = {});
  Task<std::vector<std::byte>> async_save(const Group& survivors, const SaveOptions& options = {});

 private:
  friend EvaluationResult detail::finish(Evaluation& evaluation, const FinishOptions& options,
                                         std::function<void()>& undo);
  struct State;

  State& state() const;
  Batch open_batch(const std::optional<View>& ids, const BatchOptions& options);
  Batch open_text_batch(std::vector<std::string> ids, const BatchOptions& options);

  std::unique_ptr<State> state_;
};

}  // namespace rankwise
