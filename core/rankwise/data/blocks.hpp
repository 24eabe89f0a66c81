// Reading views as contiguous blocks, and taking those of any dtype to the vector kernels.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "rankwise/data/elements.hpp"
#include "rankwise/numeric/block_products.hpp"
#include "rankwise/numeric/block_range.hpp"
#include "rankwise/numeric/block_sum.hpp"

namespace rankwise::detail {

struct TypedBlock : Block {
  DType dtype;
};

/// Gives a view's elements in row-major order. What is contiguous already is not copied.
class BlockReader {
 public:
  /// `shape` is as for Cursor. For an operand that was not given, all elements are null too.
  BlockReader(const View* view, const Shape& shape) {
    if (view == nullptr) return;
    dtype_ = view->dtype();
    element_size_ = size_of(dtype_);
    if (is_one_run(*view, shape)) {
      run_ = view->data();
    } else {
      cursor_.emplace(*view, shape);
    }
  }

  /// Each gives the next `size` elements, up to `largest_block`, until it is called again.
  TypedBlock next(std::size_t size, const std::uint8_t* mask = nullptr) {
    return {{read(size), size, mask}, dtype_};
  }
  /// As a byte each, which is zero where the element is.
  const std::uint8_t* next_as_mask(std::size_t size) {
    const std::byte* const elements = read(size);
    return elements != nullptr ? as_mask(elements, size) : nullptr;
  }

 private:
  // The usual input, which is read in less time than a cursor takes to set up.
  static bool is_one_run(const View& view, const Shape& shape) {
    return shape.size() == 1 && view.shape().size() == 1 && view.strides()[0] == 1;
  }
  const std::byte* read(std::size_t size) {
    if (run_ != nullptr) return std::exchange(run_, run_ + (size * element_size_));
    return cursor_ ? gather(*cursor_, size) : nullptr;
  }
  const std::byte* gather(Cursor& cursor, std::size_t size);
  const std::uint8_t* as_mask(const std::byte* elements, std::size_t size);

  const std::byte* run_ = nullptr;
  std::optional<Cursor> cursor_;
  DType dtype_ = DType::boolean;
  std::size_t element_size_ = 0;
  std::array<std::byte, 8 * largest_block> gathered_;
  std::array<std::uint8_t, largest_block> flags_;
};

// These give nothing where the block needs the scalar path, as any with NaN does.

std::optional<BlockSum> sum_block(const TypedBlock& block, Cuts& cuts);
std::optional<BlockRange> range_of_block(const TypedBlock& block);
/// Products need it too where a factor has more digits than float32 holds.
std::optional<BlockSum> sum_squared_block(const TypedBlock& block, Cuts& cuts);
/// The squares of `others` must have a sum.
std::optional<BlockSum> sum_multiplied_block(const TypedBlock& block, const TypedBlock& others,
                                             Cuts& cuts);
std::optional<WeightedBlockSum> sum_weighted_block(const TypedBlock& block,
                                                   const TypedBlock& weights,
                                                   std::array<Cuts, 2>& cuts);

/// Whether int64 holds every element of that dtype.
inline bool fits_int64(DType dtype) { return dtype < DType::uint64; }
/// The dtype must not be floating. A uint64 wraps around.
void widen_to_integers(const TypedBlock& block, std::int64_t* integers);
/// NaN may stand for any element, and does for all that a double would change.
void widen_to_doubles(const TypedBlock& block, double* doubles);

}  // namespace rankwise::detail
