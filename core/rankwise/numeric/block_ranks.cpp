// Floats are compared as integers, each as its magnitude with its sign, so flush-to-zero has no
// effect and one kernel serves all formats.
#include "rankwise/numeric/block_ranks.hpp"

#include <limits>

#include "rankwise/numeric/vectors.hpp"

namespace rankwise::detail {
namespace {

template <class Key>
struct AboveCounter {
  static constexpr std::size_t element_size = sizeof(Key);
  static constexpr Key magnitude_bits = std::numeric_limits<Key>::max();

  const std::byte* elements;
  Key floor;
  Key infinity;
  std::int64_t above = 0;
  bool has_nan = false;

  template <std::size_t Lanes>
  [[gnu::always_inline]] void take(std::size_t first, std::size_t end) {
    using Keys = Vector<Key, Lanes>;
    Keys counts{};
    Keys nans{};
    for (std::size_t i = first; i < end; i += Lanes) {
      Keys bits;
      std::memcpy(&bits, elements + (i * element_size), sizeof bits);
      const Keys magnitude = bits & magnitude_bits;
      const auto sign = reinterpret_cast<Keys>(bits < 0);
      nans |= reinterpret_cast<Keys>(magnitude > infinity);
      counts -= reinterpret_cast<Keys>((magnitude ^ sign) - sign > floor);
    }
    for (std::size_t lane = 0; lane < Lanes; ++lane) {
      above += counts[lane];
      has_nan = has_nan || nans[lane] != 0;
    }
  }
};

}  // namespace

template <class Key>
std::optional<std::int64_t> count_above(const Block& block, Key pivot, bool ties, Key infinity) {
  const auto magnitude = pivot & AboveCounter<Key>::magnitude_bits;
  const auto floor = static_cast<Key>((pivot < 0 ? -magnitude : magnitude) - (ties ? 1 : 0));
  AboveCounter<Key> counter{block.elements, floor, infinity};
  if (!sweep(counter, block.size) || counter.has_nan) return std::nullopt;
  return counter.above;
}

template std::optional<std::int64_t> count_above(const Block&, std::int16_t, bool, std::int16_t);
template std::optional<std::int64_t> count_above(const Block&, std::int32_t, bool, std::int32_t);
template std::optional<std::int64_t> count_above(const Block&, std::int64_t, bool, std::int64_t);

}  // namespace rankwise::detail
