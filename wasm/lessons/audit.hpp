// What became of the samples: which were repeated, lost, misplaced or skewed.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "lessons/recipes.hpp"

namespace lessons {

enum class Mark : std::uint8_t { plain, filler, repeated, lost, misplaced, skewed };

struct Audit {
  Audit(const Dataset& dataset, const Tally& tally);

  /// One for each row of the result.
  std::vector<Mark> marks;
  /// Whether each sample is in the result.
  std::vector<bool> found;
  /// "111 rows: 2 repeated, 106 misplaced".
  std::string summary;
};

}  // namespace lessons
