#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

namespace rankwise::detail {

/// The parts of `text` between separators, and then empty ones until there are `at_least`.
inline std::vector<std::string> fields_of(std::string_view text, char separator,
                                          std::size_t at_least = 1) {
  std::vector<std::string> fields(1);
  for (const char letter : text) {
    if (letter == separator) {
      fields.emplace_back();
    } else {
      fields.back() += letter;
    }
  }
  fields.resize(std::max(fields.size(), at_least));
  return fields;
}

}  // namespace rankwise::detail
