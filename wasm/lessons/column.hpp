// A column of scores, as a spreadsheet copies it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace lessons {

enum class DecimalMark : std::uint8_t {
  /// Whichever the column shows. It is an error if that cannot be told and would matter.
  detect,
  point,
  comma,
};

struct Column {
  /// The lines of text above the first score.
  std::vector<std::string> headers;
  std::vector<double> scores;
  /// The guesses that the reader should check, a sentence or two for each.
  std::vector<std::string> guesses;
};

/// Raises an InputError that names the line, the value and the fix.
Column read_column(std::string_view text, DecimalMark mark = DecimalMark::detect);

}  // namespace lessons
