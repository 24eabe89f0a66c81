// The code of harness.md, with what it needs around it.
#include <string>

#include "support/checks.hpp"

namespace rankwise::test {

BOOST_AUTO_TEST_SUITE(docs_harness)

BOOST_AUTO_TEST_CASE(pass_at_k_with_an_interval) {
  Evaluation evaluation(Group::solo());
  const std::vector<std::string> ids{"a", "a", "a", "b", "b", "b"};
  const Ids generations{0, 1, 2, 0, 1, 2};
  const Ids correct{1, 0, 0, 0, 0, 0};
  const Doubles rewards{1, 4, 2, 0, 0, 1};
  const std::vector<std::string> tasks(6, "math");

  rankwise::Batch rows = evaluation.batch(ids, {.part = generations});
  rows.pass_at_k("pass@2", correct, 2, {.by = tasks, .interval = 0.95});
  rows.best_of_k("best@2", rewards, 2);
  rows.mean("reward", rewards, {.interval = 0.95, .seed = 7});

  const Report report = evaluation.finish().metrics;
  BOOST_TEST(report["pass@2/math"] == 1.0 / 3);
  BOOST_TEST(report["best@2"] == 2);
  // Many resamples have only one of the two samples.
  BOOST_TEST(report["reward/low"] == 1.0 / 3);
  BOOST_TEST(report["reward/high"] == 7.0 / 3);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace rankwise::test
