#include "faults/expected.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "rankwise/base/text.hpp"

namespace rankwise::test {
namespace {

// Sums and products are taken in integers, so that no difference is one of rounded numbers.
__extension__ using Wide = __int128;

constexpr double undefined = std::numeric_limits<double>::quiet_NaN();

Wide exact_sum_over(const Values& values, const auto& term) {
  Wide sum = 0;
  for (const std::int64_t value : values) sum += term(value);
  return sum;
}

double sum_over(const Values& values, const auto& term) {
  return static_cast<double>(exact_sum_over(values, term));
}

double sum_of(const Values& values) { return sum_over(values, std::identity()); }
double count_of(const Values& values) { return static_cast<double>(values.size()); }
double quotient(double above, double below) { return below > 0 ? above / below : undefined; }
double mean_of(const Values& values) { return quotient(sum_of(values), count_of(values)); }

double variance_of(const Values& values) {
  const double count = count_of(values);
  const Wide sum = exact_sum_over(values, std::identity());
  const Wide squares = exact_sum_over(values, [](Wide value) { return value * value; });
  const Wide spread = (std::ssize(values) * squares) - (sum * sum);
  return quotient(static_cast<double>(spread), count * (count - 1));
}

Values those_where(Values values, const auto& property, std::int64_t wanted) {
  std::erase_if(values, [&](std::int64_t value) { return property(value) != wanted; });
  return values;
}

double weighted_mean_of(const Values& values) {
  return quotient(sum_over(values, [](std::int64_t value) { return value * weight_of(value); }),
                  sum_over(values, weight_of));
}

double auroc_of(const Values& rows) {
  const Values positives = those_where(rows, label_of, 1);
  const Values negatives = those_where(rows, label_of, 0);
  double wins = 0;
  for (const std::int64_t positive : positives) {
    wins += sum_over(negatives, [score = score_of(positive)](std::int64_t negative) {
      return (score > score_of(negative) ? 1 : 0) + (score >= score_of(negative) ? 1 : 0);
    });
  }
  return quotient(wins / 2, count_of(positives) * count_of(negatives));
}

// The rows are sorted, and there are some.
double result_of(Verb verb, const Values& rows) {
  const auto is_right = [](std::int64_t row) {
    return prediction_of(row) == label_of(row) ? 1 : 0;
  };
  switch (verb) {
    case Verb::mean: return weighted_mean_of(those_where(rows, mask_of, 1));
    case Verb::mean_by_key: return mean_of(rows);
    case Verb::min: return static_cast<double>(rows.front());
    case Verb::max: return static_cast<double>(rows.back());
    case Verb::count: return sum_over(rows, mask_of);
    case Verb::ratio: return sum_of(rows) / sum_over(rows, weight_of);
    case Verb::var: return variance_of(rows);
    case Verb::std: return std::sqrt(variance_of(rows));
    case Verb::median: return mean_of({rows[(rows.size() - 1) / 2], rows[rows.size() / 2]});
    case Verb::auroc: return auroc_of(rows);
    case Verb::classify: return sum_over(rows, is_right) / count_of(rows);
  }
  return undefined;
}

Facts expected_moments(const Values& all, const Values& mine) {
  const Values used = those_where(all, mask_of, 1);
  std::map<std::int64_t, Values> by_key;
  for (const std::int64_t value : used) by_key[key_of(value)].push_back(value);
  Facts facts{{"mean", {}}, {"std", {}}, {"count", {}}};
  for (const std::int64_t value : mine) {
    const Values& of_key = by_key[key_of(value)];
    facts["mean"].push_back(mean_of(of_key));
    facts["std"].push_back(std::sqrt(variance_of(of_key)));
    facts["count"].push_back(count_of(of_key));
  }
  return facts;
}

Facts expected_whitened(const Values& all, const Values& mine) {
  const Values used = those_where(all, mask_of, 1);
  const double mean = mean_of(used);
  const double scale = std::sqrt((used.size() > 1 ? variance_of(used) : 0) + 1e-8);
  std::vector<double> whitened;
  whitened.reserve(mine.size());
  for (const std::int64_t value : mine)
    whitened.push_back(mask_of(value) == 1 ? (static_cast<double>(value) - mean) / scale : 0);
  return {{"whitened", whitened}};
}

// A square root of a rounded quotient may be a bit or two from one that is rounded once.
bool is_close(double actual, double expected) {
  return std::isnan(expected) ? std::isnan(actual)
                              : std::abs(actual - expected) <= 1e-15 * std::abs(expected);
}

std::string spell(const Facts& facts, const std::string& name) {
  if (!facts.contains(name)) return "absent";
  std::string text = "[";
  for (const double number : facts.at(name)) text += detail::concat(" ", number);
  return text + " ]";
}

}  // namespace

Values sorted_without_copies(Values values) {
  std::ranges::sort(values);
  const auto copies = std::ranges::unique(values);
  values.erase(copies.begin(), copies.end());
  return values;
}

Facts expected_of_metrics(const Contents& contents) {
  Facts facts;
  for (const std::int64_t value : contents.values)
    facts.try_emplace(metric_of(value), 1, 0.0).first->second[0] += static_cast<double>(value);
  if (!contents.totals.empty()) facts["total"] = {sum_of(contents.totals)};
  return facts;
}

Facts expected_of_rows(Verb verb, const Values& rows) {
  const Values kept = sorted_without_copies(rows);
  if (kept.empty()) return {};
  Facts facts{{"sum", {sum_of(kept)}}};
  const auto add = [&facts](const std::string& name, double result) {
    if (!std::isnan(result)) facts[name] = {result};
  };
  add(verb == Verb::classify ? "x/accuracy" : "x", result_of(verb, kept));
  for (std::int64_t key = 0; verb == Verb::mean_by_key && key < 3; ++key)
    add("x/" + std::to_string(key), mean_of(those_where(kept, key_of, key)));
  return facts;
}

Facts expected_of_call(Operation operation, const std::vector<Values>& given, std::size_t rank) {
  Values all;
  std::vector<double> counts;
  for (const Values& values : given) {
    all.insert(all.end(), values.begin(), values.end());
    counts.push_back(count_of(values));
  }
  const auto truth = [](bool flag) { return std::vector<double>{flag ? 1.0 : 0.0}; };
  switch (operation) {
    case Operation::gather: return {{"rows", as_numbers(all)}, {"counts", counts}};
    case Operation::broadcast: return {{"rows", as_numbers(given.front())}};
    case Operation::any: return {{"vote", truth(!all.empty())}};
    case Operation::all: return {{"vote", truth(std::ranges::count(counts, 0.0) == 0)}};
    case Operation::lockstep:
      return {{"vote", truth(!all.empty())},
              {"filler", truth(!all.empty() && given[rank].empty())}};
    case Operation::moments: return expected_moments(all, given[rank]);
    case Operation::whiten: return expected_whitened(all, given[rank]);
    case Operation::count_tokens: return {{"tokens", {sum_over(all, mask_of)}}};
    default: return {};
  }
}

std::string difference(const Facts& actual, const Facts& expected) {
  const auto [left, right] =
      std::ranges::mismatch(actual, expected, [](const auto& seen, const auto& wanted) {
        return seen.first == wanted.first &&
               std::ranges::equal(seen.second, wanted.second, is_close);
      });
  if (left == actual.end() && right == expected.end()) return "";
  const bool is_left =
      right == expected.end() || (left != actual.end() && left->first < right->first);
  const std::string& name = is_left ? left->first : right->first;
  return detail::concat(name, " is ", spell(actual, name), ", not ", spell(expected, name));
}

}  // namespace rankwise::test
