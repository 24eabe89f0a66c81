#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "rankwise/data/index_iterator.hpp"
#include "rankwise/data/object.hpp"
#include "rankwise/data/view.hpp"

namespace rankwise {

/// What all the rows of one Rows have in common.
struct RowType {
  /// Whether the rows are `numbers`, `text`, `bytes`, `objects` or `records`.
  enum class Form : std::uint8_t { numbers = 0, text = 1, bytes = 2, objects = 3, records = 4 };

  /// The kind of the rows.
  Form form = Form::numbers;
  /// The type of the elements. It is uint8 for rows that are not numbers.
  DType dtype = DType::uint8;
  /// The number of dimensions of each row. It is 1 for rows that are not numbers.
  std::size_t dimensions = 1;

  /// Whether all three members are equal.
  friend bool operator==(const RowType&, const RowType&) = default;
};

/// Describes the type, as in "text", "float32 scalars" or "2-d int64 arrays".
std::string to_string(const RowType& type);

namespace detail {

struct RowStore;

template <class T>
concept RowValue = std::convertible_to<T, View> || std::convertible_to<T, std::string_view> ||
                   std::convertible_to<T, std::span<const std::byte>>;

template <class R>
concept RowRange =
    !RowValue<R> && std::ranges::input_range<R> && RowValue<std::ranges::range_reference_t<R>>;

}  // namespace detail

/// A list of rows that may differ in length, such as generated token sequences. It owns its
/// contents. The rows are arrays of one dtype and one number of dimensions, or they are all text,
/// all bytes, all objects or all records. Text is not validated, so a generation that was cut
/// inside a character is accepted.
///
/// Copying a Rows takes constant time. Rows made from device arrays wait for the device when they
/// are first read. Make that first read from one thread only.
class Rows {
 public:
  struct Column;

  /// An empty list.
  Rows() = default;
  /// Makes a row from each entry of an array's first dimension. A scalar or a string is one row.
  template <detail::RowValue T>
  Rows(const T& value) {
    if constexpr (std::convertible_to<const T&, View>) {
      split(value);
    } else {
      push_back(value);
    }
  }
  /// Makes a row from each item of a range of arrays, strings or spans of std::byte.
  template <class R>
    requires(!std::same_as<R, Rows>) && detail::RowRange<const R&>
  Rows(const R& items) {
    if constexpr (std::same_as<R, std::vector<View>>) reserve_for(items);
    for (const auto& item : items) push_back(item);
  }
  /// Makes a row from each item of a braced list, as in `{"yes", "no"}`.
  template <detail::RowValue T>
  Rows(std::initializer_list<T> items) {
    for (const T& item : items) push_back(item);
  }
  /// Makes a row from each inner list, as in `{{1, 2}, {3}}`.
  template <detail::Element T>
  Rows(std::initializer_list<std::initializer_list<T>> items) {
    for (const auto& item : items) push_back(View(item));
  }

  /// Rows of several named columns, which must be equally long:
  /// `Rows::records({{"tokens", tokens}, {"text", texts}})`.
  static Rows records(std::vector<Column> columns);

  /// Adds an array as one row. Throws type_conflict if the other rows have another type.
  void push_back(const View& array);
  /// Adds a string as one row. Throws type_conflict if the other rows are not text.
  void push_back(std::string_view text);
  /// Adds bytes as one row. Throws type_conflict if the other rows are not bytes.
  void push_back(std::span<const std::byte> bytes);
  /// Adds an Object as one row. Objects may differ in kind, but those that are arrays must share
  /// one type, except for scalars that are not tensors.
  void push_object(const Object& object);

  /// The number of rows.
  std::int64_t size() const;
  /// Whether there are no rows.
  bool empty() const { return size() == 0; }
  /// The rows' type. An empty list may have none, and then conflicts with no other list.
  const std::optional<RowType>& type() const;

  /// One row as an array. The view is valid until the Rows changes. Throws invalid_dtype for
  /// objects and records.
  View operator[](std::int64_t index) const&;
  /// One row as text, which is valid until the Rows changes.
  std::string_view text(std::int64_t index) const&;
  /// One row as bytes, which are valid until the Rows changes.
  std::span<const std::byte> bytes(std::int64_t index) const&;
  /// One row of a temporary Rows, as an array that owns its elements.
  View operator[](std::int64_t index) const&&;
  /// A copy of one row of a temporary Rows, as text.
  std::string text(std::int64_t index) const&& { return std::string(text(index)); }
  /// A copy of one row of a temporary Rows, as bytes.
  std::vector<std::byte> bytes(std::int64_t index) const&&;
  /// The elements of all rows, joined in one dimension. The view keeps them alive.
  View elements() const;
  /// One row of any type, as an Object. A record becomes a dict or a tuple, depending on its keys.
  Object object(std::int64_t index) const;

  /// The columns of records, in order. Other rows have none.
  std::vector<Column> columns() const;
  /// The column with this name. Throws unknown_name if there is none.
  const Rows& column(std::string_view name) const&;
  /// A copy of the column with this name, from a temporary Rows.
  Rows column(std::string_view name) const&& { return column(name); }

  /// Whether Python returns these arrays as tensors rather than NumPy arrays. Merged rows are
  /// tensors if those of any rank were.
  bool are_tensors() const;
  /// Makes are_tensors() true.
  void mark_as_tensors();

  /// Iterates over the rows as views: `for (const View row : rows)`.
  detail::IndexIterator<Rows, View> begin() const { return {this, 0}; }
  /// The end of the rows.
  detail::IndexIterator<Rows, View> end() const { return {this, size()}; }

  /// Whether the rows have equal types, shapes and bits.
  friend bool operator==(const Rows& left, const Rows& right);

 private:
  friend detail::RowStore;

  void split(const View& array);
  void reserve_for(std::span<const View> arrays);

  std::shared_ptr<detail::RowStore> store_;  // Copies share it until one of them changes.
};

/// One named column of records. See Rows::records.
struct Rows::Column {
  /// What the column's name stands for in Python. Only `text` and `integer` may be mixed in one
  /// record. The numbers are part of the wire format.
  enum class Key : std::uint8_t {
    /// A string key of a dict.
    text = 0,
    /// An integer key of a dict, in decimal digits.
    integer = 1,
    /// An index of a tuple. Then all columns have positions, "0", "1" and so on, in order.
    position = 2,
    /// The name of an item of a named tuple. It matches the position that the column is in.
    named_position = 3,
    /// A text key that Python also reads as an attribute. It matches that text.
    attribute = 4,
  };

  /// The column's name.
  std::string name;
  /// The column's entries, one for each record.
  Rows rows;
  /// What the name stands for. C++ programs can keep the default.
  Key key = Key::text;
};

}  // namespace rankwise
