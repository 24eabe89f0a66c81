// The fast path of min and max.
#pragma once

#include <cstdint>
#include <optional>

#include "rankwise/numeric/block.hpp"
#include "rankwise/numeric/term.hpp"

namespace rankwise::detail {

/// The ends of `count` elements, with -0 below +0. They mean nothing if the count is zero.
struct BlockRange {
  Term least;
  Term greatest;
  std::int64_t count = 0;
};

/// Nothing where the block needs the scalar path, which is for NaN. Float is float or double.
template <class Float>
std::optional<BlockRange> range_of_floats(const Block& block);

}  // namespace rankwise::detail
