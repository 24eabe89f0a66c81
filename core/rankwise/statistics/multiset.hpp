#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <span>
#include <vector>

#include "rankwise/base/wire.hpp"

namespace rankwise::detail {

/// The state of a statistic that needs every value. Equal items are kept once, with a count, so
/// lengths and other values with many ties take little room.
///
/// An Item has <=>, and write(Writer&).
template <class Item>
class Multiset {
 public:
  struct Entry {
    Item item;
    std::int64_t copies;
  };

  void add(const Item& item, std::int64_t copies = 1) {
    entries_.push_back({item, copies});
    if (entries_.size() >= (2 * sorted_) + 1024) sort();
  }
  void clear() {
    entries_.clear();
    sorted_ = 0;
  }

  std::span<const Entry> ascending() const {
    sort();
    return entries_;
  }

  void write(Writer& out) const {
    for (const Entry& entry : ascending()) {
      entry.item.write(out);
      out.count(entry.copies);
    }
  }
  void merge(const Multiset& other) {
    for (const Entry& entry : other.entries_) add(entry.item, entry.copies);
  }
  /// Adds the `count` items that write() wrote, each of which read_item(in) reads.
  void merge(Reader& in, std::int64_t count, const auto& read_item) {
    while (count > 0) {
      const Item item = read_item(in);
      const std::int64_t copies = in.count(count);
      in.require(copies > 0, "a value occurs no times");
      add(item, copies);
      count -= copies;
    }
  }

 private:
  void sort() const {
    if (sorted_ == entries_.size()) return;
    const auto below = [](const Entry& left, const Entry& right) {
      return std::is_lt(left.item <=> right.item);
    };
    const auto fresh = entries_.begin() + static_cast<std::ptrdiff_t>(sorted_);
    std::sort(fresh, entries_.end(), below);
    std::inplace_merge(entries_.begin(), fresh, entries_.end(), below);

    sorted_ = 1;
    for (const Entry& entry : std::span(entries_).subspan(1)) {
      if (below(entries_[sorted_ - 1], entry)) {
        entries_[sorted_++] = entry;
      } else {
        entries_[sorted_ - 1].copies += entry.copies;
      }
    }
    entries_.resize(sorted_);
  }

  mutable std::vector<Entry> entries_;
  mutable std::size_t sorted_ = 0;  // So many at the front ascend, and differ.
};

}  // namespace rankwise::detail
