// Which rows count, and in what order. Every rank works this out from the same ledgers.
#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "rankwise/evaluation/row_set.hpp"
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
};

/// The verdict on the rows that are not settled yet.
struct Selection {
  /// A kept row, as a place among the kept rows of its source, which is an entry of the inbox.
  struct Pick {
    std::size_t source;
    std::int64_t index;
  };

  RowSet rows;
  std::int64_t repeats = 0;
  DroppedFillers fillers;
  /// In dataset order. It is empty unless there are fields.
  std::vector<Pick> picks;
  /// For each source, whether each of its rows is kept. Empty where a plan needs no list of rows.
  std::vector<std::vector<bool>> kept;
  /// For each source, whether it is a replica under a plan, of which nothing counts.
  std::vector<bool> replicas;
  /// Ranks that left some of their plan's batches out.
  std::vector<int> unfinished_ranks;
};

struct SelectOptions {
  const Settled& settled;
  std::optional<std::int64_t> size;
  bool has_fields;
  bool allow_repeats;
  Faults faults;
};

/// Every row that the ranks have recorded, source by source and batch by batch.
class Listing {
 public:
  void reserve(std::size_t rows) { keys_.reserve(rows); }
  void start_source(int rank, std::int64_t first_batch);
  void start_batch() { sources_.back().batch_starts.push_back(sources_.back().rows); }
  void add(std::int64_t id, std::int64_t part);
  /// The last batch has the very rows of the batch before it.
  void mark_reopened();

  /// Raises an agreed invalid_id or repeated_id. Under a plan, no copy is padding.
  Selection select(const SelectOptions& options, bool under_plan) &&;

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
  void require_valid_ids(std::optional<std::int64_t> size) const;
  std::vector<Selection::Pick> picks(const std::vector<std::vector<bool>>& kept) const;

  std::vector<Key> keys_;
  std::vector<Source> sources_;
};

/// Raises an agreed missing_ids if some are.
void require_complete(const RowSet& rows, std::int64_t size,
                      const std::vector<int>& unfinished_ranks);

}  // namespace rankwise::detail
