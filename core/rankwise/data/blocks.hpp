// Reading views as contiguous blocks, and summing those.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "rankwise/data/elements.hpp"
#include "rankwise/numeric/block_sum.hpp"

namespace rankwise::detail {

/// Gives a view's elements in row-major order. What is contiguous already is not copied.
class BlockReader {
 public:
  /// `shape` is as for Cursor. For an operand that was not given, all blocks are null too.
  BlockReader(const View* view, const Shape& shape) {
    if (view == nullptr) return;
    cursor_.emplace(*view, shape);
    dtype_ = view->dtype();
  }

  DType dtype() const { return dtype_; }
  /// Each gives the next `size` elements, up to `largest_block`, until it is called again.
  const std::byte* next(std::size_t size) { return cursor_ ? read(*cursor_, size) : nullptr; }
  /// As a byte each, which is zero where the element is.
  const std::uint8_t* next_as_mask(std::size_t size) {
    return cursor_ ? as_mask(read(*cursor_, size), size) : nullptr;
  }

 private:
  const std::byte* read(Cursor& cursor, std::size_t size);
  const std::uint8_t* as_mask(const std::byte* elements, std::size_t size);

  std::optional<Cursor> cursor_;
  DType dtype_ = DType::boolean;
  std::array<std::byte, 8 * largest_block> gathered_;
  std::array<std::uint8_t, largest_block> flags_;
};

/// Nothing where the block needs the scalar path.
std::optional<BlockSum> sum_block(DType dtype, const Block& block, Cuts& cuts);
/// That is also where a value or a weight has more digits than float32 holds.
std::optional<WeightedBlockSum> sum_weighted_block(DType dtype, const Block& block,
                                                   DType weight_dtype, const std::byte* weights,
                                                   std::array<Cuts, 2>& cuts);

}  // namespace rankwise::detail
