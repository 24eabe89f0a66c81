// Counting tokens on a grid of data-, tensor- and context-parallel ranks.
#pragma once

#include <cstdint>
#include <vector>

#include "lessons/audit.hpp"

namespace lessons {

/// Whose counts go into the sum that rank 0 logs.
enum class Counting : std::uint8_t {
  all_ranks,
  /// Those of rank 0's data-parallel group.
  data_ranks,
  /// Those of the first rank in each tensor-parallel group.
  one_copy,
};

struct ReplicasSettings {
  Counting counting = Counting::all_ranks;
  /// The size of the grid along each dimension.
  int data = 2;
  int tensor = 2;
  int context = 2;
};

/// The slice of a sequence that one rank has.
struct Holding {
  int rank;
  int data;
  int context;
  /// The tokens of all sequences are numbered in a row.
  int first;
  int tokens;
  /// What the usual recipe makes of them. A copy that it rightly leaves out is filler.
  Mark mark;
};

struct ReplicasLesson {
  Comparison comparison;
  /// In rank order.
  std::vector<Holding> holdings;
};

ReplicasLesson replicas_lesson(const ReplicasSettings& settings);

}  // namespace lessons
