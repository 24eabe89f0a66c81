// What the conformance cases cannot show: the C++ interface of the statistics, and their messages.
#include <string>

#include "support/checks.hpp"

namespace rankwise::test {
namespace {

using Texts = std::vector<std::string>;

struct OneRank {
  Metrics metrics{Group::solo()};
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(statistics, OneRank)

BOOST_AUTO_TEST_CASE(keys_come_as_text_or_integers_in_any_container) {
  const std::string one = "en";
  metrics.sum("x", {1, 2}, {.by = Texts{"en", "7"}});
  metrics.sum("x", {4, 8}, {.by = Keys{"en", ""}});
  metrics.sum("x", {16, 32}, {.by = one});
  metrics.sum("x", 64, {.by = "en"});
  metrics.sum("x", {128, 256}, {.by = Eigen::Array2i(7, -1)});
  metrics.sum("x", {512, 1024}, {.by = Keys{7, 7}});
  metrics.sum("x", 2048, {.by = 7});
  const Report report = metrics.sync();
  CHECK_SAME(report.keys("x"), Texts{"", "-1", "7", "en"});
  BOOST_TEST(report["x/en"].integer() == 1 + 4 + 16 + 32 + 64);
  BOOST_TEST(report["x/7"].integer() == 2 + 128 + 512 + 1024 + 2048);
  BOOST_TEST(report["x"].integer() == 4095);
}

BOOST_AUTO_TEST_CASE(a_key_is_any_text) {
  const std::string prompt(5000, 'k');
  metrics.sum("x", 3, {.by = prompt});
  BOOST_TEST(metrics.sync()["x/" + prompt].integer() == 3);
  check_throws([] { Keys(Texts{"\xFF"}); }, ErrorCode::invalid_name, {"key", "UTF-8"});
}

BOOST_AUTO_TEST_CASE(a_confusion_has_scores_by_class_and_averages) {
  metrics.classify("c", {0, 0, 1, 1}, {0, 1, 1, 1}, 3, {.by = Keys{"a", "a", "a", "b"}});
  const Report report = metrics.sync();
  const Confusion confusion = report.confusion("c");
  BOOST_TEST(confusion.classes() == 3);
  BOOST_TEST((confusion.matrix() == Eigen::Matrix3d({{1, 0, 0}, {1, 2, 0}, {0, 0, 0}})));
  BOOST_TEST((confusion.support() == Eigen::Vector3d(1, 3, 0)));
  BOOST_TEST((confusion.precision() == Eigen::Vector3d(0.5, 1, 0)));
  BOOST_TEST(confusion.precision(Average::macro) == 0.75);
  BOOST_TEST(confusion.precision(Average::weighted) == 0.875);
  BOOST_TEST(confusion.recall(Average::micro) == 0.75);
  BOOST_TEST(confusion.f1(Average::micro) == 0.75);
  BOOST_TEST(report.confusion("c/b").accuracy() == 1);
  BOOST_TEST(report["c/a/accuracy"] == 2.0 / 3);
  check_throws([&] { report["c"]; }, ErrorCode::unknown_name, {"/accuracy"});
  check_throws([&] { report.confusion("d"); }, ErrorCode::unknown_name, {"\"d\"", "classify()"});
}

BOOST_AUTO_TEST_CASE(a_vocabulary_of_classes_stays_sparse) {
  metrics.classify("token", {150'000, 3}, {150'000, 4}, 200'000);
  const Confusion confusion = metrics.sync().confusion("token");
  BOOST_TEST(confusion.recall()[150'000] == 1);
  check_throws([&] { confusion.matrix(); }, ErrorCode::limit_exceeded, {"200000", "by class"});
}

BOOST_AUTO_TEST_CASE(messages_name_the_value_and_the_fix) {
  check_throws([&] { metrics.top_k("t", {0.5, 0.25}, 0, 1, {.average = Average::macro}); },
               ErrorCode::invalid_argument, {"takes no average"});
  check_throws([&] { metrics.quantile("p", 1, 95); }, ErrorCode::invalid_argument,
               {"\"p\"", "q 95", "from 0 to 1"});
  check_throws([&] { metrics.classify("c", Eigen::MatrixXf::Zero(2, 5), {0, 1}, 5); },
               ErrorCode::invalid_shape, {"[2, 5]", "[2]", "argmax"});
  metrics.median("p", 1);
  check_throws([&] { metrics.quantile("p", 1, 0.9); }, ErrorCode::kind_conflict,
               {"(q 0.5)", "(q 0.9)"});

  metrics.classify("c", 0, -100, 5);
  check_throws<AgreedError>([&] { metrics.sync(); }, ErrorCode::invalid_label,
                            {"\"c\"", "classes 5", "-100 on rank 0", "ignore="});
  metrics.discard("c");
  metrics.std("s", 1);
  const Report report = metrics.sync();
  check_throws([&] { report["s"]; }, ErrorCode::unknown_name, {"not defined for its 1 element"});

  check_throws<AgreedError>(
      [] { moments_by_key(Group::solo(), {1, 2, 3}, Keys{"a", "b", "a"}, {.rows_per_key = 2}); },
      ErrorCode::incomplete_key, {"\"b\" has 1 row, not 2", "1 on rank 0"});
}

BOOST_AUTO_TEST_CASE(one_large_median_does_not_enlarge_later_envelopes) {
  auto run = sim::run(2, [](const Group& group) -> Task<> {
    Metrics logged(group);
    logged.median("x", ids_from(0, 10'000));
    co_await logged.async_sync();
    co_await group.async_any(true);
  });
  BOOST_TEST(run.trace.exchanges.back().bytes_per_rank == 512U);
  std::move(run).results();
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace rankwise::test
