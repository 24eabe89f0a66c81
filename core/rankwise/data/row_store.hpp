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

  /// Adds to the row that is being written, without waiting for a device.
  void write_elements(const View& array);
  void end_row(std::span<const std::int64_t> its_extents);
  /// Adds rows of the same type.
  void append(const RowStore& from, std::int64_t first, std::int64_t count);

  // These two cover the columns as well.
  std::vector<const View*> arriving() const;
  void await_arrivals() const;
};

/// Whether columns with this key make a tuple.
constexpr bool is_placed(Rows::Column::Key key) {
  return key == Rows::Column::Key::position || key == Rows::Column::Key::named_position;
}

/// Whether Python reads a column with this key as an attribute.
constexpr bool is_named(Rows::Column::Key key) {
  return key == Rows::Column::Key::named_position || key == Rows::Column::Key::attribute;
}

/// The column that matches `wanted`, which is at `place` among its own. Null if there is none.
template <class Column>
const Column* find_column(const std::vector<Column>& columns, const auto& wanted,
                          std::size_t place) {
  using Key = Rows::Column::Key;
  if (columns.empty() || is_placed(columns.front().key) != is_placed(wanted.key)) return nullptr;
  if (is_placed(wanted.key)) {
    if (place >= columns.size()) return nullptr;
    const Column& column = columns[place];
    return column.key != wanted.key || column.name == wanted.name ? &column : nullptr;
  }
  // Columns mostly come in the same order, so the search starts at the same place.
  for (std::size_t tried = 0; tried < columns.size(); ++tried) {
    const Column& column = columns[(place + tried) % columns.size()];
    if ((column.key == Key::integer) == (wanted.key == Key::integer) && column.name == wanted.name)
      return &column;
  }
  return nullptr;
}

[[noreturn]] void raise_type_conflict(std::int64_t row, const RowType& type, const RowType& before);

/// Decimal digits as an integer is printed: no plus sign, no leading zero and no -0.
bool is_integer_text(std::string_view text);

/// What is wrong with the names of a record's columns, or an empty string.
std::string problem_with_names(std::vector<std::pair<Rows::Column::Key, std::string_view>> names);

}  // namespace rankwise::detail
