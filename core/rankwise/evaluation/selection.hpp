// Which rows count, and in what order. Every rank works this out from the same ledgers.
#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "rankwise/evaluation/text_ids.hpp"
#include "rankwise/protocol/request.hpp"

namespace rankwise::detail {

/// Ids stay below this where there is no size. It is where uint64 values that do not fit end up.
inline constexpr std::int64_t no_size = std::numeric_limits<std::int64_t>::max();

/// A copy that was dropped as a sampler's filler. Filler ends a pass, so its rank may record no
/// later row of the same part.
struct DroppedFiller {
  std::int64_t id;
  std::int64_t batch;
};
/// By rank and part.
using DroppedFillers = std::map<std::pair<int, std::int64_t>, DroppedFiller>;

/// What flushes or a snapshot have decided. It is the same on every rank.
struct Settled {
  RowSet rows{};
  std::int64_t repeats = 0;
  DroppedFillers fillers{};
  std::int64_t flushes = 0;
  /// Rows of batches that got nothing. A later copy may still make up for them.
  RowSet unrecorded{};
  TextNumbers texts{};
  /// The rows were settled before any rank had recorded anything.
  bool is_blank = false;
  /// Some rank had metrics at a flush. Only that rank holds them.
  bool has_metrics = false;
};

/// The verdict on the rows that are not settled yet.
struct Selection {
  /// A kept row, as a place among the kept rows of its source, which is an entry of the inbox.
  struct Pick {
    std::size_t source;
    std::int64_t index;
  };

  /// A copy that was dropped in favour of another rank's, and that does not look like filler. Its
  /// rank is a replica, or else gives the same ids to other samples.
  struct Suspect {
    struct Place {
      std::size_t source;
      std::size_t row;
    };
    std::int64_t id;
    Place kept;
    Place dropped;
    /// The two ranks are known to read one dataset, so only a random model makes values differ.
    bool has_same_inputs = false;
  };

  RowSet rows;
  /// Those of SelectOptions::own_source.
  RowSet own_rows;
  RowSet unrecorded;
  TextNumbers fresh_texts;
  /// A few for each rank.
  std::vector<Suspect> suspects;
  std::int64_t repeats = 0;
  DroppedFillers fillers;
  /// In dataset order. It is empty unless there are fields.
  std::vector<Pick> picks;
  /// For each source, whether each of its rows is kept. Empty where a plan needs no list of rows.
  std::vector<std::vector<bool>> kept;
  /// For each source that is a replica under a plan, the one that counts in its place.
  std::vector<std::optional<std::size_t>> replica_of;
  /// Ranks that left some of their plan's batches out.
  std::vector<int> unfinished_ranks;
};

struct SelectOptions {
  const Settled& settled;
  std::optional<std::int64_t> size;
  std::optional<std::int64_t> parts;
  /// For each source, the numbers of the batches that got nothing, ascending.
  std::vector<std::vector<std::int64_t>> idle_batches;
  bool has_fields;
  bool allow_repeats;
  Faults faults;
  /// The source whose kept rows are wanted apart.
  std::optional<std::size_t> own_source{};
};

/// Every row that the ranks have recorded, source by source and batch by batch.
class Listing {
 public:
  explicit Listing(const SelectOptions& options) : options_(options) {}

  void reserve(std::size_t rows) { keys_.reserve(rows); }
  void start_source(int rank, std::int64_t first_batch);
  /// The rows of a batch that is idle, having got nothing, are unrecorded.
  void start_batch(bool is_idle);
  std::int64_t number_of(std::string_view text_id);
  void add(std::int64_t id, std::int64_t part);
  /// The last batch has the very rows of the batch before it.
  void mark_reopened();

  /// Raises an agreed invalid_id or repeated_id. Under a plan, no copy is padding.
  Selection select(bool under_plan) &&;

 private:
  // Every rank holds one for each row of the dataset, so it is small.
  struct Key {
    std::int64_t id;
    std::int64_t part;
    std::uint64_t source : 20;
    std::uint64_t row : 44;  // Among those of its source.
  };
  struct Source {
    int rank;
    std::int64_t first_batch;
    std::uint64_t rows = 0;
    std::vector<std::uint64_t> batch_starts{};
    std::vector<std::int64_t> reopened_batches{};
  };
  class RepeatCheck;

  int rank_of(const Key& key) const { return sources_[key.source].rank; }
  std::int64_t batch_of(const Key& key) const;
  IdNames names() const { return {options_.settled.texts, fresh_texts_}; }
  bool has_valid_id(std::int64_t id) const;
  void require_valid_ids() const;
  /// Into dataset order. Copies of a row lie in the order in which they arrived.
  void sort_keys();
  std::vector<Selection::Pick> picks(const std::vector<std::vector<bool>>& kept) const;

  const SelectOptions& options_;
  TextNumbers fresh_texts_;
  RowSet unrecorded_;
  bool in_idle_batch_ = false;
  std::vector<Key> keys_;
  /// The first key of each source whose id or part is out of range.
  std::vector<Key> invalid_keys_;
  std::vector<Source> sources_;
};

}  // namespace rankwise::detail
