#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "rankwise/data/index_iterator.hpp"
#include "rankwise/data/view.hpp"

namespace rankwise {

/// What all the rows of one Rows have in common.
struct RowType {
  enum class Form : std::uint8_t { numbers = 0, text = 1, bytes = 2 };

  Form form = Form::numbers;
  /// Text and bytes are uint8, in one dimension.
  DType dtype = DType::uint8;
  std::size_t dimensions = 1;

  friend bool operator==(const RowType&, const RowType&) = default;
};

/// "text", "float32 scalars", "2-d int64 arrays".
std::string to_string(const RowType& type);

namespace detail {

struct RowsAccess;

template <class T>
concept RowValue = std::convertible_to<T, View> || std::convertible_to<T, std::string_view> ||
                   std::convertible_to<T, std::span<const std::byte>>;

template <class R>
concept RowRange =
    !RowValue<R> && std::ranges::input_range<R> && RowValue<std::ranges::range_reference_t<R>>;

}  // namespace detail

/// A ragged list, which owns its contents. Its rows are arrays of one dtype and one number of
/// dimensions but any extents, or else they are all text, or all bytes. Text is carried as it is:
/// a generation that was cut inside a character is ordinary input.
class Rows {
 public:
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

  /// Each adds one row, or raises type_conflict if it is not of the same type as the others.
  void push_back(const View& array);
  void push_back(std::string_view text);
  void push_back(std::span<const std::byte> bytes);

  std::int64_t size() const { return std::ssize(ends_); }
  bool empty() const { return ends_.empty(); }
  /// Rows that are empty may not know their type, and conflict with none.
  const std::optional<RowType>& type() const { return type_; }

  /// These borrow from the Rows, until it changes.
  View operator[](std::int64_t index) const&;
  std::string_view text(std::int64_t index) const&;
  std::span<const std::byte> bytes(std::int64_t index) const&;
  /// A temporary gives copies instead.
  View operator[](std::int64_t index) const&&;
  std::string text(std::int64_t index) const&& { return std::string(text(index)); }
  std::vector<std::byte> bytes(std::int64_t index) const&&;

  /// Over the rows as views.
  detail::IndexIterator<Rows, View> begin() const { return {this, 0}; }
  detail::IndexIterator<Rows, View> end() const { return {this, size()}; }

  /// Equal types, shapes and bits.
  friend bool operator==(const Rows& left, const Rows& right);

 private:
  friend detail::RowsAccess;

  void split(const View& array);
  void require_type(const RowType& type) const;
  void append(const RowType& type, const View& row);
  void append_bytes(const RowType& type, std::span<const std::int64_t> extents,
                    std::span<const std::byte> bytes);
  void close_row(const RowType& type, std::span<const std::int64_t> extents);
  std::span<const std::int64_t> extents(std::int64_t index) const;

  std::optional<RowType> type_;
  std::vector<std::int64_t> extents_;  // Those of each row in turn.
  std::vector<std::size_t> ends_;      // Where each row ends in data_.
  std::vector<std::byte> data_;
};

}  // namespace rankwise
