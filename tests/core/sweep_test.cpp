// Every small evaluation, under every plan, gives what one process gives for the same samples.
#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "core/sweeps.hpp"
#include "support/checks.hpp"
#include "support/random.hpp"

namespace rankwise::test {
namespace {

constexpr std::int64_t largest_size = 40;
constexpr int one_in = RANKWISE_SAMPLED ? 64 : 1;

// Magnitudes so far apart that any rounding on the way would show.
struct Dataset {
  Doubles values;
  Doubles weights;

  Dataset() {
    Random random(1);
    for (std::int64_t id = 0; id < largest_size; ++id) {
      values.push_back(random.real(1000, 1046));
      weights.push_back(std::abs(random.real(1010, 1030)));
    }
  }

  void record(Batch rows, const Ids& ids, bool collect) const {
    const Doubles batch_values = pick(values, ids);
    rows.sum("sum", batch_values);
    rows.mean("mean", batch_values, {.weight = pick(weights, ids)});
    if (collect) rows.collect("value", batch_values);
  }
};

// What the ranks are handed, with nothing of the plan's own view on filler.
struct Served {
  Ids distinct;
  Ids missing;
  std::int64_t rows = 0;

  explicit Served(const Plan& plan) {
    std::set<std::int64_t> seen;
    for (int rank = 0; rank < plan.world_size(); ++rank) {
      for (const Ids& ids : plan.batches(rank)) {
        seen.insert(ids.begin(), ids.end());
        rows += std::ssize(ids);
      }
    }
    distinct.assign(seen.begin(), seen.end());
    std::ranges::set_difference(ids_from(0, plan.size()), distinct, std::back_inserter(missing));
  }
};

enum class Mode : std::uint8_t { ids, plan, plan_without_rows };

// Most plans serve the same samples, so each set of them is evaluated once.
class OneProcess {
 public:
  const EvaluationResult& result(const Dataset& dataset, const Ids& ids) {
    const auto [known, is_new] = results_.try_emplace(ids);
    if (is_new) {
      Evaluation alone(Group::solo());
      if (!ids.empty()) dataset.record(alone.batch(ids), ids, /*collect=*/true);
      known->second = alone.finish();
    }
    return known->second;
  }

 private:
  std::map<Ids, EvaluationResult> results_;
};

void check_against(OneProcess& alone, const Dataset& dataset, const Plan& plan, Mode mode) {
  const Served served(plan);
  const bool collect = mode != Mode::plan_without_rows && served.rows > 0;
  const EvaluationResult& expected = alone.result(dataset, served.distinct);

  EvaluationOptions options{.size = plan.size(), .allow_missing = !served.missing.empty()};
  if (mode != Mode::ids) options.plan = plan;
  const auto program = [&](const Group& group) -> Task<EvaluationResult> {
    Evaluation evaluation(group, options);
    for (const Ids& ids : plan.batches(group.rank())) {
      dataset.record(mode == Mode::ids ? evaluation.batch(ids) : evaluation.batch(), ids, collect);
    }
    co_return co_await evaluation.async_finish();
  };
  const auto is_expected = [&](const EvaluationResult& result) {
    return same_metrics(result.metrics, expected.metrics) &&
           result.ids.to_vector() == served.distinct &&
           result.coverage.missing.to_vector() == served.missing &&
           result.coverage.repeats == served.rows - std::ssize(served.distinct) &&
           (!collect || result.rows["value"] == expected.rows["value"]);
  };
  BOOST_TEST(std::ranges::all_of(sim::run(plan.world_size(), program).results(), is_expected),
             to_string(plan) << " in mode " << static_cast<int>(mode));
}

void sweep(bool shuffled) {
  const Dataset dataset;
  OneProcess alone;
  Random random(2);
  Random sampler(3);
  int simulations = 0;
  for (std::int64_t size = 0; size <= largest_size; ++size) {
    Ids order = ids_from(0, size);
    random.shuffle(order);
    for (int shape = 0; shape < 64; ++shape) {
      for (const Plan& plan : every_plan(size, 1 + (shape / 8), 1 + (shape % 8),
                                         shuffled ? std::optional<View>(order) : std::nullopt)) {
        for (const Mode mode : {Mode::ids, Mode::plan, Mode::plan_without_rows}) {
          if (!sampler.one_in(one_in)) continue;
          check_against(alone, dataset, plan, mode);
          ++simulations;
        }
      }
    }
  }
  // The size of a sample is not exact.
  BOOST_TEST(simulations * one_in >= (RANKWISE_SAMPLED ? 110'000 : 120'048));
}

}  // namespace

BOOST_AUTO_TEST_SUITE(sweep_in_order)
BOOST_AUTO_TEST_CASE(every_size_batch_world_and_plan) { sweep(false); }
BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(sweep_shuffled)
BOOST_AUTO_TEST_CASE(every_size_batch_world_and_plan) { sweep(true); }
BOOST_AUTO_TEST_SUITE_END()

}  // namespace rankwise::test
