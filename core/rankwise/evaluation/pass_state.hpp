#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <set>

#include "rankwise/base/error.hpp"
#include "rankwise/data/backlog.hpp"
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
  std::optional<Progress> loaded;
  RowMetrics metrics{};
  RowFields fields{};
  /// As of the last flush. What was loaded joins it in the first.
  Settled settled{};
  /// Flushed, and not yet taken by the sink.
  std::optional<Chunk> undelivered{};

  /// The batches that hold nothing and are not flushed, by number.
  std::map<std::int64_t, Idle> idle_batches{};
  /// Whether any batch has been given anything. A pass where none has, on any rank, only counts
  /// ids.
  bool has_records = false;
  std::set<std::string> doubts{};
  std::map<std::int64_t, std::int64_t> fingerprints{};
  /// The metrics that were discarded, each with the last batch that may have had values for it.
  std::map<std::string, std::int64_t, std::less<>> discarded{};
  std::int64_t last_recorded_batch = -1;

  void note_records(const BatchSpan& batch) {
    last_recorded_batch = std::max(last_recorded_batch, batch.number);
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
