#include <string>

#include "support/checks.hpp"

namespace rankwise::test {
namespace {

using IdsByRank = std::vector<std::vector<Ids>>;

// Each row's value tells where it was recorded: 100 × batch + 10 × rank + slot.
EvaluationResult evaluate(const Group& group, const IdsByRank& batches,
                          const EvaluationOptions& options) {
  Evaluation evaluation(group, options);
  std::int64_t origin = std::int64_t{10} * group.rank();
  for (const Ids& ids : batches[static_cast<std::size_t>(group.rank())]) {
    Batch rows = evaluation.batch(ids);
    rows.collect("origin", ids_from(origin, origin + rows.size()));
    rows.sum("origin", ids_from(origin, origin + rows.size()));
    origin += 100;
  }
  return evaluation.finish();
}

Ids integers(const Rows& rows) { return stack(rows).to_vector<std::int64_t>(); }

}  // namespace

BOOST_AUTO_TEST_SUITE(evaluation)

BOOST_AUTO_TEST_CASE(the_first_copy_by_batch_then_rank_then_slot_is_kept) {
  simulate(2, [](const Group& group) {
    const auto result = evaluate(group, {{{3}, {0, 1, 1}}, {{0}, {2, 1}}}, {.size = 4});
    CHECK_SAME(integers(result.rows["origin"]), Ids{10, 101, 110, 0});
    BOOST_TEST(result.metrics["origin"].integer() == 221);
    BOOST_TEST(result.coverage.samples == 4);
    BOOST_TEST(result.coverage.repeats == 3);
    BOOST_TEST((result.coverage.complete == true));
  });
}

BOOST_AUTO_TEST_CASE(a_repeat_where_no_sampler_pads_is_an_error_unless_allowed) {
  const IdsByRank early{{{0}, {1}}, {{0}, {2}}};
  check_agreed(2, [&](const Group& group) { evaluate(group, early, {}); }, ErrorCode::repeated_id,
               {0, 1}, {"Id 0", "batch 0 of rank 1", "part=", "allow_repeats"});
  check_agreed(1, [](const Group& group) { evaluate(group, {{{0, 0, 1, 1}}}, {}); },
               ErrorCode::repeated_id, {0});
  simulate(2, [&](const Group& group) {
    CHECK_SAME(integers(evaluate(group, early, {.allow_repeats = true}).rows["origin"]),
               Ids{0, 100, 110});
  });
}

BOOST_AUTO_TEST_CASE(starting_a_batch_twice_is_never_taken_for_padding) {
  check_agreed(1, [](const Group& group) { evaluate(group, {{{0}, {1, 2}, {1, 2}}}, {}); },
               ErrorCode::repeated_id, {0}, {"batch() once"});
}

BOOST_AUTO_TEST_CASE(a_loader_that_shuffles_behind_the_back_of_its_plan_is_caught) {
  const EvaluationOptions options{.plan = Plan::strided(4, {.batch_size = 2, .world_size = 2})};
  check_agreed(2, [&](const Group& group) { evaluate(group, {{{0, 2}}, {{3, 1}}}, options); },
               ErrorCode::invalid_id, {1}, {"id 3 for 1 in batch 0 on rank 1", "order="});
}

BOOST_AUTO_TEST_CASE(an_empty_batch_does_not_hide_which_was_the_last) {
  simulate(2, [](const Group& group) {
    BOOST_TEST(evaluate(group, {{{0}, {1}}, {{0}, {}}}, {.size = 2}).coverage.repeats == 1);
  });
}

BOOST_AUTO_TEST_CASE(without_a_size_completeness_is_unknown) {
  const auto result = evaluate(Group::solo(), {{{1LL << 60, 5}}}, {});
  CHECK_SAME(result.ids.to_vector(), Ids{5, 1LL << 60});
  BOOST_TEST(!result.coverage.complete.has_value());
  BOOST_TEST(result.coverage.missing.empty());
}

BOOST_AUTO_TEST_CASE(of_several_ids_out_of_range_the_first_of_each_rank_is_named) {
  check_agreed(
      2,
      [](const Group& group) { evaluate(group, {{{0, 9, 5}, {4}}, {{1}, {7, 6}}}, {.size = 3}); },
      ErrorCode::invalid_id, {0, 1},
      {"range: id 9 in batch 0 on rank 0; id 7 in batch 1 on rank 1."});
}

BOOST_AUTO_TEST_CASE(an_id_out_of_range_surfaces_on_every_rank) {
  check_agreed(
      3, [](const Group& group) { evaluate(group, {{{0}}, {{1}, {3}}, {{-1}}}, {.size = 3}); },
      ErrorCode::invalid_id, {1, 2},
      {"id 3 in batch 1 on rank 1; id -1 in batch 0 on rank 2", "size, 3"});
  check_agreed(1,
               [](const Group& group) {
                 Evaluation evaluation(group);
                 evaluation.batch({0}, {.part = -2});
                 evaluation.finish();
               },
               ErrorCode::invalid_id, {0}, {"part -2"});
}

BOOST_AUTO_TEST_CASE(after_missing_ids_the_pass_can_go_on_and_after_success_another_begins) {
  simulate(2, [](const Group& group) {
    Evaluation evaluation(group, {.size = 4});
    for (int pass = 0; pass < 2; ++pass) {
      evaluation.batch({group.rank()}).sum("x", {1});
      check_throws<AgreedError>([&] { evaluation.finish(); }, ErrorCode::missing_ids,
                                {"2 of 4", "ids 2, 3"});
      Batch rows = evaluation.batch({2 + group.rank()});
      rows.sum("x", {10});
      BOOST_TEST(evaluation.finish().metrics["x"].integer() == 22);
      check_throws([&] { rows.sum("x", {1}); }, ErrorCode::invalid_argument, {"ended"});
    }
  });
}

BOOST_AUTO_TEST_CASE(parts_may_be_recorded_one_after_another) {
  const Plan loader = Plan::batch_shard(3, {.batch_size = 2, .world_size = 2});
  simulate(2, [&](const Group& group) {
    Evaluation evaluation(group, {.size = 3});
    const Ids ids = loader.batch(group.rank(), 0);
    for (const int part : {1, 0})
      evaluation.batch(ids, {.part = part})
          .collect("x", Ids{(10 * ids[0]) + part, (10 * ids[1]) + part});
    const auto result = evaluation.finish();
    CHECK_SAME(result.ids.to_vector(), Ids{0, 0, 1, 1, 2, 2});
    CHECK_SAME(result.parts.to_vector(), Ids{0, 1, 0, 1, 0, 1});
    CHECK_SAME(integers(result.rows["x"]), Ids{0, 1, 10, 11, 20, 21});
  });
}

BOOST_AUTO_TEST_CASE(under_a_plan_the_rows_of_a_sample_need_different_parts) {
  check_agreed(1,
               [](const Group& group) {
                 Evaluation evaluation(group, {.plan = Plan::strided(2, {.batch_size = 2})});
                 evaluation.batch({.part = Ids{0, 0, 1, 1}});
                 evaluation.finish();
               },
               ErrorCode::repeated_id, {0}, {"side by side"});
}

BOOST_AUTO_TEST_CASE(filler_cannot_spoil_a_result) {
  const Plan plan = Plan::distributed_sampler(1, {.world_size = 2});
  for (const bool by_plan : {false, true}) {
    simulate(2, [&](const Group& group) {
      Evaluation evaluation(group, {.plan = by_plan ? std::optional(plan) : std::nullopt});
      Batch rows = by_plan ? evaluation.batch() : evaluation.batch({0});
      const bool filler = group.rank() == 1;
      rows.mean("x", {filler ? not_a_number : 2.0});
      rows.mean("y", {3}, {.weight = filler ? -1 : 1});
      if (!filler) rows.collect("text", {"real"});
      const auto result = evaluation.finish();
      BOOST_TEST(result.metrics["x"] == 2.0);
      BOOST_TEST(result.metrics["y"] == 3.0);
      BOOST_TEST(result.rows["text"].text(0) == "real");
    });
  }
}

BOOST_AUTO_TEST_CASE(a_field_needs_an_entry_for_every_row_and_can_be_dropped_alone) {
  simulate(2, [](const Group& group) {
    Evaluation evaluation(group);
    Batch rows = evaluation.batch({group.rank()});
    rows.sum("kept", {1});
    if (group.rank() == 0) rows.collect("text", {"a"});
    check_throws<AgreedError>([&] { evaluation.finish(); }, ErrorCode::incomplete_field,
                              {"\"text\"", "0 of 1 row on rank 1"});
    evaluation.discard("text");
    const auto result = evaluation.finish();
    BOOST_TEST(result.metrics["kept"].integer() == 2);
    check_throws([&] { result.rows["text"]; }, ErrorCode::unknown_name, {"\"text\""});
  });
}

BOOST_AUTO_TEST_CASE(ranks_must_agree_on_the_size_and_the_shuffle) {
  check_agreed(2,
               [](const Group& group) { Evaluation(group, {.size = 4 + group.rank()}).finish(); },
               ErrorCode::call_mismatch, {0, 1}, {"size=4 on rank 0; size=5 on rank 1"});
  check_agreed(
      2,
      [](const Group& group) {
        const Ids order{group.rank(), 1 - group.rank()};
        Evaluation(group, {.plan = Plan::strided(2, {.world_size = 2, .order = order})}).finish();
      },
      ErrorCode::call_mismatch, {0, 1}, {"order="});
}

BOOST_AUTO_TEST_CASE(a_rank_that_stops_short_of_its_plan_is_named) {
  check_agreed(2,
               [](const Group& group) {
                 Evaluation evaluation(group, {.plan = Plan::strided(4, {.world_size = 2})});
                 for (int step = group.rank(); step < 2; ++step) evaluation.batch();
                 evaluation.finish();
               },
               ErrorCode::missing_ids, {1}, {"id 3", "more batches for rank 1"});
}

BOOST_AUTO_TEST_CASE(a_plan_over_a_trillion_samples_takes_no_memory_to_match) {
  constexpr std::int64_t size = 1'000'000'000'000;
  Evaluation evaluation(Group::solo(),
                        {.plan = Plan::strided(size, {.batch_size = 2}), .allow_missing = true});
  evaluation.batch().mean("x", {1, 2});
  const auto result = evaluation.finish();
  CHECK_SAME(result.ids.to_vector(), Ids{0, 1});
  BOOST_TEST(result.coverage.missing.size() == size - 2);
  BOOST_TEST(result.coverage.missing[size - 3] == size - 1);
}

BOOST_AUTO_TEST_CASE(metrics_send_their_states_and_never_their_values) {
  auto run = sim::run_threads(2, [](const Group& group) {
    Evaluation evaluation(group, {.size = 20});
    evaluation.batch(ids_from(10LL * group.rank(), 10LL * (group.rank() + 1)))
        .mean("loss", Eigen::ArrayXXf::Constant(10, 10'000, 0.25F));
    return evaluation.finish().metrics.count("loss");
  });
  BOOST_TEST(run.trace.exchanges.size() == 2U);
  for (const sim::Exchange& exchange : run.trace.exchanges)
    BOOST_TEST(exchange.bytes_per_rank == 512U);
  CHECK_SAME(std::move(run).results(), Ids{200'000, 200'000});
}

BOOST_AUTO_TEST_CASE(a_malformed_batch_raises_at_once_and_leaves_no_mark) {
  constexpr ErrorCode shape = ErrorCode::invalid_shape;
  Evaluation evaluation(Group::solo(), {.size = 3});
  check_throws([&] { evaluation.batch(); }, ErrorCode::invalid_argument, {"ids"});
  check_throws([&] { evaluation.batch(Doubles{0}); }, ErrorCode::invalid_dtype, {"ids", "float64"});
  check_throws([&] { evaluation.batch(Eigen::Array22i::Zero()); }, shape, {"[2, 2]"});
  check_throws([&] { evaluation.batch({0, 1}, {.part = Ids{0}}); }, shape, {"[1]", "[2]"});

  Batch one = evaluation.batch({2});
  check_throws([&] { one.mean("x", 0.5); }, shape, {"\"x\"", "filler"});
  check_throws([&] { one.collect("x", 0.5); }, shape, {"\"x\"", "filler"});
  one.collect("x", {2});
  one.sum("x", {1});
  check_throws([&] { one.collect("x", {9}); }, ErrorCode::invalid_name, {"already"});

  Batch two = evaluation.batch({0, 1});
  check_throws([&] { two.sum("x", {1, 2, 3}); }, shape, {"[3]", "2 rows"});
  check_throws([&] { two.max("x", {1, 2}); }, ErrorCode::kind_conflict, {"sum", "max"});
  check_throws([&] { two.collect("x", {"a"}); }, shape, {"length 1", "2 rows"});
  check_throws([&] { two.collect("x", {0.5, 1.5}); }, ErrorCode::type_conflict,
               {"\"x\"", "int32", "float64"});
  two.collect("x", {0, 1});

  const auto result = evaluation.finish();
  BOOST_TEST((result.rows["x"] == Rows{0, 1, 2}));
  BOOST_TEST(result.metrics["x"].integer() == 1);
}

BOOST_AUTO_TEST_CASE(a_plan_must_fit_the_group_and_the_loader) {
  constexpr ErrorCode invalid = ErrorCode::invalid_argument;
  const Group solo = Group::solo();
  const Plan plan = Plan::strided(2, {.batch_size = 2});
  check_throws([&] { Evaluation(solo, {.plan = Plan::strided(2, {.world_size = 2})}); }, invalid,
               {"world_size 2", "1 rank"});
  check_throws([&] { Evaluation(solo, {.size = 3, .plan = plan}); }, invalid, {"3", "2"});
  check_throws([&] { Evaluation(solo, {.plan = plan, .allow_repeats = true}); }, invalid,
               {"allow_repeats"});
  check_throws([&] { Evaluation(solo, {.size = -1}); }, invalid, {"-1"});

  Evaluation evaluation(solo, {.plan = plan});
  check_throws([&] { evaluation.batch({0}); }, ErrorCode::invalid_shape, {"[1]", "2 rows"});
  check_throws([&] { evaluation.batch({.part = Ids{0, 1, 2}}); }, ErrorCode::invalid_shape,
               {"[3]", "2 samples"});
  BOOST_TEST(evaluation.batch().size() == 2);
  check_throws([&] { evaluation.batch(); }, invalid, {"no batch 1", "strided(2, batch_size=2"});
  check_throws([&] { (void)evaluation.async_finish({.allow_repeats = true}); }, invalid,
               {"allow_repeats"});
  BOOST_TEST((evaluation.finish().coverage.complete == true));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace rankwise::test
