// The picture of an evaluation: cells in the dataset, on the ranks and in the result.
#pragma once

#include <optional>
#include <vector>

#include "lessons/audit.hpp"
#include "lessons/recipes.hpp"

namespace lessons {

struct Cell {
  int id = 0;
  Mark mark = Mark::plain;
  /// The tick at which it arrives.
  int at = 0;
  /// Names the slot of a batch that it is, or that it came from. The dataset's cells have none.
  int slot = -1;
  /// How many cells are folded away just before it.
  int skipped = 0;
};

struct Strip {
  std::vector<Cell> cells{};
  /// How many are folded away after the last.
  int skipped = 0;
};

struct Step {
  Strip batch;
  /// How many steps are folded away just before it.
  int skipped;
};

struct Shard {
  int rank;
  std::vector<Step> steps;
};

struct Flow {
  Strip dataset;
  std::vector<Shard> shards;
  Strip result;
};

/// Chooses the ranks and steps worth drawing: the first, the last, and where something happens.
Staging stage_for(const Dataset& dataset, const std::optional<Mishap>& mishap);

Flow draw_flow(const Dataset& dataset, const Staging& staging, const Evaluated& run,
               const Audit& audit);

}  // namespace lessons
