// The fast path of sums: a block of floats at a time, in vector registers, and still exact.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <vector>

#include "rankwise/numeric/term.hpp"

namespace rankwise::detail {

inline constexpr std::size_t largest_block = 1024;

/// A few terms that stand for `count` elements: they have the same sum, the sign of a zero
/// included.
struct BlockSum {
  std::array<Term, 4> terms{};
  std::size_t size = 0;
  std::int64_t count = 0;

  std::span<const Term> used() const { return std::span(terms).first(size); }
};

/// Up to `largest_block` contiguous elements, which need not be aligned.
struct Block {
  const std::byte* elements;
  std::size_t size;
  /// A byte for each element, which is zero where that is masked. Null keeps all.
  const std::uint8_t* mask;
};

template <class T>
T element_at(const std::byte* elements, std::size_t index) {
  T element;
  std::memcpy(&element, elements + (index * sizeof element), sizeof element);
  return element;
}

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

struct WeightedBlockSum {
  BlockSum products;
  BlockSum weights;
};

/// The same for floats with a float weight each. A weight of zero masks its element, and one that
/// is negative needs the scalar path.
std::optional<WeightedBlockSum> sum_weighted_floats(const Block& block, const std::byte* weights,
                                                    std::array<Cuts, 2>& cuts);

enum class SumPath : std::uint8_t { scalar, portable, avx2 };

/// Those that this machine can run. The last is the one in use, unless a test chooses another.
std::vector<SumPath> sum_paths();
void choose_sum_path(SumPath path);
SumPath sum_path();

}  // namespace rankwise::detail
