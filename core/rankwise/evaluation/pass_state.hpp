#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>

#include "rankwise/base/error.hpp"
#include "rankwise/data/backlog.hpp"
#include "rankwise/evaluation/absorbed.hpp"
#include "rankwise/evaluation/discards.hpp"
#include "rankwise/evaluation/ledger.hpp"
#include "rankwise/evaluation/messages.hpp"
#include "rankwise/evaluation/progress.hpp"
#include "rankwise/evaluation/row_fields.hpp"
#include "rankwise/evaluation/row_metrics.hpp"
#include "rankwise/sharding/plan.hpp"

namespace rankwise::detail {

enum class Idle : std::uint8_t { untouched, rolled_back };

/// All that one rank has of one pass.
struct PassState {
  std::optional<Plan> plan;
  std::unique_ptr<Ledger> ledger;
  Backlog backlog;
  /// Null unless the pass began from a snapshot.
  std::unique_ptr<Progress> loaded;
  // These two are counts of the group's exchanges, a clock that all ranks share however old their
  // evaluations are. They tell whether another rank has finished the pass that this one is in.
  std::int64_t began_at = 0;
  /// When the evaluation's last finish() succeeded.
  std::int64_t finished_at = 0;
  RowMetrics metrics{};
  RowFields fields{};
  /// As of the last flush. What was loaded joins it in the first.
  Settled settled{};
  /// The flushed rows whose metrics this rank holds, as a written RowSet for each flush. They are
  /// seldom neighbours, and would take thirty times the memory as runs.
  Writer held_rows{};
  /// Flushed, and not yet taken by the sink.
  std::optional<Chunk> undelivered{};

  /// The batches that hold nothing and are not flushed, by number.
  std::map<std::int64_t, Idle> idle_batches{};
  /// Whether any batch has been given anything. A pass where none has, on any rank, only counts
  /// ids.
  bool has_records = false;
  std::set<std::string> doubts{};
  std::map<std::int64_t, std::int64_t> fingerprints{};
  Discards discards{};
  Absorbed absorbed{};

  Texts all_doubts() const {
    Texts all(doubts.begin(), doubts.end());
    if (!absorbed.left_out.empty()) all.push_back(absorbed.left_out.begin()->second);
    return all;
  }

  void note_records(const BatchSpan& batch) {
    idle_batches.erase(batch.number);
    has_records = true;
  }
};

struct OpenBatch {
  std::weak_ptr<PassState> owner;
  BatchSpan span;

  PassState& pass() const {
    const auto alive = owner.lock();
    if (alive && !alive->ledger->is_settled(span)) return *alive;
    throw InputError(ErrorCode::invalid_argument,
                     "This batch was flushed, or belongs to a pass that has ended. Record all of a "
                     "batch before flush() or finish().");
  }
};

}  // namespace rankwise::detail
