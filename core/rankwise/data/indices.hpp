#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "rankwise/data/index_iterator.hpp"

namespace rankwise {

namespace detail {
class RowSet;
}

/// A list of ids or parts, none negative. Evenly spaced runs are stored as such, so the ids of a
/// whole dataset take constant memory.
class Indices {
 public:
  using Iterator = detail::IndexIterator<Indices, std::int64_t>;

  std::int64_t size() const { return empty() ? 0 : end_; }
  bool empty() const { return runs_.empty(); }
  std::int64_t operator[](std::int64_t index) const;
  Iterator begin() const { return {this, 0}; }
  Iterator end() const { return {this, size()}; }
  std::vector<std::int64_t> to_vector() const { return {begin(), end()}; }

  friend bool operator==(const Indices& left, const Indices& right) {
    return std::ranges::equal(left, right);
  }

  void push_back(std::int64_t value);

 private:
  friend detail::RowSet;

  struct Run {
    std::int64_t start;  // The index of its first number.
    std::int64_t first;
    std::int64_t step;
    std::int64_t repeats = 1;  // Of each number.
    std::int64_t cycle = 0;    // If set, it goes round that many of cycles_, from index `first`.
  };

  void add_run(const Run& run, std::int64_t count);
  // Adds first, first + step, and so on: `count` numbers in all.
  void push_back_run(std::int64_t first, std::int64_t step, std::int64_t count);
  // The ids and the parts of `samples` consecutive samples with the same parts.
  void push_back_repeated(std::int64_t first, std::int64_t samples, std::int64_t repeats);
  void push_back_cycles(std::span<const std::int64_t> cycle, std::int64_t samples);

  std::vector<Run> runs_;
  std::vector<std::int64_t> cycles_;
  std::int64_t end_ = 0;  // Of the last run. A move leaves it behind.
};

}  // namespace rankwise
