// Quantiles and AUROC of inputs that span many sorted runs, against std::sort and a count of pairs.
#include <algorithm>
#include <cmath>
#include <map>
#include <random>
#include <span>
#include <string>

#include "rankwise/base/snapshot.hpp"
#include "rankwise/metrics/metric_table.hpp"

#include "support/checks.hpp"

namespace rankwise::test {
namespace {

// One more than a multiple of 8, so that each eighth falls on a value.
constexpr std::size_t ordered_size = 50'001;

Doubles drawn(const auto& draw) {
  std::mt19937_64 random(16);
  Doubles values(ordered_size);
  for (double& value : values) value = draw(random());
  return values;
}

double of_any_exponent(std::uint64_t word) {
  const auto value = std::bit_cast<double>(word);
  return std::isnan(value) ? inf : value;
}

std::map<std::string, Doubles> arrays_to_order() {
  return {
      {"any exponent", drawn(of_any_exponent)},
      {"a few ties", drawn([](auto word) { return static_cast<double>(word % 20'000) / 8 - 999; })},
      {"only ties", drawn([](auto word) { return std::array{-inf, -1.5, 0.0, inf}[word % 4]; })},
      {"neighbours", drawn([](auto word) { return std::bit_cast<double>(bits(-1) + word % 999); })},
      {"subnormals", drawn([](auto word) { return std::bit_cast<double>(word >> 14); })},
  };
}

// The ranks hold very different shares, and record them in pieces of different sizes.
Report merged_over_three_ranks(const auto& record) {
  const std::array<std::size_t, 4> starts{0, 7, 9000, ordered_size};
  return sim::run(
             3,
             [&](const Group& group) -> Task<Report> {
               const auto rank = static_cast<std::size_t>(group.rank());
               const std::size_t piece = std::array<std::size_t, 3>{1, 100, 30'000}[rank];
               Metrics metrics(group);
               for (std::size_t first = starts[rank]; first < starts[rank + 1]; first += piece) {
                 const std::size_t size = std::min(piece, starts[rank + 1] - first);
                 record(metrics,
                        [&](const Doubles& all) { return std::span(all).subspan(first, size); });
               }
               Task<Report> syncing = metrics.async_sync();
               co_return co_await syncing;
             })
      .results()
      .front();
}

// Both integers fit a double, so the division is the only rounding.
double area_by_counting(const Doubles& scores, const Doubles& labels, const Doubles& weights) {
  std::map<double, std::array<std::int64_t, 2>> by_score;
  for (std::size_t i = 0; i < scores.size(); ++i)
    by_score[scores[i]][labels[i] == 1 ? 1 : 0] += static_cast<std::int64_t>(weights[i]);
  std::int64_t negatives = 0;
  std::int64_t positives = 0;
  std::int64_t half_wins = 0;
  for (const auto& [score, tied] : by_score) {
    half_wins += tied[1] * ((2 * negatives) + tied[0]);
    negatives += tied[0];
    positives += tied[1];
  }
  return static_cast<double>(half_wins) / static_cast<double>(2 * negatives * positives);
}

// Each value is a significand of a whole number, with one copy.
detail::Bytes snapshot_of_a_median(const Ids& significands) {
  detail::Writer out = detail::start_snapshot(detail::SnapshotOf::metrics);
  out.count(1);
  detail::Heading{"x", {.kind = detail::Kind::quantile, .parameters = {0.5}}}.write(out);
  out.section([&] {
    for (const std::int64_t number : Ids{4, std::ssize(significands), 0}) out.count(number);
    for (const std::int64_t significand : significands) {
      for (const std::int64_t number : Ids{0, significand, 0, 1}) out.count(number);
    }
  });
  return detail::finish_snapshot(out.take());
}

}  // namespace

BOOST_AUTO_TEST_SUITE(order_statistics)

BOOST_AUTO_TEST_CASE(quantiles_are_the_values_of_a_sort) {
  for (auto& named : arrays_to_order()) {
    Doubles& values = named.second;
    const std::array<std::size_t, 4> eighths{0, 3, 4, 8};
    const Report report = merged_over_three_ranks([&](Metrics& metrics, const auto& cut) {
      for (const std::size_t eighth : eighths)
        metrics.quantile(std::to_string(eighth), cut(values), static_cast<double>(eighth) / 8);
    });
    std::ranges::sort(values);
    for (const std::size_t eighth : eighths) {
      BOOST_TEST(bits(report[std::to_string(eighth)]) == bits(values[ordered_size / 8 * eighth]),
                 named.first << ", at " << eighth << " eighths");
    }
  }
}

BOOST_AUTO_TEST_CASE(an_auroc_is_the_share_of_pairs_won) {
  const Doubles labels = drawn([](auto word) { return word % 7 < 3 ? 1.0 : 0.0; });
  const Doubles weights = drawn([](auto word) { return static_cast<double>(1 + (word % 11)); });
  for (const auto& named : arrays_to_order()) {
    const Report report = merged_over_three_ranks([&](Metrics& metrics, const auto& cut) {
      metrics.auroc("x", cut(named.second), cut(labels), {.weight = cut(weights)});
    });
    BOOST_TEST(bits(report["x"]) == bits(area_by_counting(named.second, labels, weights)),
               named.first);
  }
}

BOOST_AUTO_TEST_CASE(one_nan_among_many_runs_is_found) {
  Doubles values = drawn(of_any_exponent);
  values[10'000] = not_a_number;
  const Doubles labels = drawn([](auto word) { return static_cast<double>(word % 2); });
  const Report report = merged_over_three_ranks([&](Metrics& metrics, const auto& cut) {
    metrics.quantile("least", cut(values), 0);
    metrics.auroc("area", cut(values), cut(labels));
  });
  BOOST_TEST(std::isnan(static_cast<double>(report["least"])));
  BOOST_TEST(std::isnan(static_cast<double>(report["area"])));
}

BOOST_AUTO_TEST_CASE(a_snapshot_does_not_show_the_order_of_recording) {
  // These integers differ only past the bits of a key.
  Ids values;
  for (const std::int64_t step : ids_from(0, 20'000))
    values.push_back((std::int64_t{1} << 62) + (step * 7919 % 15'000));
  const auto saved = [&] {
    Metrics metrics(Group::solo());
    metrics.median("x", values);
    metrics.median("x", {0.0, -0.0, 0.0});
    return metrics.save();
  };
  const detail::Bytes shuffled = saved();
  std::ranges::sort(values);
  BOOST_TEST((saved() == shuffled));

  Metrics resumed(Group::solo());
  resumed.load(shuffled);
  BOOST_TEST((resumed.save() == shuffled));
}

BOOST_AUTO_TEST_CASE(quantiles_that_shared_their_values_go_their_own_ways) {
  Metrics metrics(Group::solo());
  for (const char* name : {"a", "b", "c", "d"}) metrics.median(name, ids_from(0, 20'001));
  metrics.median("d", not_a_number, {.nan = Nan::skip});
  BOOST_TEST(metrics.sync({.reset = false}).skipped("d") == 1);
  metrics.discard("a");
  metrics.median("b", {-1, -2});
  metrics.median("c", {30'000, 40'000});
  const Report report = metrics.sync();
  BOOST_TEST(report["b"] == 9999);
  BOOST_TEST(report["c"] == 10'001);
  BOOST_TEST(report["d"] == 10'000);
}

BOOST_AUTO_TEST_CASE(an_error_names_a_quantile_that_was_sent_as_a_reference) {
  auto run = sim::run(2, [](const Group& group) -> Task<Report> {
    Metrics metrics(group);
    metrics.median("a", ids_from(0, 300));
    metrics.quantile("b", ids_from(0, 300), group.rank());
    Task<Report> syncing = metrics.async_sync();
    co_return co_await syncing;
  });
  check_throws<AgreedError>([&] { std::move(run).results(); }, ErrorCode::kind_conflict,
                            {"\"b\"", "(q 0)", "(q 1)"});
}

BOOST_AUTO_TEST_CASE(values_that_are_not_in_their_one_encoding_are_refused) {
  Metrics metrics(Group::solo());
  metrics.load(snapshot_of_a_median({1, 3, 7}));
  const auto check_refused = [&](const Ids& significands, std::string_view problem) {
    check_throws([&] { metrics.load(snapshot_of_a_median(significands)); },
                 ErrorCode::invalid_snapshot, {problem});
  };
  check_refused({1, 7, 3}, "out of order");
  check_refused({1, 3, 3}, "out of order");
  check_refused({1, 2, 3}, "not trimmed");
  BOOST_TEST(metrics.sync()["x"] == 3);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace rankwise::test
