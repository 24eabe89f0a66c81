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
#include "rankwise/metrics/derivation.hpp"
#include "rankwise/metrics/metrics.hpp"
#include "rankwise/metrics/recorder.hpp"
#include "rankwise/protocol/group.hpp"
#include "rankwise/sharding/plan.hpp"

namespace rankwise {

namespace detail {
struct OpenBatch;
}

/// The options of an Evaluation. All ranks must give the same ones, except for `shard` and what
/// their sinks do.
struct EvaluationOptions {
  /// The number of samples in the dataset. Integer ids run from 0 to size - 1. With neither a size
  /// nor a plan, rankwise cannot notice a missing sample.
  std::optional<std::int64_t> size{};
  /// How the loader shards the samples. Batches then need no ids, and metrics take constant memory.
  std::optional<Plan> plan{};
  /// List missing ids in the result's coverage instead of throwing missing_ids. A loader with
  /// `drop_last` needs this.
  bool allow_missing = false;
  /// Drop every repeat of a row, and not only the filler that samplers add. Replicas need this.
  bool allow_repeats = false;
  /// This rank's data-parallel rank in the plan, if that differs from its rank in the group. Ranks
  /// with the same shard are replicas if they record the same parts. Otherwise each holds a slice
  /// of the same samples.
  std::optional<int> shard{};
  /// The only rank that receives the collected rows. By default, every rank receives them.
  std::optional<int> root{};
  /// Receives the rows at each flush, on the ranks that the rows go to. If the sink throws, the
  /// next flush(), save() or finish() offers it the same chunk again.
  std::function<void(const Chunk&)> sink{};
  /// A name, such as "validation". It keeps the calls and snapshots of this evaluation from being
  /// mixed up with those of another of the same size.
  std::string name{};
  /// Make finish() throw unchecked_guess where it would otherwise add to the report's warnings.
  bool strict = false;
  /// The number of rows that every sample must have, such as 8 generations for each prompt. They
  /// are its parts 0 to parts - 1. A sample with fewer counts as missing.
  std::optional<std::int64_t> parts{};
};

/// The options of Evaluation::flush.
struct FlushOptions {
  /// Sets EvaluationOptions::allow_repeats for this call.
  bool allow_repeats = false;
};

/// The options of Evaluation::finish.
struct FinishOptions {
  /// A name for the call, which must be the same on every rank.
  std::string_view label{};
  /// The training step, which must be the same on every rank.
  std::optional<std::int64_t> step{};
  /// Sets EvaluationOptions::allow_missing for this call. After a finish() has thrown missing_ids,
  /// call it again with this option to keep the pass.
  bool allow_missing = false;
  /// Sets EvaluationOptions::allow_repeats for this call.
  bool allow_repeats = false;
};

/// The options of Evaluation::save.
struct SaveOptions {
  /// A name for the call, which must be the same on every rank.
  std::string_view label{};
  /// The training step, which must be the same on every rank.
  std::optional<std::int64_t> step{};
  /// Sets EvaluationOptions::allow_repeats for this call.
  bool allow_repeats = false;
};

/// The options of Evaluation::take.
struct TakeOptions {
  /// Sets EvaluationOptions::allow_repeats for this call.
  bool allow_repeats = false;
};

/// The options of Evaluation::batch.
struct BatchOptions {
  /// Numbers the rows of one sample, such as a prompt's generations. Give one integer for the
  /// batch, or one for each row. Under a plan, all samples of a batch must have equally many rows,
  /// and a sample's rows must be adjacent.
  std::optional<View> part{};
};

class Evaluation;

namespace detail {
/// For a language in which a signal can come between a call's end and the use of its result. `undo`
/// gives this rank its pass back, and holds on to it until then.
EvaluationResult finish(Evaluation& evaluation, const FinishOptions& options,
                        std::function<void()>& undo);
}  // namespace detail

/// Records one batch of an Evaluation. It has the verbs of Recorder, for values whose first
/// dimension has an entry for each row. It is valid until the evaluation's next flush(), finish(),
/// take() or discard().
class Batch final : public Recorder {
 public:
  /// The number of rows, filler included.
  std::int64_t size() const;

  /// Keeps one entry for each row, which EvaluationResult::rows returns under `name`. An entry is
  /// an array, a string, bytes, an object or a record. Entries may differ in length.
  void collect(std::string_view name, const Rows& entries);
  /// Keeps each entry of an array's first dimension as one row's value.
  template <std::convertible_to<View> Array>
  void collect(std::string_view name, const Array& entries) {
    const View& array = entries;
    check_leading_dimension(name, array);
    collect(name, Rows(array));
  }

  /// Rolls back everything that this batch has recorded and collected, so that you can retry it.
  /// Without a retry, its samples are listed in Coverage::unrecorded. Under a plan, retry before a
  /// later batch records.
  void discard();
  /// Marks this batch as left empty on purpose. Its samples then count as seen.
  void skip();

 private:
  friend class Evaluation;

  explicit Batch(std::shared_ptr<const detail::OpenBatch> batch) : batch_(std::move(batch)) {}
  void record(const detail::VerbCall& call) override;
  const detail::OpenBatch& open() const;
  void check_leading_dimension(std::string_view name, const View& values) const;

  std::shared_ptr<const detail::OpenBatch> batch_;
};

/// One pass over a dataset, in which each sample counts once and rows come back in dataset order.
/// Call batch() for each batch, record into it, and then call finish(). Recording never
/// communicates, so ranks may have any number of batches, or none.
class Evaluation {
 public:
  /// Starts an empty pass. It does not communicate.
  explicit Evaluation(Group group, EvaluationOptions options = {});
  Evaluation(Evaluation&& other) noexcept;
  Evaluation& operator=(Evaluation&& other) noexcept;
  ~Evaluation();

  /// Adds a derived value to the metrics of every later result. See Metrics::derive.
  void derive(std::string_view name, Derivation function);

  /// Starts a batch. `ids` has each row's index in the dataset. Call it once for each batch. Under
  /// a plan, ids are optional, and finish() checks any that you give against the plan.
  template <std::convertible_to<View> Ids>
  Batch batch(const Ids& ids, const BatchOptions& options = {}) {
    return open_batch(std::optional<View>(std::in_place, ids), options);
  }
  /// Starts a batch from a braced list of indices, as in `batch({0, 1, 2})`.
  template <std::integral Id>
  Batch batch(std::initializer_list<Id> ids, const BatchOptions& options = {}) {
    return batch(View(ids), options);
  }
  /// Starts a batch with text ids, such as file names. The result is sorted by their bytes.
  template <detail::TextRange Ids>
  Batch batch(const Ids& ids, const BatchOptions& options = {}) {
    return open_text_batch({std::ranges::begin(ids), std::ranges::end(ids)}, options);
  }
  /// Starts a batch from a braced list of text ids, as in `batch({"a.png", "b.png"})`.
  template <std::convertible_to<std::string_view> Id>
  Batch batch(std::initializer_list<Id> ids, const BatchOptions& options = {}) {
    return open_text_batch({ids.begin(), ids.end()}, options);
  }
  /// Starts the plan's next batch for this rank.
  Batch batch(const BatchOptions& options = {});

  /// Collective. Hands the rows recorded so far to the sink, and frees them. A rank that has run
  /// out of batches can just call finish(), which takes part in the other ranks' flushes.
  void flush(const FlushOptions& options = {});
  /// Collective. Merges the records of all ranks, drops the filler, and checks that no sample is
  /// missing. On success the evaluation is empty again, ready for another pass.
  EvaluationResult finish(const FinishOptions& options = {});

  /// The result of this rank's rows alone, leaving out anything that finish() would refuse. Its
  /// metrics include the rows that this rank has flushed. It does not communicate, so it works on a
  /// closed group too.
  EvaluationResult local() const;

  /// Drops all that this rank has recorded or loaded.
  void discard();
  /// Drops the metric and the field of this name, if this rank has them. Call it on every rank.
  void discard(std::string_view name);

  /// Collective. Returns a snapshot of the pass so far, which loads at any world size. The pass
  /// goes on. With a root, only the root's snapshot has the collected rows. With a sink, it flushes
  /// first.
  std::vector<std::byte> save(const SaveOptions& options = {});
  /// Collective over `survivors`, a new group of the ranks that are left after a TransportError.
  /// Load the snapshot into an evaluation on that group, whose remaining() then lists the samples
  /// that were lost.
  std::vector<std::byte> save(const Group& survivors, const SaveOptions& options = {});
  /// Replaces this rank's records with a snapshot. The snapshot counts once, however many ranks
  /// load it. It does not communicate. If it throws invalid_snapshot or newer_snapshot, nothing
  /// changes.
  void load(std::span<const std::byte> snapshot);
  /// Like load(), for a snapshot that Python saved. Version 0.1 stored collected dicts and objects
  /// in a format of its own, which this converts to records and objects.
  void load_from_python(std::span<const std::byte> snapshot);
  /// The ids that the loaded snapshot has already covered, ascending.
  Indices resumed() const;
  /// The ids that the loaded snapshot has not covered, in the plan's order or else ascending. The
  /// evaluation needs a size or a plan.
  Indices remaining() const;
  /// The plan that batches follow. After load(), it applies the same sampler to remaining().
  std::optional<Plan> plan() const;

  /// Removes this rank's rows, and returns them as bytes for another evaluation's absorb(). It does
  /// not communicate. It is refused under a plan, and after load() or flush().
  std::vector<std::byte> take(const TakeOptions& options = {});
  /// Adds the rows from another evaluation's take(), except those already absorbed, flushed or
  /// loaded here. If this pass has seen AbsorbOptions::key before, it adds nothing and returns
  /// false. It does not communicate, and if it throws, nothing changes.
  bool absorb(std::span<const std::byte> state, const AbsorbOptions& options = {});

  /// For code that infers ids, such as a loader's wrapper. Adds a warning to every rank's report at
  /// the end of this pass. The warning should name the cause and the fix.
  void doubt(std::string_view warning);
  /// For code that infers ids. Records evidence that all ranks read the same dataset in this pass.
  /// `key` identifies what was examined, such as the inputs of certain ids, and `digest` is its
  /// hash. If another rank has a different digest for the same key, the report gets a warning.
  /// Ranks whose fingerprints all agree may record different values for one id.
  void fingerprint(std::int64_t key, std::int64_t digest);

  /// The coroutine form of flush(), for sim::run.
  Task<> async_flush(const FlushOptions& options = {});
  /// The coroutine form of finish(), for sim::run.
  Task<EvaluationResult> async_finish(const FinishOptions& options = {});
  /// The coroutine form of save(), for sim::run.
  Task<std::vector<std::byte>> async_save(const SaveOptions& options = {});
  /// The coroutine form of save() on the survivors, for sim::run.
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
