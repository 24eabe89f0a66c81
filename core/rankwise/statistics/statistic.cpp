#include "rankwise/statistics/statistic.hpp"

namespace rankwise::detail {

bool Parameter::accepts(double value) const {
  const Term term = term_of_double(value);
  if (!term.is_finite() || (whole && !whole_magnitude(term))) return false;
  return std::is_gteq(compare(term, term_of_integer(least))) &&
         std::is_lteq(compare(term, term_of_integer(most)));
}

std::string Parameter::spell(double value) const {
  const std::optional<std::int64_t> integer = to_int64(term_of_double(value));
  if (!integer) return to_string(term_of_double(value));
  return *integer >= 0 && *integer < std::ssize(words)
             ? std::string(words[static_cast<std::size_t>(*integer)])
             : std::to_string(*integer);
}

std::optional<Kind> kind_numbered(std::int64_t number) {
  return number < std::ssize(known_kinds) ? std::optional(static_cast<Kind>(number)) : std::nullopt;
}

}  // namespace rankwise::detail
