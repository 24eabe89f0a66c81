// Moving rows between lists and between ranks.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "rankwise/base/rope.hpp"
#include "rankwise/data/row_store.hpp"
#include "rankwise/data/schema.hpp"

namespace rankwise::detail {

/// Some rows of other lists, in any order. It copies nothing, so those lists must outlive it.
class RowSlices {
 public:
  RowSlices() = default;
  explicit RowSlices(const Rows& rows) { add(rows, 0, rows.size()); }

  void add(const Rows& rows, std::int64_t first, std::int64_t count);
  void add_row_of(const RowSlices& other, std::int64_t index);
  std::int64_t size() const { return slices_.empty() ? 0 : slices_.back().end; }

  // For both of these, `schema` must hold all the rows.

  /// Objects that turn out to have one type are given that type.
  Rows copy(const std::optional<Schema>& schema) const;
  /// What follows the rows' summary on the wire.
  void write_body(Rope& out, const Schema& schema) const;

 private:
  struct Slice {
    const Rows* rows;
    std::int64_t first;
    std::int64_t end;  // Among the rows of all slices.
  };

  /// Calls visit(rows, first, count) for each slice.
  void for_each(const auto& visit) const {
    std::int64_t start = 0;
    for (const Slice& slice : slices_)
      visit(*slice.rows, slice.first, slice.end - std::exchange(start, slice.end));
  }
  RowSlices column(const Schema& schema, std::size_t index) const;
  Rows copy_plain(const Schema& schema) const;

  std::vector<Slice> slices_;
};

/// Records come without their columns.
Rows empty_rows(const Schema& schema);
/// Adds rows to the store that lack their elements yet. Returns how many bytes those take, which
/// must be no more than `most`.
std::size_t read_extents(Reader& in, RowStore& store, std::int64_t rows, std::size_t most);

/// The summary, and then the body.
void write_rows(Rope& out, const Rows& rows);
/// Reads a body. The rows borrow from the reader's bytes, so they are only good to be copied from.
Rows borrow_rows(Reader& in, const RowsSummary& summary);

}  // namespace rankwise::detail
