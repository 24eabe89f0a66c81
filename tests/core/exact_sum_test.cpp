// Sums, means and spreads, held to Boost.Multiprecision. The oracle does no rounding of its own: it
// checks that no other double lies nearer to the exact result.
#include <cmath>

#include <boost/multiprecision/cpp_int.hpp>

#include "core/short_floats.hpp"
#include "support/checks.hpp"
#include "support/random.hpp"

namespace rankwise::test {
namespace {

using Big = boost::multiprecision::number<boost::multiprecision::cpp_int_backend<>,
                                          boost::multiprecision::et_off>;

constexpr double largest = std::numeric_limits<double>::max();
constexpr double tiniest = std::numeric_limits<double>::denorm_min();
constexpr std::int64_t largest_integer = std::numeric_limits<std::int64_t>::max();

// In units of 2^-1074. Infinity counts as 2^1024, which is how IEEE 754 decides overflow.
Big exact(double value) {
  int exponent = 1025;
  const double fraction = std::isinf(value) ? 0.5 : std::frexp(std::abs(value), &exponent);
  const Big magnitude =
      (Big(static_cast<std::int64_t>(std::ldexp(fraction, 53))) << (exponent + 1074)) >> 53;
  return value < 0 ? -magnitude : magnitude;
}

bool is_nearest(double result, const Big& numerator, const Big& denominator) {
  const auto distance = [&](double candidate) {
    return abs((exact(candidate) * denominator) - numerator);
  };
  const auto beats = [&](double neighbour) {
    if (neighbour == result) return true;
    return distance(result) < distance(neighbour) ||
           (distance(result) == distance(neighbour) && bits(result) % 2 == 0);
  };
  return !std::isnan(result) && beats(std::nextafter(result, inf)) &&
         beats(std::nextafter(result, -inf));
}

Report report_of(const View& values, const std::optional<View>& weight = std::nullopt) {
  Metrics metrics(Group::solo());
  metrics.sum("sum", values);
  metrics.mean("mean", values, {.weight = weight});
  return metrics.sync();
}

std::uint64_t sum_bits(const Doubles& values) { return bits(report_of(values)["sum"]); }
std::uint64_t mean_bits(const Doubles& values) { return bits(report_of(values)["mean"]); }

Doubles awkward_values(Random& random) {
  // The whole range, or a narrow band of it: often at either end.
  const int band = random.one_in(3) ? 2046 : random.between(0, 70);
  int lowest = random.between(0, 2046 - band);
  if (random.one_in(3)) lowest = random.one_in(2) ? 0 : 2046 - band;

  Doubles values(static_cast<std::size_t>(random.between(1, 24)));
  for (double& value : values) value = random.real(lowest, lowest + band);
  if (random.one_in(2)) {  // Cancel all but the first.
    for (std::size_t i = values.size() - 1; i > 0; --i) values.push_back(-values[i]);
    const double first = values.front();
    const double half_step = (std::nextafter(first, 0) - first) / (random.one_in(2) ? 2 : -2);
    if (random.one_in(2)) values.push_back(half_step);                              // A tie,
    if (random.one_in(3)) values.push_back(random.one_in(2) ? tiniest : -tiniest);  // or nearly.
  }
  random.shuffle(values);
  return values;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(exact_sum)

BOOST_AUTO_TEST_CASE(the_oracle_refuses_a_neighbour) {
  BOOST_TEST(is_nearest(1.0 / 3, exact(1), 3));
  BOOST_TEST(!is_nearest(std::nextafter(1.0 / 3, 1), exact(1), 3));
  BOOST_TEST(!is_nearest(1 + 0x1p-52, exact(1) + exact(0x1p-53), 1));
  BOOST_TEST(!is_nearest(inf, exact(largest), 1));
}

BOOST_AUTO_TEST_CASE(sums_and_means_are_the_exact_result_rounded_once) {
  for (std::uint64_t seed = 0; seed < 4000; ++seed) {
    Random random(seed);
    const Doubles values = awkward_values(random);
    Big total = 0;
    for (const double value : values) total += exact(value);

    const Report report = report_of(values);
    BOOST_TEST(is_nearest(report["sum"], total, 1), "sum, seed " << seed);
    BOOST_TEST(is_nearest(report["mean"], total, values.size()), "mean, seed " << seed);
  }
}

BOOST_AUTO_TEST_CASE(weighted_means_are_the_exact_result_rounded_once) {
  for (std::uint64_t seed = 0; seed < 2000; ++seed) {
    Random random(seed);
    const Doubles values = awkward_values(random);
    const double shared_weight = random.one_in(3) ? std::abs(random.real()) : 0;  // Keeps ties.
    Doubles weights;
    Big total = 0;
    Big total_weight = 0;
    for (const double value : values) {
      weights.push_back(
          std::max(shared_weight > 0 ? shared_weight : std::abs(random.real()), tiniest));
      total += exact(value) * exact(weights.back());
      total_weight += exact(weights.back());
    }
    BOOST_TEST(is_nearest(report_of(values, weights)["mean"], total, total_weight),
               "seed " << seed);
  }
}

// A divisor of one digit has a division of its own.
BOOST_AUTO_TEST_CASE(means_are_right_for_every_size_of_count) {
  for (std::uint64_t seed = 0; seed < 1000; ++seed) {
    Random random(seed);
    const Doubles values = awkward_values(random);
    const std::uint64_t rest = (random.bits() >> random.between(30, 63)) + 1;
    Big total = 0;
    for (const double value : values) total += exact(value);
    Metrics metrics(Group::solo());
    metrics.mean("mean", values);
    metrics.mean("mean", 0.0, {.weight = rest});
    BOOST_TEST(is_nearest(metrics.sync()["mean"], total, Big(rest) + values.size()),
               "seed " << seed);
  }
}

BOOST_AUTO_TEST_CASE(integers_and_their_weights_keep_all_64_bits) {
  for (std::uint64_t seed = 0; seed < 500; ++seed) {
    Random random(seed);
    Ids values(5);
    std::vector<std::uint64_t> weights;
    Big total = 0;
    Big total_weight = 0;
    for (std::int64_t& value : values) {
      value = static_cast<std::int64_t>(random.bits());
      weights.push_back(random.bits() | 1U);
      total += Big(value) * weights.back();
      total_weight += weights.back();
    }
    Metrics metrics(Group::solo());
    metrics.mean("mean", values, {.weight = weights});
    BOOST_TEST(is_nearest(metrics.sync()["mean"], total * exact(1), total_weight), "seed " << seed);
  }
}

BOOST_AUTO_TEST_CASE(no_split_over_ranks_changes_a_bit) {
  for (std::uint64_t seed = 0; seed < 300; ++seed) {
    Random random(seed);
    const Doubles values = awkward_values(random);
    const int world_size = random.between(2, 6);
    std::vector<Doubles> shares(static_cast<std::size_t>(world_size));
    for (const double value : values)
      shares[static_cast<std::size_t>(random.between(0, world_size - 1))].push_back(value);

    const auto program = [&](const Group& group) -> Task<Report> {
      Metrics metrics(group);
      metrics.sum("sum", shares[static_cast<std::size_t>(group.rank())]);
      metrics.mean("mean", shares[static_cast<std::size_t>(group.rank())]);
      co_return co_await metrics.async_sync();
    };
    for (const Report& report : sim::run(world_size, program).results()) {
      BOOST_TEST(bits(report["sum"]) == sum_bits(values), "seed " << seed);
      BOOST_TEST(bits(report["mean"]) == mean_bits(values), "seed " << seed);
    }
  }
}

BOOST_AUTO_TEST_CASE(ties_go_to_even_and_anything_beyond_them_decides) {
  BOOST_TEST(sum_bits({1, 0x1p-53}) == bits(1));
  BOOST_TEST(sum_bits({1 + 0x1p-52, 0x1p-53}) == bits(1 + 0x1p-51));
  BOOST_TEST(sum_bits({1, 0x1p-53, tiniest}) == bits(1 + 0x1p-52));
  BOOST_TEST(sum_bits({-(2 - 0x1p-52), -0x1p-53}) == bits(-2));
  BOOST_TEST(sum_bits({-2, 0x1p-53, tiniest}) == bits(-(2 - 0x1p-52)));
}

BOOST_AUTO_TEST_CASE(only_the_result_can_overflow) {
  BOOST_TEST(sum_bits({largest, largest, -largest}) == bits(largest));
  BOOST_TEST(mean_bits({largest, largest}) == bits(largest));
  BOOST_TEST(sum_bits({largest, 0x1p970, -tiniest}) == bits(largest));
  BOOST_TEST(sum_bits({largest, 0x1p970}) == bits(inf));
  BOOST_TEST(sum_bits({-largest, -largest}) == bits(-inf));
}

BOOST_AUTO_TEST_CASE(zeros_and_subnormals_follow_ieee_754) {
  BOOST_TEST(sum_bits({}) == bits(0.0));
  BOOST_TEST(sum_bits({-0.0, -0.0}) == bits(-0.0));
  BOOST_TEST(mean_bits({-0.0}) == bits(-0.0));
  BOOST_TEST(sum_bits({-0.0, 0.0}) == bits(0.0));
  BOOST_TEST(sum_bits({-1, 1, -0.0}) == bits(0.0));
  BOOST_TEST(sum_bits({tiniest, tiniest}) == 2U);
  BOOST_TEST(mean_bits({3 * tiniest, 0}) == 2U);
  BOOST_TEST(mean_bits({-tiniest, 0}) == bits(-0.0));
}

BOOST_AUTO_TEST_CASE(infinities_win_and_every_nan_is_the_same) {
  constexpr std::uint64_t the_nan = 0x7FF8000000000000;
  BOOST_TEST(sum_bits({inf, -largest, inf}) == bits(inf));
  BOOST_TEST(mean_bits({-inf, 1}) == bits(-inf));
  BOOST_TEST(sum_bits({inf, -inf}) == the_nan);
  BOOST_TEST(mean_bits({1, std::bit_cast<double>(0xFFF0000000000123)}) == the_nan);
}

BOOST_AUTO_TEST_CASE(integer_sums_are_exact_and_overflow_is_an_error) {
  BOOST_TEST(report_of(Ids{largest_integer, largest_integer, -largest_integer})["sum"].integer() ==
             largest_integer);
  BOOST_TEST(report_of(Ids{-largest_integer, -1})["sum"].integer() == -largest_integer - 1);
  const auto overflows = [](const View& values) {
    check_throws<AgreedError>([&] { report_of(values); }, ErrorCode::integer_overflow,
                              {"\"sum\"", "int64"});
  };
  overflows(Ids{largest_integer, 1});
  overflows(Ids{-largest_integer, -2});
  overflows(Ids(4, largest_integer));
  overflows(std::uint64_t{1} << 63);
}

BOOST_AUTO_TEST_CASE(carries_are_right_over_millions_of_terms) {
  constexpr std::int64_t count = 3'000'001;
  for (const double value : {2 - 0x1p-52, -0x1.fffffffffffffp+30}) {
    const Report report = report_of(View(&value, DType::float64, {count}, {0}));
    BOOST_TEST(is_nearest(report["sum"], exact(value) * count, 1));
    BOOST_TEST(bits(report["mean"]) == bits(value));
  }
}

BOOST_AUTO_TEST_CASE(every_16_bit_float_reads_as_eigen_reads_it) {
  const auto check_all = [&]<class Float>(Float /*type*/) {
    int wrong = 0;
    Metrics metrics(Group::solo());
    for (const std::uint16_t pattern : patterns_of_16_bits()) {
      const auto value = std::bit_cast<Float>(pattern);
      metrics.max("value", value);
      const double read = metrics.sync()["value"];
      const double expected = static_cast<float>(value);
      if (std::isnan(expected) ? !std::isnan(read) : bits(read) != bits(expected)) ++wrong;
    }
    BOOST_TEST(wrong == 0);
  };
  check_all(Eigen::half());
  check_all(Eigen::bfloat16());
}

BOOST_AUTO_TEST_CASE(variances_and_deviations_are_the_nearest_doubles) {
  Random random(6);
  for (int round = 0; round < 300; ++round) {
    const Doubles values = awkward_values(random);
    Doubles weights;
    Big weight = 0;
    Big sum = 0;
    for (const double value : values) {
      weights.push_back(round % 2 == 0 ? 1 : std::abs(random.real(1, 2046)));
      weight += exact(weights.back());
      sum += exact(weights.back()) * exact(value);
    }
    // In two passes. The variance is above / below, in units of 2^-2148.
    Big above = 0;
    for (std::size_t i = 0; i < values.size(); ++i)
      above += exact(weights[i]) * pow((exact(values[i]) * weight) - sum, 2);
    const Big below = pow(weight, 3);

    Metrics metrics(Group::solo());
    metrics.var("var", values, {.weight = weights, .correction = 0});
    metrics.std("std", values, {.weight = weights, .correction = 0});
    const Report report = metrics.sync();
    BOOST_TEST(is_nearest(report["var"], above, below << 1074), "round " << round);

    // The root lies between the midpoints on either side of its double.
    const double root = report["std"];
    const auto midpoint_squared = [&](double towards) {
      return pow(exact(root) + exact(std::nextafter(root, towards)), 2) * below;
    };
    BOOST_TEST((midpoint_squared(0) <= 4 * above && 4 * above <= midpoint_squared(inf)),
               "round " << round);
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace rankwise::test
