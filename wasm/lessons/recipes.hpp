// The usual ways to put an evaluation back together, and rankwise's.
#pragma once

#include <cstdint>
#include <vector>

#include "lessons/dataset.hpp"
#include "stage/verdict.hpp"

namespace lessons {

enum class Recipe : std::uint8_t {
  gather_each_step,
  gather_at_end,
  gather_and_cut,
  /// accelerate's gather_for_metrics, as it is meant to be used.
  for_metrics_each_step,
  /// The same, on all that a rank has, in the last step.
  for_metrics_once,
  /// The eval_loss of transformers' Trainer.
  trainer_loss,
  rank_0,
  mean_of_means,
  sum_and_count,
  /// Lightning's self.log(..., sync_dist=True) in validation.
  sync_dist,
  rankwise,
};

/// One slot of one batch, on its way into a result.
struct Row {
  double score;
  std::int32_t id;
  std::int32_t step;
  std::int16_t rank;
  std::int16_t slot;
  /// The sample counts for more or less than the others, or has their scores mixed in.
  bool skewed = false;
};

/// What rank 0 ends up with.
struct Tally {
  double mean = no_number;
  /// The rows that it gathered, or else those that went into its sum.
  std::vector<Row> rows{};
  /// Whether the rows' order is part of the result.
  bool ordered = true;
  /// How many samples the recipe itself says that it has not seen.
  std::int64_t reported_missing = 0;
};

struct Evaluated {
  Performance performance;
  Tally tally;
};

bool gathers_each_step(Recipe recipe);
/// Trainer and gather_for_metrics work on a loader that accelerate has prepared, whatever the
/// setting.
bool needs_accelerate(Recipe recipe);
/// Lightning, in turn, has PyTorch's sampler where Accelerate's is wanted.
Loading loading_for(Recipe recipe, Loading wanted);

Evaluated evaluate(const Dataset& dataset, Recipe recipe, const Staging& staging);

}  // namespace lessons
