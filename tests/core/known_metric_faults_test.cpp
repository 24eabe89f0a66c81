// Small inputs whose metrics other libraries have got wrong, each standing for a kind of fault. The
// cases of huge declared sizes and of exchanges per log step are in the wire and group suites.
#include "support/checks.hpp"

namespace rankwise::test {
namespace {

// Checks the report that every rank gets after record(metrics, rank).
void on_every_report(int world_size, const auto& record, const auto& check) {
  simulate(world_size, [&](const Group& group) {
    Metrics metrics(group);
    record(metrics, group.rank());
    check(metrics.sync());
  });
}

void check_metric(int world_size, const auto& record, double expected, std::int64_t count) {
  on_every_report(world_size, record, [&](const Report& report) {
    BOOST_TEST(report["x"] == expected);
    BOOST_TEST(report.count("x") == count);
  });
}

}  // namespace

BOOST_AUTO_TEST_SUITE(known_faults)
BOOST_AUTO_TEST_SUITE(merging)

BOOST_AUTO_TEST_CASE(a_token_mean_is_not_a_mean_of_sequences) {
  const Rows losses{{4}, {0, 0, 0}};
  for (const int world_size : {1, 2, 3}) {
    for (const int batch_size : {1, 2}) {
      const Plan plan = Plan::strided(2, {.batch_size = batch_size, .world_size = world_size});
      check_metric(
          world_size,
          [&](Metrics& metrics, int rank) {
            for (const Ids& ids : plan.batches(rank)) {
              Rows batch;
              for (const std::int64_t id : ids) batch.push_back(losses[id]);
              const Padded padded = pad(batch);
              metrics.mean("x", padded.values, {.mask = padded.mask});
            }
          },
          1, 4);
    }
  }
}

BOOST_AUTO_TEST_CASE(an_empty_rank_is_not_a_zero) {
  check_metric(
      2, [](Metrics& metrics, int rank) { metrics.mean("x", rank == 0 ? Ids{2, 4} : Ids{}); }, 3,
      2);
}

BOOST_AUTO_TEST_CASE(weights_count_across_ranks) {
  on_every_report(
      2,
      [](Metrics& metrics, int rank) {
        metrics.mean("x", rank == 0 ? 0.8 : 0.6, {.weight = rank == 0 ? 100 : 200});
      },
      [](const Report& report) { BOOST_TEST(std::abs(report["x"] - (2.0 / 3)) < 1e-15); });
}

BOOST_AUTO_TEST_CASE(micro_batches_merge_before_they_divide) {
  check_metric(
      1,
      [](Metrics& metrics, int) {
        for (const double tokens : {2, 6}) metrics.mean("x", 6 / tokens, {.weight = tokens});
      },
      1.5, 2);
}

BOOST_AUTO_TEST_CASE(a_window_has_a_maximum_not_a_mean_of_maxima) {
  check_metric(
      1,
      [](Metrics& metrics, int) {
        for (const int length : {10, 1000}) metrics.max("x", length);
      },
      1000, 2);
}

BOOST_AUTO_TEST_SUITE_END()
BOOST_AUTO_TEST_SUITE(counting)

BOOST_AUTO_TEST_CASE(padding_is_no_token) {
  check_metric(
      1, [](Metrics& metrics, int) { metrics.sum("x", pad({{1, 2}, {1, 2, 3, 4, 5}}).mask); }, 7,
      10);
}

BOOST_AUTO_TEST_CASE(replicas_of_a_sample_count_once_and_its_slices_add_up) {
  const auto tokens = [](const Group& group, int id, int part, int length) {
    Evaluation evaluation(group, {.allow_repeats = true});
    evaluation.batch({id}, {.part = part}).count("tokens", Eigen::ArrayXXi::Zero(1, length));
    return evaluation.finish().metrics["tokens"].integer();
  };
  CHECK_SAME(simulate(2, [&](const Group& group) { return tokens(group, 0, 0, 5); }), Ids(2, 5));
  CHECK_SAME(simulate(4,
                      [&](const Group& group) {
                        return tokens(group, group.rank() / 2, group.rank() % 2, 2);
                      }),
             Ids(4, 8));
}

BOOST_AUTO_TEST_CASE(counts_go_on_past_2_to_the_24) {
  Metrics metrics(Group::solo());
  metrics.total("x", 1 << 24);
  for (int i = 0; i < 2000; ++i) metrics.total("x", 1);
  BOOST_TEST(metrics.sync()["x"].integer() == 16'779'216);
}

BOOST_AUTO_TEST_CASE(bfloat16_does_not_round_its_sums) {
  const std::vector values{Eigen::bfloat16(256), Eigen::bfloat16(1), Eigen::bfloat16(1)};
  check_metric(1, [&](Metrics& metrics, int) { metrics.sum("x", values); }, 258, 3);
  check_metric(
      1, [&](Metrics& metrics, int) { metrics.sum("x", std::span(values).first(2)); }, 257, 2);
}

BOOST_AUTO_TEST_SUITE_END()
BOOST_AUTO_TEST_SUITE(names)

BOOST_AUTO_TEST_CASE(metrics_match_by_name_over_the_union) {
  on_every_report(
      2,
      [](Metrics& metrics, int rank) {
        if (rank == 0) metrics.mean("x", 4);
        metrics.mean("loss", rank == 0 ? 1 : 3);
      },
      [](const Report& report) {
        BOOST_TEST(report["loss"] == 2.0);
        BOOST_TEST(report["x"] == 4.0);
        BOOST_TEST(report.count("x") == 1);
      });
}

BOOST_AUTO_TEST_CASE(one_name_with_two_verbs_is_an_error) {
  check_agreed(2,
               [](const Group& group) {
                 Metrics metrics(group);
                 group.rank() == 0 ? metrics.sum("x", 1) : metrics.max("x", 1);
                 metrics.sync();
               },
               ErrorCode::kind_conflict, {0, 1}, {"\"x\" is a sum on rank 0; a max on rank 1"});
}

BOOST_AUTO_TEST_CASE(labels_and_steps_must_agree) {
  check_agreed(2,
               [](const Group& group) {
                 Metrics(group).sync({.label = group.rank() == 0 ? "eval" : "train"});
               },
               ErrorCode::call_mismatch, {0, 1},
               {R"(sync "eval" on rank 0; sync "train" on rank 1)"});
  check_agreed(2,
               [](const Group& group) { Metrics(group).sync({.step = 10 + (10 * group.rank())}); },
               ErrorCode::call_mismatch, {0, 1}, {"step 10 on rank 0; sync at step 20 on rank 1"});
}

BOOST_AUTO_TEST_SUITE_END()
BOOST_AUTO_TEST_SUITE(local)

BOOST_AUTO_TEST_CASE(no_rank_decides_on_its_own_number) {
  check_metric(2, [](Metrics& metrics, int rank) { metrics.mean("x", rank == 0); }, 0.5, 2);
  check_metric(
      2, [](Metrics& metrics, int rank) { metrics.mean("x", rank == 0 ? 0.9 : 0.6); }, 0.75, 2);
}

BOOST_AUTO_TEST_CASE(a_failed_check_on_one_rank_reaches_the_other) {
  simulate(2, [](const Group& group) {
    Metrics metrics(group);
    const auto step = [&] {
      group.guard([&] {
        metrics.mean("reward", {1, 2}, {.mask = group.rank() == 0 ? Ids{1, 1} : Ids{1}});
        metrics.sync();
      });
    };
    if (group.rank() == 1) {
      check_throws(step, ErrorCode::invalid_shape);
    } else {
      check_throws<AgreedError>(step, ErrorCode::rank_failed,
                                {"on rank 1", "mask of \"reward\" has shape [1]"});
    }
    BOOST_TEST(metrics.sync()["reward"] == 1.5);
  });
}

BOOST_AUTO_TEST_SUITE_END()
BOOST_AUTO_TEST_SUITE_END()

}  // namespace rankwise::test
