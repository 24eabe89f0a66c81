// The fast path of top-k accuracy.
#pragma once

#include <cstdint>
#include <optional>

#include "rankwise/numeric/block.hpp"

namespace rankwise::detail {

/// How many floats lie above `pivot`, or with `ties` not below it, where -0 ties with 0. The block
/// has no mask. Key is the signed integer of their size, and `infinity` has that float's bits.
/// Nothing where the block needs the scalar path, which is for NaN.
template <class Key>
std::optional<std::int64_t> count_above(const Block& block, Key pivot, bool ties, Key infinity);

}  // namespace rankwise::detail
