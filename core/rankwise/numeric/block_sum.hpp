// The fast path of sums: a block of floats at a time, in vector registers, and still exact.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "rankwise/numeric/block.hpp"
#include "rankwise/numeric/term.hpp"

namespace rankwise::detail {

/// A few terms that stand for `count` elements: they have the same sum, the sign of a zero
/// included.
struct BlockSum {
  std::array<Term, 4> terms{};
  std::size_t size = 0;
  std::int64_t count = 0;

  std::span<const Term> used() const { return std::span(terms).first(size); }
};

/// How elements are cut: into so many pieces, of magnitudes below 2^top.
struct Cuts {
  int pieces = 1;
  int top = 0;
};

/// `cuts` is a guess, which this improves for the next block.
/// Nothing where the block needs the scalar path: for NaN, infinities, subnormals, and magnitudes
/// that lie very far apart. Float is float or double.
template <class Float>
std::optional<BlockSum> sum_floats(const Block& block, Cuts& cuts);

}  // namespace rankwise::detail
