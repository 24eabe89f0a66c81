#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "rankwise/data/index_iterator.hpp"

namespace rankwise {

namespace detail {
class RowSet;
struct SortedRows;
}  // namespace detail

/// A list of sample ids or parts, none of them negative. Evenly spaced runs are compressed, so the
/// ids of a whole dataset take constant memory.
class Indices {
 public:
  /// An iterator that yields each number as a `std::int64_t`.
  using Iterator = detail::IndexIterator<Indices, std::int64_t>;

  /// The length of the list.
  std::int64_t size() const { return empty() ? 0 : end_; }
  /// Whether the list is empty.
  bool empty() const { return runs_.empty(); }
  /// The number at `index`.
  std::int64_t operator[](std::int64_t index) const;
  /// Iterates over the numbers: `for (const std::int64_t id : result.ids)`.
  Iterator begin() const { return {this, 0}; }
  /// The end of the numbers.
  Iterator end() const { return {this, size()}; }
  /// Copies the numbers out.
  std::vector<std::int64_t> to_vector() const { return {begin(), end()}; }

  /// Whether the ids are text. If so, read them with text(): each number is then only the id's
  /// position among the list's distinct ids.
  bool is_text() const { return texts_ != nullptr; }
  /// The id at `index` as text: the string that was given, or the digits of a number.
  std::string text(std::int64_t index) const;

  /// Whether the lists have the same ids in the same order.
  friend bool operator==(const Indices& left, const Indices& right) {
    const bool same_texts = left.texts_ && right.texts_
                                ? *left.texts_ == *right.texts_
                                : left.empty() || left.texts_ == right.texts_;
    return same_texts && std::ranges::equal(left, right);
  }

  /// Adds a number at the end.
  void push_back(std::int64_t value);

 private:
  friend detail::RowSet;
  friend detail::SortedRows;

  struct Run {
    std::int64_t start;  // The index of its first number.
    std::int64_t first;
    std::int64_t step;
    std::int64_t repeats = 1;  // Of each number.
    std::int64_t cycle = 0;    // If set, it goes round that many of cycles_, from index `first`.
  };

  void add_run(const Run& run, std::int64_t count);
  // Adds first, first + step, and so on: `count` numbers, each `repeats` times.
  void push_back_run(std::int64_t first, std::int64_t step, std::int64_t count,
                     std::int64_t repeats = 1);
  // The parts of `samples` consecutive samples with the same parts.
  void push_back_cycles(std::span<const std::int64_t> cycle, std::int64_t samples);

  std::vector<Run> runs_;
  std::vector<std::int64_t> cycles_;
  std::shared_ptr<const std::vector<std::string>> texts_;
  std::int64_t end_ = 0;  // Of the last run. A move leaves it behind.
};

}  // namespace rankwise
