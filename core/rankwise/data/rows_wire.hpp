// Moving rows between lists and between ranks.
#pragma once

#include <span>
#include <string_view>
#include <utility>

#include "rankwise/base/wire.hpp"
#include "rankwise/data/rows.hpp"

namespace rankwise::detail {

/// Rows whose elements stay in the message that brought them.
struct BorrowedRows {
  std::optional<RowType> type;
  std::vector<std::int64_t> extents{};
  std::vector<std::size_t> ends{};
  ByteSpan data{};

  std::int64_t size() const { return std::ssize(ends); }
};

struct RowsAccess {
  /// Each appends one row of another list.
  static void copy_row(Rows& to, const Rows& from, std::int64_t index);
  static void copy_row(Rows& to, const BorrowedRows& from, std::int64_t index);
  /// An empty list that knows its type.
  static Rows empty_of(const std::optional<RowType>& type);
  static Rows with_room_for(const std::optional<RowType>& type,
                            std::span<const BorrowedRows> lists);
  /// A row for each array, with one allocation for all.
  static Rows of_arrays(std::span<const View> arrays);
  /// The ranks' lists, one after another. `what` is as for agree_on_type.
  static Rows join(std::span<const BorrowedRows> by_rank, std::string_view what);

  // These hand memory over, in place of a copy.
  static Rows of_one_text(Bytes text);
  static Bytes take_elements(Rows rows) { return std::move(rows.data_); }
  static BorrowedRows lend(const Rows& rows) {
    return {rows.type_, rows.extents_, rows.ends_, rows.data_};
  }

  static void write(Writer& out, const Rows& rows);
  /// As a list of the chosen rows alone.
  static void write(Writer& out, const Rows& rows, std::span<const std::int64_t> chosen);
  static BorrowedRows borrow(Reader& in);
  static Rows read(Reader& in);
};

/// What one rank holds, without the elements.
struct RowsSummary {
  int rank;
  std::optional<RowType> type{};
  std::int64_t size = 0;

  /// Rows open with their summary on the wire.
  void write(Writer& out) const;
  static RowsSummary read(Reader& in);
};

/// The type of the rows that the ranks hold. Raises an agreed type_conflict if they differ; `what`
/// names them in it.
std::optional<RowType> agree_on_type(std::span<const RowsSummary> held, std::string_view what);

}  // namespace rankwise::detail
