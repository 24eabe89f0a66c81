#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "rankwise/statistics/average.hpp"
#include "rankwise/statistics/statistic.hpp"

namespace rankwise::detail {

/// How a verb's parameters hold an average, or that it was given none.
constexpr std::int64_t number_of_average(std::optional<Average> average) {
  return average ? static_cast<std::int64_t>(*average) + 1 : 0;
}

inline std::optional<Average> average_numbered(double parameter) {
  const auto number = static_cast<int>(parameter);
  return number == 0 ? std::nullopt : std::optional(static_cast<Average>(number - 1));
}

inline constexpr std::array<std::string_view, 5> average_words{"none", "micro", "macro", "weighted",
                                                               "binary"};

constexpr Parameter average_parameter(std::optional<Average> first, Average last) {
  return {.name = "average",
          .least = number_of_average(first),
          .most = number_of_average(last),
          .whole = true,
          .words = average_words};
}

}  // namespace rankwise::detail
