#include <cmath>
#include <fstream>
#include <iterator>

#include "rankwise/base/wire.hpp"

#include "core/sweeps.hpp"
#include "support/random.hpp"

namespace rankwise::test {
namespace {

using detail::Bytes;

constexpr std::int64_t snapshot_samples = 109;

// Every verb, over values whose sums would show any rounding on the way.
struct Dataset {
  Doubles values;
  Doubles weights;
  Ids labels;
  Ids predictions;

  Dataset() {
    Random random(3);
    for (std::int64_t id = 0; id < snapshot_samples; ++id) {
      values.push_back(random.real(1000, 1046));
      weights.push_back(std::abs(random.real(1020, 1030)));
      labels.push_back(random.between(0, 1));
      predictions.push_back(random.between(0, 2));
    }
  }

  void measure(Recorder& to, const Ids& ids) const {
    const Doubles x = pick(values, ids);
    to.total("total", x, {.by = pick(predictions, ids)});
    to.mean("mean", x, {.weight = pick(weights, ids)});
    to.min("min", x);
    to.ratio("ratio", x, pick(weights, ids));
    to.std("std", x);
    to.quantile("p90", x, 0.9);
    to.auroc("auroc", x, pick(labels, ids));
    to.classify("class", pick(predictions, ids), pick(labels, ids), 3);
  }

  // Takes so many of the rank's batches.
  void evaluate(Evaluation& evaluation, const Plan& plan, int rank, std::int64_t steps,
                const Ids& dataset) const {
    for (std::int64_t step = 0; step < std::min(steps, plan.steps(rank)); ++step) {
      const Ids ids = pick(dataset, plan.batch(rank, step));
      Batch rows = evaluation.batch(ids);
      measure(rows, ids);
      rows.collect("value", pick(values, ids));
    }
  }
};

Plan loader(std::int64_t samples, int world, const std::optional<View>& order = std::nullopt) {
  return Plan::distributed_sampler(samples, {.batch_size = 5, .world_size = world, .order = order});
}

Bytes fixture(const std::string& name) {
  std::ifstream file(RANKWISE_FIXTURES "/" + name, std::ios::binary);
  BOOST_TEST_REQUIRE(file.is_open(), name);
  const std::string text(std::istreambuf_iterator<char>(file), {});
  return {detail::bytes_of(text).begin(), detail::bytes_of(text).end()};
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(snapshots, Dataset)

BOOST_AUTO_TEST_CASE(a_pass_saved_on_4_ranks_and_resumed_on_3_has_the_bits_of_an_unbroken_one) {
  const Ids all = ids_from(0, snapshot_samples);
  Evaluation unbroken(Group::solo(), {.size = snapshot_samples});
  evaluate(unbroken, loader(snapshot_samples, 1), 0, snapshot_samples, all);
  const EvaluationResult expected = unbroken.finish();

  Ids order = all;
  Random(4).shuffle(order);
  for (const bool by_plan : {false, true}) {
    const auto options = [&](int world) {
      return EvaluationOptions{
          .size = snapshot_samples,
          .plan = by_plan ? std::optional(loader(snapshot_samples, world, order)) : std::nullopt};
    };
    const std::vector<Bytes> saved = simulate(4, [&](const Group& group) {
      Evaluation evaluation(group, options(4));
      evaluate(evaluation, loader(snapshot_samples, 4, order), group.rank(), 2 + (group.rank() % 2),
               all);
      return evaluation.save();
    });
    BOOST_TEST(std::ranges::count(saved, saved.front()) == 4);

    simulate(3, [&](const Group& group) {
      Evaluation evaluation(group, options(3));
      evaluation.load(saved.front());
      const Ids remaining = evaluation.remaining().to_vector();
      BOOST_TEST(std::ssize(remaining) == snapshot_samples - 50);
      evaluate(evaluation, loader(std::ssize(remaining), 3), group.rank(), snapshot_samples,
               remaining);
      const EvaluationResult result = evaluation.finish();
      BOOST_TEST(same_metrics(result.metrics, expected.metrics));
      BOOST_TEST((result.ids == expected.ids && result.rows["value"] == expected.rows["value"]));
    });
  }
}

BOOST_AUTO_TEST_CASE(metrics_saved_on_4_ranks_and_resumed_on_3_have_the_bits_of_unbroken_ones) {
  Metrics unbroken(Group::solo());
  measure(unbroken, ids_from(0, 60));
  const Bytes saved_alone = unbroken.save();
  measure(unbroken, ids_from(60, 90));
  const Report expected = unbroken.sync();

  simulate(4, [&](const Group& group) {
    Metrics metrics(group);
    measure(metrics, ids_from(15L * group.rank(), 15L * (group.rank() + 1)));
    BOOST_TEST((metrics.save() == saved_alone));
  });
  simulate(3, [&](const Group& group) {
    Metrics metrics(group);
    metrics.load(saved_alone);
    measure(metrics, ids_from(60 + (10L * group.rank()), 70 + (10L * group.rank())));
    BOOST_TEST(same_metrics(metrics.sync(), expected));
    BOOST_TEST((metrics.snapshot() == unbroken.snapshot()));
  });
}

BOOST_AUTO_TEST_CASE(a_resumed_plan_starts_no_new_evaluation) {
  Evaluation evaluation(Group::solo(), {.plan = loader(snapshot_samples, 1)});
  evaluation.batch();
  evaluation.load(evaluation.save());
  const Plan rest = evaluation.plan().value_or(loader(0, 1));
  CHECK_SAME(rest.batch(0, 0), ids_from(5, 10));
  check_throws([&] { Evaluation(Group::solo(), {.plan = rest}); }, ErrorCode::invalid_argument,
               {"load()"});
}

BOOST_AUTO_TEST_CASE(every_cut_and_every_flipped_bit_is_refused) {
  Metrics metrics(Group::solo());
  measure(metrics, {1, 2});
  const Bytes saved = metrics.save();
  for (std::size_t place = 0; place < saved.size(); ++place) {
    Bytes altered = saved;
    altered[place] ^= std::byte{1} << (place % 8);
    check_throws([&] { metrics.load(altered); }, ErrorCode::invalid_snapshot,
                 {"Nothing was changed"});
    check_throws([&] { metrics.load(std::span(saved).first(place)); }, ErrorCode::invalid_snapshot);
  }
  BOOST_TEST((metrics.save() == saved));
}

// Users have stored such bytes, so these files are never written again. Each metric saw the values
// 1, 2, 3 and 6, with the labels 0, 1, 0 and 1 and the keys a, a, b and b.
BOOST_AUTO_TEST_CASE(format_1_opens) {
  const auto check = [](const Report& report) {
    const std::vector<std::pair<std::string, double>> expected{
        {"sum", 12},      {"total", 12},   {"mean", 3},
        {"min", 1},       {"max", 6},      {"count", 4},
        {"ratio", 6},     {"var", 3.5},    {"std", std::sqrt(3.5)},
        {"median", 2.5},  {"auroc", 0.75}, {"class/accuracy", 0.5},
        {"split/a", 1.5}, {"split/b", 4.5}};
    for (const auto& [name, value] : expected) BOOST_TEST(report[name] == value, name);
  };
  Metrics metrics(Group::solo());
  metrics.load(fixture("metrics.format1"));
  check(metrics.sync());

  Evaluation evaluation(Group::solo(), {.size = 6, .allow_missing = true});
  evaluation.load(fixture("evaluation.format1"));
  CHECK_SAME(evaluation.remaining().to_vector(), Ids{2, 3, 5});
  const EvaluationResult result = evaluation.finish();
  check(result.metrics);
  CHECK_SAME(result.ids.to_vector(), Ids{0, 1, 4, 4});
  CHECK_SAME(result.parts.to_vector(), Ids{0, 0, 0, 1});
  BOOST_TEST(result.coverage.repeats == 1);
  BOOST_TEST((result.rows["text"] == Rows{"one", "two", "", "größe"}));
  BOOST_TEST((result.rows["tokens"] == Rows{{1}, {2, 2}, {3}, {6, 6, 6}}));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace rankwise::test
