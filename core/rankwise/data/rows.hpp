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
  enum class Form : std::uint8_t { numbers = 0, text = 1, bytes = 2, objects = 3, records = 4 };

  Form form = Form::numbers;
  /// Rows that are not numbers have uint8 here, and one dimension.
  DType dtype = DType::uint8;
  std::size_t dimensions = 1;

  friend bool operator==(const RowType&, const RowType&) = default;
};

/// "text", "float32 scalars", "2-d int64 arrays".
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

/// A ragged list, which owns its contents. Its rows are arrays of one dtype and one number of
/// dimensions but any extents; or they are all text, all bytes, all objects or all records. Text is
/// carried as it is: a generation that was cut inside a character is ordinary input.
///
/// Copying a Rows takes constant time. Rows made from device arrays wait for the device when they
/// are first read, which must be from one thread.
class Rows {
 public:
  struct Column;

  Rows() = default;
  /// An array gives a row for each entry of its first dimension. A scalar or a string is one row.
  template <detail::RowValue T>
  Rows(const T& value) {
    if constexpr (std::convertible_to<const T&, View>) {
      split(value);
    } else {
      push_back(value);
    }
  }
  /// A row for each item: arrays, strings or spans of std::byte.
  template <class R>
    requires(!std::same_as<R, Rows>) && detail::RowRange<const R&>
  Rows(const R& items) {
    if constexpr (std::same_as<R, std::vector<View>>) reserve_for(items);
    for (const auto& item : items) push_back(item);
  }
  template <detail::RowValue T>
  Rows(std::initializer_list<T> items) {
    for (const T& item : items) push_back(item);
  }
  template <detail::Element T>
  Rows(std::initializer_list<std::initializer_list<T>> items) {
    for (const auto& item : items) push_back(View(item));
  }

  /// Rows of several named columns, which must be equally long:
  /// `Rows::records({{"tokens", tokens}, {"text", texts}})`.
  static Rows records(std::vector<Column> columns);

  /// Each adds one row, or raises type_conflict if it is not of the same type as the others.
  void push_back(const View& array);
  void push_back(std::string_view text);
  void push_back(std::span<const std::byte> bytes);
  /// Objects may differ in kind. Those that are arrays must still share one type, except for
  /// scalars that are no tensors.
  void push_object(const Object& object);

  std::int64_t size() const;
  bool empty() const { return size() == 0; }
  /// Rows that are empty may not know their type, and conflict with none.
  const std::optional<RowType>& type() const;

  /// These borrow from the Rows, until it changes. Objects and records raise invalid_dtype.
  View operator[](std::int64_t index) const&;
  std::string_view text(std::int64_t index) const&;
  std::span<const std::byte> bytes(std::int64_t index) const&;
  /// A temporary gives copies instead.
  View operator[](std::int64_t index) const&&;
  std::string text(std::int64_t index) const&& { return std::string(text(index)); }
  std::vector<std::byte> bytes(std::int64_t index) const&&;
  /// The elements of all rows, one after another in one dimension. It keeps them alive.
  View elements() const;
  /// A row of any type. A record becomes the kind of dict or tuple that its keys call for.
  Object object(std::int64_t index) const;

  /// The columns of records, in order. Other rows have none.
  std::vector<Column> columns() const;
  /// Raises unknown_name if there is no such column.
  const Rows& column(std::string_view name) const&;
  Rows column(std::string_view name) const&& { return column(name); }

  /// Whether Python gives these arrays back as tensors, and not as NumPy arrays. Rows that are put
  /// together are tensors if any of them were.
  bool are_tensors() const;
  void mark_as_tensors();

  /// Over the rows as views.
  detail::IndexIterator<Rows, View> begin() const { return {this, 0}; }
  detail::IndexIterator<Rows, View> end() const { return {this, size()}; }

  /// Equal types, shapes and bits.
  friend bool operator==(const Rows& left, const Rows& right);

 private:
  friend detail::RowStore;

  void split(const View& array);
  void reserve_for(std::span<const View> arrays);

  std::shared_ptr<detail::RowStore> store_;  // Copies share it until one of them changes.
};

struct Rows::Column {
  /// What the name stands for. Only text and integers mix in one record. The numbers are part of
  /// the wire format.
  enum class Key : std::uint8_t {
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

  std::string name;
  Rows rows;
  Key key = Key::text;
};

}  // namespace rankwise
