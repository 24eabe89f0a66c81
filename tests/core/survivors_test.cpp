// The ranks that outlive a failure save their records on a new group.

#include "support/checks.hpp"

namespace rankwise::test {
namespace {

using Snapshot = std::vector<std::byte>;

// What each rank's program returns, where `fault` closes the group. The program gets that error.
template <class Program>
auto until_failure(int world_size, const sim::Fault& fault, Program program) {
  return sim::run_threads(world_size, program, {.faults = {fault}}).results();
}

sim::Fault death(int rank, std::int64_t exchange, const Ranks& reaches = {}) {
  return {sim::Fault::Kind::die, rank, exchange, reaches};
}

void outlive(const auto& calls) {
  try {
    calls();
    BOOST_FAIL("the group outlived the fault");
  } catch (const TransportError&) {  // NOLINT(bugprone-empty-catch): the test goes on from here.
  }
}

// What the first of the survivors saves.
template <class Records>
Snapshot saved_by(std::vector<Records>& all, const Ranks& survivors) {
  return simulate(static_cast<int>(survivors.size()),
                  [&](const Group& group) {
                    return all[static_cast<std::size_t>(
                                   survivors[static_cast<std::size_t>(group.rank())])]
                        .save(group);
                  })
      .front();
}

Report report_of(const Snapshot& snapshot) {
  Metrics metrics(Group::solo());
  metrics.load(snapshot);
  return metrics.sync();
}

// In step s, rank r records 10^s * 2^r, so that each record shows in a sum.
std::vector<Metrics> logging_until(const sim::Fault& fault) {
  return until_failure(3, fault, [](const Group& group) {
    Metrics metrics(group);
    outlive([&] {
      for (int scale = 1; scale <= 100; scale *= 10) {
        metrics.sum("window", scale << group.rank());
        metrics.total("total", scale << group.rank());
        metrics.sync();
      }
    });
    metrics.sum("window", 1000 << group.rank());
    metrics.total("total", 1000 << group.rank());
    return metrics;
  });
}

constexpr std::int64_t sample_count = 14;

// Each sample's value is a bit of its own.
void evaluate_bits(Evaluation& evaluation, const Ids& ids, bool with_metric = true) {
  Ids values;
  for (const std::int64_t id : ids) values.push_back(std::int64_t{1} << id);
  Batch rows = evaluation.batch(ids);
  if (with_metric) rows.sum("bits", values);
  rows.collect("bit", values);
}

Plan dealt(int world_size) {
  return Plan::distributed_sampler(sample_count, {.batch_size = 2, .world_size = world_size});
}

Evaluation resumed_alone(const Snapshot& snapshot, EvaluationOptions options = {}) {
  options.size = sample_count;
  Evaluation evaluation(Group::solo(), std::move(options));
  evaluation.load(snapshot);
  return evaluation;
}

// Ranks 0 to 2 flush after each batch into `written`. A flush to a root makes four exchanges.
std::vector<Evaluation> streaming_until(const sim::Fault& fault, Ids& written, bool by_plan,
                                        bool with_metric = true) {
  return until_failure(3, fault, [&](const Group& group) {
    EvaluationOptions options{.size = sample_count, .root = 2};
    if (by_plan) options.plan = dealt(3);
    options.sink = [&written](const Chunk& chunk) {
      written.insert(written.end(), chunk.ids.begin(), chunk.ids.end());
    };
    Evaluation evaluation(group, options);
    outlive([&] {
      for (const Ids& ids : dealt(3).batches(group.rank())) {
        evaluate_bits(evaluation, ids, with_metric);
        evaluation.flush();
      }
    });
    return evaluation;
  });
}

void drop_chunk(const Chunk& /*chunk*/) {}

void check_refused(std::vector<Evaluation>& all, const Ranks& survivors, Words words) {
  check_agreed(
      2,
      [&](const Group& group) {
        all[static_cast<std::size_t>(survivors[static_cast<std::size_t>(group.rank())])].save(
            group);
      },
      ErrorCode::call_mismatch, {0, 1}, words);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(survivors)

BOOST_AUTO_TEST_CASE(a_window_that_nobody_reported_is_kept) {
  std::vector<Metrics> all = logging_until(death(1, 1));
  BOOST_TEST(all[2].local()["window"].integer() == 4040);
  const Report report = report_of(saved_by(all, {2, 0}));
  BOOST_TEST(report["window"].integer() == 5050);
  BOOST_TEST(report["total"].integer() == 5057);
}

BOOST_AUTO_TEST_CASE(a_window_that_one_survivor_reported_does_not_count_again) {
  for (const std::int64_t exchange : {0, 1}) {
    std::vector<Metrics> all = logging_until(death(1, exchange, {0}));
    const Report report = report_of(saved_by(all, {0, 2}));
    const std::int64_t next_window_of_rank_0 = exchange == 0 ? 10 : 100;
    BOOST_TEST(report["window"].integer() == 5000 + next_window_of_rank_0);
    BOOST_TEST(report["total"].integer() ==
               5000 + next_window_of_rank_0 + (exchange == 0 ? 7 : 77));
  }
}

BOOST_AUTO_TEST_CASE(totals_that_were_passed_on_outlive_the_rank_that_reported_them) {
  std::vector<Metrics> all = logging_until(death(1, 1, {0}));
  saved_by(all, {0, 2});
  const Report report = report_of(saved_by(all, {2}));
  BOOST_TEST(report["window"].integer() == 4000);
  BOOST_TEST(report["total"].integer() == 4077);
}

BOOST_AUTO_TEST_CASE(a_total_that_is_passed_on_may_clash_with_a_later_metric) {
  std::vector<Metrics> all = until_failure(3, death(2, 0, {0}), [](const Group& group) {
    Metrics metrics(group);
    if (group.rank() == 0) metrics.total("x", 1);
    outlive([&] {
      metrics.sync();
      group.any(true);
    });
    if (group.rank() == 1) metrics.median("x", 5);
    return metrics;
  });
  check_agreed(2,
               [&](const Group& group) { all[static_cast<std::size_t>(group.rank())].save(group); },
               ErrorCode::kind_conflict, {0, 1}, {"\"x\""});
  BOOST_TEST(all[1].local()["x"] == 5.0);
}

BOOST_AUTO_TEST_CASE(an_unreported_window_keeps_its_verbs_and_can_be_discarded) {
  std::vector<Metrics> all = until_failure(2, death(1, 0), [](const Group& group) {
    Metrics metrics(group);
    metrics.sum("a", 1);
    metrics.sum("b", 2);
    outlive([&] { metrics.sync(); });
    return metrics;
  });
  check_throws([&] { all[0].mean("a", 1); }, ErrorCode::kind_conflict);
  all[0].discard("a");
  all[0].mean("a", 5);
  const Report report = report_of(all[0].save(Group::solo()));
  BOOST_TEST(report["a"] == 5.0);
  BOOST_TEST(report["b"].integer() == 2);
  all[1].discard();
  BOOST_TEST(report_of(all[1].save(Group::solo())).empty());
}

BOOST_AUTO_TEST_CASE(an_evaluation_says_which_samples_are_lost_and_can_do_them_again) {
  for (const bool by_plan : {false, true}) {
    for (const std::optional<int> root : {std::optional<int>(), {1}, {2}}) {
      std::vector<Evaluation> all = until_failure(3, death(1, 1), [&](const Group& group) {
        EvaluationOptions options{.size = sample_count, .root = root};
        if (by_plan) options.plan = dealt(3);
        Evaluation evaluation(group, options);
        for (const Ids& ids : dealt(3).batches(group.rank())) evaluate_bits(evaluation, ids);
        outlive([&] { evaluation.finish(); });
        return evaluation;
      });
      const Snapshot snapshot = saved_by(all, {2, 0});
      const Ids lost{1, 4, 7, 10, 13};
      CHECK_SAME(
          resumed_alone(snapshot).finish({.allow_missing = true}).coverage.missing.to_vector(),
          lost);

      Evaluation again = resumed_alone(snapshot);
      evaluate_bits(again, again.remaining().to_vector());
      const EvaluationResult result = again.finish();
      BOOST_TEST(result.metrics["bits"].integer() == (1 << sample_count) - 1);
      for (int id = 0; id < sample_count; ++id)
        BOOST_TEST(result.rows["bit"][id].item<std::int64_t>() == 1 << id);
    }
  }
}

BOOST_AUTO_TEST_CASE(flushed_samples_whose_metrics_are_lost_remain_to_be_done) {
  for (const bool by_plan : {false, true}) {
    Ids written;
    std::vector<Evaluation> all = streaming_until(death(1, 4), written, by_plan);
    Evaluation again = resumed_alone(saved_by(all, {0, 2}), {.sink = drop_chunk});
    CHECK_SAME(written, Ids{0, 1, 2, 3, 4, 5, 6, 8, 9, 11});
    CHECK_SAME(again.remaining().to_vector(), Ids{1, 4, 7, 10, 12, 13});
    evaluate_bits(again, again.remaining().to_vector());
    BOOST_TEST(again.finish().metrics["bits"].integer() == (1 << sample_count) - 1);
  }
}

BOOST_AUTO_TEST_CASE(flushed_samples_stay_done_if_no_metric_is_lost) {
  Ids written;
  std::vector<Evaluation> all = streaming_until(death(1, 4), written, false, /*with_metric=*/false);
  CHECK_SAME(resumed_alone(saved_by(all, {0, 2}), {.sink = drop_chunk}).remaining().to_vector(),
             Ids{7, 10, 12, 13});
  all = streaming_until({sim::Fault::Kind::stall, 1, 4}, written, false);
  CHECK_SAME(resumed_alone(saved_by(all, {0, 1, 2}), {.sink = drop_chunk}).remaining().to_vector(),
             Ids{12, 13});
}

BOOST_AUTO_TEST_CASE(a_half_done_flush_and_a_lost_sink_are_refused) {
  Ids written;
  std::vector<Evaluation> all = streaming_until(death(1, 3, {0}), written, false);
  check_refused(all, {0, 2}, {"flushes", "earlier snapshot"});
  all = streaming_until(death(2, 4), written, false);
  check_refused(all, {0, 1}, {"root, rank 2", "earlier snapshot"});
}

BOOST_AUTO_TEST_CASE(two_passes_are_never_mixed) {
  std::vector<Evaluation> all = until_failure(3, death(1, 1, {0}), [](const Group& group) {
    Evaluation evaluation(group);
    outlive([&] {
      for (int pass = 0; pass < 2; ++pass) {
        evaluate_bits(evaluation, {group.rank()});
        evaluation.finish();
      }
    });
    return evaluation;
  });
  check_refused(all, {0, 2}, {"rank 1 of the new group", "discard()"});
  all[2].discard();
  Evaluation second(Group::solo());
  second.load(saved_by(all, {0, 2}));
  CHECK_SAME(second.resumed().to_vector(), Ids{0});
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace rankwise::test
