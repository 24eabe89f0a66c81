// One pass over a dataset: the first two chapters, the playground and the reader's own numbers.
#pragma once

#include <optional>
#include <string>

#include "lessons/flow.hpp"

namespace lessons {

struct Fault {
  Mishap::Kind kind;
  int rank;
  /// The batch that it never starts, from 1.
  int batch;
};

struct EvaluationLesson {
  Comparison comparison;
  Flow usual;
  Flow rankwise;
  int samples;
  int ranks;
  /// The batches of the rank that the fault strikes, or without one of rank 0, which has the most.
  int steps;
  /// Whether the recipe brings its own sampler.
  bool prepared;
};

/// A fault past the last rank or batch strikes the last one.
EvaluationLesson evaluation_lesson(const Dataset& dataset, Recipe recipe,
                                   const std::optional<Fault>& fault = {});

/// One recipe's result, without the pictures.
struct Trial {
  Answer answer;
  /// "+1.8%", or empty if there is no number or it is right.
  std::string error;
  /// From 0, for no error in the number, to 4, for one of 10% or more: a step for each power of 10.
  int severity;
};

Trial try_recipe(const Dataset& dataset, Recipe recipe);
Answer truth_of(const Dataset& dataset);

}  // namespace lessons
