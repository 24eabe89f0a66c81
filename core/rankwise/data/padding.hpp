// Between ragged rows and dense arrays. Rows travel ragged; padding exists only where it is asked
// for.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "rankwise/data/rows.hpp"
#include "rankwise/data/view.hpp"

namespace rankwise {

/// The end of each row that gets the padding: `right` or `left`.
enum class Side : std::uint8_t { right, left };

/// The options of pad().
struct PadOptions {
  /// The end of each row that gets the padding.
  Side side = Side::right;
  /// The padding value: a scalar that the rows' dtype can hold.
  View fill = 0;
  /// Pads to this length instead of the longest row's. A longer row is an error, and is never cut.
  std::optional<std::int64_t> length{};
  /// Round the padded length up to a multiple of this.
  std::int64_t multiple = 1;
  /// How many leading dimensions of a row are padded. Rows must agree in the others.
  std::size_t dimensions = 1;
};

/// The result of pad(). Each view owns its memory, which is contiguous.
struct Padded {
  /// The padded rows, in their own dtype, shaped [rows, padded dimensions..., other dimensions...].
  View values;
  /// True where a value is real. It is bool, shaped [rows, padded dimensions...].
  View mask;
  /// Each row's length. It is int64, shaped [rows], or [rows, dimensions] if several were padded.
  View lengths;
  /// The end of each row that got the padding.
  Side side;
};

/// Pads rows of different lengths into one dense array. Text and bytes are padded as uint8.
Padded pad(const Rows& rows, const PadOptions& options = {});

/// Stacks rows of one shape into an array [rows, ...] that owns its memory.
View stack(const Rows& rows);

/// The options of unpad(). Give either `lengths` or `mask`.
struct UnpadOptions {
  /// Each row's length, shaped like Padded::lengths.
  std::optional<View> lengths{};
  /// The end of each row that has the padding.
  Side side = Side::right;
  /// Shaped [rows, length]. Each row keeps the positions where the mask is not zero, even if they
  /// are not adjacent.
  std::optional<View> mask{};
};

/// Removes the padding from a dense array of your own, and returns its rows.
Rows unpad(const View& values, const UnpadOptions& options);
/// The inverse of pad, for rows of numbers.
Rows unpad(const Padded& padded);

}  // namespace rankwise
