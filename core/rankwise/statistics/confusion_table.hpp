#pragma once

#include <cstdint>
#include <map>
#include <utility>

#include "rankwise/statistics/confusion.hpp"

namespace rankwise::detail {

/// What a Confusion holds. Sparse, since the classes may be a whole vocabulary.
struct ConfusionTable {
  std::int64_t classes = 0;
  std::map<std::pair<std::int64_t, std::int64_t>, double> cells;
  std::map<std::int64_t, ClassScores> occurring;
  ClassScores micro;
  ClassScores macro;
  ClassScores weighted;

  /// Any other has a cell, since a classification without samples has no table.
  bool is_multilabel() const { return cells.empty(); }
  ClassScores averaged(Average average) const;

  static const ConfusionTable& of(const Confusion& confusion) { return *confusion.table_; }
};

}  // namespace rankwise::detail
