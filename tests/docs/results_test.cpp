// The code of results.md, and what derived values and JSON have only in C++. tests/python/api has
// the rest.
#include <cmath>
#include <memory>
#include <sstream>
#include <stdexcept>

#include "support/checks.hpp"

namespace rankwise::test {
namespace {

double twice_x(const Report& report) { return 2 * report["x"]; }

}  // namespace

BOOST_AUTO_TEST_SUITE(docs_results)

BOOST_AUTO_TEST_CASE(perplexity_as_json) {
  Metrics metrics(Group::solo());
  std::ostringstream log;
  metrics.mean("loss", 0.0);

  metrics.derive("perplexity",
                 [](const rankwise::Report& report) { return std::exp(report["loss"]); });

  log << metrics.sync().to_json() << '\n';

  BOOST_TEST(log.str() == "{\"values\":{\"loss\":0.0,\"perplexity\":1.0},\"arrays\":{}}\n");
  BOOST_TEST(metrics.sync().empty());
}

BOOST_AUTO_TEST_CASE(what_a_function_may_be_and_return) {
  Metrics metrics(Group::solo());
  metrics.sum("x", 3);
  metrics.derive("a", twice_x);
  metrics.derive("b", [](const Report& report) { return report["x"]; });
  metrics.derive("c", [](const Report& report) { return report["a"] > 5; });
  metrics.derive("d", [half = std::make_unique<float>(0.5F)](const auto&) { return *half; });
  metrics.derive("e", [](const Report&) { return std::optional<int>(7); });
  metrics.derive("f", [](const Report&) { return std::optional<double>(); });
  metrics.derive("g", [](const Report&) { return std::uint64_t{1} << 63; });

  const std::string expected =
      R"({"values":{"a":6.0,"b":3,"c":1,"d":0.5,"e":7,"x":3},"arrays":{}})";
  BOOST_TEST(metrics.local().to_json() == expected);
  check_throws<AgreedError>([&] { metrics.sync(); }, ErrorCode::rank_failed, {"\"g\"", "int64"});
  metrics.derive("g", nullptr);
  BOOST_TEST(metrics.sync().to_json() == expected);
}

BOOST_AUTO_TEST_CASE(a_started_sync_outlives_its_metrics_and_nests_the_cause) {
  bool fails = true;
  const PendingReport pending = [&] {
    Metrics metrics(Group::solo());
    metrics.sum("x", 3);
    metrics.derive("y", [&fails](const Report& report) {
      if (fails) throw std::domain_error("not yet");
      return twice_x(report);
    });
    return metrics.start_sync();
  }();
  const auto throw_cause = [&] {
    try {
      pending.result();
    } catch (const AgreedError& error) {
      std::rethrow_if_nested(error);
    }
  };
  BOOST_CHECK_THROW(throw_cause(), std::domain_error);
  fails = false;
  BOOST_TEST(pending.result()["y"] == 6);
}

BOOST_AUTO_TEST_CASE(a_function_that_throws_on_one_rank_in_a_guard) {
  const auto program = [](const Group& group) {
    Evaluation evaluation(group, {.size = 3});
    evaluation.batch({group.rank()}).sum("x", Ids{group.rank()});
    evaluation.derive("y", [&group](const Report& report) {
      if (group.rank() == 1) throw std::domain_error("only here");
      return twice_x(report);
    });
    try {
      group.guard([&] { evaluation.finish(); });
    } catch (const AgreedError&) {
      evaluation.derive("y", twice_x);
      BOOST_TEST(evaluation.finish().metrics["y"] == 6);
      throw;
    }
  };
  check_agreed(3, program, ErrorCode::rank_failed, {1}, {"\"y\"", "only here"});
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace rankwise::test
