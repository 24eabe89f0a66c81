#pragma once

#include <cstdint>

namespace rankwise {

/// How the scores of several classes, or of several labels, become one number.
enum class Average : std::uint8_t {
  /// Pools all elements. If each sample has one label, precision, recall and F1 then equal the
  /// accuracy.
  micro,
  /// The unweighted mean over classes. If each sample has one label, only the classes that occur
  /// count.
  macro,
  /// The mean over classes, each weighted by its number of samples.
  weighted,
  /// The score of class 1, where there are two classes.
  binary,
};

}  // namespace rankwise
