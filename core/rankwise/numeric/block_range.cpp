// Floats are compared as integers, so flush-to-zero has no effect. With the magnitude of a negative
// one inverted, their bits are in numeric order, and NaN lies beyond the infinity of its sign.
#include "rankwise/numeric/block_range.hpp"

#include <algorithm>
#include <limits>

#include "rankwise/numeric/vectors.hpp"

namespace rankwise::detail {
namespace {

template <class Float>
class RangeFinder {
 public:
  static constexpr std::size_t element_size = sizeof(Float);

  explicit RangeFinder(const Block& block) : block_(block) {}

  template <std::size_t Lanes>
  [[gnu::always_inline]] void take(std::size_t first, std::size_t end) {
    using Keys = Vector<Key, Lanes>;
    Keys least = Keys{} + top;
    Keys greatest = ~least;
    Keys masked_counts{};
    for (std::size_t i = first; i < end; i += Lanes) {
      Keys low;
      std::memcpy(&low, block_.elements + (i * element_size), sizeof low);
      low ^= reinterpret_cast<Keys>(low < 0) & top;
      Keys high = low;
      if (block_.mask != nullptr) {
        Keys masked;
        find_masked(masked, block_.mask + i, std::make_index_sequence<Lanes>());
        low = (low & ~masked) | (masked & top);
        high = (high & ~masked) | (masked & ~top);
        masked_counts -= masked;
      }
      least = low < least ? low : least;
      greatest = high > greatest ? high : greatest;
    }
    note<Lanes>(least, greatest, masked_counts);
  }

  std::optional<BlockRange> range() const {
    const BlockRange found{term_of_key(least_), term_of_key(greatest_),
                           static_cast<std::int64_t>(block_.size) - masked_};
    if (found.count > 0 && (found.least.is_nan() || found.greatest.is_nan())) return std::nullopt;
    return found;
  }

 private:
  using Key = std::make_signed_t<BitsOf<Float>>;
  static constexpr Key top = std::numeric_limits<Key>::max();

  static Term term_of_key(Key key) {
    constexpr int fraction_bits = std::numeric_limits<Float>::digits - 1;
    constexpr int exponent_bits = std::numeric_limits<Key>::digits - fraction_bits;
    return term_of_float_bits<exponent_bits, fraction_bits>(
        static_cast<BitsOf<Float>>(key < 0 ? key ^ top : key));
  }

  template <std::size_t Lanes, class Keys>
  [[gnu::always_inline]] void note(const Keys& least, const Keys& greatest, const Keys& masked) {
#pragma GCC unroll 8
    for (std::size_t lane = 0; lane < Lanes; ++lane) {
      least_ = std::min(least_, Key{least[lane]});
      greatest_ = std::max(greatest_, Key{greatest[lane]});
      masked_ += masked[lane];
    }
  }

  Block block_;
  Key least_ = top;
  Key greatest_ = ~top;
  std::int64_t masked_ = 0;
};

}  // namespace

template <class Float>
std::optional<BlockRange> range_of_floats(const Block& block) {
  RangeFinder<Float> finder(block);
  return sweep(finder, block.size) ? finder.range() : std::nullopt;
}

template std::optional<BlockRange> range_of_floats<float>(const Block& block);
template std::optional<BlockRange> range_of_floats<double>(const Block& block);

}  // namespace rankwise::detail
