// The fast path of weighted means and of spreads. The product of two floats fits a double exactly,
// and is never subnormal there, so a block of products is summed like any other.
#pragma once

#include <array>
#include <optional>

#include "rankwise/numeric/block_sum.hpp"

namespace rankwise::detail {

struct WeightedBlockSum {
  BlockSum products;
  BlockSum weights;
};

/// As sum_floats, for floats with a float weight each. A weight of zero masks its element, and one
/// that is negative needs the scalar path.
std::optional<WeightedBlockSum> sum_weighted_floats(const Block& block, const std::byte* weights,
                                                    std::array<Cuts, 2>& cuts);

/// As sum_floats, for the products of floats with others. Its count and the sign of a zero mean
/// nothing. It may take a subnormal among the others for zero, so their squares must have a sum.
std::optional<BlockSum> sum_multiplied_floats(const Block& block, const std::byte* others,
                                              Cuts& cuts);
inline std::optional<BlockSum> sum_squared_floats(const Block& block, Cuts& cuts) {
  return sum_multiplied_floats(block, block.elements, cuts);
}

}  // namespace rankwise::detail
