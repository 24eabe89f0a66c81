#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "rankwise/base/wire.hpp"
#include "rankwise/data/rows.hpp"

namespace rankwise::detail {

/// What a Rows holds.
struct RowStore {
  /// An array whose elements a device has yet to deliver, and the place that is kept for them.
  struct Arrival {
    std::size_t offset;
    View array;
  };

  std::optional<RowType> type{};
  bool tensors = false;
  /// As in Schema.
  std::optional<RowType> arrays{};
  std::vector<Rows::Column> columns{};
  std::vector<std::int64_t> extents{};  // Those of each row in turn.
  std::vector<std::size_t> ends{};      // Where each row's bytes end.
  /// In place of `owned`, for rows that stay in the message that brought them. Those are only ever
  /// copied from, and never reach a user.
  std::optional<ByteSpan> borrowed{};
  // Reading the elements is what fills in the arrivals.
  mutable Writer owned{};
  mutable std::vector<Arrival> arrivals{};

  static const RowStore& of(const Rows& rows);
  /// Gives the rows a store of their own first, if they share one.
  static RowStore& to_change(Rows& rows);

  std::int64_t size() const;
  RowType::Form form() const { return type.value_or(RowType{}).form; }
  /// Of `count` rows from `first` on. This waits for what has not arrived.
  ByteSpan bytes_of(std::int64_t first, std::int64_t count = 1) const;
  std::span<const std::int64_t> extents_of(std::int64_t first, std::int64_t count = 1) const;
  /// Null if there is none. `likely` is the place to look first.
  const Rows* find_column(std::string_view name, Rows::Column::Key key, std::size_t likely) const;

  /// Adds to the row that is being written, without waiting for a device.
  void write_elements(const View& array);
  void end_row(std::span<const std::int64_t> its_extents);
  /// Adds rows of the same type.
  void append(const RowStore& from, std::int64_t first, std::int64_t count);

  // These two cover the columns as well.
  std::vector<const View*> arriving() const;
  void await_arrivals() const;
};

[[noreturn]] void raise_type_conflict(std::int64_t row, const RowType& type, const RowType& before);

/// Decimal digits as an integer is printed: no plus sign, no leading zero and no -0.
bool is_integer_text(std::string_view text);

/// What is wrong with the names of a record's columns, or an empty string.
std::string problem_with_names(std::vector<std::pair<Rows::Column::Key, std::string_view>> names);

}  // namespace rankwise::detail
