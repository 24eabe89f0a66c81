#pragma once

#include <cstdint>

#include "rankwise/base/wire.hpp"
#include "rankwise/data/view.hpp"
#include "rankwise/evaluation/selection.hpp"
#include "rankwise/protocol/request.hpp"

namespace rankwise::detail {

/// Where one batch lies among a rank's rows.
struct BatchSpan {
  std::int64_t number;
  /// The length of the caller's arrays.
  std::int64_t rows;
  /// How many of those come before the first that is known to be filler.
  std::int64_t live_rows;
  /// The place of its first row among the live rows that the rank has not flushed.
  std::int64_t first_row;
};

/// What a batch was started with. Null stands for what was not given.
struct BatchIds {
  const View* ids;
  const View* part;
  /// With text ids, `ids` only has their number.
  const Texts* texts;
};

/// Which rows a rank has seen. Exchanging ledgers is the first half of finishing an evaluation.
class Ledger {
 public:
  Ledger() = default;
  Ledger(const Ledger&) = delete;
  Ledger& operator=(const Ledger&) = delete;
  virtual ~Ledger() = default;

  /// Makes a place for the next batch, or raises an InputError and changes nothing. It looks only
  /// at shapes and dtypes.
  virtual BatchSpan open_batch(const BatchIds& given) = 0;
  /// Reads the values, which may come from a device much later. Batches arrive in order.
  virtual void enter_batch(const BatchSpan& batch, const BatchIds& given) = 0;
  /// The id of each row of a batch that has entered and is not settled. An integer is its digits.
  virtual Texts ids_of(const BatchSpan& batch) const = 0;
  /// Whether a live row is sure to be kept.
  virtual bool knows_filler() const = 0;

  /// Forgets its batches, which a flush has settled. Their numbers stay taken.
  virtual void settle() = 0;
  virtual bool is_settled(const BatchSpan& batch) const = 0;

  virtual void write(Writer& out) const = 0;
  /// Reads the ledgers that end the payloads, and fills an empty selection.
  virtual void select(Selection& selection, Inbox& inbox, const SelectOptions& options) const = 0;
};

}  // namespace rankwise::detail
