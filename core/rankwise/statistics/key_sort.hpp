// Ordering by integer keys, which are far quicker to compare than terms.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "rankwise/numeric/term.hpp"

namespace rankwise::detail {

/// Above the key of every item.
inline constexpr std::uint64_t no_key = ~std::uint64_t{0};

/// Never contradicts sort_order(), but ties -0 with 0, and terms whose first 52 bits agree.
inline std::uint64_t sort_key(const Term& term) {
  constexpr std::uint64_t zero = std::uint64_t{1} << 63;
  if (term.is_zero()) return zero;
  std::uint64_t magnitude = std::uint64_t{term.is_nan() ? 0xFFFU : 0xFFEU} << 51;
  if (term.is_finite()) {
    const int zeros = std::countl_zero(term.significand);
    const int biased_exponent = term.exponent - zeros + 2048;
    magnitude =
        (static_cast<std::uint64_t>(biased_exponent) << 51) + (term.significand << zeros >> 12);
  }
  // Signs are often random, and a branch on them would be mispredicted.
  const std::uint64_t sign = term.negative ? ~std::uint64_t{0} : 0;
  return zero + ((magnitude ^ sign) - sign);
}

/// Stands for the item at an index.
struct KeyedIndex {
  std::uint64_t key;
  std::size_t index;
};

using IndexOrder = std::function<bool(std::size_t, std::size_t)>;

/// Sorts as is_below(index, index) would, but asks it only where keys tie.
void sort_by_key(std::vector<KeyedIndex>& items, const IndexOrder& is_below);

}  // namespace rankwise::detail
