#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <utility>

#include "rankwise/numeric/fixed_point.hpp"
#include "rankwise/statistics/confusion_table.hpp"
#include "rankwise/statistics/statistic.hpp"

namespace rankwise::detail {

/// Only the cells that are not zero.
using WeightsByCell = std::map<std::pair<std::int64_t, std::int64_t>, FixedPoint>;

void write_cells(Writer& out, const WeightsByCell& cells);

/// The weights of one class's samples.
struct Margins {
  FixedPoint correct;
  FixedPoint labelled;
  FixedPoint predicted;
};

/// Of the classes that occur.
using MarginsByClass = std::map<std::int64_t, Margins>;

/// What a classification reports. `table` comes with its classes and cells, and gets its scores.
Details classification_details(ConfusionTable table, const MarginsByClass& by_class,
                               std::optional<Average> average);

}  // namespace rankwise::detail
