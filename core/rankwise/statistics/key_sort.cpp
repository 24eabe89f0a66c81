#include "rankwise/statistics/key_sort.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace rankwise::detail {

#ifdef __EMSCRIPTEN__

// The page needs the least code, and sorts little.
void sort_by_key(std::vector<KeyedIndex>& items, const IndexOrder& is_below) {
  const auto below = [&](const KeyedIndex& left, const KeyedIndex& right) {
    return is_below(left.index, right.index);
  };
  std::partial_sort(items.begin(), items.end(), items.end(), below);
}

#else

namespace {

// A byte at a time, over the bits in which keys differ. A float32 leaves the low 28 alone.
void radix_sort(std::vector<KeyedIndex>& items) {
  std::uint64_t differing = 0;
  for (const KeyedIndex& item : items) differing |= item.key ^ items.front().key;
  std::vector<KeyedIndex> sorted(items.size());
  while (differing != 0) {
    const int shift = std::countr_zero(differing);
    differing &= ~(std::uint64_t{0xFF} << shift);
    std::array<std::uint32_t, 256> places{};
    for (const KeyedIndex& item : items) ++places[(item.key >> shift) & 0xFFU];
    std::uint32_t next = 0;
    for (std::uint32_t& place : places) next += std::exchange(place, next);
    for (const KeyedIndex& item : items) sorted[places[(item.key >> shift) & 0xFFU]++] = item;
    items.swap(sorted);
  }
}

}  // namespace

void sort_by_key(std::vector<KeyedIndex>& items, const IndexOrder& is_below) {
  const auto sort = [&](auto first, auto last) {
    const auto below = [&](const KeyedIndex& left, const KeyedIndex& right) {
      return left.key != right.key ? left.key < right.key : is_below(left.index, right.index);
    };
    if (!std::is_sorted(first, last, below)) std::sort(first, last, below);
  };
  constexpr std::size_t fewest_for_radix_sort = 128;
  if (items.size() < fewest_for_radix_sort) {
    sort(items.begin(), items.end());
    return;
  }
  radix_sort(items);
  for (auto first = items.begin(), last = first; first != items.end(); first = last) {
    while (last != items.end() && last->key == first->key) ++last;
    if (last - first > 1) sort(first, last);
  }
}

#endif

}  // namespace rankwise::detail
