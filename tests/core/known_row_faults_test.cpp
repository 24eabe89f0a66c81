// Small inputs whose rows other libraries have got wrong, each standing for a kind of fault.
#include <string>

#include "rankwise/base/wire.hpp"

#include "support/checks.hpp"

namespace rankwise::test {
namespace {

// Sample i has value i. Runs by the plan and by ids, and checks the result on every rank.
void on_every_result(const Plan& plan, const auto& check, bool allow_missing = false) {
  for (const bool by_plan : {false, true}) {
    simulate(plan.world_size(), [&](const Group& group) {
      Evaluation evaluation(group, {.size = plan.size(),
                                    .plan = by_plan ? std::optional(plan) : std::nullopt,
                                    .allow_missing = allow_missing});
      for (const Ids& ids : plan.batches(group.rank())) {
        Batch rows = by_plan ? evaluation.batch() : evaluation.batch(ids);
        rows.mean("x", ids);
        rows.collect("x", ids);
      }
      check(evaluation.finish());
    });
  }
}

void check_whole_and_in_order(const Plan& plan) {
  on_every_result(plan, [&](const EvaluationResult& result) {
    CHECK_SAME(result.ids.to_vector(), ids_from(0, plan.size()));
    BOOST_TEST((result.rows["x"] == Rows(ids_from(0, plan.size()))));
    BOOST_TEST(result.metrics["x"] == static_cast<double>(plan.size() - 1) / 2);
  });
}

}  // namespace

BOOST_AUTO_TEST_SUITE(known_faults)
BOOST_AUTO_TEST_SUITE(cutting)

BOOST_AUTO_TEST_CASE(all_109_come_back_in_order) {
  check_whole_and_in_order(Plan::batch_shard(109, {.batch_size = 12, .world_size = 3}));
  check_whole_and_in_order(Plan::distributed_sampler(109, {.batch_size = 12, .world_size = 3}));
}

BOOST_AUTO_TEST_CASE(all_rows_can_be_handed_over_at_the_end) {
  const Plan loader = Plan::batch_shard(109, {.batch_size = 12, .world_size = 3});
  simulate(3, [&](const Group& group) {
    Ids saved;
    for (const Ids& ids : loader.batches(group.rank()))
      saved.insert(saved.end(), ids.begin(), ids.end());
    Evaluation evaluation(group, {.size = 109});
    evaluation.batch(saved).collect("x", saved);
    BOOST_TEST((evaluation.finish().rows["x"] == Rows(ids_from(0, 109))));
  });
}

BOOST_AUTO_TEST_CASE(nothing_is_cut_when_nothing_is_left_over) {
  check_whole_and_in_order(Plan::batch_shard(4, {.batch_size = 2, .world_size = 2}));
}

BOOST_AUTO_TEST_CASE(drop_last_is_an_error_unless_allowed) {
  const Plan plan = Plan::distributed_sampler(9, {.batch_size = 5, .loader_drop_last = true});
  check_throws<AgreedError>([&] { check_whole_and_in_order(plan); }, ErrorCode::missing_ids,
                            {"ids 5 to 8", "allow_missing"});
  on_every_result(
      plan,
      [](const EvaluationResult& result) {
        CHECK_SAME(result.ids.to_vector(), ids_from(0, 5));
        CHECK_SAME(result.coverage.missing.to_vector(), ids_from(5, 9));
        BOOST_TEST((result.coverage.complete == false));
      },
      /*allow_missing=*/true);
}

BOOST_AUTO_TEST_CASE(two_loaders_and_a_log_step_do_not_disturb_one_another) {
  const Plan shorter = Plan::batch_shard(109, {.batch_size = 12, .world_size = 3});
  const Plan longer = Plan::batch_shard(130, {.batch_size = 12, .world_size = 3});
  simulate(3, [&](const Group& group) {
    Evaluation first(group, {.plan = shorter});
    Evaluation second(group, {.plan = longer});
    Metrics training(group);
    for (int step = 0; step < 4; ++step) {
      training.total("steps", 1);
      first.batch().collect("x", shorter.batch(group.rank(), step));
      second.batch().collect("x", longer.batch(group.rank(), step));
      training.sync();
    }
    BOOST_TEST((first.finish().rows["x"] == Rows(ids_from(0, 109))));
    BOOST_TEST((second.finish().rows["x"] == Rows(ids_from(0, 130))));
    BOOST_TEST(training.sync()["steps"].integer() == 12);
  });
}

BOOST_AUTO_TEST_CASE(two_rows_a_sample_need_parts) {
  const auto generate = [](const Group& group, std::int64_t batch_size, bool by_plan,
                           bool with_parts) {
    const Plan plan = Plan::batch_shard(107, {.batch_size = batch_size, .world_size = 3});
    Evaluation evaluation(group,
                          {.size = 107, .plan = by_plan ? std::optional(plan) : std::nullopt});
    for (const Ids& samples : plan.batches(group.rank())) {
      Ids ids;
      Ids parts;
      Ids values;
      for (std::size_t row = 0; row < 2 * samples.size(); ++row) {
        ids.push_back(samples[row / 2]);
        parts.push_back(static_cast<std::int64_t>(row % 2));
        values.push_back((2 * ids.back()) + parts.back());
      }
      const BatchOptions options{.part = with_parts ? std::optional<View>(parts) : std::nullopt};
      (by_plan ? evaluation.batch(options) : evaluation.batch(ids, options)).collect("x", values);
    }
    return evaluation.finish();
  };
  for (const std::int64_t batch_size : {12, 40}) {
    simulate(3, [&](const Group& group) {
      for (const bool by_plan : {false, true}) {
        BOOST_TEST(
            (generate(group, batch_size, by_plan, true).rows["x"] == Rows(ids_from(0, 214))));
      }
      check_throws<AgreedError>([&] { generate(group, batch_size, false, false); },
                                ErrorCode::repeated_id, {"part="});
      check_throws([&] { generate(group, batch_size, true, false); }, ErrorCode::invalid_shape,
                   {"part="});
    });
  }
}

BOOST_AUTO_TEST_SUITE_END()
BOOST_AUTO_TEST_SUITE(filler_and_order)

BOOST_AUTO_TEST_CASE(a_repeated_sample_counts_once) {
  simulate(2, [](const Group& group) {
    Evaluation evaluation(group, {.size = 3});
    const bool first = group.rank() == 0;
    evaluation.batch(first ? Ids{0, 2} : Ids{1, 0}).mean("accuracy", {first, !first});
    BOOST_TEST(evaluation.finish().metrics["accuracy"] == 1.0 / 3);
  });
  check_whole_and_in_order(Plan::distributed_sampler(9, {.batch_size = 5, .world_size = 2}));
}

BOOST_AUTO_TEST_CASE(more_ranks_than_samples) {
  check_whole_and_in_order(Plan::distributed_sampler(2, {.world_size = 4}));
  check_whole_and_in_order(Plan::strided(2, {.world_size = 4}));
}

BOOST_AUTO_TEST_CASE(strided_shuffled_or_grouped_by_length) {
  for (const Ids& order : {Ids{0, 1, 2, 3}, Ids{2, 0, 3, 1}, Ids{3, 1, 2, 0}}) {
    check_whole_and_in_order(
        Plan::distributed_sampler(4, {.batch_size = 2, .world_size = 2, .order = order}));
  }
}

BOOST_AUTO_TEST_SUITE_END()
BOOST_AUTO_TEST_SUITE(shape)

BOOST_AUTO_TEST_CASE(counting_tokens_sends_none) {
  const auto run = sim::run_threads(
      2,
      [](const Group& group) {
        Metrics metrics(group);
        metrics.count("tokens",
                      Eigen::ArrayXXi::Constant(1, group.rank() == 0 ? 3 : 5, 0x7A7A7A7A));
        return metrics.sync()["tokens"].integer();
      },
      {.faults = {{.kind = sim::Fault::Kind::damage,
                   .rank = 1,
                   .damage = [](std::vector<std::byte>& sent) {
                     BOOST_TEST(detail::text_of(sent).find("zzzz") == std::string_view::npos);
                   }}}});
  for (const auto& outcome : run.outcomes) BOOST_TEST(outcome.value() == 8);
}

BOOST_AUTO_TEST_CASE(rows_keep_their_lengths_and_padding_keeps_the_dtype) {
  simulate(2, [](const Group& group) {
    const bool first = group.rank() == 0;
    BOOST_TEST((group.gather(std::vector<Ids>{first ? Ids{5, 6} : Ids{7, 8, 9}}).rows ==
                Rows(std::vector<Ids>{{5, 6}, {7, 8, 9}})));

    const Padded masks =
        pad(group.gather(Eigen::ArrayXX<bool>::Constant(2, first ? 100 : 200, true)).rows);
    BOOST_TEST(masks.values.dtype() == DType::boolean);
    CHECK_SAME(masks.lengths.to_vector<std::int64_t>(), Ids{100, 100, 200, 200});
  });
}

BOOST_AUTO_TEST_CASE(a_record_comes_back_with_every_field_whole) {
  const std::vector<bool> pixels{true, false, false, true, true, true, false, true};
  const View memory = pixels;
  const std::vector<View> masks{View(memory.data(), DType::boolean, {2, 2, 2}),
                                View(memory.data(), DType::boolean, {1, 3, 1})};
  const std::vector<Ids> classes{{7, 8}, {9}};
  const std::vector<std::string> files{"a.png", "ß.png"};
  simulate(2, [&](const Group& group) {
    const auto id = static_cast<std::size_t>(1 - group.rank());
    Evaluation evaluation(group, {.size = 2});
    Batch rows = evaluation.batch({id});
    rows.collect("masks", std::vector<View>(1, masks[id]));
    rows.collect("classes", std::vector<Ids>(1, classes[id]));
    rows.collect("file", {files[id]});
    const auto result = evaluation.finish();
    BOOST_TEST((result.rows["masks"] == Rows(masks)));
    BOOST_TEST((result.rows["classes"] == Rows(classes)));
    BOOST_TEST((result.rows["file"] == Rows(files)));
  });
}

BOOST_AUTO_TEST_CASE(strided_values_are_their_contiguous_copies) {
  simulate(2, [](const Group& group) {
    Eigen::Matrix<int, 2, 2, Eigen::RowMajor> matrix{{1, 2}, {3, 4}};
    BOOST_TEST((group.gather(matrix.col(1)).rows == Rows{2, 4, 2, 4}));
    BOOST_TEST((group.broadcast(matrix.transpose()) == Rows{{1, 3}, {2, 4}}));
    BOOST_TEST((group.broadcast(View(matrix.data(), DType::int32, {3}, {0})) == Rows{1, 1, 1}));
    BOOST_TEST((Rows(matrix) == Rows{{1, 2}, {3, 4}}));
  });
}

BOOST_AUTO_TEST_CASE(one_name_with_two_dtypes_is_an_error) {
  check_agreed(
      2,
      [](const Group& group) {
        Evaluation evaluation(group);
        evaluation.batch({group.rank()}).collect("score", group.rank() == 0 ? Rows{3.0F} : Rows{3});
        evaluation.finish();
      },
      ErrorCode::type_conflict, {0, 1},
      {"\"score\"", "float32 scalars on rank 0; int32 scalars on rank 1"});
}

BOOST_AUTO_TEST_SUITE_END()
BOOST_AUTO_TEST_SUITE(uneven)

BOOST_AUTO_TEST_CASE(five_batches_and_three_from_a_stream) {
  simulate(2, [](const Group& group) {
    Evaluation evaluation(group);
    for (const std::int64_t id : group.rank() == 0 ? ids_from(0, 5) : ids_from(5, 8))
      evaluation.batch({id}).collect("x", {id});
    BOOST_TEST((evaluation.finish().rows["x"] == Rows(ids_from(0, 8))));
  });
}

BOOST_AUTO_TEST_CASE(an_empty_rank_need_know_nothing) {
  simulate(2, [](const Group& group) {
    Evaluation evaluation(group);
    if (group.rank() == 0) evaluation.batch({0, 1}).collect("x", {1, 2});
    BOOST_TEST((evaluation.finish().rows["x"] == Rows{1, 2}));
  });
  on_every_result(
      Plan::distributed_sampler(1, {.world_size = 2}),
      [](const EvaluationResult& result) { BOOST_TEST(result.metrics.count("x") == 1); });
}

BOOST_AUTO_TEST_SUITE_END()
BOOST_AUTO_TEST_SUITE_END()

}  // namespace rankwise::test
