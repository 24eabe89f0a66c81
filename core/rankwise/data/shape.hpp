#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <optional>
#include <span>
#include <string>

#include "rankwise/base/limits.hpp"

namespace rankwise {

/// The extents or the strides of an array, one number for each dimension. It never allocates.
class Shape {
 public:
  // Only the numbers in use are written or copied, which shows in the time to record a few values.
  /// A shape with no dimensions, which is that of a scalar.
  Shape() {}  // NOLINT(modernize-use-equals-default)
  /// Copies the numbers. Throws limit_exceeded if there are more than limits::dimensions.
  explicit Shape(std::span<const std::int64_t> numbers) {
    if (numbers.size() > limits::dimensions) refuse(numbers.size());
    for (const std::int64_t number : numbers) push_back(number);
  }
  /// Copies a braced list, as in `{batch, tokens}`.
  Shape(std::initializer_list<std::int64_t> numbers)
      : Shape(std::span(numbers.begin(), numbers.size())) {}
  /// Copies the numbers.
  Shape(const Shape& other) noexcept { *this = other; }
  /// Copies the numbers.
  Shape& operator=(const Shape& other) noexcept {
    if (this == &other) return *this;
    for (size_ = 0; size_ < other.size_; ++size_) numbers_[size_] = other[size_];
    return *this;
  }
  ~Shape() = default;

  /// The number of dimensions.
  std::size_t size() const { return size_; }
  /// Whether there are no dimensions.
  bool empty() const { return size_ == 0; }
  /// Iterates over the numbers.
  const std::int64_t* begin() const { return numbers_.data(); }
  /// The end of the numbers.
  const std::int64_t* end() const { return numbers_.data() + size_; }
  /// The number for one dimension. The index is not checked.
  std::int64_t operator[](std::size_t dimension) const { return numbers_[dimension]; }
  /// The number for one dimension, to change it.
  std::int64_t& operator[](std::size_t dimension) { return numbers_[dimension]; }
  /// Adds a last dimension.
  void push_back(std::int64_t number) {
    if (size_ == limits::dimensions) refuse(size_ + 1);
    numbers_[size_++] = number;
  }

  /// Whether the shapes have the same numbers.
  friend bool operator==(const Shape& left, const Shape& right) {
    return std::ranges::equal(left, right);
  }

 private:
  [[noreturn]] static void refuse(std::size_t dimensions);

  std::array<std::int64_t, limits::dimensions> numbers_;
  std::size_t size_ = 0;
};

/// The shape as text, such as "[2, 3]".
std::string to_string(const Shape& shape);
/// Prints the shape, as in "[2, 3]".
std::ostream& operator<<(std::ostream& out, const Shape& shape);

namespace detail {

/// The product of the extents, unless one is negative or they multiply past the limit. Out of
/// line, GCC would stall on the optional that it returns.
[[gnu::always_inline]] inline std::optional<std::int64_t> element_count(
    std::span<const std::int64_t> extents) {
  const auto bit_length = [](std::int64_t number) {
    return std::bit_width(static_cast<std::uint64_t>(number));
  };
  // Zero extents are set aside, so that no stride of an empty array can overflow either.
  std::int64_t product = 1;
  bool empty = false;
  for (const std::int64_t extent : extents) {
    if (extent < 0 || bit_length(extent) + bit_length(product) > 63) return std::nullopt;
    empty = empty || extent == 0;
    product *= std::max<std::int64_t>(extent, 1);
    if (product > limits::elements) return std::nullopt;
  }
  return empty ? 0 : product;
}

Shape row_major_strides(const Shape& shape);

inline bool starts_with(const Shape& shape, const Shape& leading) {
  return leading.size() <= shape.size() &&
         std::equal(leading.begin(), leading.end(), shape.begin());
}

}  // namespace detail
}  // namespace rankwise
