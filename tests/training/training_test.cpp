#include <optional>
#include <string>

#include "support/checks.hpp"

namespace rankwise::test {
namespace {

Report report_of(const View& loss) {
  Metrics metrics(Group::solo());
  metrics.max("loss", loss);
  return metrics.sync();
}

// For each value: * for a new best and - otherwise, or ! once it is time to stop.
template <class T = double>
std::string decisions(const EarlyStoppingOptions& options, const std::vector<T>& values) {
  EarlyStopping stopping("loss", options);
  std::string marks;
  for (const T value : values) {
    const char mark = stopping.update(report_of(value)) ? '*' : '-';
    marks += stopping.should_stop() ? '!' : mark;
  }
  return marks;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(step_checks)

BOOST_AUTO_TEST_CASE(ranks_with_sound_batches_of_any_size_pass) {
  const std::vector<bool> passed = simulate(3, [](const Group& group) {
    const std::int64_t size = group.rank();
    StepCheck(group, size)
        .list("prompts", ids_from(0, size))
        .array("tokens", {size, 7, 2})
        .scores("flat", {size})
        .scores("column", {size, 1})
        .score("rewards", 0, {})
        .score("rewards", 1, {1})
        .run();
    return !group.closed();
  });
  BOOST_TEST(std::ranges::count(passed, true) == 3);
}

BOOST_AUTO_TEST_CASE(one_ranks_fault_reaches_all_with_expected_beside_actual) {
  const auto refuses = [](const auto& add_field, Words words) {
    const auto program = [&](const Group& group) {
      StepCheck check(group, 4);
      if (group.rank() == 1) add_field(check);
      check.run();
    };
    check_agreed(3, program, ErrorCode::invalid_step, {1}, words);
  };
  refuses([](StepCheck& check) { check.list("prompts", Ids(3)); },
          {"prompts", "expected length 4, got 3", "on rank 1"});
  refuses([](StepCheck& check) { check.array("tokens", {5, 2}); }, {"[4, ...], got [5, 2]"});
  refuses([](StepCheck& check) { check.array("tokens", {}); }, {"[4, ...], got []"});
  refuses([](StepCheck& check) { check.score("rewards", 2, {1, 1}); },
          {"rewards", "[2] (expected shape [] or [1], got [1, 1])"});
  refuses([](StepCheck& check) { check.score("rewards", 0, {2}); }, {"got [2]"});
  refuses([](StepCheck& check) { check.score("rewards", 0, {0}); }, {"got [0]"});
  refuses([](StepCheck& check) { check.scores("rewards", {4, 2}); }, {"[4, 1], got [4, 2]"});
  refuses([](StepCheck& check) { check.scores("rewards", {1, 4}); }, {"got [1, 4]"});
  refuses([](StepCheck& check) { check.refuse("the image", "RGB", "grey\x1b"); },
          {"the image (expected RGB, got grey\\"});
}

BOOST_AUTO_TEST_CASE(many_faults_on_several_ranks_make_one_short_message) {
  const auto program = [](const Group& group) {
    StepCheck check(group, 1000);
    if (group.rank() == 0) check.length("prompts", 7);
    for (int index = 0; group.rank() == 2 && index < 1000; ++index)
      check.score("rewards", index, {3});
    check.run();
  };
  check_agreed(3, program, ErrorCode::invalid_step, {0, 2},
               {"got 7) on rank 0", "and 997 more on rank 2"});
}

BOOST_AUTO_TEST_CASE(ranks_at_different_steps_are_told_so) {
  check_agreed(2, [](const Group& group) { StepCheck(group, 1).run({.step = group.rank()}); },
               ErrorCode::call_mismatch, {0, 1});
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(normalizing)

BOOST_AUTO_TEST_CASE(steady_calls_take_one_exchange_each_though_the_keys_change) {
  constexpr std::int64_t steps = 40;
  auto run = sim::run_threads(3, [](const Group& group) {
    for (std::int64_t step = 0; step < steps; ++step) {
      // The keys gain digits, and there are not always as many.
      const Ids prompts = ids_from(32 * step, (32 * step) + 30 + (step % 3));
      Doubles rewards;
      for (const std::int64_t prompt : prompts)
        rewards.push_back(static_cast<double>(prompt + group.rank() + 1) / 7);
      BOOST_TEST(moments_by_key(group, rewards, prompts, {.rows_per_key = 3}).count[0] == 3);
      whiten(group, rewards);
      count_tokens(group, rewards);
    }
  });
  // Only the first call finds the envelope too small.
  BOOST_TEST(std::ssize(run.trace.exchanges) == (3 * steps) + 1);
  std::move(run).results();
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(lockstep)

BOOST_AUTO_TEST_CASE(ranks_that_run_out_take_filler_steps_until_the_last_has) {
  const std::vector<std::string> steps = simulate(3, [](const Group& group) {
    int batches_left = std::array{5, 3, 0}.at(static_cast<std::size_t>(group.rank()));
    std::string taken;
    Lockstep loop(group);
    while (loop.next(batches_left-- > 0)) {
      taken += loop.filler() ? '.' : 'b';
      // The model's own collective, which would deadlock if a rank left.
      BOOST_TEST(group.any(!loop.filler(), {.step = loop.steps()}));
    }
    BOOST_TEST(loop.steps() == 5);
    BOOST_TEST(!loop.filler());
    return taken;
  });
  CHECK_SAME(steps, std::vector<std::string>{"bbbbb", "bbb..", "....."});
}

BOOST_AUTO_TEST_CASE(no_batches_make_no_steps_and_the_loop_can_be_used_again) {
  simulate(2, [](const Group& group) {
    Lockstep loop(group);
    BOOST_TEST(!loop.next(false));
    BOOST_TEST(loop.steps() == 0);
    BOOST_TEST(loop.next(group.rank() == 1));
    BOOST_TEST(loop.filler() == (group.rank() == 0));
  });
}

BOOST_AUTO_TEST_CASE(a_rank_that_breaks_out_of_the_loop_is_an_error_and_no_hang) {
  const auto program = [](const Group& group) {
    Lockstep loop(group);
    while (loop.next(true) && group.rank() == 0) {
    }
    Metrics(group).sync();
  };
  check_agreed(2, program, ErrorCode::call_mismatch, {0, 1}, {"lockstep", "sync"});
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(early_stopping)

BOOST_AUTO_TEST_CASE(patience_counts_reports_in_a_row_and_stopping_is_final) {
  BOOST_TEST(decisions({.patience = 2}, {5, 6, 4, 4, 7, 1}) == "*-*-!!");
  BOOST_TEST(decisions({.goal = Goal::maximize, .patience = 2}, {5, 6, 4, 7, 7, 1}) == "**-*-!");
  BOOST_TEST(decisions({}, {5, 6, 7, 8, 4}) == "*---*");
}

BOOST_AUTO_TEST_CASE(an_improvement_beats_the_best_by_more_than_the_minimum_change) {
  BOOST_TEST(decisions({.min_change = 0.5}, {4, 3.75, 3.5, 3.25, 3}) == "*--*-");
  BOOST_TEST(decisions({.goal = Goal::maximize, .min_change = 0.5}, {4, 4.5, 4.75}) == "*-*");
}

BOOST_AUTO_TEST_CASE(the_comparison_is_exact_where_float64_would_round) {
  constexpr std::int64_t big = std::int64_t{1} << 60;
  BOOST_TEST(decisions<std::int64_t>({}, {big + 1, big}) == "**");
  // 1 - (-2^-60) rounds to 1, which is not more than the minimum change.
  BOOST_TEST(decisions({.min_change = 1}, {1, -0x1p-60}) == "**");
}

BOOST_AUTO_TEST_CASE(nan_is_never_the_best_and_infinities_are_ordered) {
  BOOST_TEST(decisions({.patience = 2}, {not_a_number, 3, not_a_number, not_a_number}) == "-*-!");
  BOOST_TEST(decisions({.stop_on_nan = true}, {3, 4, not_a_number}) == "*-!");
  BOOST_TEST(decisions({}, {inf, inf, 1e308, -inf, -inf}) == "*-**-");
}

BOOST_AUTO_TEST_CASE(an_absent_metric_is_an_error_unless_it_is_allowed) {
  check_throws([] { EarlyStopping("los").update(report_of(1.0)); }, ErrorCode::unknown_name,
               {"los", "loss"});
  EarlyStopping stopping("loss", {.patience = 1, .allow_absent = true});
  BOOST_TEST(!stopping.update(Report()));
  BOOST_TEST(!stopping.should_stop());
  BOOST_TEST(!stopping.best().has_value());
}

BOOST_AUTO_TEST_CASE(ranks_whose_own_shards_disagree_decide_alike) {
  simulate(2, [](const Group& group) {
    Metrics metrics(group);
    EarlyStopping stopping("accuracy", {.goal = Goal::maximize, .patience = 1});
    metrics.mean("accuracy", 0.5);
    BOOST_TEST(stopping.update(metrics.sync()));
    metrics.mean("accuracy", group.rank() == 0 ? 0.75 : 0.125);
    BOOST_TEST(!stopping.update(metrics.sync()));
    BOOST_TEST(stopping.should_stop());
    BOOST_TEST(stopping.best().value_or(Number(0.0)) == 0.5);
  });
}

BOOST_AUTO_TEST_CASE(bad_options_are_refused_with_the_fix) {
  for (const double change : {-1.0, inf, not_a_number}) {
    check_throws([&] { return EarlyStopping("loss", {.min_change = change}); },
                 ErrorCode::invalid_argument, {"min_change"});
  }
  check_throws([] { return EarlyStopping("loss", {.patience = 0}); }, ErrorCode::invalid_argument,
               {"patience is 0"});
  check_throws([] { return EarlyStopping(""); }, ErrorCode::invalid_name);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace rankwise::test
