#include "rankwise/statistics/statistic.hpp"

#include <array>

namespace rankwise::detail {
namespace {

// In the order of Kind.
constexpr std::array known_kinds{&sum_facts,
                                 &total_facts,
                                 &mean_facts,
                                 &min_facts,
                                 &max_facts,
                                 &count_facts,
                                 &ratio_facts,
                                 &var_facts,
                                 &std_facts,
                                 &quantile_facts,
                                 &classify_facts,
                                 &auroc_facts,
                                 &histogram_facts,
                                 &covariance_facts,
                                 &correlation_facts,
                                 &sem_facts,
                                 &top_k_facts,
                                 &last_facts,
                                 &throughput_facts,
                                 &averaged_classify_facts,
                                 &multilabel_facts,
                                 &averaged_auroc_facts,
                                 &average_precision_facts,
                                 &mean_with_interval_facts,
                                 &pass_at_k_facts,
                                 &best_of_k_facts};

}  // namespace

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

const KindFacts& facts_of(Kind kind) { return *known_kinds.at(static_cast<std::size_t>(kind)); }

std::optional<Kind> kind_numbered(std::int64_t number) {
  return number < std::ssize(known_kinds) ? std::optional(static_cast<Kind>(number)) : std::nullopt;
}

}  // namespace rankwise::detail
