#include <cmath>
#include <sstream>
#include <string>

#include "support/checks.hpp"
#include "support/random.hpp"

namespace rankwise::test {
namespace {

struct Solo {
  Metrics metrics{Group::solo()};
};

// Names come and go, and change their verb, their shard and their order. Ranks may disagree.
void record_at_random(Metrics& metrics, std::uint64_t step, int rank) {
  Random shared(step);
  Random own((8 * step) + static_cast<std::uint64_t>(rank));
  std::vector<std::pair<std::string, int>> verbs;
  for (const char* name : {"a", "a/1", "a long name", "a long name too", "z"})
    verbs.emplace_back(name, shared.one_in(3) ? shared.between(0, 4) : 0);
  if (own.one_in(4)) own.shuffle(verbs);
  for (const auto& [name, verb] : verbs) {
    if (own.one_in(4)) continue;
    const int value = own.between(0, 99);
    if (verb == 0)
      metrics.mean(name, value, {.weight = own.one_in(4) ? std::optional<View>(2) : std::nullopt});
    if (verb == 1) own.one_in(8) ? metrics.min(name, value) : metrics.max(name, value);
    if (verb == 2) metrics.mean(name, value, {.shard = rank / 2});
    if (verb == 3) metrics.mean(name, value, {.by = own.between(0, 1)});
    if (verb == 4) metrics.median(name, value);
  }
}

Task<std::string> outcome_of_sync(Metrics& metrics) {
  std::ostringstream out;
  try {
    const Report report = co_await metrics.async_sync();
    for (const auto& [name, value] : report) out << name << value << '/' << report.count(name);
  } catch (const AgreedError& error) {
    out << error.what();
    metrics.discard();
  }
  co_return out.str();
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(metrics, Solo)

BOOST_AUTO_TEST_CASE(integers_give_integers_except_for_means) {
  const std::vector<std::int16_t> values{4, -2, 7};
  metrics.sum("sum", values);
  metrics.total("total", values);
  metrics.mean("mean", values);
  metrics.min("min", values);
  metrics.max("max", values);
  metrics.count("count", {0.5, 1.5});
  const Report report = metrics.sync();
  for (const auto& [name, value] : report) BOOST_TEST(value.is_integer() == (name != "mean"), name);
  std::ostringstream line;
  line << report;
  BOOST_TEST(line.str() == "count=2 max=7 mean=3 min=-2 sum=9 total=9");
  check_throws([&] { report["mean"].integer(); }, ErrorCode::invalid_dtype, {"float64"});
}

BOOST_AUTO_TEST_CASE(one_float_makes_the_result_a_float_but_an_empty_list_does_not) {
  metrics.sum("mixed", (std::int64_t{1} << 53) + 1);
  metrics.sum("mixed", 0.5);
  metrics.max("integers", 3);
  metrics.max("integers", Doubles{});
  metrics.sum("nothing", Doubles{});
  const Report report = metrics.sync();
  BOOST_TEST(report["mixed"] == 0x1p53 + 2);
  BOOST_TEST(report["integers"].integer() == 3);
  BOOST_TEST(!report["nothing"].is_integer());
}

BOOST_AUTO_TEST_CASE(extremes_order_zeros_and_infinities) {
  for (const Doubles& zeros : {Doubles{0.0, -0.0}, Doubles{-0.0, 0.0}}) {
    metrics.min("min", zeros);
    metrics.max("max", zeros);
    metrics.min("lowest", {-1.0, -inf, -2.0});
    metrics.max("highest", {-3.0, -inf, -2.5});
    const Report report = metrics.sync();
    BOOST_TEST(bits(report["min"]) == bits(-0.0));
    BOOST_TEST(bits(report["max"]) == bits(0.0));
    BOOST_TEST(report["lowest"] == -inf);
    BOOST_TEST(report["highest"] == -2.5);
  }
}

BOOST_AUTO_TEST_CASE(masks_and_weights_match_the_leading_dimensions) {
  const Eigen::Array22d values{{1, 2}, {10, 20}};
  metrics.mean("by row", values, {.weight = Ids{3, 1}});
  metrics.sum("second row", values, {.mask = Ids{0, 5}});
  metrics.sum("diagonal", values, {.mask = Eigen::Matrix2f::Identity()});
  metrics.sum("none", values, {.mask = false});
  const Report report = metrics.sync();
  BOOST_TEST(report["by row"] == 39.0 / 8);
  BOOST_TEST(report["second row"] == 30.0);
  BOOST_TEST(report["diagonal"] == 21.0);
  BOOST_TEST(report["none"] == 0.0);
  BOOST_TEST(report.count("by row") == 4);
  BOOST_TEST(report.count("diagonal") == 2);
}

BOOST_AUTO_TEST_CASE(masks_stay_aligned_over_long_arrays) {
  const Eigen::ArrayXi numbers = Eigen::ArrayXi::LinSpaced(1000, 1, 1000);
  metrics.mean("x", numbers, {.mask = numbers > 100, .weight = numbers});
  BOOST_TEST(metrics.sync()["x"] == (333'833'500.0 - 338'350) / (500'500 - 5'050));
}

BOOST_AUTO_TEST_CASE(what_is_masked_or_weighs_nothing_is_ignored_whatever_it_holds) {
  metrics.mean("x", {not_a_number, inf, 3.0}, {.mask = Ids{0, 1, 1}, .weight = Doubles{-1, 0, 2}});
  const Report report = metrics.sync();
  BOOST_TEST(report["x"] == 3.0);
  BOOST_TEST(report.count("x") == 1);
}

BOOST_AUTO_TEST_CASE(nan_propagates_unless_skipped_and_then_it_is_counted) {
  const Doubles values{1, not_a_number, 3, not_a_number};
  metrics.sum("sum", values);
  metrics.mean("mean", values);
  metrics.min("min", values);
  metrics.max("max", values);
  for (const auto& [name, value] : metrics.sync())
    BOOST_TEST(std::isnan(static_cast<double>(value)), name);

  metrics.mean("mean", values, {.mask = Ids{1, 1, 1, 0}, .nan = Nan::skip});
  metrics.max("all skipped", not_a_number, {.nan = Nan::skip});
  const Report report = metrics.sync();
  BOOST_TEST(report["mean"] == 2.0);
  BOOST_TEST(report.count("mean") == 2);
  BOOST_TEST(report.skipped("mean") == 1);
  BOOST_TEST(!report.contains("all skipped"));
  BOOST_TEST(report.skipped("all skipped") == 1);
}

BOOST_AUTO_TEST_CASE(a_mean_of_nothing_is_absent) {
  metrics.mean("loss", Doubles{});
  metrics.sum("tokens", Ids{});
  const Report report = metrics.sync();
  BOOST_TEST(report.size() == 1U);
  BOOST_TEST(report.count("loss") == 0);
  check_throws([&] { report["loss"]; }, ErrorCode::unknown_name, {"\"loss\"", "masked"});
  check_throws([&] { report["los"]; }, ErrorCode::unknown_name, {"\"los\"", "\"tokens\""});
}

BOOST_AUTO_TEST_CASE(sync_starts_a_window_and_totals_carry_on) {
  metrics.sum("sum", 1);
  metrics.total("total", 1);
  BOOST_TEST(metrics.sync({.reset = false})["sum"] == 1.0);
  metrics.sum("sum", 2);
  BOOST_TEST(metrics.sync()["sum"] == 3.0);
  BOOST_TEST(!metrics.sync().contains("sum"));

  metrics.max("sum", 4);  // The name is free again.
  metrics.total("total", 10);
  const Report report = metrics.sync();
  BOOST_TEST(report["sum"] == 4.0);
  BOOST_TEST(report["total"].integer() == 11);
  BOOST_TEST(report.count("total") == 2);
}

BOOST_AUTO_TEST_CASE(the_memory_that_steps_share_leaves_no_trace_in_a_report) {
  const auto program = [](const Group& group) -> Task<> {
    Metrics veteran(group);
    for (std::uint64_t step = 0; step < 300; ++step) {
      Metrics fresh(group);
      record_at_random(fresh, step, group.rank());
      record_at_random(veteran, step, group.rank());
      const std::string expected = co_await outcome_of_sync(fresh);
      const std::string actual = co_await outcome_of_sync(veteran);
      BOOST_TEST(actual == expected, "step " << step << ": " << actual << " for " << expected);
    }
  };
  sim::run(3, program).results();
}

BOOST_AUTO_TEST_CASE(discard_drops_the_window_but_not_what_totals_carried_into_it) {
  metrics.total("tokens", 5);
  metrics.sync();
  metrics.total("tokens", 100);
  metrics.mean("loss", 1);
  metrics.discard();
  const Report report = metrics.sync();
  BOOST_TEST(report["tokens"].integer() == 5);
  BOOST_TEST(report.size() == 1U);
}

BOOST_AUTO_TEST_CASE(what_shows_without_reading_values_raises_at_once_and_leaves_no_mark) {
  metrics.sum("kept", 1);
  const Eigen::ArrayXXd values = Eigen::ArrayXXd::Ones(2, 3);
  check_throws([&] { metrics.mean("loss", values, {.mask = Ids{1, 1, 1}}); },
               ErrorCode::invalid_shape, {"mask of \"loss\"", "[3]", "[2, 3]"});
  check_throws([&] { metrics.mean("loss", 1, {.weight = Ids{1}}); }, ErrorCode::invalid_shape,
               {"weight"});
  check_throws([&] { metrics.max("kept", 9); }, ErrorCode::kind_conflict,
               {"\"kept\"", "sum", "max"});
  check_throws([&] { metrics.sum("", 1); }, ErrorCode::invalid_name);
  check_throws([&] { metrics.sum("\xFF", 1); }, ErrorCode::invalid_name, {"\\xff"});
  check_throws([&] { metrics.sum(std::string(1025, 'x'), 1); }, ErrorCode::limit_exceeded,
               {"1025", "1024"});
  check_throws([&] { metrics.sync({.label = std::string(129, 'x')}); }, ErrorCode::limit_exceeded,
               {"129", "128"});

  metrics.max("loss", 2);
  const Report report = metrics.sync();
  BOOST_TEST(report.size() == 2U);
  BOOST_TEST(report["kept"].integer() == 1);
}

BOOST_AUTO_TEST_CASE(a_bad_weight_surfaces_at_the_sync_and_costs_no_other_metric) {
  for (const double weight : {-0.5, inf, not_a_number}) {
    metrics.sum("kept", 1);
    metrics.mean("loss", 1, {.weight = weight});
    const std::string shown = to_string(Number(weight));
    for (int attempt = 0; attempt < 2; ++attempt) {
      check_throws<AgreedError>([&] { metrics.sync(); }, ErrorCode::invalid_weight,
                                {"\"loss\"", shown, "rank 0"});
    }
    BOOST_TEST(metrics.local().size() == 1U);
    metrics.discard("loss");
    BOOST_TEST(metrics.sync()["kept"].integer() == 1);
  }
}

BOOST_AUTO_TEST_CASE(values_are_read_when_they_are_recorded) {
  Doubles values{1, 2};
  metrics.sum("x", values);
  values.assign(2, 0);
  BOOST_TEST(metrics.local()["x"] == 3.0);
  BOOST_TEST(metrics.sync()["x"] == 3.0);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace rankwise::test
