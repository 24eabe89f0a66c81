#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "rankwise/statistics/key_sort.hpp"
#include "rankwise/statistics/sorted_run.hpp"

namespace rankwise::detail {

/// An entry of a run.
template <class Item>
struct Counted {
  Item item;
  std::int64_t copies;

  static constexpr std::size_t most_bytes = Item::most_bytes + 9;

  static Counted read(auto& in) { return {Item::read(in), in.count()}; }
  void write(RunWriter& out) const {
    item.write(out);
    out.count(copies);
  }
  // Only a forged state comes near the limit.
  void add_copies(std::int64_t more) {
    copies += std::min(more, std::numeric_limits<std::int64_t>::max() - copies);
  }
};

/// Reads several runs as if they were one. They must outlive it.
template <class Item>
class RunMerger {
 public:
  explicit RunMerger(std::span<const SortedRun> runs)
      : heads_(runs.size()), tree_((2 * runs.size()) + 2, {no_key, 0}) {
    for (std::size_t run = 0; run < runs.size(); ++run) {
      heads_[run].rest = RunReader(*runs[run]);
      advance(run);
    }
  }

  bool done() const { return least().key == no_key; }
  /// Takes the least item that is left, with its copies in all runs.
  Counted<Item> next() {
    const std::uint64_t key = least().key;
    Counted<Item> entry{item(least()), 0};
    do {
      entry.add_copies(heads_[least().index].entry.copies);
      advance(least().index);
    } while (least().key == key && std::is_eq(item(least()) <=> entry.item));
    return entry;
  }

 private:
  struct Head {
    Counted<Item> entry{};
    RunReader rest{};
  };

  const KeyedIndex& least() const { return tree_[1]; }
  const Item& item(const KeyedIndex& run) const { return heads_[run.index].entry.item; }
  bool below(const KeyedIndex& left, const KeyedIndex& right) const {
    if (left.key == right.key) [[unlikely]]
      return left.key != no_key && std::is_lt(item(left) <=> item(right));
    return left.key < right.key;
  }

  void advance(std::size_t run) {
    Head& head = heads_[run];
    KeyedIndex winner{no_key, run};
    if (!head.rest.done()) {
      head.entry = Counted<Item>::read(head.rest);
      winner.key = head.entry.item.key();
    }
    for (std::size_t node = heads_.size() + run; node > 1; node /= 2) {
      tree_[node] = winner;
      const KeyedIndex& rival = tree_[node ^ 1];
      winner.index += (rival.index - winner.index) * (below(rival, winner) ? 1U : 0U);
      winner.key = std::min(winner.key, rival.key);
    }
    tree_[1] = winner;
  }

  std::vector<Head> heads_;
  // A tournament: node n has the lesser of nodes 2n and 2n + 1, and the second half are the heads.
  // Unlike a heap, it needs no branch that depends on the values.
  std::vector<KeyedIndex> tree_;
};

}  // namespace rankwise::detail
