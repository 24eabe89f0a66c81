#include "stage/numbers.hpp"

#include <array>
#include <cmath>
#include <cstdio>

#include "rankwise/base/error.hpp"
#include "rankwise/base/text.hpp"

namespace lessons {
namespace {

using rankwise::detail::concat;

constexpr int all_digits = 17;

int brief_digits(double value) {
  int digits = 5;
  double bound = 100;
  for (; digits < all_digits && std::abs(value) >= bound; ++digits) bound *= 10;
  return digits;
}

}  // namespace

std::string with_digits(double value, int digits) {
  std::array<char, 32> text{};
  std::snprintf(text.data(), text.size(), "%.*g", digits, value);
  return text.data();
}

std::string briefly(double value) { return with_digits(value, brief_digits(value)); }

std::string apart_from(double value, double other) {
  int digits = brief_digits(value);
  while (digits < all_digits && with_digits(value, digits) == with_digits(other, digits)) ++digits;
  return with_digits(value, digits);
}

std::string counted(std::int64_t count, std::string_view noun, std::string_view plural) {
  std::string digits = std::to_string(count);
  for (std::size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, ",");
  if (count == 1) return concat(digits, " ", noun);
  return plural.empty() ? concat(digits, " ", noun, "s") : concat(digits, " ", plural);
}

void require_within(std::string_view setting, double value, int least, int most) {
  if (value >= least && value <= most) return;
  throw rankwise::InputError(rankwise::ErrorCode::limit_exceeded,
                             concat("The setting \"", setting, "\" is ", briefly(value),
                                    ". Give a number from ", least, " to ", most, "."));
}

}  // namespace lessons
